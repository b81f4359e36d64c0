"""A whole rule base. Comments play no part in equality."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from rulebridge._support.diagnostics import RulebridgeError, free_name
from rulebridge.model.attributes import Attribute, Domain, Kind, Value, domain_of
from rulebridge.model.checksum import checksum, checksum_of_votes
from rulebridge.model.comments import Comments
from rulebridge.model.conditions import (
    Between,
    Condition,
    Like,
    Missing,
    OneOf,
    Test,
    tests_in,
    values_in,
)
from rulebridge.model.long_numbers import is_long, refuse_rounding
from rulebridge.model.normal import Normal, canonical, normalise
from rulebridge.model.policies import FIRST, Policy
from rulebridge.model.similarity import Similarity, similarity

#: What `fired` calls the `otherwise` line. No rule may take this name.
DEFAULT_NAME = "otherwise"

#: For each class, how many training rows a rule decided. Row weights can make fractions.
Counts = tuple[tuple[Value, float], ...]

#: Why rules have no probabilities, and the way on. Exported code says the same.
STALE_COUNTS = "the rules have changed since their counts were taken, so they have no probabilities"
RECOUNT = "count again with `rulebridge evaluate RULES DATA --update`, or `rules.recount(table)`"


@dataclass(frozen=True, slots=True)
class Target:
    """`target decision: {approve, decline}`. The classes are all of one domain."""

    name: str
    classes: tuple[Value, ...]

    @property
    def domain(self) -> Domain:
        return domain_of(self.classes[0])


@dataclass(frozen=True, slots=True)
class Costs:
    """`costs [fraud 5]`: what an error on a row of each class costs. One left out costs 1.

    It changes no answer. It records what the rules were learned for, so that `refine` keeps to it.
    """

    by_class: tuple[tuple[Value, float], ...]


@dataclass(frozen=True, slots=True)
class Counted:
    """`counted "3f9a1c2e"`: the checksum that the rules had when their counts were taken."""

    checksum: str


@dataclass(frozen=True, slots=True)
class Rule:
    """`locked minors: if age < 18 then decline [decline 12]`. `weight` is its vote."""

    condition: Condition | Like
    label: Value
    name: str | None = None
    locked: bool = False
    counts: Counts = ()
    comments: Comments = field(default=Comments(), compare=False, repr=False)
    weight: int = 1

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


@dataclass(frozen=True, slots=True)
class Expectation:
    """`expect decline when age = 17`: a test case. Attributes left out are missing."""

    label: Value
    row: tuple[tuple[str, Value], ...]
    comments: Comments = field(default=Comments(), compare=False, repr=False)


@dataclass(frozen=True)
class Model:
    """Everything that a `.rules` file says."""

    target: Target
    attributes: tuple[Attribute, ...]
    rules: tuple[Rule, ...]
    default: Default | None = None
    policy: Policy = FIRST
    expectations: tuple[Expectation, ...] = ()
    header: tuple[str, ...] = field(default=(), compare=False, repr=False)
    footer: tuple[str, ...] = field(default=(), compare=False, repr=False)
    costs: Costs | None = None
    counted: Counted | None = field(default=None, compare=False)
    #: Text that no `attribute` line lists, by how the rules spell it. A bare word, which comes with
    #: its attribute, may have been meant as a column. Quotes say that it is not.
    bare_words: tuple[tuple[str, str], ...] = field(default=(), compare=False, repr=False)
    quoted_words: frozenset[str] = field(default=frozenset(), compare=False, repr=False)

    @cached_property
    def tests(self) -> tuple[Test, ...]:
        """The tests of all rules, as they are written."""
        return tuple(test for rule in self.rules for test in tests_in(rule.condition))

    @cached_property
    def attribute(self) -> Mapping[str, Attribute]:
        return {attribute.name: attribute for attribute in self.attributes}

    @cached_property
    def needs_quotes(self) -> frozenset[str]:
        """Text that could be taken for a column if it were written bare."""
        return self.quoted_words.union(self.attribute)

    @cached_property
    def conditions(self) -> tuple[Normal, ...]:
        """Each rule's condition in normal form, unless the policy is graded."""
        refuse_rounding(self.tests)
        return tuple(normalise(rule.plain, self.attribute) for rule in self.rules)

    @cached_property
    def similarities(self) -> tuple[Similarity, ...]:
        """Each rule in normal form, under `closest`."""
        refuse_rounding(self.tests)
        return tuple(similarity(rule.condition, self.attribute) for rule in self.rules)

    def conditions_of(self, position: int) -> list[Normal]:
        """All that one rule asks of a row, under any policy."""
        if not self.policy.is_graded:
            return [self.conditions[position]]
        rule = self.similarities[position]
        cases = [condition for term in rule.terms for condition, _ in term.cases]
        return cases if rule.required is None else [rule.required, *cases]

    @cached_property
    def inputs(self) -> Mapping[str, Domain]:
        """The columns that are read from a row, in declared order, and what each must hold."""
        return self.tested

    @cached_property
    def tested(self) -> Mapping[str, Domain]:
        """The attributes that conditions test, in declared order, and the domain of each."""
        tested = {test.attribute for test in self.tests}
        compared = {test.attribute for test in self.tests if not isinstance(test, Missing)}
        return {
            a.name: Domain.ANY if a.kind is Kind.TEXT and a.name not in compared else a.domain
            for a in self.attributes
            if a.name in tested
        }

    @cached_property
    def named_values(self) -> Mapping[str, tuple[Value, ...]]:
        """For each attribute, the values that the rules single out. An order test names levels."""
        named: dict[str, dict[Value, None]] = {name: {} for name in self.attribute}
        for test in self.tests:
            if self.attribute[test.attribute].kind not in (Kind.NUMBER, Kind.DATE):
                normal = normalise(test, self.attribute)
                values = normal.values if isinstance(normal, OneOf) else ()
                named[test.attribute] |= dict.fromkeys(values)
        return {name: tuple(values) for name, values in named.items()}

    @cached_property
    def known_values(self) -> Mapping[str, tuple[Value, ...]]:
        """Each attribute's declared values or, for `text`, those that the rules name."""
        return {
            a.name: self.named_values[a.name]
            if a.kind is Kind.TEXT
            else tuple(map(canonical, a.values))
            for a in self.attributes
        }

    @cached_property
    def long_numbers(self) -> tuple[tuple[str, int], ...]:
        """The thresholds that are long whole numbers, each with its attribute."""
        pairs = ((test.attribute, value) for test in self.tests for value in values_in(test))
        return tuple((name, value) for name, value in pairs if is_long(value))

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

    @property
    def policy_in_effect(self) -> Policy:
        """With no rules, every policy comes down to the default."""
        return self.policy if self.rules else FIRST

    @property
    def default_label(self) -> Value | None:
        return None if self.default is None else self.default.label

    @property
    def may_not_answer(self) -> bool:
        return self.default is None and not self.policy.is_graded

    @property
    def condition_count(self) -> int:
        """The number of tests. A two-sided range counts as two."""
        return sum(2 if isinstance(test, Between) else 1 for test in self.tests)

    def with_counts(self, changed: Iterable[tuple[int, Counts]]) -> "Model":
        """With other counts for the outcomes at some positions."""
        new, last = dict(changed), len(self.rules)
        rules = (replace(r, counts=new[p]) if p in new else r for p, r in enumerate(self.rules))
        default = self.default and replace(self.default, counts=new.get(last, self.default.counts))
        return replace(self, rules=tuple(rules), default=default)

    def as_counted(self) -> "Model":
        """With the record that its counts were taken under its present conditions."""
        return replace(self, counted=Counted(self._checksum))

    @cached_property
    def _checksum(self) -> str:
        """That of the conditions and, under a weighted policy, a hyphen and that of the votes."""
        conditions = (c for index in range(len(self.rules)) for c in self.conditions_of(index))
        of_conditions = checksum(self.policy, conditions, ordered=self.policy.is_ordered)
        if not self.policy.is_weighted:
            return of_conditions
        votes: dict[Value, list[tuple[int, Normal]]] = {label: [] for label in self.target.classes}
        for rule, condition in zip(self.rules, self.conditions, strict=True):
            votes[rule.label].append((rule.weight, condition))
        return f"{of_conditions}-{checksum_of_votes(votes.values())}"

    @cached_property
    def has_stale_counts(self) -> bool:
        """Whether the rules are known to decide other rows than when they were counted."""
        if self.counted is None or not any(outcome.counts for outcome in self.outcomes):
            return False
        return self.counted.checksum != self._checksum

    def valid_counts(self, outcome: Rule | Default) -> Counts:
        """An outcome's counts, or none if they are stale."""
        return () if self.has_stale_counts else outcome.counts

    @cached_property
    def has_probabilities(self) -> bool:
        """False where they would come from stale counts."""
        sources = self.policy.counted_outcomes(self)
        if self.counted is None or not any(outcome.counts for outcome in sources):
            return True
        # The rows of a default depend on the conditions alone, and not on the votes.
        return self.counted.checksum.partition("-")[0] == self._checksum.partition("-")[0]

    def probabilities(self, outcome: Rule | Default) -> tuple[float, ...]:
        """Each class's probability where `outcome` decides, unless that is by a vote.

        The counts are smoothed by one extra row, shared equally among the classes.
        """
        if not self.has_probabilities:
            raise RulebridgeError(STALE_COUNTS, RECOUNT)
        classes = self.target.classes
        counts = dict(outcome.counts)
        total = sum(counts.values())
        if not total or self.policy.is_graded:
            return tuple(float(label == outcome.label) for label in classes)
        return tuple((counts.get(label, 0) + 1 / len(classes)) / (total + 1) for label in classes)


def same_ranks(old: Model, new: Model) -> bool:
    """Whether the classes that both have are in the same order, which settles a tie of votes."""
    before, after = old.target.classes, new.target.classes
    return [c for c in before if c in after] == [c for c in after if c in before]
