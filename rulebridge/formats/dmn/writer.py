"""DMN 1.3: decision tables, with cells in FEEL."""

import re
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal

from rulebridge._support.templating import render
from rulebridge.formats import tags
from rulebridge.formats.dmn.vocabulary import EXPLANATIONS, feel_name
from rulebridge.formats.writing.grid import GridCell, GridRow, grid_columns, grid_row
from rulebridge.formats.writing.writer import Terms, XmlWriter, claim, tags_beside_classes
from rulebridge.model import (
    Between,
    Comments,
    Compare,
    Domain,
    Missing,
    Model,
    OneOf,
    Op,
    Test,
    Value,
    tests_in,
)

_ESCAPES = str.maketrans({'"': r"\"", "\\": r"\\", "\n": r"\n", "\r": r"\r", "\t": r"\t"})
_TYPES = {
    Domain.NUMBER: "number",
    Domain.TEXT: "string",
    Domain.BOOLEAN: "boolean",
    Domain.DATE: "date",
    Domain.ANY: "Any",
}


class Names:
    """The FEEL name of each attribute and of the target. Labels carry the user's own."""

    def __init__(self, model: Model) -> None:
        # A name that FEEL can hold is never taken by one that had to change.
        kept = {name for name in model.attribute if feel_name(name) == name}
        self._taken = set(kept)
        self.attribute = {n: n if n in kept else self.new(n) for n in model.attribute}
        self.target = self.new(model.target.name)

    def new(self, wanted: str) -> str:
        return claim(feel_name(wanted), self._taken)


@dataclass(frozen=True)
class Table:
    """Some of the rules, for a template."""

    #: Each rule's place in `model.outcomes`, and its row.
    rows: dict[int, GridRow]
    columns: list[str]
    #: Every attribute that a cell or a remainder tests.
    inputs: list[str]

    @property
    def has_remainders(self) -> bool:
        """A table needs a column, so one without any gets this one too."""
        return not self.columns or any(row.remainder for row in self.rows.values())


class Dmn(XmlWriter):
    """A comparison with null is null, which fires no rule. Only a negation needs a guard."""

    language = "DMN"
    never = "false"

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.names = Names(model)
        self.variable = self.names.attribute

    def literal(self, value: Value) -> str:
        if isinstance(value, bool):
            return str(value).lower()
        if isinstance(value, str):
            return f'"{self.holdable(value).translate(_ESCAPES)}"'
        if isinstance(value, date):
            return f'date("{value}")'
        # FEEL has no exponents.
        return f"{Decimal(repr(value)):f}"

    def table(self, positions: Iterable[int]) -> Table:
        model = self.model
        rows = {
            position: grid_row(model.conditions[position])
            if position < len(model.rules)
            else GridRow({})
            for position in positions
        }
        columns = grid_columns(model, rows.values())
        tested = set(columns)
        for row in rows.values():
            if row.remainder:
                tested.update(test.attribute for test in tests_in(row.remainder))
        return Table(rows, columns, [name for name in model.tested if name in tested])

    def totals(self) -> list[tuple[Value, str, Table]]:
        """Each class that rules vote for, with a new variable for its total, and its table."""
        voters: dict[Value, list[int]] = {label: [] for label in self.model.target.classes}
        for position, rule in enumerate(self.model.rules):
            voters[rule.label].append(position)
        return [
            (label, self.names.new(f"votes for {label}"), self.table(positions))
            for label, positions in voters.items()
            if positions
        ]

    def remarks(self, position: int) -> list[str]:
        return tags.remarks(self.model, position, named=True)

    def declarations(self) -> list[str]:
        """Tags for the attributes and test cases. The classes and inputs' comments have a place."""
        model = self.model
        attributes = tuple(
            replace(a, comments=Comments()) if a.name in model.inputs else a
            for a in model.attributes
        )
        return tags_beside_classes(replace(model, attributes=attributes))

    def cell(self, cell: GridCell | None) -> str:
        """Unary tests, in which a comma means `or`."""
        return ", ".join(map(self._unary, cell)) if cell else "-"

    def _unary(self, test: Test) -> str:
        match test:
            case Compare(_, op, value):
                return f"{op} {self.literal(value)}"
            case Between(_, low, low_op, high_op, high):
                start = "(" if low_op is Op.LT else "["
                end = ")" if high_op is Op.LT else "]"
                return f"{start}{self.literal(low)}..{self.literal(high)}{end}"
            case OneOf(name, values, negated):
                listed = self.literals(values)
                return f"not({', '.join([listed, *self._blanks(name)])})" if negated else listed
            case Missing(name, negated):
                listed = ", ".join(self._blanks(name))
                return f"not({listed})" if negated else listed

    def _blanks(self, name: str) -> list[str]:
        return ["null", '""'] if self.model.attribute[name].domain is Domain.TEXT else ["null"]

    def remainder(self, row: GridRow) -> str:
        return " and ".join(self.terms(row.remainder)) if row.remainder else "-"

    def compare(self, test: Compare) -> Terms:
        return [f"{self.reference(test.attribute)} {test.op} {self.literal(test.value)}"]

    def one_of(self, test: OneOf) -> Terms:
        guard = self.missing(Missing(test.attribute, negated=True)) if test.negated else []
        if isinstance(test.shortest, Compare):
            return [*guard, *self.compare(test.shortest)]
        listed = f"{self.reference(test.attribute)} in ({self.literals(test.values)})"
        return [*guard, f"not({listed})" if test.negated else f"({listed})"]

    def missing(self, test: Missing) -> Terms:
        name, blanks = self.reference(test.attribute), self._blanks(test.attribute)
        if test.negated:
            return [f"{name} != {blank}" for blank in blanks]
        equal = [f"{name} = {blank}" for blank in blanks]
        return equal if len(equal) == 1 else [self.any_of([[each] for each in equal])]

    def any_of(self, choices: Sequence[Terms]) -> str:
        return f"({' or '.join(' and '.join(terms) for terms in choices)})"

    def at_least(self, needed: int, members: Sequence[tuple[int, Terms]]) -> str:
        points = (self.points(weight, terms) for weight, terms in members)
        return f"sum([{', '.join(points)}]) >= {needed}"

    def choice(self, cases: Sequence[tuple[Terms, str]], otherwise: str) -> str:
        branches = (f"if {' and '.join(terms)} then {value} else " for terms, value in cases)
        return f"({''.join(branches)}{otherwise})"


def export_dmn(model: Model, *, name: str | None = None) -> str:
    writer = Dmn(model)
    return render(
        f"dmn/{model.policy_in_effect}.j2",
        model=model,
        write=writer,
        names=writer.names,
        types=_TYPES,
        title=name or writer.names.target,
        key=_key(name or model.target.name),
        explanations=EXPLANATIONS,
    )


def _key(target: str) -> str:
    """The prefix of the ids by which an engine tells the decisions of several files apart.

    Camunda takes only ASCII there. A checksum parts names that differ in the other characters.
    """
    word = "_".join(re.findall("[A-Za-z0-9_]+", target))[:100]
    word = word if re.match("[A-Za-z_]", word) else f"_{word}"
    return word if word == target else f"{word}-{zlib.crc32(target.encode()):08x}"
