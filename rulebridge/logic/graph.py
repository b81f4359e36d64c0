"""Which rule overlaps, overrides or subsumes which, and how far each can be moved."""

from bisect import bisect_left
from collections.abc import Callable
from itertools import combinations

import networkx as nx

from rulebridge.ast import Model, Policy
from rulebridge.diagnostics import RulebridgeError
from rulebridge.logic.boxes import Boxes, meet
from rulebridge.logic.formula import Lit
from rulebridge.logic.policies import First, logic_of
from rulebridge.logic.space import Space


def rule_graph(model: Model) -> "nx.DiGraph[str]":
    """`RuleSet.graph` describes it."""
    if model.policy is Policy.CLOSEST and model.rules:
        raise RulebridgeError(
            "undecided: under `policy closest`, logic cannot tell which rules overlap",
            "`typicality` and `fired` show that on a table",
        )
    space = Space(model)
    space.formula.budget *= 3
    logic, boxes, possible = logic_of(space, model), Boxes(space), space.formula.possible
    graph: nx.DiGraph[str] = nx.DiGraph()
    for position, rule in enumerate(model.rules):
        graph.add_node(model.names[position], position=position, label=rule.label)
    rivals: list[list[int]] = [[] for _ in model.rules]

    fires, shapes = logic.fires, list(map(boxes.of, model.conditions))
    live = [position for position, own in enumerate(fires) if possible([own]) is not False]

    def contains(outer: int, inner: int) -> bool:
        if shapes[outer][1] or shapes[inner][1]:
            return possible([fires[inner], -fires[outer]]) is False
        return not boxes.outside(shapes[inner][0], shapes[outer][0])

    for first, second in combinations(live, 2):
        (box, rest), (other, more) = shapes[first], shapes[second]
        if not meet(box, other) or (
            (rest or more) and possible([fires[first], fires[second]]) is False
        ):
            continue
        opposed = model.rules[first].label != model.rules[second].label
        subsumes, overrides = contains(first, second), opposed and isinstance(logic, First)
        if overrides:
            rivals[first].append(second)
            rivals[second].append(first)
        graph.add_edge(
            model.names[first],
            model.names[second],
            relation="subsumes" if subsumes else "overrides" if overrides else "overlaps",
            same_class=not opposed,
            exception=contains(second, first),
        )
    for position, own in enumerate(rivals):
        ends = _leeway(logic, position, own) if isinstance(logic, First) else (0, len(fires) - 1)
        graph.nodes[model.names[position]].update(earliest=ends[0], latest=ends[1])
    graph.graph["decided"] = not space.formula.undecided
    return graph


def _leeway(logic: First, position: int, rivals: list[int]) -> tuple[int, int]:
    """The first and the last position that the rule could have without changing an answer.

    Only passing one of its `rivals`, which overlap it with another class, can do that.
    """

    def steps(distances: list[int], most: int, changes: Callable[[int, int], list[Lit]]) -> int:
        def harmful(distance: int) -> bool:
            return logic.formula.possible(changes(position, distance)) is not False

        # It is usually the nearest one.
        index = (
            0
            if not distances or harmful(distances[0])
            else bisect_left(distances, True, 1, key=harmful)
        )
        return distances[index] - 1 if index < len(distances) else most

    above = sorted(position - rival for rival in rivals if rival < position)
    below = sorted(rival - position for rival in rivals if rival > position)
    return (
        position - steps(above, position, logic.moved_up),
        position + steps(below, len(logic.fires) - 1 - position, logic.moved_down),
    )
