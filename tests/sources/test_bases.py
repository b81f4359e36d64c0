"""Whole rule bases answer in a database as they do in memory."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from click.testing import CliRunner
from hypothesis import settings

import rulebridge as rb
from rulebridge.cli import main
from rulebridge.runtime import Decisions
from rulebridge.sources.sql import plain_writer
from tests.helpers import risk
from tests.helpers.bases import random_base, random_rows
from tests.sources.stores import ARROW, DATABASES, SPARK, answers, figures, located, spark, stored

SEEDS = range(settings().max_examples // 8)


def table_of(model, seed):
    rows = random_rows(model, seed, 40)
    columns = {
        a.name: pa.array([r[a.name] for r in rows], ARROW[a.domain]) for a in model.attributes
    }
    if not model.picks_a_class:
        return pa.table(columns)
    labels = [model.target.classes[n % len(model.target.classes)] for n in range(len(rows))]
    return pa.table(columns | {"truth": pa.array(labels, ARROW[model.target.domain])})


def cells(result):
    return result.astype(object).where(result.notna(), None).to_numpy().tolist()


@pytest.mark.parametrize("kind", [*DATABASES, SPARK])
def test_random_bases_are_worked_out_in_the_database(kind, monkeypatch):
    for seed in SEEDS[: len(SEEDS) // 6] if kind == "spark" else SEEDS:
        rules = rb.parse(random_base(seed))
        model, table = rules.model, table_of(rules.model, seed)
        if len(set(map(plain_writer(kind).folded, table.column_names))) < table.num_columns:
            continue
        source, expected = stored(kind, table), rules.decide(table)
        labels, names = cells(rules.predict(table)), cells(rules.fired(table))
        scores = model.picks_a_class and figures(rules.evaluate(table, "truth"))
        if model.has_probabilities:
            shares = np.array(answers(rules, source, "predict_proba"), float)
            np.testing.assert_allclose(shares, rules.predict_proba(table), atol=1e-12)
        with monkeypatch.context() as patch:
            if model.outcomes:  # nothing may be worked out outside the database
                patch.delattr(Decisions, "of_part")
            if kind == "spark":
                found = [list(row[-expected.shape[1] :]) for row in rules.decide(source).collect()]
                assert found == cells(expected), seed
            else:
                pd.testing.assert_frame_equal(rules.decide(source), expected)
            for method, values in {"predict": labels, "fired": names}.items():
                assert cells(pd.Series(answers(rules, source, method), dtype=object)) == values
            assert not scores or figures(rules.evaluate(source, "truth")) == scores


@pytest.mark.parametrize("kind", DATABASES)
def test_a_table_without_rows_has_a_column_for_each_step(kind):
    rules = rb.parse("let twice = 2 * x\ntarget all: {big}\npolicy all\nif twice > 3 then big")
    result = rules.decide(stored(kind, pa.table({"x": pa.array([], pa.float64())})))
    assert (list(result.columns), len(result)) == (["twice", "all"], 0)


def test_a_chain_beyond_the_database_is_worked_out_here():
    lets = "".join(f"let x{n + 1} = x{n} + 1\n" for n in range(70))
    rules = rb.parse(f"{lets}if x70 > 70 then yes\notherwise no")
    assert answers(rules, stored("mysql", pa.table({"x0": [0.0, 1.0]}))) == ["no", "yes"]


@pytest.mark.slow
def test_a_step_replaces_the_column_of_a_spark_frame():
    rules = rb.parse("let twice = 2 * x\ntarget sizes: {big}\npolicy all\nif twice > 3 then big")
    frame = rules.decide(spark().createDataFrame([(2, "own", 1)], "x int, Twice string, id int"))
    assert frame.first().asDict() == {"x": 2, "id": 1, "twice": 4.0, "sizes": ["big"]}


@pytest.mark.slow
def test_spark_says_what_to_set_for_a_long_chain():
    lets = "".join(f"let x{n + 1} = x{n} + 1\n" for n in range(60))
    rules = rb.parse(f"{lets}if x60 > 60 then yes\notherwise no")
    with pytest.raises(rb.RulebridgeError, match=r"frame: .*set 'spark\.sql\.analyzer\.maxIter"):
        rules.predict(spark().createDataFrame([(2,)], "x0 int"))


@pytest.mark.parametrize("kind", DATABASES)
@pytest.mark.parametrize("options", [[], ["--steps"], ["--probabilities"]])
def test_the_command_writes_the_same_from_a_database_as_from_a_file(kind, options, tmp_path):
    rules = tmp_path / "risk.rules"
    rules.write_text("""
        let twice = 2 * x
        target sizes: {big, huge}
        policy all
        output by: number
        if twice > 3 then big with by = x / 3
        if twice > 9 then huge
        target risk: {low, high}
        output note: text
        probability high = logistic(twice - 4)
        if sizes has big then high with note = "Too big"
        if x < 1 then low
    """)
    table = pa.table({"x": [0.5, 1.25, 2.5, 7.5, None]})
    outputs = []
    for where, name in (located(kind, table), located("parquet", table)):
        arguments = ["predict", str(rules), where, *options, *(["--table", name] if name else [])]
        result = CliRunner().invoke(main, arguments)
        assert result.exit_code == 0, result.output
        outputs.append(result.stdout)
    assert outputs[0] == outputs[1]
    assert "high,Too big,r1" in outputs[0]


@pytest.mark.parametrize("kind", [*DATABASES, SPARK])
def test_a_database_ranks_groups_and_watches_without_giving_its_rows(kind, monkeypatch):
    frame = risk.loans(400, 1)
    frame.loc[:20, "debt"], frame.loc[30:35, "home"], frame.loc[40, "home"] = np.nan, "boat", ""
    table = pa.Table.from_pandas(frame.assign(applied=frame.applied.dt.date))
    source = stored(kind, table)
    for rules, target in [(risk.POINTS, None), (risk.AMOUNT, None), (risk.POLICY, "outcome")]:
        rules = rules.recount(risk.loans(400, 2))
        expected = figures(rules.evaluate(table, target, by="applied"))
        with monkeypatch.context() as patch:
            patch.delattr(Decisions, "of_part")
            assert figures(rules.evaluate(source, target, by="applied")) == expected
