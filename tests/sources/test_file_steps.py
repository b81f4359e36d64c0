"""Whole rule bases on files, which are read in parts."""

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import rulebridge as rb
from rulebridge.tables import limits
from tests.helpers.bases import CREDIT, random_base, random_rows
from tests.runtime.whole import records


@pytest.mark.parametrize("seed", range(15))
def test_a_file_in_parts_is_decided_as_its_rows_are(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "PART_BYTES", 1500)
    rules, path = rb.parse(random_base(seed)), tmp_path / "t.parquet"
    rows = [
        {name: cell.strip() if isinstance(cell, str) else cell for name, cell in row.items()}
        for row in random_rows(rules.model, seed, 40)
    ]
    pq.write_table(pa.Table.from_pylist(rows), path)
    table = rb.open_table(path, case="keep")

    pd.testing.assert_frame_equal(rules.decide(table), rules.decide(rows))
    pd.testing.assert_series_equal(rules.predict(table), rules.predict(rows))
    pd.testing.assert_series_equal(rules.fired(table), rules.fired(rows))


def test_a_repeated_header_keeps_its_place_and_has_no_results(tmp_path):
    header, row = "income,debt,born,applied,email\n", "100,900,2010-01-01,2026-01-10,a@b.c\n"
    path, rules = tmp_path / "t.csv", rb.parse(CREDIT)
    path.write_text(header + row + header + row)

    first, gap, last = records(rules.decide(path))

    assert first == last
    assert gap == dict.fromkeys(first)
    flags = ["young", "stretched"]
    assert rules.decision("flags").predict(path).tolist() == [flags, None, flags]


def test_a_file_without_rows_has_all_columns(tmp_path):
    path, rules = tmp_path / "t.csv", rb.parse(CREDIT)
    path.write_text("income,debt,born,applied,email\n")

    pd.testing.assert_frame_equal(rules.decide(path), rules.decide([]))
    with pytest.raises(rb.RulebridgeError, match="gives a number"):
        rules.decision("score").predict_proba(path)
    with pytest.raises(rb.RulebridgeError, match="has no rows"):
        rules.decision("score").evaluate(path)
