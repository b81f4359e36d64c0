"""Nodes of sqlglot's tree: what a name among them stands for, and their operands."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from sqlglot import exp

from rulebridge.formats.reading.source import Refused

Node = Any
Type = exp.DataType.Type
#: With `date(x)`, which is a cast too.
CASTS = exp.Cast, exp.Date, exp.TsOrDsToDate

#: The key in the `meta` of a column, an aggregate or a subquery for its `Meaning`.
MEANS = "means"
#: The key for the `Truth` of a test that has been recognised as a whole.
TRUTH = "truth"


class Role(Enum):
    #: Its expression is read wherever it is used.
    INLINE = auto()
    STEP = auto()
    INPUT = auto()


@dataclass(eq=False)
class Meaning:
    """What a name stands for: an expression that the query defines, or a stored column."""

    name: str
    node: Node
    role: Role
    #: The alias of each joined table on the way to it.
    route: tuple[str, ...] = ()
    #: The `Item` that defines it.
    item: Any = None
    #: Whether the file does not say which of several joined tables has it.
    is_vague: bool = False
    #: Why rules cannot work it out.
    fault: Refused | None = None
    #: Those that stand in its expression, in order.
    uses: dict["Meaning", None] = field(default_factory=dict)
    caveats: dict[str, Node] = field(default_factory=dict)
    #: Its nodes, with those of the expressions that are inlined in it.
    size: int = 0

    def __deepcopy__(self, memo: object) -> "Meaning":
        """sqlglot copies a node with its `meta`."""
        return self


def meaning_of(node: Node) -> Meaning | None:
    meaning: Meaning | None = node.meta.get(MEANS)
    return meaning


def bare(node: Node) -> Node:
    """Without brackets, and looking through the names that are inlined."""
    while True:
        if type(node) is exp.Paren:
            node = node.this
        elif type(node) in (exp.Column, exp.Subquery) and (meaning := node.meta.get(MEANS)):
            if meaning.role is not Role.INLINE:
                return node
            node = meaning.node
        else:
            return node


def operands(node: Node, kind: type) -> Iterator[Node]:
    """The operands of a chain such as `a AND b AND c`, which may be too long for recursion."""
    pending = [node]
    while pending:
        if type(part := bare(pending.pop())) is kind:
            pending += reversed(arguments(part))
        else:
            yield part


def arguments(node: Node) -> list[Node]:
    found = [node.args.get("this"), node.args.get("expression"), *node.expressions]
    return [each for each in found if isinstance(each, exp.Expr)]


def called(node: Node) -> str:
    """The name of a function that the dialect's parser does not know."""
    return str(node.name).upper() if type(node) is exp.Anonymous else ""
