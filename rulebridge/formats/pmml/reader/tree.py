"""A TreeModel, as a rule for each place where a row can end."""

import math
from dataclasses import dataclass
from enum import StrEnum

from rulebridge._support.diagnostics import quote
from rulebridge._support.xmltree import Element
from rulebridge.formats import tags
from rulebridge.formats.pmml.reader.predicates import Predicates
from rulebridge.formats.reading.absorption import settled
from rulebridge.formats.reading.branches import Branch, add_branches
from rulebridge.formats.reading.decisions import Outcome
from rulebridge.model import Condition
from rulebridge.model.tidy import ALWAYS, NEVER, both, complement, either


class _OnUnknown(StrEnum):
    """What a row does at a test that is unknown. The first is the default."""

    SKIP = "none"
    NO_ANSWER = "nullPrediction"
    STOP = "lastPrediction"
    DEFAULT_CHILD = "defaultChild"
    WEIGH = "weightedConfidence"
    AGGREGATE = "aggregateNodes"


@dataclass(frozen=True)
class _Part:
    """A subtree: an outcome, or arms of which the first that holds is taken."""

    arms: "Outcome | list[tuple[Condition, _Part]]"
    #: Whether it answers every row that reaches it. Only then can later rules ignore those rows.
    total: bool


_NOTHING = _Part([], total=False)


def add_tree(predicates: Predicates, model: Element) -> None:
    root = predicates.file.one(model, "Node")
    entry = predicates.truth(predicates.of(root), True)
    waiting = [(entry, _Tree(predicates, model).part(root))]
    branches: list[Branch] = []
    while waiting:
        path, part = waiting.pop()
        path = settled(path)
        if path == NEVER:
            continue
        if isinstance(part.arms, Outcome):
            branches.append(Branch(path, part.arms))
        else:
            waiting += [(both([path, condition]), inner) for condition, inner in part.arms[::-1]]
    add_branches(predicates.file.draft, branches)


class _Tree:
    def __init__(self, predicates: Predicates, model: Element) -> None:
        self._predicates, self._file = predicates, predicates.file
        self._on_unknown = _OnUnknown(self._file.choice(model, "missingValueStrategy", *_OnUnknown))
        without_child = self._file.choice(
            model, "noTrueChildStrategy", "returnNullPrediction", "returnLastPrediction"
        )
        self._stops_early = without_child == "returnLastPrediction"
        if self._on_unknown in (_OnUnknown.WEIGH, _OnUnknown.AGGREGATE):
            self._file.caveat(
                model,
                f"on a missing value the tree blends several leaves ({self._on_unknown}), which "
                "rules cannot; they give the class of the node that tests it, if that has one",
            )
            self._on_unknown = _OnUnknown.STOP
        # scikit-learn's trees have shares of 1, which as counts would give wrong probabilities.
        nodes = (node for node in model.walk() if node.tag == "Node")
        sizes = (sum(rows for _, rows in predicates.fields.target.counts(node)) for node in nodes)
        shares = [math.isclose(size, 1, rel_tol=1e-4) for size in sizes if size]
        self._counted = not all(shares)
        if shares and not self._counted:
            self._file.note(model, "the nodes hold shares in place of counts, which are left out")

    def part(self, node: Element) -> _Part:
        children = node.findall("Node")
        if not children:
            return self._answer(node, leaf=True)
        parts = list(map(self.part, children))
        entries, stuck, rest = self._routes(children, parts)
        if self._on_unknown is _OnUnknown.DEFAULT_CHILD and stuck != NEVER:
            chosen = self._default_child(node, children)
            entries.append(either([entries.pop(chosen), stuck]))
            parts.append(parts.pop(chosen))
            stuck = NEVER
        endings = [
            (stuck, self._on_unknown is _OnUnknown.STOP),
            (rest, self._stops_early and "score" in node.attributes),
        ]
        for way, answers in endings:
            if way != NEVER:
                entries.append(way)
                parts.append(self._answer(node, leaf=False) if answers else _NOTHING)
        total = all(part.total for part in parts)
        if total:
            entries[-1] = ALWAYS
        return _Part(list(zip(entries, parts, strict=True)), total)

    def _routes(
        self, children: list[Element], parts: list[_Part]
    ) -> tuple[list[Condition], Condition, Condition]:
        """Where a row enters each child, where it meets an unknown test, and where all fail."""
        truth = self._predicates.truth
        skips_unknown = self._on_unknown is _OnUnknown.SKIP
        entries, stuck, failures = [], [], []
        passed: Condition = ALWAYS
        for child, part in zip(children, parts, strict=True):
            predicate = self._predicates.of(child)
            holds = truth(predicate, True)
            entries.append(both([passed, holds]))
            if not skips_unknown:
                stuck.append(settled(both([passed, truth(predicate, None)])))
            failures.append(complement(holds) if skips_unknown else truth(predicate, False))
            if not (skips_unknown and part.total):
                passed = settled(both([passed, failures[-1]]))
        all_fail = NEVER if settled(both(failures)) == NEVER else passed
        return entries, either(stuck), all_fail

    def _default_child(self, node: Element, children: list[Element]) -> int:
        wanted = self._file.needed(node, "defaultChild")
        ids = [child.get("id") for child in children]
        if ids.count(wanted) != 1:
            message = f"the default child {quote(wanted)} is not one child of this node"
            raise self._file.error(node, message, "correct it")
        return ids.index(wanted)

    def _answer(self, node: Element, *, leaf: bool) -> _Part:
        """The counts of an inner node are not those of the rows that end there."""
        file, target = self._file, self._predicates.fields.target
        counts = target.counts(node)
        label = target.label(node, "score") if "score" in node.attributes else None
        if leaf and not counts and "score" not in node.attributes:
            raise file.error(node, "this leaf has no class", "give it a score")
        if counts and "score" not in node.attributes:
            if node.findall("ScoreDistribution")[0].get("probability"):
                shares = target.counts(node, "probability")
            else:
                shares = counts
            label = max(shares, key=lambda pair: pair[1])[0]
        if label is None:
            return _NOTHING
        comments = tags.escaped(file.take_comments(node, inner=leaf))
        kept = tuple((each, rows) for each, rows in counts if rows and leaf and self._counted)
        return _Part(Outcome(label, node.line, comments, counts=kept), total=True)
