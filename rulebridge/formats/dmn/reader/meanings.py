"""What a FEEL expression stands for, and how each such thing becomes a value or a test of rules."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date

from rulebridge._support.diagnostics import quote
from rulebridge.formats.dmn.reader.feel import unsupported
from rulebridge.formats.dmn.reader.inputs import Inputs, description
from rulebridge.formats.dmn.vocabulary import NOTES
from rulebridge.formats.reading.absorption import readable
from rulebridge.formats.reading.branches import Branch, Then
from rulebridge.formats.reading.decisions import DecisionDraft, Outcome
from rulebridge.formats.reading.draft import Local
from rulebridge.formats.reading.formulas import UNKNOWN, Operand, constant_in
from rulebridge.formats.reading.hit_policies import DecisionTable, OutputColumn, add_table
from rulebridge.formats.reading.lowering import MOST_TESTS, Truth, count_tests
from rulebridge.formats.reading.source import Misfit
from rulebridge.formats.reading.xml_file import XmlFile
from rulebridge.model import (
    NO_NUMBER,
    SUM,
    Attribute,
    Condition,
    Domain,
    Kind,
    OneOf,
    Op,
    Value,
    domain_of,
)
from rulebridge.model.formulas import (
    Absent,
    Call,
    Formula,
    Function,
    Operation,
    Operator,
    Reference,
    inner_formulas,
)
from rulebridge.model.tidy import ALWAYS, both, complement, either


@dataclass(frozen=True, eq=False)
class Cases:
    """`if .. then .. else`. The first case that holds is taken, and the last holds always."""

    cases: Sequence[tuple[Condition, Meaning]]
    noun = "an `if`"


@dataclass(frozen=True, eq=False)
class Total:
    """A `sum` of `if`s that each give some whole points or else 0, as in `at least`."""

    terms: Sequence[tuple[Condition, int]]
    noun = "a sum"


@dataclass(frozen=True)
class Range:
    """`[1..5)` or `< 5`: each comparison that a value must pass."""

    ends: Sequence[tuple[Op, Meaning]]
    noun = "a range"


@dataclass(frozen=True)
class Items:
    items: Sequence[Meaning]
    noun = "a list"


@dataclass(frozen=True)
class Collected:
    """One output of a table that gives a list."""

    name: str
    table: DecisionTable
    noun = "the list that a table gives"


@dataclass(frozen=True)
class Context:
    members: Mapping[str, Meaning]
    is_table: bool = False
    noun = "a context, or the result of a table with several outputs,"


@dataclass(frozen=True)
class Unusable:
    """An input of a type that rules do not have. Its parts may be of use."""

    attribute: str
    type: str

    @property
    def noun(self) -> str:
        return f"{quote(self.attribute)}, which has the type {quote(self.type)},"


@dataclass(frozen=True)
class TimeOfDay:
    """A moment after midnight. It lies between its own day and the next."""

    day: date
    noun = "a time of day"


#: What rules have no value for.
Foreign = Range | Items | Collected | Context | Unusable | TimeOfDay
Meaning = Operand | Truth | Cases | Total | Foreign


class Steps:
    """The steps so far, and what is known of the values of those and of the inputs."""

    def __init__(self, file: XmlFile) -> None:
        self.file, self.draft, self.inputs = file, file.draft, Inputs(file)
        self.is_export = self.inputs.is_export
        self._states_decimals = NOTES["decimals"] in description(file.root)
        #: The element that is being read, and the name of the step that it is part of.
        self.element, self.owner = file.root, ""
        self.domains = self.inputs.domains
        #: Each name that a step gives, with its classes if it gives only such.
        self.given: dict[str, tuple[Value, ...]] = {}
        #: The names that are kept for steps.
        self.taken: set[str] = set()
        #: The steps so far, with the drafts of those that are tables, and comments for later ones.
        self.made: dict[str, DecisionDraft | None] = {}
        self.comments: dict[str, Sequence[str]] = {}
        #: The step that a classifier's tags are about. They need not name it.
        self.classifier: str | None = None
        self._whole = self.inputs.whole
        self._never_empty: set[str] = set()
        self._named: dict[Cases | Total | Truth, Operand] = {}

    def caveat(self, message: str) -> None:
        self.file.caveat(self.element, message)

    def open(self, name: str, line: int) -> DecisionDraft:
        """Start a step that has rules."""
        draft = self.draft
        step = draft.decision(name, line)
        step.remarks += self.comments.get(name, ())
        if name is self.classifier:
            step.target, step.expectations = draft.target, draft.expectations
            step.aim, step.costs, step.counted = draft.aim, draft.costs, draft.counted
        self.made[name] = step
        return step

    def record(self, name: str, results: Sequence[Meaning]) -> None:
        """Take note of what a new step may give."""
        flat = list(dict.fromkeys(own for result in results for own in _leaves(result)))
        classes = tuple(own for own in flat if isinstance(own, str | bool) and own != "")
        are_classes = all(isinstance(own, str | bool | Absent) for own in flat)
        self.taken.add(str(name))
        self.given[name] = classes if are_classes else ()
        if domain := next(filter(None, map(self.domain, flat)), None):
            self.domains[name] = domain
        if all(map(self.is_whole, flat)):
            self._whole.add(name)
        if not any(map(self.may_be_empty, flat)):
            self._never_empty.add(name)
        if "" in flat:
            self.caveat("rules give a missing value where this gives empty text")

    def add_table(self, step: DecisionDraft, table: DecisionTable) -> None:
        add_table(self.draft, step, table)
        rows = table.all_rows
        for position, output in enumerate(table.outputs):
            is_count = table.hit_policy == "COLLECT COUNT"
            self.record(output.name, [0] if is_count else [row.results[position] for row in rows])
        if table.hit_policy == "COLLECT SUM" and step.name not in self._whole:
            self.warn_of_decimals()

    def add_up(self, listed: Collected) -> Reference:
        """The sum of a table's list is a step with the same rows. That of no items is null."""
        table, name = listed.table, Local(f"{listed.name}_sum")
        if table.default:
            raise unsupported("the `sum` of the list from a table that has a default")
        column = [output.name for output in table.outputs].index(listed.name)
        rows = [replace(row, results=[row.results[column]]) for row in table.rows]
        table = replace(table, hit_policy="COLLECT SUM", outputs=[OutputColumn(name)], rows=rows)
        self.add_table(self.open(name, self.element.line), table)
        return Reference(name)

    def domain(self, meaning: Meaning) -> Domain | None:
        """Its type, as far as that is known yet."""
        match meaning:
            case Reference(name):
                return self.domains.get(name)
            case Cases(cases):
                return next(filter(None, (self.domain(own) for _, own in cases)), None)
            case Call(function, arguments) if function.picks_an_argument:
                return next(filter(None, map(self.domain, arguments)), None)
            case Truth():
                return Domain.BOOLEAN
            case Total():
                return Domain.NUMBER
        if isinstance(meaning, Foreign | Absent):
            return None
        value = constant_in(meaning)
        return Domain.NUMBER if value is None else domain_of(value)

    def require(self, meaning: Meaning, domain: Domain, needed_by: str) -> None:
        """A name without a type gets this one."""
        if isinstance(meaning, Reference) and meaning.attribute not in self.domains:
            self.domains[meaning.attribute] = domain
            name, columns = meaning.attribute, self.draft.columns
            if name in self.inputs and not columns.known(name):
                columns.declared[name] = Attribute(name, Kind(domain.value))
        if (own := self.domain(meaning)) not in (domain, None):
            message = f"{describe(meaning)} is of the type {own}, and {needed_by} {domain}"
            raise Misfit(message, "correct the value, or the input's type")

    def is_whole(self, operand: Operand) -> bool:
        """Arithmetic on whole numbers is the same in decimals as in doubles."""
        match operand:
            case Reference(name):
                return name in self._whole
            case Operation(Operator.DIVIDE):
                return False
            case Call(Function.FLOOR | Function.DAYS | Function.YEARS) | Call(Function.ROUND, [_]):
                return True
        if isinstance(value := constant_in(operand), float):
            return value.is_integer()
        return not isinstance(operand, Formula) or all(map(self.is_whole, inner_formulas(operand)))

    def may_be_empty(self, operand: Operand) -> bool:
        """Whether it may be "", which rules cannot tell from null."""
        if not isinstance(operand, Reference):
            return operand == ""
        is_text = self.domain(operand) in (Domain.TEXT, None)
        return is_text and operand.attribute not in self._never_empty

    def warn_of_empty_lists(self) -> None:
        self.caveat("where no row fits, a table's list is empty in some engines and null in others")

    def warn_of_decimals(self) -> None:
        """An export that computes says this in its own header."""
        if not self._states_decimals:
            self.caveat(
                "FEEL computes in decimals and rules in doubles, so a result may differ in its "
                "last digits, and one that lies right on a threshold may fall on the other side"
            )

    def operand(self, meaning: Meaning) -> Operand:
        """Rule text has no `if` or condition inside a formula, so each becomes a step."""
        if isinstance(meaning, Foreign):
            raise unsupported(f"{meaning.noun} as a single value")
        if not isinstance(meaning, Cases | Total | Truth):
            return meaning
        if meaning not in self._named:
            self._named[meaning] = self.step(Local(f"{self.owner}_part"), meaning)
        return self._named[meaning]

    def define(self, name: Local, meaning: Meaning) -> Meaning:
        """Give a name to what takes working out."""
        if isinstance(meaning, Foreign | Reference | Absent | str | bool):
            return meaning
        return self.step(name, meaning)

    def step(self, name: Local, meaning: Meaning) -> Reference:
        """Make a `let`, a sum or a list of rules of it."""
        line = self.element.line
        if isinstance(meaning, Total):
            step = self.open(name, line)
            step.policy = SUM
            for condition, points in meaning.terms:
                step.rule(condition, Outcome(points, line))
        else:
            branches = [Branch(ALWAYS, self._then(meaning))]
            self.draft.define(name, branches, line, self.comments.get(name, ()))
            self.made[name] = None
        self.record(name, [meaning])
        return Reference(name)

    def _then(self, meaning: Meaning) -> Then:
        if isinstance(meaning, Cases):
            return [Branch(readable(when), self._then(own)) for when, own in meaning.cases]
        outcome = Outcome(NO_NUMBER, self.element.line)
        if isinstance(meaning, Truth):
            return self.draft.giving(Truth(*map(readable, meaning)), outcome)
        return self.draft.giving(self.operand(meaning), outcome)

    def truth(self, meaning: Meaning) -> Truth:
        """Where it is true and where it is false. Elsewhere it is null."""
        if isinstance(meaning, Truth):
            return meaning
        if isinstance(meaning, Foreign):
            raise unsupported(f"{meaning.noun} as a condition")
        self.require(meaning, Domain.BOOLEAN, "a condition of the type")
        if isinstance(meaning, Reference):
            return Truth(*(OneOf(meaning.attribute, (value,)) for value in (True, False)))
        if not isinstance(meaning, Cases):
            return Truth.constant(meaning) if isinstance(meaning, bool) else UNKNOWN
        truth = UNKNOWN
        for when, own in reversed(meaning.cases):
            sides = zip(self.truth(own), truth, strict=True)
            unless = complement(when)
            truth = Truth(*(either([both([when, a]), both([unless, b])]) for a, b in sides))
        return limited(truth)


def limited(truth: Truth) -> Truth:
    """A condition that is used twice could otherwise double the size at each level."""
    if max(map(count_tests, truth)) > MOST_TESTS:
        message = f"as a condition, this would have over {MOST_TESTS:,} tests"
        raise Misfit(message, "make decisions of its parts")
    return truth


def describe(meaning: Meaning) -> str:
    if isinstance(meaning, Reference):
        return quote(meaning.attribute)
    value: Value | None = meaning if isinstance(meaning, str | int | float | date) else None
    return "an expression here" if value is None else quote(value)


def _leaves(meaning: Meaning) -> Iterable[Operand]:
    if isinstance(meaning, Cases):
        return (leaf for _, own in meaning.cases for leaf in _leaves(own))
    if isinstance(meaning, Total):
        return [points for _, points in meaning.terms]
    if isinstance(meaning, Truth):
        return [True, False]
    return [] if isinstance(meaning, Foreign) else [meaning]
