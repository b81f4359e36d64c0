"""Which name of a rule base uses which."""

import networkx as nx

from rulebridge.model import Inline, Let, Model
from rulebridge.model.derived import written_names


def step_graph(model: Model) -> "nx.DiGraph[str]":
    """A decision that reads the column of its own name is a node apart from that column."""
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(model.inputs, kind="input")
    for step in model.chain.steps:
        if isinstance(step.name, Inline):
            continue
        graph.add_node(step.name, kind="let" if isinstance(step, Let) else "decision")
        if isinstance(step, Let):
            graph.add_edges_from((name, step.name) for name in written_names(step.uses))
            continue
        taken = {own.name: step.given_by_outcomes(own.name) for own in step.gives}
        others = (step.start_value, step.probability and step.probability.argument)
        tested = tuple(test.attribute for test in step.tests)
        for given, values in taken.items():
            first = (*tested, *_formulas(*others)) if given == step.name else (step.name,)
            if given != step.name:
                graph.add_node(given, kind="output")
            graph.add_edges_from(
                (name, given) for name in written_names((*first, *_formulas(*values)))
            )
    return graph


def _formulas(*values: object) -> list[str]:
    return [value for value in values if isinstance(value, Inline)]
