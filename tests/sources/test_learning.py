"""Learning from a table that is not in memory."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import rulebridge as rb
from rulebridge.cli import main
from rulebridge.learning.examples import Training, examples_in
from rulebridge.learning.learners import LEARNERS
from rulebridge.tables.readers import delimited
from tests.sources.stores import DATABASES, SPARK, located, spark, stored

KINDS = [*DATABASES, "parquet", "csv", SPARK]


@pytest.fixture(scope="module")
def large():
    """Sorted by class. `fraud` has 12 rows, one job a single row, and 50 rows no label."""
    rng, rows = np.random.default_rng(0), 12_000
    x = rng.uniform(0, 100, rows).round(2)
    y = np.where((x > 70) ^ (rng.random(rows) < 0.05), "high", "low").astype(object)
    x[:12], y[:12], y[12:62] = 500, "fraud", None
    job = rng.choice(["clerk", "Clerk", "chef", None], rows)
    job[100] = "astronaut"
    table = pd.DataFrame({"x": x, "job": job, "w": rng.integers(0, 4, rows), "y": y})
    return (
        table.sort_values("y", kind="stable", ignore_index=True)
        .rename_axis("RowNumber")
        .reset_index()
    )


def counted(rules, table, weights=None):
    """Each rule's counts, worked out in memory."""
    keys = [rules.fired(table), table["y"]]
    totals = (table.assign(one=1)["one"] if weights is None else weights).groupby(keys).sum()
    return {key: total for key, total in totals.items() if total}


def counts_of(rules):
    outcomes = zip(rules.model.names, rules.model.outcomes, strict=True)
    return {(name, label): n for name, outcome in outcomes for label, n in outcome.counts}


@pytest.mark.parametrize("kind", KINDS)
def test_a_small_table_gives_the_rules_that_it_gives_in_memory(kind, loans):
    source = stored(kind, loans)
    assert str(rb.learn(source, "decision")) == str(rb.learn(loans, "decision"))
    old = rb.parse("if age < 18 then decline\notherwise approve")
    assert str(rb.refine(old, source, target="decision")) == str(
        rb.refine(old, loans, target="decision")
    )


@pytest.mark.parametrize("kind", KINDS)
def test_a_large_table_is_sampled_and_then_counted_whole(kind, large, small_memory, notes):
    rules = rb.learn(stored(kind, large), "y")

    assert counts_of(rules) == counted(rules, large)
    assert rules.classes == ("fraud", "high", "low")
    assert rules.model.attribute["job"].values == ("Clerk", "astronaut", "chef", "clerk")
    assert "RowNumber" not in rules.model.attribute
    assert rules.predict([{"x": x} for x in (500, 72, 68)]).tolist() == ["fraud", "high", "low"]
    assert "of the 11,950 rows; the counts" in notes.text
    assert "left out 50 rows with no label" in notes.text


@pytest.mark.parametrize("kind", KINDS)
def test_the_sample_keeps_rare_classes_at_their_true_weight(kind, large, small_memory):
    with examples_in(stored(kind, large), Training("y", weights="w")) as examples:
        data, frame = examples.encoded(), examples.frame
    kept = large[large.w > 0]

    assert 1900 < len(frame) < 2100
    assert (frame.y == "fraud").sum() == (kept.y == "fraud").sum()
    shares = kept.groupby("y").w.sum() / kept.dropna(subset="y").w.sum()
    assert data.class_totals() / data.weights.sum() == pytest.approx(shares.tolist())
    assert "w" not in data.columns


def drawn(table):
    with examples_in(table, Training("y")) as examples:
        return examples.frame.reset_index(drop=True)


def test_mysql_gives_the_same_sample_each_time(large, small_memory):
    source = stored("mysql", large)
    pd.testing.assert_frame_equal(drawn(source), drawn(source))


@pytest.mark.parametrize("kind", DATABASES)
def test_columns_may_have_the_names_that_the_queries_use(kind, large, small_memory):
    table = large.rename(columns={"x": "c1", "job": "c0", "w": "truth", "RowNumber": "rule"})
    table = table.assign(n=1, below="a", w=0)
    rules = rb.learn(stored(kind, table), "y", ignore=["rule"])
    assert counts_of(rules) == counted(rules, table)
    assert "astronaut" in rules.model.attribute["c0"].values


