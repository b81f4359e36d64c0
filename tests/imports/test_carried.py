"""Costs, the checksum of the counts and scales come back from every export, and `--data` helps."""

from dataclasses import replace

import pandas as pd
import pytest

import rulebridge as rb
from tests.imports.test_xlsx import edited, saved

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
costs ["very bad" 4.5]
if rate > 13579 and share < 0.5 then "very bad"
otherwise good
"""
TABLE = pd.DataFrame({"rate": [20000, 1], "share": [0.1, 0.9], "y": ["very bad", "good"]})
COUNTED = rb.parse(TEXT).recount(TABLE)


def round_trip(rules, to, options):
    return rb.parse(rules.export(to, **options), to)


@pytest.mark.parametrize(("to", "options"), FORMS)
def test_costs_the_checksum_and_scales_come_back(to, options):
    found, model = round_trip(COUNTED, to, options).model, COUNTED.model

    assert (found.costs, found.counted) == (model.costs, model.counted)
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
