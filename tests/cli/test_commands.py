import inspect
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import rulebridge as rb
from rulebridge.cli import main, messages
from rulebridge.cli.messages import unwinding_on_signals
from rulebridge.learning.learners import LEARNERS

RULES = 'attribute zip: text\nattribute pay: number\nrich: if pay > 5 and zip != "10" then "a, b"\n'


def cli(line):
    return CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)


def snapshot():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, loans_csv):
    monkeypatch.chdir(tmp_path)
    shutil.copy(loans_csv, "loans.csv")
    Path("r.rules").write_text(RULES)
    Path("t.csv").write_text("zip,pay,class\n11,6.50,x\n10,9,x\n")


def test_learn_edit_predict_evaluate_export(loans):
    learned = cli("learn loans.csv --target decision -o l.rules")
    assert (learned.exit_code, learned.stdout) == (0, "")
    assert "left out what only identifies rows: `id`" in learned.stderr
    assert "accuracy on held-out rows (5-fold cross-validation)" in learned.stderr

    path = Path("l.rules")
    path.write_text(path.read_text().replace("\nif ", "\nminors: if age < 18 then decline\nif ", 1))
    assert cli("predict l.rules loans.csv -o out.csv").exit_code == 0
    answers = rb.read_table("out.csv")
    assert (answers.rule == "minors").tolist() == (loans.age < 18).tolist()
    assert answers.prediction.tolist() == rb.load(path).predict(loans).tolist()

    report = json.loads(cli("evaluate l.rules loans.csv --json").stdout)
    assert report["accuracy"] == (answers.prediction == answers.decision).mean()
    assert "minors" in cli("evaluate l.rules loans.csv").stdout
    exported = cli("export l.rules --to sql --dialect duckdb").stdout
    assert exported == rb.load(path).export("sql", dialect="duckdb")


def test_the_held_out_score_sees_through_an_overfit():
    report = json.loads(cli("learn loans.csv --target home --simplicity 0.1 --json").stdout)

    assert report["training_accuracy"] > report["commonest_class_share"] + 0.2
    assert report["held_out_accuracy"] < report["commonest_class_share"] + 0.05


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--max-rules 2 --max-conditions 1", {"max_rules": 2, "max_conditions": 1}),
        ("--positive refer --no-not-equal", {"positive": "refer", "not_equal": False}),
        ("--class-weight refer=40", {"class_weight": {"refer": 40}}),
        ("--learner ila --penalty 2 --budget 5", {"learner": "ila", "penalty": 2, "budget": 5}),
        (
            "--learner rulearner --mode unordered --noise 0.1",
            {"learner": "rulearner", "mode": "unordered", "noise": 0.1},
        ),
        (
            "--learner fcls --max-error 0.1 --min-coverage 0.2 --no-finish "
            "--beam-width 2 --max-tries 1",
            {
                "learner": "fcls",
                "max_error": 0.1,
                "min_coverage": 0.2,
                "finish": False,
                "beam_width": 2,
                "max_tries": 1,
            },
        ),
        ("--class-weight balanced", {"class_weight": "balanced"}),
        ("--ignore job,home --ignore age", {"ignore": ["job", "home", "age"]}),
        ("--nominal 'late payments' --weights age", {"nominal": "late payments", "weights": "age"}),
    ],
)
def test_flags_mean_what_the_options_do(loans, flags, options):
    result = cli(f"learn loans.csv --target decision --folds 0 {flags}")

    assert result.stdout == str(rb.learn(loans, "decision", **options))
    assert "held-out" not in result.stderr


@pytest.mark.parametrize("learner", LEARNERS)
def test_help_lists_every_option_of_every_learner(learner):
    shown = cli("learn --help").stdout

    assert learner in shown
    for option in inspect.signature(LEARNERS[learner]).parameters:
        assert f"--{option.replace('_', '-')} " in shown


def test_long_work_shows_progress(monkeypatch):
    monkeypatch.setattr(messages, "_INTERVAL", -1)

    assert (
        "held-out score, 5 of 5: growing rules" in cli("learn loans.csv --target decision").stderr
    )


def test_learning_over_earlier_rules_keeps_a_copy():
    Path("r.rules").write_text("if x > 1 thn a  # unfinished")

    for flags in ("", "", "--max-rules 1"):
        cli(f"learn loans.csv --target decision -o r.rules {flags}")

    assert Path("r.rules.bak").read_text() == "if x > 1 thn a  # unfinished"
    assert [len(rb.load(name)) for name in ("r.rules.bak1", "r.rules")] == [4, 1]
    assert not Path("r.rules.bak2").exists()


def test_categories_that_numbers_would_merge_or_change_stay_text():
    Path("t.csv").write_text("code,n,y\n" + "250.1,1,0%\n250.10,2,10%\n" * 9)

    text = cli("learn t.csv --target y --nominal code,n").stdout

    assert 'y: {"0%", "10%"}' in text
    assert 'code: {"250.1", "250.10"}\nattribute n: {1, 2}' in text


def test_predict_keeps_the_cells_and_reads_them_as_the_rules_declare():
    assert cli("predict r.rules t.csv").stdout == (
        'zip,pay,class,prediction,rule\n11,6.50,x,"a, b",rich\n10,9,x,,\n'
    )