def test_the_same_rows_give_the_same_sample_wherever_they_are_numbered(large, small_memory):
    kinds = ["sqlite", "duckdb", "postgres", "parquet", "csv"]
    table = large[["RowNumber"]].assign(y=large.y.factorize()[0])
    first, *others = (drawn(stored(kind, table)).RowNumber.tolist() for kind in kinds)
    assert others == [first] * len(others)


@pytest.mark.parametrize("kind", ["duckdb", "csv", SPARK])
def test_equal_rows_and_cycles_are_drawn_in_proportion(kind, small_memory):
    table = pd.DataFrame({"x": np.arange(12_000) % 6, "y": "a"})
    assert drawn(stored(kind, table)).x.value_counts().between(325, 341).tolist() == [True] * 6


@pytest.mark.slow
def test_sparks_sample_does_not_depend_on_the_partitions(large, small_memory):
    frame = stored("spark", large)
    pd.testing.assert_frame_equal(drawn(frame), drawn(frame.repartition(5)))
    assert spark().catalog.listTables() == []


@pytest.mark.parametrize("kind", ["sqlite", "postgres", "mysql", "parquet"])
@pytest.mark.parametrize("are_counts", [True, False])
def test_weights_count_rows_or_are_relative_as_in_memory(kind, are_counts, large, small_memory):
    table, source = large, stored(kind, large)
    rules = rb.learn(source, "y", weights="w", weights_are_counts=are_counts, ignore=["job"])

    unit = 1 if are_counts else table.w[(table.w > 0) & table.y.notna()].mean()
    assert counts_of(rules) == pytest.approx(counted(rules, table, table.w / unit), abs=1e-3)
    assert list(rules.model.attribute) == ["x"]


@pytest.mark.parametrize("kind", ["sqlite", "csv"])
def test_bad_weights_and_targets_are_refused(kind, large, small_memory):
    source = stored(kind, large.assign(w=np.where(large.index == 77, -1, 1), z=np.nan))
    for target, weights, fault in [
        ("y", "w", "in 1 row of column `w` it is not"),
        ("y", "job", "`job` .* numbers"),
        ("y", np.ones(len(large)), "too large for a list of weights"),
        ("x", None, "does not look like classes"),
        ("z", None, "no row has a label"),
    ]:
        with pytest.raises(rb.RulebridgeError, match=fault):
            rb.learn(source, target, weights=weights, learner="list")


def test_class_weights_and_nominal_columns_keep_their_meaning(large, small_memory):
    table = large.assign(
        w=np.where(large.index == 100, 9, large.w), y=large.y.map({"high": 1, "low": 0})
    )
    for source in (stored("sqlite", table), stored("parquet", table)):
        rules = rb.learn(source, "y", nominal=["w"], class_weight={1: 1000})
        assert (
            repr((rules.classes, rules.model.attribute["w"].values)) == "((0, 1), (0, 1, 2, 3, 9))"
        )
        assert set(rules.predict(table)) == {1}
        assert counts_of(rules) == counted(rules, table)


@pytest.mark.parametrize(
    ("learner", "options"), [("ila", {}), ("rulearner", {"mode": "unordered"}), ("fcls", {})]
)
def test_the_papers_learners_get_a_sample_that_they_can_take(learner, options, monkeypatch, notes):
    monkeypatch.setattr(LEARNERS[learner], "most_rows", 300)
    a, b = np.random.default_rng(0).choice(["p", "q", "r"], (2, 3000))
    table = pd.DataFrame({"a": a, "b": b, "y": np.where(a == b, "same", "other")})

    rules = rb.learn(stored("sqlite", table), "y", learner=learner, **options)

    assert counts_of(rules) == counted(rules, table)
    assert rules.evaluate(table).accuracy == 1
    assert int(notes.text.split("a sample of ")[1].split()[0]) <= 300


def test_a_learner_that_weighs_no_rows_gets_the_true_shares():
    table = pd.DataFrame({"a": 1, "y": ["usual"] * 98_990 + ["few"] * 1000 + ["rare"] * 10})

    with examples_in(stored("parquet", table), Training("y"), most=10_000) as own:
        drawn = own.frame.y.value_counts()

    assert 9000 < drawn.sum() <= 10_000
    assert drawn["few"] / drawn.sum() == pytest.approx(0.01, rel=0.05)
    assert drawn["rare"] == 10


