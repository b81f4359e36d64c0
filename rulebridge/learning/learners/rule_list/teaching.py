"""Learning from a teacher as well as from the table (after Domingos 1997).

A short list that is fitted to a few thousand rows takes some of their noise for its own. A forest
averages that noise away, and can label as many made-up rows as the list needs to learn from it.
"""

from dataclasses import replace

import numpy as np
from numpy.random import RandomState
from numpy.typing import NDArray

from rulebridge._support.diagnostics import log
from rulebridge.learning.learners.rule_list.effort import Effort
from rulebridge.learning.learners.rule_list.forest import Forest
from rulebridge.learning.learners.rule_list.linear import (
    MOST_INPUTS,
    Sources,
    discriminate,
    inputs_of,
)
from rulebridge.learning.learners.rule_list.search import RuleList, Search
from rulebridge.learning.training.bitsets import Layout
from rulebridge.learning.training.candidates import Candidates
from rulebridge.tables.columns import Floats

Rows = NDArray[np.intp]

#: The evidence, in standard errors, that a forest knows something that the list does not.
_EVIDENCE = 1.0
_FEWEST_ROWS = 50
#: A made-up row takes this share of its cells from a partner, at most `_NEAR` places away.
_MIX, _NEAR = 0.35, 16
#: The linear teacher is judged on rows that it has seen, so its say is limited.
_MOST_TRUST = 0.65
#: The teacher's certainty is rounded to this many weights, or to more on a noisy table.
_LEVELS = 3


def student(search: Search, rules: RuleList, effort: Effort) -> Search | None:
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
    if _advantage(forest.unseen, _shares(search, rules), truth, costs) < _EVIDENCE:
        return None

    size = max(effort.made_up * min(classes - 1, 2), effort.made_up_each * len(labels))
    sources = _made_up(candidates, forest, costs, size, random)
    unlabelled = candidates.mixed(Layout.of(np.zeros(size, np.intp), np.ones(size)), sources)
    shares, inputs = forest.shares(unlabelled), inputs_of(candidates.data)
    if sum(block.shape[1] for block in inputs.values()) <= MOST_INPUTS:
        fitted, linear = discriminate(inputs, truth, costs, sources)
        shares += _trust(fitted, forest.unseen, truth, costs) * (linear - shares)
    if effort.advisers:
        from rulebridge.learning.learners.rule_list.advisers import advice

        advised = list(advice(inputs, truth, costs, sources))
        shares = np.mean([shares, *advised], axis=0)

    taught, certainty = _verdicts(shares, round(noise * _LEVELS))
    # An unsure teacher counts for less, but not in proportion, or it would teach nothing.
    weights = (1 - effort.real) * search.total / size * certainty / np.sqrt(certainty.mean())
    both = Layout.of(np.append(labels, taught), np.append(effort.real * costs, weights))
    sources = {name: np.append(np.arange(len(labels)), rows) for name, rows in sources.items()}
    # Many classes need many rules, and it is there that a teacher is furthest ahead.
    price = effort.discount * search.price(errors) / (classes - 1) ** 0.15
    return Search(candidates.mixed(both, sources), replace(search.settings, price=price))


def _noise(error_rate: float, classes: int) -> float:
    """1, or more where the rules are less than halfway from guessing to being always right.

    The rows that it takes to tell which class leads grow with the inverse square of its lead.
    """
    lead = 1 - error_rate * classes / (classes - 1)
    return round(float(0.5 / np.clip(lead, 0.2, 0.5)) ** 2, 3)


def _made_up(
    candidates: Candidates, forest: Forest, costs: Floats, size: int, random: RandomState
) -> Sources:
    """Mix rows with partners that stand near them when some tree's leaves are lined up."""
    bases = np.searchsorted(np.cumsum(costs), (np.arange(size) + 0.5) / size * costs.sum())
    leaves, names = forest.leaves(candidates, 8), candidates.data.columns
    order = np.argsort(leaves + random.rand(*leaves.shape), axis=1)
    tree, step = random.randint(len(order), size=size), random.randint(-_NEAR, _NEAR, size=size)
    place = np.argsort(order, axis=1)[tree, bases] + step + (step >= 0)
    partners = order[tree, np.abs(place).clip(max=len(costs) - 1)]
    dice = np.frombuffer(random.bytes(size * len(names)), np.uint8).reshape(-1, size)
    return dict(zip(names, np.where(dice < 256 * _MIX, partners, bases), strict=True))


def _shares(search: Search, rules: RuleList) -> Floats:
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


def _verdicts(shares: Floats, levels: int) -> tuple[Rows, Floats]:
    """Each row's likeliest class, and how much likelier that is than a typical rival."""
    best = shares.max(axis=1)
    rivals = (np.einsum("ij,ij->i", shares, shares) - best**2) / np.maximum(1 - best, 1e-6)
    level = np.floor((best - rivals) * levels + 1e-6).clip(0, levels - 1)
    return np.round(shares, 9).argmax(axis=1), (level + 0.5) / levels
