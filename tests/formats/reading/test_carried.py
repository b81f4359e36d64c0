"""Aims, costs, the counts' checksum and scales come back from every export, and `--data` helps."""

from dataclasses import replace

import pandas as pd
import pytest
from click.testing import CliRunner

import rulebridge as rb
from rulebridge.cli import main
from rulebridge.formats import READABLE
from tests.formats.dmn.test_reader import document, row
from tests.formats.xlsx.test_workbook import edited, saved, scratch

FORMS = [
    *(("sql", {"dialect": name}) for name in ("sqlite", "duckdb", "postgres", "mysql", "tsql")),
    *(("sql", {"dialect": name, "table": "t", "rule": True}) for name in ("spark", "snowflake")),
    ("sql", {"dialect": "bigquery", "table": "t", "probabilities": True}),
    *((to, {}) for to in ("python", "prolog", "clips", "pmml", "dmn", "xlsx")),
    *((to, {"interactive": True}) for to in ("prolog", "clips")),
]
TEXT = """target y: {good, "very bad"}
attribute rate: percent
attribute share: fraction 0..1
attribute unused: percent
aim positive = "very bad", flag_share = 0.05, increasing = [rate, unused]
costs ["very bad" 4.5]
if rate > 13579 and share < 0.5 then "very bad"
otherwise good
"""
TABLE = pd.DataFrame({"rate": [20000, 1], "share": [0.1, 0.9], "y": ["very bad", "good"]})
COUNTED = rb.parse(TEXT).recount(TABLE)


def round_trip(rules, to, options):
    return rb.parse(rules.export(to, **options), to)


@pytest.mark.parametrize(("to", "options"), FORMS)
def test_the_aim_costs_the_checksum_and_scales_come_back(to, options):
    found, model = round_trip(COUNTED, to, options).model, COUNTED.model

    assert (found.aim, found.costs, found.counted) == (model.aim, model.costs, model.counted)
    assert found.attributes == model.attributes
    assert not found.has_stale_counts


@pytest.fixture(scope="module", params=["list", "ila", "fcls", "rulearner"])
def learned(request, loans_csv):
    table = rb.read_table(loans_csv).head(120)
    return rb.learn(table, "decision", learner=request.param)


@pytest.mark.parametrize(("to", "options"), FORMS)
def test_learned_rules_come_back_with_fresh_counts_and_a_proof(learned, to, options):
    if to == "dmn" and learned.model.policy == "closest":
        pytest.skip("DMN has no `policy closest`")

    found = round_trip(learned, to, options)

    assert found.model.counted == learned.model.counted is not None
    assert not found.model.has_stale_counts
    assert rb.diff(learned, found).equivalent is True


@pytest.mark.parametrize(("to", "options"), FORMS)
def test_an_edit_makes_the_counts_stale_until_data_renews_them(to, options):
    if to == "xlsx":
        code = saved(edited(COUNTED, C2="> 0"))
    else:
        code = COUNTED.export(to, **options).replace("13579", "0")

    assert rb.parse(code, to).model.has_stale_counts
    assert not rb.parse(code, to, data=TABLE).model.has_stale_counts


@pytest.mark.parametrize("checksum", ["00012345", "1e500000", "12345678"])
def test_a_checksum_that_looks_like_a_number_stays_text_in_a_sheet(checksum):
    counted = replace(COUNTED.model.counted, checksum=checksum)
    rules = rb.RuleSet(replace(COUNTED.model, counted=counted))

    assert round_trip(rules, "xlsx", {}).model.counted == counted


def sheet_with_a_test_case():
    book = scratch(["t", "then y"], ["who1", "a"])
    cases = book.create_sheet("Test cases")
    for cells in (["t", "expect"], ["who1", "a"]):
        cases.append(cells)
    return saved(book)


@pytest.mark.parametrize(
    ("code", "format"),
    [
        ("CASE WHEN t = 'who1' THEN 'a' END", "sql"),
        ("def f(t):\n    return 'a' if t == 'who1' else None", "python"),
        (document(["t"], row('"who1"', '"a"'), inputs={"t": "string"}), "dmn"),
        (sheet_with_a_test_case(), "xlsx"),
        ("[[t=who1]]", "wittgenstein"),
    ],
    ids=lambda value: value if value in READABLE else "",
)
def test_only_a_plain_category_of_the_data_is_listed(code, format):
    people = {"t": [f"who{number}" for number in range(12)]}
    kinds = {"t": ["who1", "who2"] * 20}

    assert "who2" not in str(rb.parse(code, format, data=people))
    assert "attribute t: {who1, who2}" in str(rb.parse(code, format, data=kinds))


def test_the_data_gives_its_scale_and_is_counted_in_that_of_the_rules(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.csv").write_text("rate,y\n5%,low\n20%,high\n")
    book = scratch(["rate", "y"], [0.05, "low"], [0.2, "high"])
    for place in ("A2", "A3"):
        book.active[place].number_format = "0%"
    book.save("t.xlsx")

    def imported(declared, threshold, data):
        code = f"{declared}\nCASE WHEN rate > {threshold} THEN 'high' ELSE 'low' END AS y"
        (tmp_path / "a.sql").write_text(code)
        return CliRunner().invoke(main, ["import", "a.sql", "--data", data]).stdout

    assert "attribute rate: percent" in imported("", 10, "t.csv")
    assert "attribute rate: fraction" in imported("", 0.1, "t.xlsx")
    assert "then high [high 1]" in imported("-- @attribute rate: percent", 10, "t.xlsx")
    assert "then high [high 1]" in imported("-- @attribute rate: fraction", 0.1, "t.csv")
    assert imported("-- @attribute rate: number", 10, "t.xlsx") == ""


@pytest.mark.parametrize(("to", "options"), [form for form in FORMS if form[0] != "dmn"])
@pytest.mark.parametrize("member", ["x = 2: required", "size >= l: required", "job = clerk"])
def test_the_only_member_of_like_comes_back_as_it_was(member, to, options):
    rules = rb.parse(
        f"""attribute x: number 0..10
        attribute size: s < m < l < xl
        attribute job: {{clerk, nurse}}
        policy closest
        if like ({member}) by 0 then a
        otherwise b
        """
    )

    back = round_trip(rules, to, options)

    assert back.model.rules == rules.model.rules
    assert back.model.header == ()
