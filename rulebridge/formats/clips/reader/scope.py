"""What is known at one point in the code: its variables, and the conditions that lead there."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from enum import Enum
from math import inf
from typing import NamedTuple

from rulebridge._support.diagnostics import Span, quote
from rulebridge.formats.clips.reader.effects import Effects, Survey
from rulebridge.formats.clips.reader.forms import Atom, Form, constant
from rulebridge.formats.clips.reader.program import Program
from rulebridge.formats.clips.reader.slots import Slots
from rulebridge.formats.clips.reader.values import Cases, Datum, Held, Token, merged, parts_of
from rulebridge.formats.reading.draft import Draft, Local
from rulebridge.formats.reading.expert.constants import cell
from rulebridge.formats.reading.expert.remarks import Remarks
from rulebridge.formats.reading.lowering import Budget, Truth
from rulebridge.formats.reading.source import Misfit
from rulebridge.model import (
    Between,
    Compare,
    Condition,
    Domain,
    Missing,
    OneOf,
    Value,
    conjuncts,
    domain_of,
)
from rulebridge.model.formulas import Call, Choice, Day, Formula, Reference
from rulebridge.model.formulas import parts_of as formula_parts
from rulebridge.model.retyping import as_domain
from rulebridge.model.tidy import ALWAYS, both, present_in, tidy


class Note(Enum):
    UNGUARDED = (
        "a number is used without an is-number guard, so CLIPS raises an error on nil. "
        "The imported test fails there instead"
    )
    ZERO = (
        "a divisor may be zero, where CLIPS raises an error. The imported formula is missing there"
    )
    STRICT = (
        'a test here tells a symbol from a string, 1 from 1.0, "" or NaN from nil, or a day from '
        "a time on it. The imported test takes them as equal"
    )
    NAN = "`numberp` lets NaN through, which rules take for missing; `is-number` does not"
    ROUND = "`round` takes 2.5 to 2 in CLIPS 6.30. The rules give 3, as later versions do"
    SHARED = (
        "a fact is not matched by the id of its case, so cases that are in memory together can "
        "change each other's answers. The rules answer for a case that is alone"
    )
    PRINTS = "what a rule prints is left out"
    ADVICE = "the facts and globals that a rule changes beside its answer are left out"

    @property
    def is_caveat(self) -> bool:
        return self not in (Note.PRINTS, Note.ADVICE)

    @property
    def is_about_errors(self) -> bool:
        return self in (Note.UNGUARDED, Note.ZERO)


@dataclass(frozen=True)
class Timing:
    """When something comes about: while the agenda is at a salience from `high` down to `low`."""

    low: float = inf
    high: float = inf
    #: The decisions of a whole base that it waits for.
    after: frozenset[str] = frozenset()
    #: The production that sets `low`.
    rule: str = ""

    @staticmethod
    def of_any(timings: Sequence[Timing]) -> Timing:
        """Of what any of several productions may bring about."""
        last = min(timings, key=lambda own: own.low)
        after = frozenset[str]().union(*(own.after for own in timings))
        return replace(last, high=max(own.high for own in timings), after=after)


#: What ties the facts of a whole base to a case: they last only while it is the current one.
CURRENT = "the current case"


class Fact(NamedTuple):
    #: By slot. An ordered fact has one multifield, under "".
    fields: dict[str, Datum]
    condition: Condition = ALWAYS
    timing: Timing = Timing()
    #: What ties it to the case that it is about, if it is about one: `Token.ID`, or `CURRENT`.
    tie: object = None
    #: The `deffacts` that has it.
    origin: Form | None = None


class Reading(ABC):
    """What holds for the whole file."""

    def __init__(self, program: Program, slots: Slots, draft: Draft, remarks: Remarks) -> None:
        self.program, self.slots, self.draft, self.remarks = program, slots, draft, remarks
        self.source, self.survey = program.source, Survey(program, slots)
        #: For each note, the rules that it applies to, by name.
        self.notes: dict[Note, dict[str, Span]] = {}
        #: The constructs on which an answer depends.
        self.needed: set[str] = set()
        #: The call that changes each global, or the facts of each relation, before the answer.
        self.altered: dict[str, Form] = {}
        self.globals: dict[tuple[str, bool], Datum] = {}
        #: The type of each step so far, if it is known.
        self.steps: dict[str, Domain | None] = {}
        #: The value of each named constant, and where each intermediate fact is there.
        self.meanings: dict[str, Condition | int | float] = {}
        self.budget = Budget[Form](len(self.source.text), self._too_large)
        self.depth = 0
        self._names: dict[Hashable, Formula] = {}

    def _too_large(self, form: Form) -> Exception:
        message = "written out as rules, this would be too large"
        return self.source.error(form.span, message, "simplify it, or split the file")

    @abstractmethod
    def facts(self, scope: Scope, relation: str) -> list[Fact]:
        """All that may be in memory while the case waits for its answer."""

    @abstractmethod
    def slot(self, scope: Scope, slot: str) -> Datum:
        """What a slot of the case holds by then."""

    def named(self, name: str, formula: Formula, place: Span, comments: Sequence[str]) -> Formula:
        """Define a step with this formula. One that is asked for again is defined once."""
        if (name, formula) not in self._names:
            step = Local(name)
            self.draft.define(step, formula, place, comments)
            self.steps[step] = self.domain(formula)
            self._names[name, formula] = Reference(step)
        return self._names[name, formula]

    def domain(self, formula: Formula) -> Domain | None:
        match formula:
            case Reference(name):
                return self.steps[name] if name in self.steps else self.slots.domain.get(name)
            case Call(function, arguments) if function.picks_an_argument:
                return next(filter(None, map(self.domain, arguments)), None)
        return Domain.DATE if isinstance(formula, Day) else Domain.NUMBER

    def settle(self, formula: Formula, domain: Domain) -> None:
        match formula:
            case Reference(name) if name in self.steps:
                self.steps[name] = domain
            case Reference(name):
                self.slots.domain[name] = domain
            case Call(function, arguments) if function.picks_an_argument:
                for argument in arguments:
                    self.settle(argument, domain)


@dataclass
class Visit:
    """One reading of a production, or of the code of another construct."""

    construct: Form
    #: Whether some effects are among those that it is read for.
    wants: Callable[[Effects], object] = lambda effects: False
    addresses: Mapping[str, str] = field(default_factory=dict)
    #: What the target's slot holds when it fires.
    state: str = "nil"
    #: The slots that still have their first values when it fires.
    unset: frozenset[str] = frozenset()
    #: What it reads that other rules may still change, by a phrase for it.
    reads: list[tuple[str, Timing]] = field(default_factory=list)
    #: The same for the slots that other rules fill.
    slots: dict[str, Timing] = field(default_factory=dict)
    #: The slots whose first values its pattern asks for.
    awaited: frozenset[str] = frozenset()
    #: What ties each of its patterns to a case. They are one case if these are one variable.
    ties: set[object] = field(default_factory=set)
    #: Whether its pattern for the case is joined to the fact `current`.
    is_current: bool = False
    #: Whether it looks for an item in a list, and so fires once for each time that it is there.
    may_repeat: bool = False


@dataclass(slots=True)
class Scope:
    reading: Reading
    visit: Visit
    variables: dict[str, Datum] = field(default_factory=dict)
    given: tuple[Condition, ...] = ()
    #: The names that cannot be missing, by what is `given`.
    present: frozenset[str] = frozenset()
    #: The facts that it has matched, each by a phrase for it.
    waits: tuple[tuple[str, Timing], ...] = ()
    has_case: bool = False
    #: Whether each match is an activation, as it is outside `not` and `exists`.
    is_counted: bool = True
    #: The actions so far, each with its own scope. The left side of a rule can have none.
    actions: list[tuple[Form, Scope]] | None = None
    #: The functions that it is inside.
    calls: tuple[str, ...] = ()
    #: Whether a named constant is taken for its value, so that no step is made.
    folds: bool = False
    #: Whether the code changes no answer, and is read only for the errors that it may raise.
    is_aside: bool = False

    @property
    def condition(self) -> Condition:
        return both(self.given)

    def assuming(self, condition: Condition) -> Scope:
        if condition == ALWAYS:
            return self
        present = self.present.union(present_in(condition))
        return replace(self, given=(*self.given, condition), present=present)

    def folding(self) -> Scope:
        return replace(self, folds=True)

    def aside(self) -> Scope:
        return replace(self, folds=True, is_aside=True)

    def note(self, note: Note) -> None:
        if note.is_about_errors or not self.is_aside:
            construct = self.visit.construct
            self.reading.notes.setdefault(note, {})[str(construct[1])] = construct.span

    def need(self, key: str) -> None:
        if not self.is_aside:
            self.reading.needed.add(key)

    def across(self, data: Sequence[Datum], apply: Callable[..., Datum]) -> Datum:
        """Call `apply(scope, *data)` for each of the values that the data may have."""
        for position, datum in enumerate(data):
            if isinstance(datum, Cases | Truth):
                self.reading.budget.spend(self.visit.construct)
                before, after = data[:position], data[position + 1 :]
                return merged(
                    (when, self.assuming(when).across([*before, own, *after], apply))
                    for when, own in parts_of(datum)
                )
        return apply(self, *data)

    def test(self, data: Sequence[Datum], apply: Callable[..., Truth]) -> Truth:
        truth = self.across(data, apply)
        assert isinstance(truth, Truth)
        return truth

    def require_case(self, fact: Datum) -> None:
        if fact is not Token.CASE:
            help = "write `?case <-` before the pattern, and pass ?case here"
            raise Misfit("this is not given the rule's case", help)

    def has(self, held: Held) -> bool:
        """Whether it cannot be nil here."""
        return held.is_sure or held.name in self.present

    def excludes(self, name: str, value: Value | None) -> bool:
        """Whether what is given plainly rules out a value, or for None a missing one."""
        if value is None:
            return name in self.present
        for test in conjuncts(tidy(self.condition)):
            for side in test.sides if isinstance(test, Between) else [test]:
                match side:
                    case OneOf(own, values, negated) if (
                        own == name and (value in values) == negated
                    ):
                        return True
                    case Compare(own, op, bound) if own == name and not op.holds(value, bound):
                        return True
        return False

    def answered(self, held: Held, truth: Truth, *, on_nil: bool = False) -> Truth:
        """A test that raises no error on nil, but gives the answer `on_nil`."""
        return truth if self.has(held) else truth.on_missing(held.name, on_nil)

    def typed(self, held: Held, domain: Domain | None) -> Held:
        """Settle the type of a value, or check it against the one that it has."""
        own = self.reading.domain(held.formula)
        if held.is_list or (own and domain and own is not domain):
            kind = "is a list" if held.is_list else f"has the type {own}"
            message = f"this test is for the type {domain}, and {quote(held.name)} {kind}"
            raise Misfit(message, "check the slot, or test it as the other rules do")
        if domain and not own and not self.is_aside:
            self.reading.settle(held.formula, domain)
        return held

    def values(self, held: Held, atoms: Iterable[Atom]) -> tuple[Value, ...]:
        """Constants as values of `held`. The empty string is left out, as it counts as missing."""
        constants = [constant(own) for own in atoms]
        if "" in constants and held.kinds is None and not self.has(held):
            self.note(Note.STRICT)
        if not (constants := [own for own in constants if own != ""]):
            return ()
        domain = self.reading.domain(held.formula) or domain_of(constants[0])
        name = self.typed(held, domain).name
        return tuple(cell(name, domain, own) for own in constants)

    def named(self, name: str, held: Held, origin: Form | None = None) -> Held:
        """Make a step of a formula, with the comments of the construct `origin`."""
        if self.folds or isinstance(held.formula, Reference):
            return held
        reading, comments = self.reading, list[str]()
        if origin is not None:
            description = reading.program.descriptions.get(" ".join(map(str, origin[:2])))
            comments = [*reading.remarks.of(origin.span), *filter(None, [description])]
        step = reading.named(name, held.formula, (origin or self.visit.construct).span, comments)
        if isinstance(step, Reference) and held.constant is not None:
            reading.meanings[step.attribute] = held.constant
        return replace(held, formula=step)

    def without_choices(self, held: Held) -> Held:
        """Choices in choices could double with each `bind`, so a formula with any gets a name."""
        if not any(isinstance(part, Choice) for part in formula_parts(held.formula)):
            return held
        if self.folds:
            raise Misfit("a number that depends on a test cannot stand here", "write it out")
        name = self.calls[-1] if self.calls else f"{self.visit.construct[1]}-value"
        return self.named(name, held)


#: Functions of a scope and some values, by name, with the least and the most that each takes.
Functions = dict[str, tuple[Callable[..., Datum], int, float]]


def lifted(function: Callable[..., Datum]) -> Callable[..., Datum]:
    """The function for each of the values that its arguments may have."""
    return lambda scope, *data: scope.across(data, function)


def missing(held: Held) -> Truth:
    return Truth(Missing(held.name), Missing(held.name, negated=True))


def is_day(value: Value) -> bool:
    return isinstance(as_domain(value, Domain.DATE), date)
