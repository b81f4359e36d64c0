"""What differs on Windows and macOS, as far as any system can show it. `.ci/wine` shows more."""

import errno
import sys
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import click
import pytest

import rulebridge as rb
from rulebridge._support import files
from rulebridge.cli import main, streams
from rulebridge.formats.sql.engines import database
from rulebridge.formats.sql.engines.postgres import Postgres
from rulebridge.sources.sqlite import read_only_uri
from tests.helpers import engines

RULES = rb.parse('if price = "$HOME*" then a\notherwise b')


@pytest.fixture
def on_windows(monkeypatch, tmp_path):
    """Only the modules that ask are told so, since the standard library would believe it too."""
    monkeypatch.chdir(tmp_path)
    windows = SimpleNamespace(platform="win32", stdout=sys.stdout)
    for module in (streams, database):
        monkeypatch.setattr(module, "sys", windows)
    return windows


@pytest.mark.usefixtures("on_windows")
def test_an_argument_is_not_expanded(monkeypatch, capsys):
    RULES.save("r.rules")
    monkeypatch.setenv("HOME", "expanded")
    monkeypatch.setattr(click.core, "os", SimpleNamespace(**vars(click.core.os) | {"name": "nt"}))
    monkeypatch.setattr(sys, "argv", ["rulebridge", "explain", "r.rules", "price=$HOME*"])

    main(standalone_mode=False)

    assert "expanded" not in capsys.readouterr().out


@pytest.mark.usefixtures("on_windows")
def test_a_pattern_stands_for_rule_files(capsys):
    for name in ("a.rules", "b[1].rules", "b1.rules"):
        Path(name).write_text("otherwise   a")

    for pattern, meant in [("b[1].rules", ["b[1].rules"]), ("*.rules", ["a.rules", "b1.rules"])]:
        with pytest.raises(SystemExit, match="0"):
            main(["fmt", pattern])
        assert capsys.readouterr().out.splitlines() == [f"reformatted {name}" for name in meant]
    with pytest.raises(SystemExit, match="2"):
        main(["check", "c*.rules"])
    assert "cannot read c*.rules" in capsys.readouterr().err


def test_a_closed_pipe_is_no_error(on_windows, monkeypatch):
    monkeypatch.setattr(files, "sys", on_windows)

    with pytest.raises(SystemExit, match="1"), files.standard_output():
        raise OSError(errno.EINVAL, "Invalid argument")


@pytest.mark.usefixtures("on_windows")
@pytest.mark.parametrize("dialect", ["postgres", "mysql"])
def test_no_private_server_is_started(dialect):
    with pytest.raises(rb.RulebridgeError, match=r"(?s)on Windows.*WSL"):
        rb.verify(RULES, "sql", dialect=dialect)


def test_sqlite_takes_the_uri_of_a_network_share():
    uri = read_only_uri(PureWindowsPath(r"\\server\share\a b.db"))

    assert uri == "file:////server/share/a%20b.db?mode=ro"
    assert read_only_uri(PureWindowsPath(r"C:\a.db")) == "file:///C:/a.db?mode=ro"


def test_a_private_server_is_given_a_locale():
    engines.require(not Postgres().lacks(), "PostgreSQL")

    class Reporting(Postgres):
        def serve(self, prepare, serve):
            super().serve(["sh", "-c", "echo LC_ALL=$LC_ALL; false"], serve)

    with pytest.raises(rb.RulebridgeError, match="LC_ALL=C"), Reporting():
        pass
