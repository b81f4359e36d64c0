"""Where an export goes: a file, whose name can say what to export, or standard output."""

import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

import rulebridge as rb
from rulebridge.cli import main

RULES = rb.parse("if x > 1 then café\notherwise b\n")


@pytest.mark.parametrize(
    ("name", "to"), [("a.SQL", "sql"), ("a.mjs", "javascript"), ("a.xlsx", "xlsx")]
)
def test_the_suffix_names_the_target(name, to, tmp_path):
    RULES.save(tmp_path / "a.rules")
    code = RULES.export(output=tmp_path / f"python-{name}")
    CliRunner().invoke(main, ["export", str(tmp_path / "a.rules"), "-o", str(tmp_path / name)])

    assert code == RULES.export(to)
    written = {(tmp_path / own).read_bytes() for own in (name, f"python-{name}")}
    assert written == {code.encode() if isinstance(code, str) else code}


def test_a_deployed_file_is_verified_by_its_suffix(tmp_path):
    RULES.with_default("c").export(output=tmp_path / "a.sql")

    assert not rb.verify(RULES, file=tmp_path / "a.sql").ok


def test_a_table_in_place_of_rules_is_called_that(loans_csv):
    with pytest.raises(rb.RulebridgeError, match="is a table, where rules should be"):
        rb.load(loans_csv)


@pytest.mark.parametrize("name", ["a.sql", "a.py", "a.xlsx"])
@pytest.mark.parametrize("by_command", [False, True])
def test_an_edited_export_is_kept_and_an_unedited_one_is_not(name, by_command, tmp_path):
    (folder := tmp_path / "out").mkdir()

    def export(default):
        if not by_command:
            RULES.with_default(default).export(output=folder / name)
            return
        RULES.with_default(default).save(tmp_path / "a.rules")
        arguments = ["export", str(tmp_path / "a.rules"), "-o", str(folder / name)]
        assert CliRunner().invoke(main, arguments).exit_code == 0

    export("c")
    export("d")
    assert [path.name for path in folder.iterdir()] == [name]

    edits = []
    for default in "ef":
        edits.append((folder / name).read_bytes() + b"an edit")
        (folder / name).write_bytes(edits[-1])
        export(default)
    export("g")

    assert [path.read_bytes() for path in sorted(folder.glob("*.bak*"))] == edits
    assert rb.load(folder / name) == RULES.with_default("g")


def test_a_file_from_elsewhere_is_kept_unless_the_export_fails(tmp_path, notes):
    (tmp_path / "a.sql").write_text("SELECT 1")

    with pytest.raises(rb.RulebridgeError):
        RULES.export(output=tmp_path / "a.sql", view="v")
    assert [path.name for path in tmp_path.iterdir()] == ["a.sql"]

    RULES.export(output=tmp_path / "a.sql")
    assert (tmp_path / "a.sql.bak").read_text() == "SELECT 1"
    assert "a.sql.bak" in notes.text


@pytest.mark.skipif(os.name != "posix", reason="a limit on the size of files")
@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize(
    "line",
    [
        "export a.rules --to python",
        "check a.rules --json",
        "consult a.rules",
        "predict a.rules a.csv",
        "predict a.rules a.csv --to parquet",
        "predict a.rules a.csv --to xlsx",
    ],
)
def test_a_short_write_is_an_error(line, unbuffered, tmp_path):
    import resource

    RULES.save(tmp_path / "a.rules")
    (tmp_path / "a.csv").write_text("x\n1\n2\n")
    limit = 10**7
    with (tmp_path / "out").open("wb") as output:
        # Other files, such as caches, stay far below the limit.
        output.seek(limit - 10)
        done = subprocess.run(
            [sys.executable, "-m", "rulebridge", *line.split()],
            input=b"2\n",
            stdout=output,
            stderr=subprocess.PIPE,
            cwd=tmp_path,
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        )

    assert done.returncode == 2
    assert done.stderr.decode().splitlines()[-1] == "error: cannot write the output: File too large"
