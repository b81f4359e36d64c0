"""Learning from a teacher as well as from the table (after Domingos 1997).

A short list that is fitted to a few thousand rows takes some of their noise for its own. A forest
averages that noise away, and can label as many made-up rows as the list needs to learn from it. A
linear discriminant joins it, since that sees additive effects which trees only approach in steps.
"""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import RandomState
from numpy.typing import NDArray

from rulebridge._support.diagnostics import log
from rulebridge.learning.learners.rule_list.forest import Forest
from rulebridge.learning.learners.rule_list.search import ListSearch, RuleList
from rulebridge.learning.learners.rule_list.tuning import RIVALS_EXPONENT, Effort
from rulebridge.learning.training.bitsets import Layout
from rulebridge.learning.training.candidates import Candidates, ranks
from rulebridge.tables.columns import Categories, Column, Floats

#: For each attribute, the rows (down) as numbers (across).
Inputs = Mapping[str, NDArray[Any]]
#: For each attribute, the real row that each made-up row has its cell from.
CellSources = Mapping[str, NDArray[np.intp]]

_FEWEST_ROWS = 50
#: Of a column's categories, so many of the commonest are inputs.
_VALUES = 32
#: The time that a discriminant takes grows with the square of its inputs.
_MOST_INPUTS = 600
#: Past this many cells of made-up input, the slow teachers stay out.
_MOST_CELLS = 10**8

# The rest are fitted, as are the settings of the slow teachers.
#: The evidence, in standard errors, that a forest knows something that the list does not.
_EVIDENCE = 1.0
#: A made-up row takes this share of its cells from a partner, at most `_NEAR` places away.
_MIX, _NEAR = 0.35, 16
#: The linear teacher is judged on rows that it has seen, so its say is limited.
_MOST_TRUST = 0.65
#: The teacher's certainty is rounded to this many weights, or to more on a noisy table.
_LEVELS = 3
#: The input for a category that a row has, and the largest standard score.
_ONE_HOT, _MOST_SCORE = np.float32(1.4), 4
#: The discriminant's ridge: this much for each input per row, and this much besides.
_RIDGE_PER_INPUT, _LEAST_RIDGE = 3, 0.002
#: A forest that ranks rows has larger leaves, and about so many rows over all its trees.
_RANKING_NOISE, _RANKING_ROWS = 3, 10**6


def taught_search(search: ListSearch, rules: RuleList, effort: Effort) -> ListSearch | None:
    """A search on real and made-up rows, unless there is nothing to teach `rules`."""
    candidates, errors = search.candidates, search.errors_of(rules)
    layout, classes = candidates.layout, search.settings.classes
    labels, costs = layout.word_class[layout.word], layout.word_weight[layout.word]
    if len(labels) < _FEWEST_ROWS or not candidates.tests:
        return None
    if errors < effort.taught_from * search.total:
        return None
    log.info("growing a forest to learn from")
    # RandomState, unlike Generator, promises the same numbers in every version of numpy.
    random = RandomState(0)
    noise = _noise(errors / search.total, classes)
    forest = Forest(candidates, classes, effort.trees, random, noise)
    truth = np.eye(classes)[labels]
    if _advantage(forest.unseen, _list_shares(search, rules), truth, costs) < _EVIDENCE:
        return None

    size = max(effort.made_up * min(classes - 1, 2), effort.made_up_each * len(labels))
    sources = _made_up(candidates, forest, costs, size, random)
    unlabelled = candidates.mixed(Layout.of(np.zeros(size, np.intp), np.ones(size)), sources)
    shares, data = forest.shares(unlabelled), candidates.data
    inputs = {a.name: _numbers(data.columns[a.name], a.has_order) for a in data.attributes}
    width = sum(block.shape[1] for block in inputs.values())
    if width <= _MOST_INPUTS:
        fitted, linear = _discriminant_shares(inputs, truth, costs, sources)
        shares += _trust(fitted, forest.unseen, truth, costs) * (linear - shares)
    if effort.slow_teachers and size * width <= _MOST_CELLS:
        shares = np.mean([shares, *_slow_teachers_shares(inputs, truth, costs, sources)], axis=0)

    taught, certainty = _labels_and_certainty(shares, round(noise * _LEVELS))
    # An unsure teacher counts for less, but not in proportion, or it would teach nothing.
    each = (1 - effort.real_share) * search.total / size
    weights = each * certainty / np.sqrt(certainty.mean())
    both = Layout.of(np.append(labels, taught), np.append(effort.real_share * costs, weights))
    sources = {name: np.append(np.arange(len(labels)), rows) for name, rows in sources.items()}
    price = effort.discount * search.price(errors) / (classes - 1) ** RIVALS_EXPONENT
    return ListSearch(candidates.mixed(both, sources), replace(search.settings, price=price))


