"""A table that already has a column with the name of an output."""

import sqlite3
from contextlib import ExitStack

import pytest

import rulebridge as rb
from rulebridge.formats.running import EngineError
from rulebridge.formats.sql.writer import DIALECTS
from tests.helpers import engines
from tests.helpers.engines import DATABASES, SQL

FORMS = [
    ("first", {}, ["prediction", "Prediction", "given"]),
    ("first", {"rule": True}, ["prediction", "rule", "RULE", "decided"]),
    ("vote", {"probabilities": True}, ["rule", "votes_a", "probability_a", "PROBABILITY_A"]),
]
RIGHT = {"prediction": "a", "rule": "r1", "votes_a": 1, "probability_a": 1}


def rules_under(policy):
    return rb.parse(f"policy {policy}\nif x > 1 then a\notherwise b")


@pytest.mark.parametrize("view", [None, "v"])
@pytest.mark.parametrize("dialect", DATABASES)
def test_a_query_gives_the_rules_answer_or_names_the_clash(dialect, view):
    database, failed = engines.started(dialect), set()
    for policy, options, names in FORMS:
        rules = rules_under(policy)
        writer = DIALECTS[dialect](rules.model)
        code = rules.export("sql", dialect=dialect, table="clashing", view=view, **options)
        for name in names:
            with ExitStack() as undo:
                database.create("clashing", f"x INT, {writer.identifier(name)} INT")
                undo.callback(database.query, "DROP TABLE clashing")
                undo.callback(database.query, "DROP VIEW IF EXISTS v")
                database.query("INSERT INTO clashing VALUES (2, 99)")
                try:
                    result = database.query(code)
                    titles, (row,) = database.query("SELECT * FROM v") if view else result
                except EngineError as error:
                    failed.add((name, name.lower() in str(error).lower()))
                    continue
            assert len(set(map(writer.folded, titles))) == len(titles)
            assert 99 in row
            added = {title: cell for title, cell in zip(titles, row, strict=True) if title in RIGHT}
            assert added.items() <= RIGHT.items()
            assert "prediction" in added

    assert all(is_named for _, is_named in failed)
    assert not {"given", "decided"} & dict(failed).keys()
    if dialect in ("sqlite", "duckdb"):
        assert dict(failed).keys() == {"prediction", "Prediction"}


def test_the_guard_keeps_the_rows_and_columns_as_they_were():
    db = sqlite3.connect(":memory:")
    db.executescript("CREATE TABLE t (x); INSERT INTO t VALUES (2), (NULL), (2), (0)")

    rows = db.execute(rules_under("first").export("sql", table="t")).fetchall()

    assert rows == [(2, "a"), (None, "b"), (2, "a"), (0, "b")]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_guard_is_no_obstacle_to_a_proof(dialect):
    for policy, options, _ in FORMS:
        rules = rules_under(policy)
        code = rules.export("sql", dialect=dialect, table="t", **options)

        back = rb.parse(code, "sql")

        assert (back, back.caveats, "#" in str(back)) == (rules, (), False)
    code = rules.export("sql", dialect=dialect, table="t").replace("WHERE 1 = 0", "WHERE 1 = 1")
    assert rb.parse(code, "sql").caveats


def test_verify_sees_the_tables_other_columns(notes):
    rules, data = rules_under("first"), [{"x": 2, "id": 7, "Prediction": "b", "class": "a"}]

    assert rb.verify(rules, "sql", data=data).ok
    assert rb.verify(rules, "sql", data=data, table="t", view="v", rule=True).ok
    with pytest.raises(rb.RulebridgeError, match="has a column `Prediction`, and the query adds"):
        rb.verify(rules, "sql", data=data, table="t", view="v")

    declared = rb.parse(f"attribute x: number\nattribute Prediction: text\n{rules}")
    assert rb.verify(declared, "sql", data=data, table="t", view="v").ok
    assert "the added column is `prediction_2`" in notes.text


@pytest.mark.parametrize("start", ["", "CREATE VIEW v AS "])
@pytest.mark.parametrize("dialect", ["sqlite", "duckdb", "postgres"])
def test_verify_finds_the_clash_in_a_deployed_file(dialect, start, tmp_path):
    rules, file = rules_under("first"), tmp_path / "a.sql"
    engines.started(dialect)
    file.write_text(f"{start}SELECT *, CASE WHEN x > 1 THEN 'a' ELSE 'b' END AS verdict FROM t")
    options = {"file": file, "dialect": dialect, "cases": 3}

    with pytest.raises(rb.RulebridgeError, match=r"a\.sql: the data has a column `verdict`"):
        rb.verify(rules, data=[{"x": 2, "verdict": "b"}], **options)

    file.write_text(file.read_text().replace("*", "x"))
    assert rb.verify(rules, data=[{"x": 2, "verdict": "b", "prediction": "b"}], **options).ok


@pytest.mark.parametrize("policy", ["first", "vote"])
def test_an_input_with_the_targets_name_does_not_answer_for_clips(policy, tmp_path):
    clips = pytest.importorskip("clips")
    rules = rb.parse(
        f"target state\nattribute state: text\npolicy {policy}\nif state = new then open"
    )
    rules.export(output=tmp_path / "a.clp")

    engine = clips.Environment()
    engine.load(str(tmp_path / "a.clp"))
    engine.assert_string('(case (id 1) (state "new"))')
    engine.run()

    assert [case["state%"] for case in engine.find_template("case").facts()] == ["open"]
    assert rb.load(tmp_path / "a.clp") == rules


@pytest.mark.parametrize("engine", [e for e in engines.EXPORTS if e not in SQL])
def test_attributes_may_have_the_names_of_outputs(engine):
    names = ["class", "prediction", "rule", "typicality", "votes", "probability(a)"]
    tests = " and ".join(f'"{name}" = old' for name in names)
    declared = "".join(f'attribute "{name}": text\n' for name in names)
    rules = rb.parse(f"target class\n{declared}policy vote\nif {tests} then a\notherwise b")

    answers = engines.answers(engine, rules, [dict.fromkeys(names, "old"), {}])

    assert [answer.label for answer in answers] == ["a", "b"]
    assert {answer.rule for answer in answers} <= {"r1", "otherwise", None}
