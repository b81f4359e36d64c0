"""A lattice for other programs: DOT for Graphviz, and GraphML."""

import io

from markupsafe import escape

from rulebridge._support.diagnostics import count, listing, shorten
from rulebridge._support.templating import render
from rulebridge.language import print_condition
from rulebridge.language.spelling import spell
from rulebridge.pages.pictures.diagram import Diagram, Node, plain

_ESCAPES = {"\\": "\\\\", '"': '\\"', "&": "&amp;", "\n": "\\n"}


def to_dot(diagram: Diagram) -> str:
    def stripes(node: Node) -> str:
        """Pale colours, for the text on them. Graphviz gives the last stripe what is left."""
        *others, last = node.counts
        shares = (
            f"{diagram.colours[c]}70;{node.counts[c] * 1000 // node.rows / 1000}" for c in others
        )
        return ":".join(
            [*(s for s in shares if not s.endswith(";0.0")), f"{diagram.colours[last]}70"]
        )

    return render(
        "lattice/dot.j2",
        diagram=diagram,
        label=_label,
        stripes=stripes,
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
    nx.write_graphml_xml(graph, file := io.BytesIO())
    return file.getvalue().decode()


def _label(node: Node) -> str:
    features = [shorten(print_condition(test), 80) for test in node.features] * bool(node.rows)
    lines = [
        *features[:5],
        f"and {len(features) - 5:,} more" * (len(features) > 5),
        count(node.rows, "row"),
        listing((shorten(name, 40) for name in node.names), 3),
        f"rule {node.rule}" if node.rule else "",
    ]
    return "\n".join(filter(None, lines))


def _quoted(text: str) -> str:
    """Graphviz reads entities such as `&lt;` in any string, and escapes such as `\\N`."""
    return '"' + text.translate(str.maketrans(_ESCAPES)) + '"'
