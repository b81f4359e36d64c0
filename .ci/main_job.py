"""Does the main job on files as Windows' programs save them."""

import csv
import io
import sqlite3
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import chdir, closing
from pathlib import Path

from click.testing import CliRunner

from rulebridge.cli import main

COMMAND = Path(sysconfig.get_path("scripts"), "rulebridge")
LOANS = Path(__file__).resolve().parents[1] / "examples" / "loans.csv"
ADDED_RULE = "minors: if age < 21 then decline  # âgé de 21 ans, 未成年"


def run(line: str, *more: str, status: int = 0) -> str:
    """In this process, since starting one takes Wine many seconds."""
    print("> rulebridge", line, flush=True)
    result = CliRunner().invoke(main, [*line.split(), *more], catch_exceptions=False)
    assert result.exit_code == status, ascii(result.output)
    return result.stdout


def predictions(text: str) -> list[str]:
    return [row["prediction"] for row in csv.DictReader(io.StringIO(text))]


def learn_and_edit() -> None:
    table = LOANS.read_text("utf-8").replace("self employed", "indépendant")
    Path("prêts.csv").write_text(table, "utf-8-sig", newline="\r\n")
    run("learn prêts.csv --target decision -o loans.rules")

    text = Path("loans.rules").read_text("utf-8")
    assert "indépendant" in text
    edited = text.replace("\nif ", f"\n{ADDED_RULE}\nif ", 1)
    Path("edited.rules").write_text(edited, "utf-8-sig", newline="\r\n")
    assert "minors" in run("diff loans.rules edited.rules", status=1)
    run("check *.rules")
    run("simplify edited.rules -o edited.rules")
    run("report edited.rules --data prêts.csv -o loans.html")


def export_and_import() -> None:
    for suffix in ("sql", "py", "pl", "clp", "pmml", "dmn", "xlsx"):
        run(f"export edited.rules -o loans.{suffix}")
        run(f"import loans.{suffix} -o back.rules")
        run("diff edited.rules back.rules")
    run("verify edited.rules --file loans.sql --data prêts.csv")
    run("verify edited.rules --file loans.py")
    run("verify edited.rules --to sql --dialect duckdb --table t --rule")

    Path("changed.sql").write_bytes(Path("loans.sql").read_bytes().replace(b"< 21", b"< 22"))
    assert "mismatch" in run("verify edited.rules --file changed.sql", status=1)


def predict() -> None:
    expected = predictions(run("predict edited.rules prêts.csv"))
    assert len(expected) == 2000
    for suffix in ("csv", "parquet", "xlsx"):
        run(f"predict loans.rules prêts.csv -o answers.{suffix}")
    # Not the workbook: calamine, which reads tables from those, does not load in Wine 8.
    run("evaluate edited.rules answers.parquet")

    with (
        closing(sqlite3.connect("bank.db")) as database,
        Path("prêts.csv").open(encoding="utf-8-sig") as file,
    ):
        names, *rows = csv.reader(file)
        database.execute(f"CREATE TABLE loans ({', '.join(f'[{name}]' for name in names)})")
        database.executemany(f"INSERT INTO loans VALUES ({', '.join('?' * len(names))})", rows)
        database.commit()
    url = f"sqlite:///{Path('bank.db').resolve()}"
    assert (
        predictions(run("predict edited.rules", url, "--query", "SELECT * FROM loans")) == expected
    )


def start_the_command() -> None:
    command = [COMMAND, "export", "edited.rules", "--to", "sql", "--table", "$PATH"]
    assert b"`$PATH`" in subprocess.check_output(command)

    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        said = process.stderr.read()
    assert not said, said


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="é ") as folder, chdir(folder):
        learn_and_edit()
        export_and_import()
        predict()
        start_the_command()
    print(f"the main job works, on {sys.platform}")
