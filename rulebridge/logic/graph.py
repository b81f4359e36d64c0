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
    logic, boxes, possible = logic_of(space, model), Boxes(space), space.formula.possible
    graph: nx.DiGraph[str] = nx.DiGraph()
    for position, rule in enumerate(model.rules):
        ends = _leeway(logic, position) if isinstance(logic, First) else (0, len(model.rules) - 1)
        graph.add_node(
            model.names[position],
            position=position,
            label=rule.label,
            earliest=ends[0],
            latest=ends[1],
        )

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
        graph.add_edge(
            model.names[first],
            model.names[second],
            relation="subsumes" if subsumes else "overrides" if overrides else "overlaps",
            same_class=not opposed,
            exception=contains(second, first),
        )
    graph.graph["decided"] = not space.formula.undecided
    return graph


def _leeway(logic: First, position: int) -> tuple[int, int]:
    """The first and the last position that the rule could have without changing an answer."""

    def steps(most: int, changes: Callable[[int, int], list[Lit]]) -> int:
        def harmful(step: int) -> bool:
            return logic.formula.possible(changes(position, step + 1)) is not False

        # Most rules cannot move far, so the search starts nearby.
        reach = 1
        while reach < most and not harmful(reach - 1):
            reach *= 2
        return bisect_left(range(min(reach, most)), True, reach // 2, key=harmful)

    below = len(logic.fires) - 1 - position
    return position - steps(position, logic.moved_up), position + steps(below, logic.moved_down)
