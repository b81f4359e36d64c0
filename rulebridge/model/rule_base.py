"""A whole rule base: its columns, its main decision, and the other steps."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from rulebridge._support.diagnostics import RulebridgeError, quote, suggest
from rulebridge.model.attributes import Attribute, Domain, Kind, Value
from rulebridge.model.checksum import checksum, checksum_of_votes
from rulebridge.model.conditions import Condition, Missing, OneOf, Test, tests_in, values_in
from rulebridge.model.decision import Counted, Counts, Decision, Default, Rule
from rulebridge.model.derived import Inline, Let, written_names
from rulebridge.model.fingerprints import by_fingerprint
from rulebridge.model.long_numbers import is_long, refuse_rounding
from rulebridge.model.normal import Normal, canonical, normalise
from rulebridge.model.similarity import Similarity, similarity

if TYPE_CHECKING:
    from rulebridge.model.chain import Chain

#: Why rules have no probabilities, and the way on. Exported code says the same.
STALE_COUNTS = "the rules have changed since their counts were taken, so they have no probabilities"
RECOUNT = "count again with `rulebridge evaluate RULES DATA --update`, or `rules.recount(table)`"

Step = Let | Decision


@dataclass(frozen=True, kw_only=True)
class Model(Decision):
    """Everything that a `.rules` file says. As a `Decision`, it is the main one.

    A *flat* model has no other steps: all that it uses is among its attributes. `chain` makes a
    flat model of each decision, so code for one decision works on any of them.
    """

    #: The columns. In a decision of a chain, all that it uses.
    attributes: tuple[Attribute, ...]
    #: The `let` lines and the other decisions, in the order of the file.
    steps: tuple[Step, ...] = ()
    header: tuple[str, ...] = field(default=(), compare=False, repr=False)
    footer: tuple[str, ...] = field(default=(), compare=False, repr=False)
    #: Text that no `attribute` line lists, by how the rules spell it. A bare word, which comes with
    #: its attribute, may have been meant as a column. Quotes say that it is not.
    bare_words: tuple[tuple[str, str], ...] = field(default=(), compare=False, repr=False)
    quoted_words: frozenset[str] = field(default=frozenset(), compare=False, repr=False)

    @staticmethod
    def of(main: Decision, **others: Any) -> Model:
        return Model(**_fields_of(main), **others)

    @cached_property
    def main(self) -> Decision:
        return Decision(**_fields_of(self))

    @cached_property
    def decisions(self) -> tuple[Decision, ...]:
        """In the order of the file, so the main one is last."""
        return (*(step for step in self.steps if isinstance(step, Decision)), self.main)

    @cached_property
    def is_flat(self) -> bool:
        return not self.steps and all(name in self.attribute for name in self.uses)

    @cached_property
    def is_classifier(self) -> bool:
        """Whether it is one decision that picks a class from columns, and does nothing more."""
        has_more = self.outputs or self.probability or any(e.results for e in self.expectations)
        return self.is_flat and self.picks_a_class and not has_more

    @cached_property
    def chain(self) -> Chain:
        from rulebridge.model.chain import Chain

        return Chain(self)

    @property
    def flat(self) -> Model:
        """The main decision, to which every name that it uses is an attribute."""
        return self if self.is_flat else self.chain.main

    @property
    def is_only_formulas(self) -> bool:
        """Such a file is a base to learn on. Its main decision has no rules and no classes."""
        return bool(self.steps) and not self.outcomes

    def require_decision(self) -> None:
        if self.is_only_formulas:
            raise RulebridgeError(
                "these rules hold formulas, but no decision",
                "write its rules, or learn them with `rulebridge learn DATA --base RULES`",
            )

    def place_of(self, name: str) -> int:
        """The position of a decision among `decisions`."""
        self.require_decision()
        names = [own.name for own in self.decisions]
        if name not in names:
            help = suggest(name, names, "decisions")
            raise RulebridgeError(f"there is no decision {quote(name)}", help)
        return names.index(name)

    def decision(self, name: str) -> Model:
        """The model whose main decision is that one, with just the steps that it needs."""
        chosen = self.decisions[self.place_of(name)]
        if not self.steps:
            return self
        needed = self._needed_by(chosen)
        if name == self.name and len(needed) == len(self.steps) + 1:
            return self
        return self.with_main(chosen, [step for step in needed if step is not chosen])

    def with_main(self, main: Decision, steps: Sequence[Step]) -> Model:
        """With just these steps, and with nothing in `expect` lines about any other."""
        names = {given.name for step in (*steps, main) for given in step.gives}
        kept = tuple(s if isinstance(s, Let) else _expecting_only(s, names) for s in steps)
        return replace(self, **_fields_of(_expecting_only(main, names)), steps=kept)

    @cached_property
    def pruned(self) -> Model:
        """Without the steps that the main decision does not need."""
        return self.decision(self.name)

    def _needed_by(self, decision: Decision) -> list[Step]:
        """The decision, and the steps that it uses at any remove, in the order of the file."""
        steps = (*self.steps, self.main)
        giver = {given.name: step for step in steps for given in step.gives}
        needed, waiting = {decision.name}, list[Step]([decision])
        while waiting:
            for name in written_names(waiting.pop().uses):
                if name in giver and giver[name].name not in needed:
                    needed.add(giver[name].name)
                    waiting.append(giver[name])
        return [step for step in steps if step.name in needed]

    @property
    def size(self) -> int:
        """The conditions of all its steps, the terms of their numbers, and the size of each let."""
        size = sum(step.size for step in self.steps if isinstance(step, Let))
        return size + sum(own.condition_count + own.term_count for own in self.decisions)

    @cached_property
    def attribute(self) -> Mapping[str, Attribute]:
        return {attribute.name: attribute for attribute in self.attributes}

    @cached_property
    def scope(self) -> Mapping[str, Attribute]:
        """What each name means in the main decision."""
        if self.is_flat:
            return self.attribute
        inlines = (name.as_let for name in self.uses if isinstance(name, Inline))
        results = {given.name: given for step in (*self.steps, *inlines) for given in step.gives}
        return {**self.attribute, **results}

    @cached_property
    def needs_quotes(self) -> frozenset[str]:
        """Text that could be taken for a name if it were written bare."""
        own = [given.name for given in self.gives[0 if self.steps else 1 :]]
        return self.quoted_words.union(self.attribute, self.results_of_steps, own)

    @cached_property
    def results_of_steps(self) -> frozenset[str]:
        """The names that the steps other than the main decision give."""
        return frozenset(given.name for step in self.steps for given in step.gives)

    @cached_property
    def conditions(self) -> tuple[Normal, ...]:
        """Each rule's condition in normal form, unless the policy is graded."""
        refuse_rounding(self.tests)
        return tuple(normalise(rule.plain, self.scope) for rule in self.rules)

    @cached_property
    def similarities(self) -> tuple[Similarity, ...]:
        """Each rule in normal form, under `closest`."""
        refuse_rounding(self.tests)
        return tuple(similarity(rule.condition, self.scope) for rule in self.rules)

    def conditions_of(self, position: int) -> list[Normal]:
        """All that one rule asks of a row, under any policy."""
        if not self.policy.is_graded:
            return [self.conditions[position]]
        rule = self.similarities[position]
        cases = [condition for term in rule.terms for condition, _ in term.cases]
        return cases if rule.required is None else [rule.required, *cases]

    @cached_property
    def inputs(self) -> Mapping[str, Domain]:
        """The columns that any step reads, in declared order, and what each must hold."""
        if self.is_flat:
            taken: list[str] = [name for name in self.uses if isinstance(name, Inline)]
        else:
            lets = (step for step in self.chain.steps if isinstance(step, Let))
            formulas = (let for let in lets if not isinstance(let.definition, Condition))
            taken = [name for let in formulas for name in let.uses]
        return _domains(self.attributes, self._tests_on_columns, taken)

    @cached_property
    def tested(self) -> Mapping[str, Domain]:
        """The attributes that the main decision's conditions test, and the domain of each."""
        return _domains(self.scope.values(), self.tests, ())

    @cached_property
    def _tests_on_columns(self) -> tuple[Test, ...]:
        """Those of every step."""
        if self.is_flat:
            return self.tests
        tests: list[Test] = []
        for step in self.chain.steps:
            if isinstance(step, Model):
                tests += step.tests
            elif isinstance(step.definition, Condition):
                tests += tests_in(step.definition)
        return tuple(test for test in tests if test.attribute in self.attribute)

    @cached_property
    def named_values(self) -> Mapping[str, tuple[Value, ...]]:
        """For each attribute, the values that the rules single out. An order test names levels."""
        named: dict[str, dict[Value, None]] = {name: {} for name in self.attribute}
        for test in self._tests_on_columns:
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
        tests = self._tests_on_columns
        pairs = ((test.attribute, value) for test in tests for value in values_in(test))
        return tuple((name, value) for name, value in pairs if is_long(value))

    def with_counts(self, changed: Iterable[tuple[int, Counts]]) -> Model:
        """With other counts for the outcomes at some positions."""
        new, last = dict(changed), len(self.rules)
        rules = (replace(r, counts=new[p]) if p in new else r for p, r in enumerate(self.rules))
        default = self.default and replace(self.default, counts=new.get(last, self.default.counts))
        return replace(self, rules=tuple(rules), default=default)

    def as_counted(self) -> Model:
        """With the record that its counts were taken under its present conditions."""
        return replace(self, counted=Counted(self._checksum))

    def with_counted_rows(self, rows: Iterable[float], total: float) -> Model:
        """In place of counts by class: the rows of each outcome, in a table of `total` rows."""
        counted = Counted(self._checksum, tuple(round(float(n)) for n in rows), round(float(total)))
        return replace(self, counted=counted)

    @property
    def has_counted_rows(self) -> bool:
        """Whether `counted` holds the rows of the outcomes as they are now."""
        if self.counted is None or not self.counted.rows:
            return False
        is_whole = len(self.counted.rows) == len(self.outcomes)
        return is_whole and self.counted.checksum == self._checksum

    @cached_property
    def _checksum(self) -> str:
        """That of the conditions and, under a weighted policy, a hyphen and that of the votes."""
        if not self.is_flat:
            return self.flat._checksum
        each = (c for index in range(len(self.rules)) for c in self.conditions_of(index))
        conditions = by_fingerprint(each, self.attribute)
        # The rows of a sum's rules are stored by position.
        is_ordered = self.policy.is_ordered or self.policy.is_collecting
        of_conditions = checksum(self.policy, conditions, ordered=is_ordered)
        if not self.policy.is_weighted:
            return of_conditions
        votes: dict[Value, list[tuple[int, Normal]]] = {label: [] for label in self.target.classes}
        for rule, condition in zip(self.rules, conditions, strict=True):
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
        """False where they would come from stale counts, or the answer is not one class."""
        if self.probability is not None or not self.picks_a_class:
            return self.picks_a_class
        sources = self.policy.counted_outcomes(self)
        if self.counted is None or not any(outcome.counts for outcome in sources):
            return True
        # The rows of a default depend on the conditions alone, and not on the votes.
        return self.counted.checksum.partition("-")[0] == self._checksum.partition("-")[0]

    def probabilities(self, outcome: Rule | Default) -> tuple[float, ...]:
        """Each class's probability where `outcome` decides, unless a vote or a formula gives it.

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


def same_ranks(old: Decision, new: Decision) -> bool:
    """Whether the classes that both have are in the same order, which settles a tie of votes."""
    before, after = old.target.classes, new.target.classes
    return [c for c in before if c in after] == [c for c in after if c in before]


def _fields_of(decision: Decision) -> dict[str, Any]:
    return {own.name: getattr(decision, own.name) for own in fields(Decision)}


def _expecting_only(decision: Decision, names: set[str]) -> Decision:
    """Without what its `expect` lines say of other steps than these."""
    lines = (
        replace(line, results=tuple(pair for pair in line.results if pair[0] in names))
        for line in decision.expectations
    )
    kept = (line for line in lines if line.label is not None or line.results)
    return replace(decision, expectations=tuple(kept))


def _domains(
    attributes: Iterable[Attribute], tests: tuple[Test, ...], taken: Iterable[str]
) -> dict[str, Domain]:
    """Those that are tested, or whose value is `taken`, and what each must hold."""
    valued = {test.attribute for test in tests if not isinstance(test, Missing)}.union(taken)
    used = valued.union(test.attribute for test in tests)
    return {
        a.name: Domain.ANY if a.kind is Kind.TEXT and a.name not in valued else a.domain
        for a in attributes
        if a.name in used
    }
