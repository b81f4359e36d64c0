"""What is known at one point in the code: its variables, and the conditions that lead there."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from math import inf
from typing import TYPE_CHECKING, NamedTuple

from rulebridge._support.diagnostics import quote
from rulebridge.formats.clips.reader.forms import Atom, Form, constant
from rulebridge.formats.clips.reader.values import Cases, Datum, Held, Token, merged, parts_of
from rulebridge.formats.reading.constants import cell
from rulebridge.formats.reading.draft import Local
from rulebridge.formats.reading.formulas import SQUARE_CAVEAT
from rulebridge.formats.reading.lowering import Truth
from rulebridge.formats.reading.overlap import space_of
from rulebridge.formats.reading.source import Misfit
from rulebridge.model import Condition, Domain, Value, domain_of
from rulebridge.model.formulas import Formula, Reference
from rulebridge.model.tidy import ALWAYS, both, present_in

if TYPE_CHECKING:
    from rulebridge.formats.clips.reader.agenda import Agenda


class Caveat(Enum):
    UNGUARDED = (
        "a number is used without an is-number guard, so CLIPS raises an error on nil. "
        "The imported rules go on without it"
    )
    ZERO = "a divisor may be zero, where CLIPS raises an error. The formula is missing there"
    STRICT = (
        'a test here tells a symbol from a string, 1 from 1.0, "" or NaN from nil, or a day from '
        "a time on it. The imported test takes them as equal"
    )
    NAN = "`numberp` lets NaN through, which rules take for missing; `is-number` does not"
    ROUND = "`round` takes 2.5 to 2 in CLIPS 6.30. The rules give 3, as later versions do"
    SQUARE = SQUARE_CAVEAT
    SHARED = (
        "a fact is not matched by the id of its case, so cases that are in memory together can "
        "change each other's answers. The rules answer for a case that is alone"
    )


class Timing(NamedTuple):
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
        return last._replace(high=max(own.high for own in timings), after=after)


#: The values of a fact, by slot. An ordered fact has them all under "".
Fields = dict[str, list[Datum]]


class Fact(NamedTuple):
    fields: Fields
    condition: Condition = ALWAYS
    timing: Timing = Timing()
    #: What ties it to its case: `Token.ID`, or `Token.CASE` if it lasts while that is current.
    tie: Token | None = None
    #: The `deffacts` that has it.
    origin: Form | None = None


@dataclass
class Visit:
    """One reading of a production, or of the code of another construct."""

    construct: Form
    #: The calls that it is read for. No action that has one of them can be passed over.
    wanted: Sequence[Form] = ()
    #: The values of the slots that are not inputs, and that no rule has filled when it fires.
    unfilled: dict[str, Datum] = field(default_factory=dict)
    #: The facts that it needs to be absent. The filled slots that it reads, each where unset.
    reads: list[tuple[str, Timing]] = field(default_factory=list)
    slots: dict[str, tuple[Condition, Timing]] = field(default_factory=dict)
    #: What ties each of its patterns to a case. They are one case if these are all the same.
    ties: set[object] = field(default_factory=set)
    #: Whether its pattern for the case is joined to the fact `current`.
    is_current: bool = False
    #: Whether it looks for an item in a list, and so fires once for each time that it is there.
    may_repeat: bool = False


@dataclass(slots=True)
class Scope:
    reading: Agenda
    visit: Visit
    variables: dict[str, Datum] = field(default_factory=dict)
    given: tuple[Condition, ...] = ()
    #: The names that cannot be missing, by what is `given`.
    present: frozenset[str] = frozenset()
    #: The facts that it has matched, each by a phrase for it.
    waits: tuple[tuple[str, Timing], ...] = ()
    has_case: bool = False
    #: The actions so far, each with its own scope. The left side of a rule can have none.
    actions: list[tuple[Form, Scope]] | None = None
    #: The functions that it is inside.
    calls: tuple[str, ...] = ()
    #: Whether a named constant is taken for its value, so that no step is made.
    folds: bool = False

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

    def warn(self, caveat: Caveat) -> None:
        construct = self.visit.construct
        self.reading.caveats.setdefault(caveat, {})[str(construct[1])] = construct.span

    def spelt_out(self, data: Sequence[Datum]) -> Iterator[tuple[Scope, Sequence[Datum]]]:
        """Each combination of values that these may have, with the scope in which they do."""
        for position, datum in enumerate(data):
            if isinstance(datum, Cases | Truth):
                for when, own in parts_of(datum):
                    self.reading.budget.spend(self.visit.construct.span)
                    chosen = [*data[:position], own, *data[position + 1 :]]
                    yield from self.assuming(when).spelt_out(chosen)
                return
        yield self, data

    def across(self, data: Sequence[Datum], apply: Callable[..., Datum]) -> Datum:
        """Call `apply(scope, *data)` for each of the values that the data may have."""
        shared, spelt = len(self.given), self.spelt_out(data)
        return merged((both(own.given[shared:]), apply(own, *values)) for own, values in spelt)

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

    def excludes(self, condition: Condition) -> bool:
        space, conditions = space_of([self.condition, condition])
        return space.circuit.solve(list(map(space.holds, conditions))) is False

    def answered(self, held: Held, truth: Truth, *, on_nil: bool = False) -> Truth:
        """A test that raises no error on nil, but gives the answer `on_nil`."""
        return truth if self.has(held) else truth.on_missing(held.name, on_nil)

    def domain(self, formula: Formula) -> Domain | None:
        return self.reading.slots.domain_of(formula)

    def typed(self, held: Held, domain: Domain | None) -> Held:
        """Settle the type of a value, or check it against the one that it has."""
        own, slots = self.domain(held.formula), self.reading.slots
        if held.is_list or (own and domain and own is not domain):
            kind = "is a list" if held.is_list else f"has the type {own}"
            message = f"this test is for the type {domain}, and {quote(held.name)} {kind}"
            raise Misfit(message, "check the slot, or test it as the other rules do")
        if domain and isinstance(held.formula, Reference):
            (slots.steps if held.name in slots.steps else slots.domain)[held.name] = domain
        return held

    def values(self, held: Held, atoms: Iterable[Atom]) -> tuple[Value, ...]:
        """Constants as values of `held`. The empty string is left out, as it counts as missing."""
        constants = [constant(own) for own in atoms]
        if "" in constants and held.kind is None and not self.has(held):
            self.warn(Caveat.STRICT)
        if not (constants := [own for own in constants if own != ""]):
            return ()
        domain = self.domain(held.formula) or domain_of(constants[0])
        name = self.typed(held, domain).name
        return tuple(cell(name, domain, own) for own in constants)

    def named(self, name: str, held: Held, origin: Form) -> Held:
        """Make a step of a formula, with the comments of the construct `origin`."""
        if self.folds or isinstance(held.formula, Reference):
            return held
        reading = self.reading
        if (name, held.formula) not in reading.lets:
            step = reading.lets[name, held.formula] = Local(name)
            reading.draft.define(step, held.formula, origin.span, reading.comments_of(origin))
            reading.slots.steps[step] = self.domain(held.formula)
            if held.constant is not None:
                reading.constants[step] = held.constant
        return replace(held, formula=Reference(reading.lets[name, held.formula]))


#: Functions of a scope and some values, by name, with the least and the most that each takes.
Functions = dict[str, tuple[Callable[..., Datum], int, float]]
