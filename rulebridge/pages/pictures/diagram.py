"""What a picture of a lattice shows and says, and the same as DOT and GraphML."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from markupsafe import escape

from rulebridge._support.colours import class_colours
from rulebridge._support.controls import one_line
from rulebridge._support.diagnostics import count, listing, shorten
from rulebridge._support.templating import render
from rulebridge.language import print_condition
from rulebridge.language.spelling import spell
from rulebridge.learning.concepts import Concepts, members
from rulebridge.model import Model, Test, Value
from rulebridge.tables.columns import is_missing

#: In a longer table, the names of rows would bury the picture.
_MOST_NAMED = 100
_ESCAPES = {"\\": "\\\\", '"': '\\"', "&": "&amp;", "\n": "\\n"}


@dataclass(frozen=True)
class Node:
    rows: int
    intent: list[Test]
    #: The reduced labels: a feature stands at its highest node, and a row at its lowest.
    features: list[Test]
    names: list[str]
    counts: dict[Value, int]
    label: Value | None
    #: The name of the rule that Rulearner made of it.
    rule: str | None

    @property
    def condition(self) -> str:
        return " and ".join(map(print_condition, self.intent))

    @property
    def tooltip(self) -> str:
        shares = listing(f"{shorten(plain(c), 60)} {n:,}" for c, n in self.counts.items())
        size = count(self.rows, "row")
        lines = [
            f"{size}: {shares}" if shares else size,
            shorten(self.condition, 600) if self.rows else "No row has every feature.",
            listing(shorten(name, 60) for name in self.names),
            f"Rulearner's rule {self.rule}" if self.rule else "",
        ]
        return "\n".join(filter(None, lines))


@dataclass(frozen=True)
class Diagram:
    nodes: list[Node]
    edges: list[tuple[int, int]]
    colours: Mapping[Value, str]
    target: str | None
    rules: Model | None
    title: str
    #: What is shown and what is left out, in sentences.
    caption: list[str]


def plain(value: Value) -> str:
    """A name or value for a label, where it needs no quotes."""
    return one_line(value) if isinstance(value, str) else spell(value)


def class_of(counts: Mapping[Value, int], noise: float) -> Value | None:
    """The class that all rows have but for a share of `noise`, or None if they are mixed."""
    enough = (1 - noise) * sum(counts.values()) - 1e-9
    return next((label for label, rows in counts.items() if rows >= enough), None)


def diagram_of(
    concepts: Concepts,
    names: Sequence[object] | None,
    noise: float,
    rules: Model | None,
    note: str | None,
) -> Diagram:
    """`names` has one for each row of the table. `note` says why no `rules` are marked."""
    context, tests = concepts.context, list(concepts.context.features)
    own_features, own_rows = list(concepts.intents), list(concepts.extents)
    for upper, lower in concepts.edges:
        own_features[lower] &= ~concepts.intents[upper]
        own_rows[upper] &= ~concepts.extents[lower]
    row_names: list[list[str]] = [[]] * len(concepts)
    # Below a cut, a row's own node may be missing.
    if len(context) <= _MOST_NAMED and not concepts.is_cut:
        row_names = list(members(own_rows, [_row_name(names, p) for p in context.positions]))
    chosen: dict[int, str] = {}
    if rules is not None:
        chosen = dict(zip(context.extents(rules.conditions), rules.names, strict=False))

    nodes, extents = [], concepts.extents
    intents, features = members(concepts.intents, tests), members(own_features, tests)
    for extent, intent, own, named in zip(extents, intents, features, row_names, strict=True):
        counts = context.counts(extent)
        label, rule = class_of(counts, noise), chosen.get(extent)
        nodes.append(Node(extent.bit_count(), intent, own, named, counts, label, rule))

    target = None if context.data is None else one_line(context.data.target.name)
    title = f"Concept lattice of {count(len(context), 'row')} and {count(len(tests), 'feature')}"
    caption = [_shown(concepts)]
    if rules is not None:
        caption.append(_chosen(len(rules.rules), sum(node.rule is not None for node in nodes)))
    if note is not None:
        caption.append(note)
    colours = class_colours(context.classes)
    return Diagram(nodes, concepts.edges, colours, target, rules, title, caption)


def _row_name(names: Sequence[object] | None, position: int) -> str:
    if names is None or is_missing(names[position]):
        return f"#{position + 1}"
    return one_line(names[position])


def _shown(concepts: Concepts) -> str:
    size = count(len(concepts), "concept")
    if not concepts.is_cut:
        empty = " with rows" if concepts.least > 0 else ""
        return f"All {size}{empty} are shown." if len(concepts) > 1 else "There is one concept."
    support = f"{count(concepts.least, 'row')} ({concepts.least / len(concepts.context):.1%})"
    return f"Cut by support: only the {size} with at least {support}. Smaller ones are left out."


def _chosen(rules: int, shown: int) -> str:
    chose = f"Rulearner chose {count(rules, 'node')}"
    if shown == rules:
        return f"{chose}."
    below = rules - shown
    if rules > 1 and not shown:
        return f"{chose}, all of which fall below the cut."
    return f"{chose}, of which {below:,} {'falls' if below == 1 else 'fall'} below the cut."


def to_dot(diagram: Diagram) -> str:
    def fill(node: Node) -> str:
        """Pale colours, for the text on them. Graphviz gives the last stripe what is left."""
        *others, last = node.counts
        stripes = []
        for label in others:
            if thousandths := node.counts[label] * 1000 // node.rows:
                stripes.append(f"{diagram.colours[label]}70;{thousandths / 1000}")
        return ":".join([*stripes, f"{diagram.colours[last]}70"])

    return render(
        "lattice/dot.j2",
        diagram=diagram,
        label=_label,
        fill=fill,
        plain=plain,
        markup=lambda text: escape(shorten(text, 200).replace("\\", "\\\\")),
        quoted=_quoted,
        # In a tooltip, Graphviz undoes escapes twice.
        tooltip=lambda node: _quoted(node.tooltip.replace("\\", "\\\\")),
    )


def to_graphml(diagram: Diagram) -> str:
    import networkx as nx

    graph: nx.DiGraph[int] = nx.DiGraph(name=diagram.title, description=" ".join(diagram.caption))
    for number, node in enumerate(diagram.nodes):
        fields = {
            "label": _label(node),
            "rows": node.rows,
            "intent": node.condition,
            "features": " and ".join(map(print_condition, node.features)),
            "names": ", ".join(node.names),
            "rule": node.rule,
            **{f"rows of {spell(label)}": node.counts.get(label, 0) for label in diagram.colours},
        }
        if node.label is not None:
            fields |= {"class": plain(node.label), "color": diagram.colours[node.label]}
        graph.add_node(number, **{k: v for k, v in fields.items() if v not in (None, "")})
    graph.add_edges_from(diagram.edges)
    file = io.BytesIO()
    nx.write_graphml_xml(graph, file)
    return file.getvalue().decode()


def _label(node: Node) -> str:
    features = node.features if node.rows else []
    lines = [
        *(shorten(print_condition(test), 80) for test in features[:5]),
        f"and {len(features) - 5:,} more" if len(features) > 5 else "",
        count(node.rows, "row"),
        listing((shorten(name, 40) for name in node.names), 3),
        f"rule {node.rule}" if node.rule else "",
    ]
    return "\n".join(filter(None, lines))


def _quoted(text: str) -> str:
    """Graphviz reads entities such as `&lt;` in any string, and escapes such as `\\N`."""
    return '"' + text.translate(str.maketrans(_ESCAPES)) + '"'
