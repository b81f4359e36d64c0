"""What a page shows of ranking, errors and outcome rates."""

import lxml.html
import numpy as np
import pytest

import rulebridge as rb
from tests.helpers.risk import AMOUNT, POINTS, POLICY, edited, loans
from tests.pages.test_report import of_class, texts

TABLE = loans(1000, 1)


def curves(page, kind):
    lines = lxml.html.fromstring(page).xpath(f"//polyline[@class='{kind}']/@points")
    return [np.array([point.split(",") for point in own.split()], float) / 200 for own in lines]


def test_the_area_under_the_drawn_curve_is_the_auc():
    page, auc = rb.report(POINTS, TABLE), POINTS.evaluate(TABLE).auc

    across, down = curves(page, "curve")[1].T

    assert texts(page, "//figcaption/b") == ["Gains", "ROC", "Calibration"]
    assert np.diff(across) @ (1 - (down[1:] + down[:-1]) / 2) == pytest.approx(auc, abs=0.003)
    assert f"AUC {auc:.3f}" in of_class(page, "figures")[0]
    assert of_class(page, "precision")[0].startswith("Rate of bad")


def test_the_page_of_a_change_has_the_old_curves_too():
    page = rb.diff_report(POINTS, edited(POINTS, "then 23", "then -23"), TABLE)

    assert len(curves(page, "before")) == 3
    assert f"was {POINTS.evaluate(TABLE).auc:.3f}" in of_class(page, "figures")[0]


def test_a_number_has_its_errors_and_a_curve_of_means_that_no_few_rows_give():
    page = rb.report(AMOUNT, TABLE)

    assert f"R\u00b2 {AMOUNT.evaluate(TABLE).r2:.3f}" in of_class(page, "figures")[0]
    assert len(curves(page, "curve")[0]) == 10
    assert not curves(rb.report(AMOUNT, TABLE[:39]), "curve")


def test_a_policy_shows_outcome_rates():
    rate = (TABLE.outcome[TABLE.debt > 7] == "bad").mean()

    page = rb.report(POLICY, TABLE, target="outcome")

    assert of_class(page, "precision")[0].startswith(f"Rate of bad {rate:.1%}")
    assert "Accuracy" not in page


def test_an_outcome_is_named_only_if_its_column_was():
    table = TABLE.assign(decision=TABLE.outcome + "-s3cret")
    new = edited(POLICY, "> 7", "> 6")

    for page in rb.report(POLICY, table), rb.diff_report(POLICY, new, table):
        assert "s3cret" not in page
        assert "Rate of the rarer outcome" in page


def test_without_a_table_a_sum_shows_its_counted_rows():
    page = rb.report(POINTS.recount(TABLE))

    assert f"{(TABLE.debt > 2).sum()} rows" in of_class(page, "coverage")[0]
