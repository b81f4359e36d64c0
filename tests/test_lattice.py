import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rulebridge as rb
from tests import literal
from tests.test_ila_and_rulearner import examples


@given(examples(), st.integers(0, 4))
def test_the_graph_is_the_hasse_diagram_of_all_concepts(example, support):
    rows, _ = example
    expected = {
        extent: frozenset((str(column), value) for column, value in intent)
        for intent, extent in literal.concepts(rows).items()
    }
    everything = frozenset().union(*expected.values())
    if everything not in expected.values():
        expected[frozenset()] = everything
    expected = {extent: intent for extent, intent in expected.items() if len(extent) >= support}
    order = nx.DiGraph((a, b) for a in expected for b in expected if b < a)

    graph = rb.lattice(
        pd.DataFrame(rows, dtype=object).astype("category"), min_support=support
    ).graph

    extent = nx.get_node_attributes(graph, "extent")
    assert {node["extent"]: node["intent"] for node in graph.nodes.values()} == expected
    assert {(extent[a], extent[b]) for a, b in graph.edges} == set(
        nx.transitive_reduction(order).edges
    )


def test_a_target_labels_the_concepts():
    table = pd.DataFrame({"c": list("uuuuvv"), "y": [*"aaab", "b", None]}, index=list("pqrstz"))

    def nodes(**options):
        graph = rb.lattice(table, "y", **options).graph
        return [
            ("".join(sorted(n["extent"])), n["counts"], n["label"]) for n in graph.nodes.values()
        ]

    assert nodes() == [
        ("pqrst", {"a": 3, "b": 2}, None),
        ("pqrs", {"a": 3, "b": 1}, None),
        ("t", {"b": 1}, "b"),
        ("", {}, None),
    ]
    assert [label for *_, label in nodes(noise=0.25, min_support=0.5)] == [None, "a"]


def test_numbers_are_cut_into_quartiles_or_by_the_target():
    table = pd.DataFrame({"x": range(1, 41), "y": ["a"] * 30 + ["b"] * 10})

    def features(*arguments, **options):
        graph = rb.lattice(table, *arguments, **options).graph
        return {value for _, value in graph.nodes[len(graph) - 1]["intent"]}

    assert features(ignore="y") == {"x <= 10", "10 < x <= 20", "20 < x <= 30", "x > 30"}
    assert features("y") == {"x <= 30", "x > 30"}


def test_a_large_lattice_is_refused_with_a_hint_that_works():
    table = pd.DataFrame(np.random.default_rng(0).integers(0, 3, (3000, 40)))

    with pytest.raises(rb.RulebridgeError, match=r"too large.*\n.*min_support=300`"):
        rb.lattice(table)
    assert 120 < len(rb.lattice(table, min_support=300)) < 10_000


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"min_support": -1}, "0 or more"),
        ({"noise": 0.7}, "below 0.5"),
        ({"ignore": "z"}, "no column"),
    ],
)
def test_a_bad_option_is_explained(options, says):
    with pytest.raises(rb.RulebridgeError, match=says):
        rb.lattice({"x": [1, 2]}, **options)
