"""What a user's template sees. docs/reference/formats/templates.md promises each of these fields.

They are copies of the model's, so that the model may change and a template reaches no method of it.
"""

from __future__ import annotations

from dataclasses import dataclass

from jinja2 import StrictUndefined

from rulebridge.model import Value


@dataclass(frozen=True, slots=True)
class Attribute:
    name: str
    variable: str
    type: str
    kind: str
    values: tuple[Value, ...]
    range: tuple[float, float] | None
    tested: bool
    comments: tuple[str, ...]
    question: str | None
    is_column: bool
    is_list: bool


@dataclass(frozen=True, slots=True)
class Formula:
    """A value, or a test that may be unknown. Its `kind` says which of the other fields count."""

    kind: str
    operator: str | None = None
    parts: tuple[Formula, ...] = ()
    attribute: Attribute | None = None
    value: Value | None = None
    #: What it gives.
    type: str = "number"


@dataclass(frozen=True, slots=True)
class Node:
    """A condition in normal form. Its `kind` says which of the other fields count."""

    kind: str
    attribute: Attribute | None = None
    operator: str | None = None
    value: Value | None = None
    values: tuple[Value, ...] = ()
    negated: bool = False
    parts: tuple[Node, ...] = ()
    weights: tuple[int, ...] = ()
    needed: int | None = None


@dataclass(frozen=True, slots=True)
class Gap:
    attribute: Attribute
    intervals: tuple[tuple[float | None, float | None], ...]
    widest: float


@dataclass(frozen=True, slots=True)
class Case:
    """It has either a `cost` or a `gap`."""

    condition: Node
    cost: float | None = None
    gap: Gap | None = None


@dataclass(frozen=True, slots=True)
class Term:
    weight: int
    cases: tuple[Case, ...]


@dataclass(frozen=True, slots=True)
class Graded:
    required: Node | None
    terms: tuple[Term, ...]
    total: int
    scale: int
    reach: int
    floor: int


@dataclass(frozen=True, slots=True)
class Rule:
    """A rule, or the default."""

    name: str
    number: int
    label: Value | StrictUndefined
    gives: tuple[Formula, ...]
    comments: tuple[str, ...]
    counts: tuple[float, ...]
    probabilities: tuple[float, ...] | StrictUndefined
    weight: int = 1
    locked: bool = False
    text: str = ""
    condition: Node | None = None
    graded: Graded | None = None


@dataclass(frozen=True, slots=True)
class Let:
    """It has either a `formula`, or the conditions under which it is true and false."""

    name: str
    attribute: Attribute
    text: str
    is_inline: bool
    comments: tuple[str, ...]
    formula: Formula | None = None
    when_true: Node | None = None
    when_false: Node | None = None
    kind: str = "let"


@dataclass(frozen=True, slots=True)
class Probability:
    label: Value
    attribute: Attribute


@dataclass(frozen=True, slots=True)
class Decision:
    name: str
    attribute: Attribute
    outputs: tuple[Attribute, ...]
    classes: tuple[Value, ...]
    policy: str
    rules: tuple[Rule, ...]
    default: Rule | None
    start: Formula | None
    probability: Probability | None
    comments: tuple[str, ...]
    kind: str = "decision"
