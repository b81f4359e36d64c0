"""A database's URL that is typed in the wrong place. None of these connects to anything."""

import pytest
from click.testing import CliRunner

import rulebridge as rb
from rulebridge.cli import main

URLS = [
    "postgresql://risk:hunter2@db.invalid/loans",
    "mysql://risk:a@b/hunter2@db.invalid/loans",
    "postgresql://db.invalid/loans?password=hunter2",
    f"postgresql://risk:hunter2{'x' * 80}@db.invalid/loans",
]


@pytest.mark.parametrize("url", URLS)
@pytest.mark.parametrize(
    "line",
    ["check URL", "export a.rules URL", "export a.rules --to URL", "URL", "import URL", "fmt URL"],
)
def test_a_command_does_not_repeat_a_password(line, url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rb.parse("otherwise a").save("a.rules")

    result = CliRunner().invoke(main, line.replace("URL", url).split(), catch_exceptions=False)

    assert result.exit_code == 2
    assert "hunter2" not in result.output


@pytest.mark.parametrize("url", URLS)
def test_a_function_does_not_repeat_a_password(url):
    with pytest.raises(rb.RulebridgeError) as caught:
        rb.load(url)

    assert "hunter2" not in str(caught.value)
    assert "***" in str(caught.value)
