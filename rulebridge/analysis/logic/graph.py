"""Which rule overlaps, overrides or subsumes which, and how far each can be moved."""

from bisect import bisect_left
from collections.abc import Callable, Iterator

import networkx as nx

from rulebridge._support.diagnostics import RulebridgeError
from rulebridge._support.garbage_collection import collector_paused
from rulebridge.analysis.logic import SUPPORT
from rulebridge.analysis.logic.boxes import Boxes, meet
from rulebridge.analysis.logic.chain import space_of
from rulebridge.analysis.logic.circuit import Lit
from rulebridge.analysis.logic.roles import Roles, adds_up_exactly, effect_of
from rulebridge.analysis.logic.rules import ListLogic
from rulebridge.analysis.logic.trials import Trials
from rulebridge.model import FIRST, SUM, VOTE, Model


@collector_paused()
def rule_graph(whole: Model) -> "nx.DiGraph[str]":
    """`RuleSet.graph` describes it."""
    SUPPORT.require(whole.pruned, "`graph`")
    model = whole.pruned.flat
    if model.policy.is_graded and model.rules:
        raise RulebridgeError(
            "undecided: under `policy closest`, logic cannot tell which rules overlap",
            "`typicality` and `fired` show that on a table",
        )
    space = space_of(whole, effort=3)
    roles, boxes, possible = Roles(space, model), Boxes(space), space.occurs
    logic, fires, names = roles.logic, roles.fires, model.names
    graph: nx.DiGraph[str] = nx.DiGraph()
    for position, rule in enumerate(model.rules):
        graph.add_node(model.names[position], position=position, label=rule.label)
    rivals: list[list[int]] = [[] for _ in model.rules]

    trials = Trials(boxes, model)
    shapes = trials.shapes
    if not space.is_free:
        # Boxes that meet may still share no real row, so only the solver can compare the rules.
        shapes = [({}, [condition]) for condition in model.conditions]
    live = [
        position
        for position, (box, rest) in enumerate(shapes)
        if (possible([fires[position]]) is not False if rest else all(box.values()))
    ]

    order_matters = _order_test(model)

    def contains(outer: int, inner: int) -> bool:
        if shapes[outer][1] or shapes[inner][1]:
            return possible([fires[inner], -fires[outer]]) is False
        return not boxes.outside(shapes[inner][0], shapes[outer][0])

    def edges(first: int, later: list[int]) -> Iterator[tuple[str, str, dict[str, object]]]:
        (box, rest), label = shapes[first], model.rules[first].label
        for second in later:
            other, more = shapes[second]
            apart = box.keys().isdisjoint(other)
            if not (apart or meet(box, other)):
                continue
            if (rest or more) and possible([fires[first], fires[second]]) is False:
                continue
            opposed = label != model.rules[second].label
            overrides = opposed and model.policy is FIRST
            if order_matters(first, second):
                rivals[first].append(second)
                rivals[second].append(first)
            subsumes = (rest or more or box.keys() <= other.keys()) and contains(first, second)
            within = (rest or more or other.keys() <= box.keys()) and contains(second, first)
            relation = "subsumes" if subsumes else "overrides" if overrides else "overlaps"
            details = {"relation": relation, "same_class": not opposed, "exception": within}
            yield names[first], names[second], details

    for index, first in enumerate(live):
        graph.add_edges_from(edges(first, live[index + 1 :]))
    for position, own in enumerate(rivals):
        ends = 0, len(fires) - 1
        if isinstance(logic, ListLogic):
            ends = _movable_range(logic, trials if space.is_free else None, position, own)
        elif own:
            above, below = (p for p in own if p < position), (p for p in own if p > position)
            ends = max(above, default=-1) + 1, min(below, default=len(fires)) - 1
        graph.nodes[names[position]].update(earliest=ends[0], latest=ends[1])
    graph.graph["decided"] = not space.circuit.undecided
    return graph


def _order_test(model: Model) -> Callable[[int, int], bool]:
    """Says whether swapping two rules may change a result on a row on which both fire."""
    numbers: dict[object, int] = {}
    effects = [numbers.setdefault(effect_of(rule), len(numbers)) for rule in model.rules]
    if model.policy is VOTE:
        votes = [(rule.label, rule.weight) for rule in model.rules]
        return lambda one, other: effects[one] != effects[other] and votes[one] == votes[other]
    terms = (model.start_value, *(rule.label for rule in model.rules))
    if model.policy is SUM and adds_up_exactly(terms):
        return lambda one, other: False
    return lambda one, other: effects[one] != effects[other]


def _movable_range(
    logic: ListLogic, trials: Trials | None, position: int, rivals: list[int]
) -> tuple[int, int]:
    """The first and the last position that the rule could have without changing an answer.

    Only passing one of its `rivals`, which overlap it with another effect, can do that.
    """

    def steps(passed: list[int], most: int, changes: Callable[[int, int], list[Lit]]) -> int:
        def harmful(rival: int) -> bool:
            return (
                trials is not None and trials.contested(*sorted((position, rival)))
            ) or logic.space.occurs(changes(position, abs(rival - position))) is not False

        # It is usually the nearest one.
        index = 0 if not passed or harmful(passed[0]) else bisect_left(passed, True, 1, key=harmful)
        return abs(passed[index] - position) - 1 if index < len(passed) else most

    above = sorted((rival for rival in rivals if rival < position), reverse=True)
    below = sorted(rival for rival in rivals if rival > position)
    return (
        position - steps(above, position, logic.moved_up),
        position + steps(below, len(logic.fires) - 1 - position, logic.moved_down),
    )
