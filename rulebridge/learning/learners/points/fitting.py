"""Fitting a score: a teacher and a search take turns, and the result is finished on all rows."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from rulebridge._support.diagnostics import count, log
from rulebridge.learning.learners.points.finish import Finish, Fit
from rulebridge.learning.learners.points.grid import Grid
from rulebridge.learning.learners.points.losses import Loss
from rulebridge.learning.learners.points.search import Search, Settings
from rulebridge.learning.learners.points.teacher import Teacher
from rulebridge.learning.training.dataset import Dataset
from rulebridge.learning.training.weights import SMALL_TABLE, in_effective_rows
from rulebridge.tables.columns import Floats

#: Of a table with more than twice so many rows, the search sees a sample of this size.
_SAMPLE = 30_000
#: The labels count this much against the teacher where it explains nothing, and where all.
_LEAST_TRUST, _MOST_TRUST = 0.3, 0.9
#: The teacher's sweeps before the first round, and after each.
_FIRST_SWEEPS, _LATER_SWEEPS = 5, 3
#: The nats that a term which is chosen from noise gains on the labels, and a little more.
_CHANCE = 2.5


def fit_score(data: Dataset, loss: Loss, settings: Settings) -> Fit:
    # On matrices this small, more threads would only wait for one another.
    with _thread_pools().limit(limits=1, user_api="blas"):
        sample, searched = _sample(data, loss)
        search = Search(Grid(sample, has_lines=settings.has_lines), settings)
        log.info(f"fitting a curve for each column on {count(len(sample), 'row')}")
        teacher = Teacher(search.grid, searched)
        teacher.fit(_FIRST_SWEEPS)
        log.info("choosing rules")
        for _ in range(loss.rounds):
            trust = _trust(searched, teacher)
            slopes, curves = searched.newton(teacher.scores)
            targets = teacher.scores - searched.offsets + trust * slopes / curves
            search.improve(targets, curves, searched.ridge(teacher.scores), trust)
            teacher.adopt(search.terms)
            teacher.fit(_LATER_SWEEPS)
        if not _is_beyond_chance(search, searched):
            search.clear()
        log.info(f"placing thresholds on all {count(len(data), 'row')}")
        if sample is data:
            loss = loss.softened(teacher.scores, _trust(loss, teacher))
        return Finish(search, data, loss).fit()


def _is_beyond_chance(search: Search, loss: Loss) -> bool:
    """Whether the terms gain more from the labels than those that are chosen from noise would."""
    if search.grid.data.observations.sum() < SMALL_TABLE:
        return True
    fitted, constant = loss.offsets + search.fitted, loss.best_constant(loss.offsets)
    saved = loss.nats(loss.offsets + constant).sum() - loss.nats(fitted).sum()
    by_chance = math.log(search.grid.starts[-1] + 1) + _CHANCE * len(search.terms)
    return bool(saved / loss.dispersion(fitted) > by_chance)


def _trust(loss: Loss, teacher: Teacher) -> float:
    """Where little is noise, what the teacher misses is more likely to be real."""
    return _LEAST_TRUST + (_MOST_TRUST - _LEAST_TRUST) * loss.explained(teacher.scores) ** 2


def _sample(data: Dataset, loss: Loss) -> tuple[Dataset, Loss]:
    if len(data) <= 2 * _SAMPLE:
        return data, loss
    sample = replace(data, source_rows=np.arange(len(data))).sample(_SAMPLE)
    return sample, replace(loss[sample.source_rows], weights=evidence(sample))


def evidence(data: Dataset) -> Floats:
    """The rows' weights without the class weights, which move the cut-off and not the score."""
    return in_effective_rows(data.weights, data.observations)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
