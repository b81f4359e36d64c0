"""The graph of a rule base's steps as SVG. It takes its colours from the page around it."""

import math
from collections.abc import Mapping

from markupsafe import Markup

from rulebridge._support.controls import one_line
from rulebridge._support.diagnostics import shorten
from rulebridge._support.templating import render_html
from rulebridge.analysis.step_graph import step_graph
from rulebridge.model import Model
from rulebridge.pages.pictures.layout import Box, lay_out
from rulebridge.pages.pictures.svg import text_width

#: A picture of more names or more edges could not be read.
_MOST_NAMES, _MOST_EDGES = 120, 400
_FONT, _HEIGHT, _PADDING, _ARROW, _LONGEST = 13, 26, 10, 9, 28


def steps_svg(model: Model, links: Mapping[str, str]) -> Markup | None:
    """None if the graph is too large. `links` has an address for some of the names."""
    graph = step_graph(model)
    if len(graph) > _MOST_NAMES or graph.number_of_edges() > _MOST_EDGES:
        return None
    place = {name: index for index, name in enumerate(graph)}
    labels = [shorten(one_line(name), _LONGEST) for name in graph]
    widths = [math.ceil(text_width(label, _FONT)) + 2 * _PADDING for label in labels]
    boxes = [Box(width, _HEIGHT / 2 + _ARROW, _HEIGHT / 2) for width in widths]
    layout = lay_out(boxes, [(place[used], place[user]) for used, user in graph.edges], rise=22)
    nodes = [
        {
            "name": one_line(name),
            "label": labels[index],
            "kind": graph.nodes[name]["kind"],
            "link": links.get(name),
            "width": widths[index],
            "centre": layout.centres[index],
            "has_arrow": bool(graph.pred[name]),
        }
        for name, index in place.items()
    ]
    svg = render_html(
        "display/steps.j2", nodes=nodes, layout=layout, font=_FONT, height=_HEIGHT, arrow=_ARROW
    )
    return Markup(svg)