def chances(search: ListSearch) -> Floats:
    """For each row, the chance of class 1 of two, by teachers that hardly know the row's label."""
    candidates, data = search.candidates, search.candidates.data
    layout = candidates.layout
    labels, costs = layout.word_class[layout.word], layout.word_weight[layout.word]
    if len(labels) < _FEWEST_ROWS or not candidates.tests:
        return labels.astype(np.float64)
    log.info("growing a forest to learn from")
    trees = int(np.clip(_RANKING_ROWS // len(labels), 24, 96))
    shares = Forest(candidates, 2, trees, RandomState(0), _RANKING_NOISE).unseen
    inputs = {a.name: _numbers(data.columns[a.name], a.has_order) for a in data.attributes}
    if sum(block.shape[1] for block in inputs.values()) <= min(_MOST_INPUTS, len(labels) / 10):
        truth, nothing = np.eye(2)[labels], dict.fromkeys(inputs, np.zeros(0, np.intp))
        linear, _ = _discriminant_shares(inputs, truth, costs, nothing)
        shares += _trust(linear, shares, truth, costs) * (linear - shares)
    return shares[:, 1]


def _noise(error_rate: float, classes: int) -> float:
    """1, or more where the rules are less than halfway from guessing to being always right.

    The rows that it takes to tell which class leads grow with the inverse square of its lead.
    """
    lead = 1 - error_rate * classes / (classes - 1)
    return round(float(0.5 / np.clip(lead, 0.2, 0.5)) ** 2, 3)


def _made_up(
    candidates: Candidates, forest: Forest, costs: Floats, size: int, random: RandomState
) -> CellSources:
    """Mix rows with partners that stand near them when some tree's leaves are lined up."""
    bases = np.searchsorted(np.cumsum(costs), (np.arange(size) + 0.5) / size * costs.sum())
    leaves, names = forest.leaves(candidates, 8), candidates.data.columns
    order = np.argsort(leaves + random.rand(*leaves.shape), axis=1)
    tree, step = random.randint(len(order), size=size), random.randint(-_NEAR, _NEAR, size=size)
    step[step >= 0] += 1  # a row is not its own partner
    place = np.argsort(order, axis=1)[tree, bases] + step
    partners = order[tree, np.abs(place).clip(max=len(costs) - 1)]
    dice = np.frombuffer(random.bytes(size * len(names)), np.uint8).reshape(-1, size)
    return dict(zip(names, np.where(dice < 256 * _MIX, partners, bases), strict=True))


def _list_shares(search: ListSearch, rules: RuleList) -> Floats:
    """For each row, the classes' shares among the rows that its rule decides."""
    layout = search.candidates.layout
    shares = np.empty((len(layout.word), search.settings.classes))
    for rows in search.decided(rules):
        totals = search.by_class(rows)
        shares[layout.members(rows)] = (totals + 1 / len(totals)) / (totals.sum() + 1)
    return shares


def _advantage(other: Floats, own: Floats, truth: Floats, costs: Floats) -> float:
    """How far, in standard errors, the `other` shares depart from one's `own` towards the truth."""
    agreement = ((other - own) * (truth - own)).sum(axis=1) * costs
    return float(agreement.sum() / max(np.sqrt(agreement @ agreement), 1e-9))


def _trust(other: Floats, own: Floats, truth: Floats, costs: Floats) -> float:
    """The weight of the `other` shares in the mix that is nearest the truth, up to a limit."""
    step = other - own
    best = (costs @ (step * (truth - own))).sum() / max((costs @ (step * step)).sum(), 1e-9)
    return float(np.round(np.clip(best, 0, _MOST_TRUST), 3))


def _labels_and_certainty(shares: Floats, levels: int) -> tuple[NDArray[np.intp], Floats]:
    """Each row's likeliest class, and how much likelier that is than a typical rival."""
    best = shares.max(axis=1)
    rivals = (np.einsum("ij,ij->i", shares, shares) - best**2) / np.maximum(1 - best, 1e-6)
    level = np.floor((best - rivals) * levels + 1e-6).clip(0, levels - 1)
    return np.round(shares, 9).argmax(axis=1), (level + 0.5) / levels


def _numbers(column: Column, has_order: bool) -> NDArray[Any]:
    """One-hot codes, or standard scores beside a mark for missing values."""
    if isinstance(column, Categories) and not has_order:
        return np.asarray((column.codes[:, None] == column.commonest(_VALUES)) * _ONE_HOT)
    values = ranks(column)
    finite = np.isfinite(values)
    scores = np.zeros(len(values))
    known = values[finite]
    if known.any():
        known /= np.abs(known).max()  # or the squares might overflow
        known -= known.mean()
        scores[finite] = (known / (known.std() or 1)).clip(-_MOST_SCORE, _MOST_SCORE)
    return np.column_stack([scores] if finite.all() else [scores, ~finite]).astype(np.float32)


def _discriminant_shares(
    inputs: Inputs, truth: Floats, costs: Floats, sources: CellSources
) -> tuple[Floats, Floats]:
    """Class shares for the real and the made-up rows, by Fisher's discriminant with a ridge.

    `truth` has a 1 for each real row's class.
    """
    table = np.hstack(list(inputs.values()), dtype=np.float64)
    rows, width = table.shape
    totals = costs @ truth + 1e-9
    means = (truth.T * costs) @ table / totals[:, None]
    spread = (table - truth @ means) * np.sqrt(costs / costs.sum())[:, None]
    ridge = _RIDGE_PER_INPUT * width / rows + _LEAST_RIDGE
    slopes = np.linalg.solve(spread.T @ spread + ridge * np.eye(width), means.T)
    offsets = np.log(totals) - (means * slopes.T).sum(axis=1) / 2

    made_up, start = offsets, 0
    for name, block in inputs.items():
        end = start + block.shape[1]
        made_up = made_up + (block @ slopes[start:end]).take(sources[name], axis=0)
        start = end
    return _softmax(table @ slopes + offsets), _softmax(made_up)


def _softmax(scores: Floats) -> Floats:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def _slow_teachers_shares(
    inputs: Inputs, truth: Floats, costs: Floats, sources: CellSources
) -> Iterator[Floats]:
    """Class shares for the made-up rows from two models that err in other ways than a forest."""
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.neural_network import MLPClassifier
    from threadpoolctl import threadpool_limits

    rows, classes = truth.shape
    real = np.hstack(list(inputs.values()))
    made_up = np.hstack([block[sources[name]] for name, block in inputs.items()])
    teachers = {
        "a neural network": MLPClassifier(
            (64,),
            alpha=min(0.3, 300 / rows),
            learning_rate_init=0.005,
            max_iter=min(150, 10**6 // rows),
            random_state=0,
        ),
        "boosted trees": HistGradientBoostingClassifier(
            learning_rate=0.15,
            max_iter=min(80, 10 + 600 // classes),
            max_leaf_nodes=min(31, 4 + rows // 200),
            min_samples_leaf=8,
            l2_regularization=1,
            early_stopping=False,
            random_state=0,
        ),
    }
    for name, teacher in teachers.items():
        log.info(f"training {name} to learn from")
        shares = np.zeros((len(made_up), classes))
        # One thread adds up in one order. A teacher that has not converged is still of use.
        with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
            teacher.fit(real, truth.argmax(axis=1), sample_weight=costs / costs.mean())
            shares[:, teacher.classes_] = teacher.predict_proba(made_up)
        yield shares