def test_a_large_file_is_read_three_times(tmp_path, small_memory, monkeypatch):
    path, rows, read = tmp_path / "t.csv", [], delimited.read
    path.write_text(
        "x,t,y\n" + "".join(f"{i % 90},t{i % 7},{i % 90 > 40}\n" for i in range(40_000))
    )
    monkeypatch.setattr(delimited, "read", lambda s: (rows.append(len(c)) or c for c in read(s)))

    rb.learn(path, "y")

    assert sum(rows) // 40_000 == 3


def test_refining_counts_its_new_rules_on_all_rows(large, small_memory):
    old = rb.parse("target y: {low, high}\nif x > 200 then high\notherwise low")
    new = rb.refine(old, stored("duckdb", large), ignore=["w"])
    assert new.evaluate(large).accuracy > 0.94
    assert counts_of(new)
    assert counts_of(new).items() <= counted(new, large).items()


def test_a_large_messy_file_is_read_as_a_small_one(tmp_path, small_memory):
    lines = [
        f" {i % 97},5 ;{i % 12 + 1:02}/01/2026;{i % 7};{'ab'[i % 97 > 40]}" for i in range(9000)
    ]
    lines += ["N/A;25/01/2026;007;a"]  # only the last row shows the order of dates, and a code
    path = tmp_path / "messy.csv"
    path.write_text("\ufeffLoans\n\nx;day;code;y\n" + "\n".join(lines), "utf-8")

    rules, whole = rb.learn(path, "y"), rb.read_table(path)

    assert rules.model.attributes == rb.learn(whole, "y").model.attributes
    assert "007" in rules.model.attribute["code"].values
    assert counts_of(rules) == counted(rules, whole)


def test_a_stray_word_outside_the_sample_is_still_an_error(large, small_memory, tmp_path):
    row = min(set(range(9000, 9100)) - set(drawn(stored("csv", large)).RowNumber))
    table = large.assign(x=large.x.astype(object).where(large.index != row, "unknown"))
    table.to_csv(tmp_path / "t.csv", index=False)
    with closing(sqlite3.connect(tmp_path / "t.db")) as connection:
        table.to_sql("t", connection, index=False, dtype={"x": "REAL"})
    for name, place in [("t.csv", f"line {row + 2}"), ("t.db", f"row {row + 1}")]:
        with pytest.raises(rb.RulebridgeError, match=f"but also `unknown` in {place}"):
            rb.learn(tmp_path / name, "y")
        rules = rb.learn(rb.open_table(tmp_path / name, missing="unknown"), "y")
        assert rules.model.attribute["x"].kind == "number"


def test_partitions_are_columns_and_errors_name_the_line(tmp_path, large, small_memory):
    large.dropna(subset="y").to_parquet(tmp_path / "hive", partition_cols=["y"])
    for where in (tmp_path / "hive", f"{tmp_path}/hive/*/*.parquet"):
        rules = rb.learn(where, "y")
        assert counts_of(rules) == counted(rules, large)
    large.assign(x=large.x.astype(object).where(large.index != 9000, "old")).to_csv(
        tmp_path / "bad.csv"
    )
    with pytest.raises(rb.RulebridgeError, match="`old` in line 9002"):
        rules.evaluate(tmp_path / "bad.csv")


def test_the_command_scores_on_all_rows_and_on_held_out_ones(large, small_memory):
    where, _ = located("sqlite", large)
    result = CliRunner().invoke(
        main, ["learn", where, "--target", "y", "--ignore", "w,job", "--json"]
    )
    report = json.loads(result.stdout)

    assert (report["rows"], report["searched_rows"] // 100) == (11_950, 20)
    assert report["training_accuracy"] == rb.parse(report["text"]).evaluate(large).accuracy
    assert report["commonest_class_share"] == pytest.approx(
        large.y.value_counts(normalize=True).max()
    )
    assert report["held_out_accuracy"] == pytest.approx(0.95, abs=0.015)
    assert "read as numbers: `RowNumber`, `x`" in result.stderr
