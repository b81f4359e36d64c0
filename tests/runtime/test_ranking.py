"""Rankings and residuals, against scikit-learn."""

from functools import reduce
from operator import add

import numpy as np
import pytest
from sklearn import metrics

from rulebridge.runtime import ranking
from rulebridge.runtime.ranking import OperatingPoint, Ranking
from rulebridge.runtime.residuals import Residuals


def pooled(kind, *columns, parts=4):
    pieces = zip(*(np.array_split(column, parts) for column in columns), strict=True)
    return reduce(add, (kind.of(*piece) for piece in pieces))


@pytest.mark.parametrize("seed", range(12))
def test_a_ranking_equals_scikit_learns_whole_or_pooled(seed):
    random = np.random.default_rng(seed)
    scores = random.uniform(0.06, 0.94, 300).round(1 + seed % 3)
    truth, weights = random.random(300) < scores, random.choice([0, 0.5, 1, 3], 300)
    given = {"sample_weight": weights}
    false, true, _ = metrics.roc_curve(truth, scores, drop_intermediate=False, **given)

    for found in (Ranking.of(scores, truth, weights), pooled(Ranking, scores, truth, weights)):
        assert found.auc == pytest.approx(metrics.roc_auc_score(truth, scores, **given))
        assert found.log_loss == pytest.approx(metrics.log_loss(truth, scores, **given))
        assert np.allclose(found.roc(), [false, true])
        expected, observed, rows = found.calibration()
        assert len(rows) <= 10
        assert (np.diff(expected) > 0).all()
        assert [expected @ rows, observed @ rows] == pytest.approx(
            [scores @ weights, truth @ weights]
        )

    point = pooled(OperatingPoint, scores > 0.6, truth, weights)
    assert point.precision == pytest.approx(metrics.precision_score(truth, scores > 0.6, **given))
    assert point.recall == pytest.approx(metrics.recall_score(truth, scores > 0.6, **given))
    assert found.top(point.share).lift == pytest.approx(point.lift)


def test_ties_are_taken_in_proportion_and_rows_with_no_probability_come_last():
    found = Ranking.of([0.9, 0.5, 0.5, np.nan], [True, True, False, False])

    assert found.top(0.5) == OperatingPoint(rows=4, positives=2, flagged=2, caught=1.5)
    assert found.auc == 3.5 / 4
    assert found.log_loss == pytest.approx(-np.log([0.9, 0.5, 0.5]).mean())
    assert np.array_equal(found.gains(), [[0, 0.25, 0.75, 1], [0, 0.5, 1, 1]])


def test_what_the_rows_do_not_define_is_nan():
    one_class, nothing = Ranking.of([0.1, 0.2], [False, False]), Ranking.of([], [])

    assert np.isnan([one_class.auc, one_class.top().lift, nothing.auc, nothing.log_loss]).all()
    assert [len(each) for each in nothing.calibration()] == [0, 0, 0]
    assert np.isnan([Residuals().rmse, Residuals.of([1, 2, 3], [0.1] * 3).r2]).all()


def test_a_large_pool_stays_small_and_keeps_its_ties(monkeypatch):
    monkeypatch.setattr(ranking, "_MOST_LEVELS", 2000)
    random = np.random.default_rng(0)
    scores = np.where(random.random(50_000) < 0.3, 0.4, random.random(50_000))
    truth = random.random(50_000) < scores
    scores[::100] = np.nan
    found, exact = pooled(Ranking, scores, truth, parts=20), Ranking.of(scores, truth)

    assert len(found.probabilities) <= 2000
    assert found.auc == pytest.approx(exact.auc, abs=1e-4)
    assert found.log_loss == pytest.approx(exact.log_loss)


@pytest.mark.parametrize("offset", [0, 1e9])
def test_residuals_equal_scikit_learns_whole_or_pooled(offset):
    random = np.random.default_rng(1)
    truth = np.sort(random.normal(offset, 3, 200))
    answers, weights = truth + random.normal(0.5, 1, 200), random.choice([0, 1, 2.5], 200)
    measures = (metrics.r2_score, metrics.mean_squared_error, metrics.mean_absolute_error)
    expected = [measure(truth, answers, sample_weight=weights) for measure in measures]
    columns = np.append(answers, np.nan), np.append(truth, 1), np.append(weights, 1)

    for found in (Residuals.of(*columns), pooled(Residuals, *columns)):
        assert [found.r2, found.rmse**2, found.mae] == pytest.approx(expected)
        assert found.bias == pytest.approx(np.average(answers - truth, weights=weights))
