"""One decision: a target, and the rules that answer it. Comments play no part in equality."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self, TypeVar

from rulebridge._support.diagnostics import RulebridgeError, free_name, quote
from rulebridge.model.attributes import Attribute, Domain, Kind, Value, domain_of
from rulebridge.model.comments import Comments
from rulebridge.model.conditions import Between, Condition, Like, Test, tests_in
from rulebridge.model.derived import Inline, renamed_condition, renamed_inline
from rulebridge.model.policies import ALL, FIRST, Policy

#: What `fired` calls the `otherwise` line. No rule may take this name.
DEFAULT_NAME = "otherwise"

_COUNTED_ROWS = re.compile(r"(\w+):((?: [0-9]{1,18})+) of ([0-9]{1,18})")

#: For each class, how many training rows a rule decided. Row weights can make fractions.
Counts = tuple[tuple[Value, float], ...]
#: `with limit = 0`: for some of a decision's outputs, a constant or an `Inline`.
Outputs = tuple[tuple[str, Value], ...]
#: A step's value in one row. None is missing, and a tuple is a list.
Result = Value | tuple[Value | None, ...] | None


@dataclass(frozen=True, slots=True)
class Target:
    """`target decision: {approve, decline}`. The classes are all of one domain.

    Its kind is nominal, ordered or, with no classes, number.
    """

    name: str
    classes: tuple[Value, ...]
    kind: Kind = Kind.NOMINAL

    @property
    def domain(self) -> Domain:
        return Domain.NUMBER if self.is_number else domain_of(self.classes[0])

    @property
    def is_number(self) -> bool:
        return self.kind is Kind.NUMBER


def rest_of(positive: Value) -> str:
    """The class that stands for all others, where one of many is set against the rest."""
    return f"not {positive}"


@dataclass(frozen=True, slots=True)
class Costs:
    """`costs [fraud 5]`: what an error on a row of each class costs. One left out costs 1.

    It changes no answer. It records what the rules were learned for, so that `refine` keeps to it.
    """

    by_class: tuple[tuple[Value, float], ...]


@dataclass(frozen=True, slots=True)
class Aim:
    """`aim positive = bad, flag_share = 0.05, increasing = [debt]`: what the rules are held to.

    It changes no answer. Its fields are options of `learn`, which `refine` keeps to.
    """

    #: The class that the rules look for.
    positive: Value | None = None
    #: The operating point: the largest share of rows to flag, or the least precision of a flag.
    flag_share: float | None = None
    min_precision: float | None = None
    #: The fewest training rows that a learned rule may have.
    min_rows: int | None = None
    #: Columns in which a higher value never lowers, or never raises, the positive class or number.
    increasing: tuple[str, ...] = ()
    decreasing: tuple[str, ...] = ()

    @property
    def has_operating_point(self) -> bool:
        return self.flag_share is not None or self.min_precision is not None

    @property
    def directions(self) -> dict[str, int]:
        """1 for each increasing column, and -1 for each decreasing one."""
        return dict.fromkeys(self.increasing, 1) | dict.fromkeys(self.decreasing, -1)


@dataclass(frozen=True, slots=True)
class Counted:
    """`counted "3f9a1c2e"`: the checksum that the rules had when their counts were taken.

    Where rules have no counts by class, as in a sum, the line holds the rows of each outcome,
    and those of the table: `counted "3f9a1c2e: 412 90 1203 of 2000"`.
    """

    checksum: str
    rows: tuple[int, ...] = ()
    total: int = 0

    @classmethod
    def read(cls, text: str) -> Self:
        """Text of any other form is a checksum that no rules have."""
        if found := _COUNTED_ROWS.fullmatch(text):
            rows, total = tuple(map(int, found[2].split())), int(found[3])
            if total >= max(1, *rows):
                return cls(found[1], rows, total)
        return cls(text)

    @property
    def text(self) -> str:
        if not self.rows:
            return self.checksum
        return f"{self.checksum}: {' '.join(map(str, self.rows))} of {self.total}"


@dataclass(frozen=True, slots=True)
class Start:
    """`start 600`: what a sum starts from. It is a number or an `Inline`."""

    value: Value


@dataclass(frozen=True, slots=True)
class Output:
    """`output reason: text`."""

    attribute: Attribute

    @property
    def name(self) -> str:
        return self.attribute.name

    @property
    def comments(self) -> Comments:
        return self.attribute.comments


@dataclass(frozen=True, slots=True)
class Probability:
    """`probability bad = logistic(score / 20)`. The other of the two classes gets the rest.

    There are no probabilities where the argument is missing, or no rule answers.
    """

    label: Value
    argument: Inline


@dataclass(frozen=True, slots=True)
class Rule:
    """`locked minors: if age < 18 then decline [decline 12]`. `weight` is its vote.

    If the target is a number, `label` is a number or an `Inline`.
    """

    condition: Condition | Like
    label: Value
    name: str | None = None
    locked: bool = False
    counts: Counts = ()
    comments: Comments = field(default=Comments(), compare=False, repr=False)
    weight: int = 1
    outputs: Outputs = ()

    @property
    def plain(self) -> Condition:
        """The condition, which must not be a graded one."""
        assert not isinstance(self.condition, Like)
        return self.condition


@dataclass(frozen=True, slots=True)
class Default:
    """`otherwise decline`."""

    label: Value
    counts: Counts = ()
    comments: Comments = field(default=Comments(), compare=False, repr=False)
    outputs: Outputs = ()


_Outcome = TypeVar("_Outcome", Rule, Default)


@dataclass(frozen=True, slots=True)
class Expectation:
    """`expect decline, score = 545 when age = 17`: a test case. Columns left out are missing.

    `label` is the bare class, if there is one, and `results` are the values that come with a name.
    """

    label: Value | None
    row: tuple[tuple[str, Value], ...]
    comments: Comments = field(default=Comments(), compare=False, repr=False)
    results: tuple[tuple[str, Result], ...] = ()


@dataclass(frozen=True)
class Decision:
    """A `target` line and all that belongs to it. It does not know the types of what it tests."""

    target: Target
    rules: tuple[Rule, ...]
    default: Default | None = None
    policy: Policy = FIRST
    expectations: tuple[Expectation, ...] = ()
    costs: Costs | None = None
    counted: Counted | None = field(default=None, compare=False)
    start: Start | None = None
    outputs: tuple[Output, ...] = ()
    probability: Probability | None = None
    #: In a file of several decisions, the comments on its `target` line and its settings.
    remarks: tuple[str, ...] = field(default=(), compare=False, repr=False)
    aim: Aim | None = None

    @property
    def name(self) -> str:
        return self.target.name

    @property
    def positive(self) -> Value | None:
        """The class that the rules look for, if an `aim` or `probability` line names one."""
        if self.aim is not None and self.aim.positive is not None:
            return self.aim.positive
        return None if self.probability is None else self.probability.label

    @cached_property
    def tests(self) -> tuple[Test, ...]:
        """The tests of all rules, as they are written."""
        return tuple(test for rule in self.rules for test in tests_in(rule.condition))

    @cached_property
    def outcomes(self) -> tuple[Rule | Default, ...]:
        """The rules, then the default if there is one."""
        return self.rules if self.default is None else (*self.rules, self.default)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The name of each outcome. Unnamed rules answer to `r1`, `r2`, ... by position."""
        taken = {rule.name for rule in self.rules if rule.name is not None}
        names = [
            free_name(f"r{position}", taken) if rule.name is None else rule.name
            for position, rule in enumerate(self.rules, start=1)
        ]
        return tuple(names) if self.default is None else (*names, DEFAULT_NAME)

    @cached_property
    def gives(self) -> tuple[Attribute, ...]:
        """The target and then the outputs, as attributes for other steps."""
        target = Attribute(self.name, self.target.kind, self.target.classes)
        attributes = (target, *(output.attribute for output in self.outputs))
        return tuple(replace(each, is_list=self.policy is ALL) for each in attributes)

    def given_by_outcomes(self, name: str) -> tuple[Value | None, ...]:
        """What each outcome gives for the target or an output: a constant, an `Inline` or None."""
        if name == self.name:
            return tuple(outcome.label for outcome in self.outcomes)
        return tuple(dict(outcome.outputs).get(name) for outcome in self.outcomes)

    @cached_property
    def uses(self) -> tuple[str, ...]:
        """The names that it tests, and then the `Inline`s whose values it takes."""
        taken = (value for value in self._values() if isinstance(value, Inline))
        return tuple(dict.fromkeys([*(test.attribute for test in self.tests), *taken]))

    def _values(self) -> Iterator[Value]:
        yield self.start_value
        for outcome in self.outcomes:
            yield outcome.label
            for _, value in outcome.outputs:
                yield value
        if self.probability is not None:
            yield self.probability.argument

    def expected(self, expectation: Expectation) -> dict[str, Result]:
        """All that one of its `expect` lines says, by name. A bare class of a list is all of it."""
        if expectation.label is None:
            return dict(expectation.results)
        own = (expectation.label,) if self.policy is ALL else expectation.label
        return {self.name: own, **dict(expectation.results)}

    @property
    def policy_in_effect(self) -> Policy:
        """With no rules, every policy that picks a rule comes down to the default."""
        return self.policy if self.rules or self.policy.is_collecting else FIRST

    @property
    def start_value(self) -> Value:
        return 0 if self.start is None else self.start.value

    @property
    def default_label(self) -> Value | None:
        return None if self.default is None else self.default.label

    @property
    def may_not_answer(self) -> bool:
        """Whether some rows may be left with no deciding rule."""
        return self.default is None and not self.policy.is_graded

    @property
    def picks_a_class(self) -> bool:
        """Whether the answer is one class. Only then are there counts and probabilities."""
        return not (self.target.is_number or self.policy.is_collecting)

    def require_one_class(self, what: str) -> None:
        """`what` is the plural that the caller is after, such as "probabilities"."""
        if not self.picks_a_class:
            gives = "a list" if self.policy is ALL else "a number"
            raise RulebridgeError(
                f"{quote(self.name)} gives {gives}, so it has no {what}",
                "choose one that picks a class, with `--decision NAME` or `decision(name)`",
            )

    @property
    def condition_count(self) -> int:
        """The number of tests. A two-sided range counts as two."""
        return sum(2 if isinstance(test, Between) else 1 for test in self.tests)

    @property
    def term_count(self) -> int:
        """The names in the formulas that give its number, such as the terms of a linear model."""
        values = (self.start_value, *(outcome.label for outcome in self.outcomes))
        return sum(len(value.as_let.uses) for value in values if isinstance(value, Inline))

    def renamed(self, names: Mapping[str, str]) -> Self:
        """With other names for some that it uses."""

        def value(own: Value) -> Value:
            return renamed_inline(own, names) if isinstance(own, Inline) else own

        def outcome(own: _Outcome) -> _Outcome:
            outputs = tuple((name, value(given)) for name, given in own.outputs)
            return replace(own, label=value(own.label), outputs=outputs)

        def condition(own: Condition | Like) -> Condition | Like:
            if not isinstance(own, Like):
                return renamed_condition(own, names)
            traits = (
                replace(trait, condition=renamed_condition(trait.condition, names))
                for trait in own.traits
            )
            return replace(own, traits=tuple(traits))

        probability = self.probability
        if probability is not None:
            probability = replace(probability, argument=renamed_inline(probability.argument, names))
        return replace(
            self,
            rules=tuple(replace(outcome(r), condition=condition(r.condition)) for r in self.rules),
            default=self.default and outcome(self.default),
            start=self.start and Start(value(self.start.value)),
            probability=probability,
        )
