"""`rulebridge.lattice`."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any

import pandas as pd

from rulebridge._support import files
from rulebridge._support.diagnostics import RulebridgeError, count, quote
from rulebridge._support.garbage_collection import collector_paused
from rulebridge._support.notebook import cell
from rulebridge._support.validation import require_flag, require_whole
from rulebridge.language import print_condition
from rulebridge.learning.concepts import Concepts, Context, concepts_of, context_of, members
from rulebridge.learning.learners.limits import BUDGET, MAX_ROWS
from rulebridge.learning.learners.rulearner import Rulearner
from rulebridge.model import Compare, Op, Test, Value
from rulebridge.pages.pictures import DRAWN_NODES, format_of, svg
from rulebridge.pages.pictures.diagram import Diagram, class_of, diagram_of, to_dot, to_graphml
from rulebridge.ruleset import RuleSet
from rulebridge.tables.frames import Table, as_frame, series_of
from rulebridge.tables.options import as_names

if TYPE_CHECKING:
    import networkx as nx

#: Rows times features. Past that, Rulearner can take minutes over nodes far too small to be shown.
_MAX_MARKED_CELLS = 20_000_000
#: Past so many rows it is slow on noise, so it runs only for a picture in which a node has a class.
_ALWAYS_MARKED = 10_000


@dataclass(frozen=True, repr=False, eq=False)
class Lattice:
    """The concepts of a table. `lattice` makes one."""

    _context: Context
    #: The fewest rows that a concept may have, and the most concepts.
    _least: int
    _most: int | None
    _index: pd.Index
    _names: Sequence[object] | None
    _noise: float
    _learner: Rulearner | None

    @cached_property
    @collector_paused()
    def _concepts(self) -> Concepts:
        """Built on first use, so that a picture works even where they are too many."""
        return concepts_of(self._context, self._least, self._most)

    @cached_property
    def _drawn(self) -> Concepts:
        if self._most is not None:
            return self._concepts
        return concepts_of(self._context, self._least, DRAWN_NODES)

    @cached_property
    @collector_paused()
    def graph(self) -> nx.DiGraph[int]:
        """The Hasse diagram. Each edge leads to a concept with fewer rows and more features.

        The nodes are numbered from 0, the top, by falling size of extent. Each has:

        - `extent`: a frozenset of the index labels of its rows;
        - `intent`: a frozenset of (column, value) pairs, where a band's value is its test as text;
        - given a target, `counts` of its rows by class, and `label`: their class, or None if mixed.
        """
        import networkx as nx

        concepts, context = self._concepts, self._context
        concepts.require_room_for_sets()
        extents = members(concepts.extents, self._index.tolist())
        intents = members(concepts.intents, list(map(_pair, context.features)))
        nodes: list[dict[str, Any]] = [
            {"extent": frozenset(rows), "intent": frozenset(shared)}
            for rows, shared in zip(extents, intents, strict=True)
        ]
        if context.classes:
            for node, counts in zip(nodes, map(context.counts, concepts.extents), strict=True):
                node.update(counts=counts, label=class_of(counts, self._noise))
        graph: nx.DiGraph[int] = nx.DiGraph()
        graph.add_nodes_from(enumerate(nodes))
        graph.add_edges_from(concepts.edges)
        return graph

    @cached_property
    def rules(self) -> RuleSet | None:
        """What Rulearner makes of the whole lattice, however it is cut. It needs a target."""
        context = self._context
        if self._learner is None or context.data is None:
            return None
        if len(context) > min(MAX_ROWS, _MAX_MARKED_CELLS // max(1, len(context.features))):
            return None
        return RuleSet(self._learner.fit(context.data))

    @property
    def cut(self) -> int | None:
        """The fewest rows that a concept needs to be in `graph`, if that leaves any out."""
        return self._concepts.least if self._concepts.is_cut else None

    def to_svg(self) -> str:
        """A picture of the largest concepts. It needs no Graphviz."""
        return self._svg

    def to_dot(self) -> str:
        """The concepts of `to_svg`, for Graphviz to lay out."""
        return to_dot(self._diagram(self._drawn))

    def to_graphml(self) -> str:
        """All the concepts of `graph`, for programs such as Gephi and yEd."""
        return to_graphml(self._diagram(self._concepts))

    def save(self, path: files.PathLike) -> None:
        """Write a .svg, .dot, .gv or .graphml file. It is replaced whole or not at all."""
        files.check_output(path)
        files.replace(path, getattr(self, f"to_{format_of(path)}")().encode())

    @cached_property
    def _svg(self) -> str:
        return svg.to_svg(self._diagram(self._drawn))

    def _diagram(self, concepts: Concepts) -> Diagram:
        rules, note = None, None
        if self._learner is not None:
            context = self._context
            labels = (class_of(context.counts(extent), self._noise) for extent in concepts.extents)
            if len(context) > _ALWAYS_MARKED and all(label is None for label in labels):
                note = "Every node is mixed, so Rulearner was not run. Try a larger noise."
            elif self.rules is None:
                note = "The table is too large for Rulearner's nodes to be marked."
            else:
                rules = self.rules.model
        return diagram_of(concepts, self._names, self._noise, rules, note)

    def __len__(self) -> int:
        return len(self._concepts)

    def __repr__(self) -> str:
        rows, features = len(self._context), len(self._context.features)
        return f"<Lattice of {count(rows, 'row')} and {count(features, 'feature')}>"

    def _repr_svg_(self) -> str:
        return self._svg

    def _repr_html_(self) -> str:
        """Notebooks prefer this, and here the picture keeps its size and its tooltips."""
        return cell("lattice", svg=self._svg)


@collector_paused()
def lattice(
    table: Table,
    target: str | None = None,
    *,
    min_support: float = 0,
    max_nodes: int | None = None,
    noise: float = 0.0,
    ignore: Iterable[str] | None = None,
    nominal: Iterable[str] | None = None,
    names: str | None = None,
    rules: bool = True,
    mode: str = "list",
    budget: int = BUDGET,
) -> Lattice:
    """The concepts of a table, from the top (all rows) to the bottom (all features).

    Parameters
    ----------
    target
        A column of classes. It gives no features, but labels the concepts.
    min_support
        Keep only concepts with this many rows or, if below 1, this share of the rows.
    max_nodes
        Raise the support until at most this many concepts are left; the others are never built.
        Without it all are kept, and a picture shows up to 100.
    noise
        The share of a concept's rows that may be of another class than its label.
    ignore, nominal
        As in `learn`. Given a target, numbers are cut into the bands that Rulearner uses. Without
        one, a column with up to 10 values gives a feature for each, and any other four bands.
    names
        A column that names the rows in a picture, and gives no features. By default an index of
        text does that, or else the rows are counted from 1.
    rules, mode, budget
        Whether pictures mark the nodes that Rulearner chooses, and its options as in `learn`.
    """
    for name, value, limit in (("min_support", min_support, math.inf), ("noise", noise, 0.5)):
        if not isinstance(value, Real) or not 0 <= float(value) < limit:
            raise RulebridgeError(
                f"`{name}` cannot be {quote(value)}", f"give 0 or more, below {limit}"
            )
    require_whole("max_nodes", max_nodes, least=1, optional=True)
    require_flag("rules", rules)
    learner = Rulearner(mode=mode, noise=noise, budget=budget)
    frame = as_frame(table)
    target = None if target is None else str(target)
    ignored, row_names = as_names(ignore), frame.index
    if names is not None:
        ignored = (*ignored, str(names))
        row_names = pd.Index(series_of(frame, [str(names)])[str(names)])
    context = context_of(frame, target, ignored, as_names(nominal))
    index = frame.index[context.positions]
    if not index.is_unique:
        raise RulebridgeError("the table's index repeats a label", "call `reset_index(drop=True)`")

    least = math.ceil(min_support * len(context) - 1e-9 if min_support < 1 else min_support)
    is_named = names is not None or row_names.inferred_type == "string"
    return Lattice(
        context,
        least,
        max_nodes,
        index,
        row_names.tolist() if is_named else None,
        float(noise),
        learner if rules and target is not None else None,
    )


def _pair(test: Test) -> tuple[str, Value]:
    if isinstance(test, Compare) and test.op is Op.EQ:
        return test.attribute, test.value
    return test.attribute, print_condition(test)