def test_predict_keeps_the_separator_and_a_column_called_rule():
    Path("t.csv").write_text("ZIP;pay;rule;rule\n010;5,5; x;\n")

    assert cli("predict r.rules t.csv").stdout == (
        "ZIP;pay;rule;rule;prediction;rule_2\n010;5,5; x;;a, b;rich\n"
    )


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("learn loans.csv --target decison -o r.rules", "did you mean `decision`"),
        ("learn nope.csv --target y -o r.rules", "cannot read nope.csv"),
        ("learn empty.csv --target y -o r.rules", "is empty"),
        ("learn header.csv --target pay -o r.rules", "no rows"),
        ("learn dirty.csv --target zip -o r.rules", "`unknown` in line 22"),
        ("learn latin.csv --target zip -o r.rules", "--encoding"),
        ("learn t.csv --target class --encoding rot13", "no text encoding"),
        ("learn t.csv --target class --separator ab", "one character"),
        ("learn t.csv --target class --class-weight x", "is not a class weight"),
        ("learn t.csv --target class --folds 1", "2 or more"),
        ("learn t.csv --target class -o t.csv", "both an input and the output"),
        ("learn t.csv --target class -o no/such/r.rules", "cannot write"),
        ("learn t.csv --target class -o .", "not of a folder"),
        ("learn t.csv --target class --noise 0.1", "belongs to `rulearner`"),
        ("learn t.csv", "--target"),
        ("predict r.rules loans.csv -o t.csv", "no column `zip` in loans.csv"),
        ("predict r.rules dirty.csv -o t.csv", "should hold numbers, but has `unknown` in line 22"),
        ("predict r.rules t.csv -o t.xls", "choose from csv"),
        ("predict typo.rules t.csv -o loans.csv", "typo.rules:3:10"),
        ("predict t.csv r.rules", "t.csv is a table"),
        ("evaluate r.rules t.csv --target y", "no column `y`"),
        ("export typo.rules --to sql -o t.csv", "did you mean `pay`"),
        ("export r.rules --to sql -o r.rules", "both an input and the output"),
        ("export r.rules --to prolog --dialect duckdb", "no option `dialect`"),
        ("export r.rules --to cobol", "'prolog'"),
    ],
)
def test_bad_input_gives_a_message_and_status_2_and_touches_nothing(line, says):
    Path("empty.csv").touch()
    Path("header.csv").write_text("zip,pay\n")
    Path("latin.csv").write_bytes(b"zip,pay\ncaf\xe9,1\n")
    Path("dirty.csv").write_text("zip,pay\n" + "".join(f"a,{n}\n" for n in range(20)) + "b,unknown")
    Path("typo.rules").write_text(RULES.replace("if pay", "if pya"))
    before = snapshot()

    result = cli(line)

    assert (result.exit_code, result.stdout) == (2, "")
    assert says in result.stderr
    assert snapshot() == before


def test_a_failed_write_leaves_the_old_file_whole(monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    before = snapshot()

    result = cli("export r.rules --to sql -o t.csv")

    assert (result.exit_code, snapshot()) == (2, before)
    assert "no space left" in result.stderr


@pytest.mark.skipif(os.name != "posix", reason="needs links and permission bits")
def test_replacing_a_file_keeps_its_link_and_permissions():
    Path("t.csv").chmod(0o600)
    Path("link").symlink_to("t.csv")

    cli("export r.rules --to sql -o link")

    assert "WHEN" in Path("t.csv").read_text()
    assert Path("t.csv").stat().st_mode & 0o777 == 0o600


def test_a_signal_that_was_ignored_stays_ignored():
    before = signal.signal(signal.SIGTERM, signal.SIG_IGN)
    try:
        with unwinding_on_signals():
            assert signal.getsignal(signal.SIGTERM) is signal.SIG_IGN
    finally:
        signal.signal(signal.SIGTERM, before)


def test_a_closed_pipe_prints_only_progress():
    Path("r.rules").write_text("if age > 1 then a")
    command = [sys.executable, "-m", "rulebridge", "predict", "r.rules", "loans.csv"]

    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert [line for line in process.stderr if not line.endswith(b" ...\n")] == []


def in_a_new_process(line):
    """What a command prints, and the modules that it loads."""
    command = [sys.executable, "-X", "importtime", "-m", "rulebridge", *line.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return done.stdout, {entry.rpartition("|")[2].strip() for entry in done.stderr.splitlines()}


@pytest.mark.parametrize("line", ["export r.rules --to python", "--help", "learn --help"])
def test_export_and_help_load_no_numerical_library(line):
    _, loaded = in_a_new_process(line)

    assert "click" in loaded
    assert not loaded & {"numpy", "pandas", "numba", "sklearn", "pyarrow"}


@pytest.mark.parametrize("options", ["", "--learner points --positive decline"])
def test_cached_kernels_learn_the_same_rules_without_the_compiler(options):
    line = f"learn loans.csv --target decision --folds 0 {options}"
    here = CliRunner().invoke(main, line.split())  # This fills the cache.

    printed, loaded = in_a_new_process(line)

    assert printed == here.stdout
    assert "numba" in loaded
    assert not loaded & {"scipy.linalg", "sklearn", "networkx", "pysat"}


def test_true_and_false_in_a_file_count_as_numbers(tmp_path):
    (tmp_path / "a.rules").write_text("if ok > 0.5 then a\notherwise b")
    (tmp_path / "a.csv").write_text("ok,n\nTrue,1\nfalse,2\n,3\n")

    done = CliRunner().invoke(main, ["predict", str(tmp_path / "a.rules"), str(tmp_path / "a.csv")])

    assert [line.split(",")[2] for line in done.stdout.splitlines()[1:]] == ["a", "b", "b"]
