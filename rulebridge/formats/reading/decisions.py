"""One decision that is being imported: what a reader has found, and the `Decision` of that."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace

from rulebridge._support.diagnostics import LINE_END, free_name, quote
from rulebridge.formats.reading.columns import Columns, is_finite
from rulebridge.formats.reading.formulas import inline, with_plain_formulas
from rulebridge.formats.reading.graded import like_from
from rulebridge.formats.reading.source import Place
from rulebridge.formats.tags import Caption, read_caption
from rulebridge.language.spelling import Misspelt, spell_reference
from rulebridge.model import (
    DEFAULT_NAME,
    FIRST,
    NO_NUMBER,
    Aim,
    And,
    Attribute,
    Comments,
    Condition,
    Costs,
    Counted,
    Counts,
    Decision,
    Default,
    Domain,
    Expectation,
    Gap,
    Has,
    Inline,
    Kind,
    Like,
    Missing,
    Or,
    Output,
    Outputs,
    Policy,
    Probability,
    Rule,
    Similarity,
    Start,
    Target,
    Term,
    Test,
    Trait,
    Value,
    domain_of,
    map_tests,
    tests_in,
)
from rulebridge.model.formulas import Number, Operation, Operator, Reference
from rulebridge.model.retyping import as_domain, typed_test
from rulebridge.model.tidy import ALWAYS, NEVER, always_if, tidy, written

Found = Condition | Like | Similarity

#: Rule text has a word for a missing number only after the `otherwise` of a sum.
_MISSING_NUMBER = inline(Operation(Operator.DIVIDE, (Number(0), Number(0))))


@dataclass(frozen=True)
class Outcome:
    """What a rule or the default says besides its condition."""

    #: A constant, or an `Inline` from `formulas.value_of`. So is each of the `outputs`.
    label: Value
    place: Place
    #: Comment lines without their marks. A `@rule` tag among them fills in what is not given.
    comments: Sequence[str] = ()
    name: str | None = None
    counts: Counts = ()
    locked: bool = False
    weight: int = 1
    outputs: Outputs = ()


class DecisionDraft:
    def __init__(self, columns: Columns, name: str, place: Place, policy: Policy = FIRST) -> None:
        self.source, self.columns = columns.source, columns
        self.name, self.place, self.policy = name, place, policy
        #: As the file declares it, if it does.
        self.target: Target | None = None
        #: The classes as the code lists them. Under `vote` their order settles ties.
        self.listed: Sequence[Value] = ()
        #: Each output, with its type if the code gives one. Those that rules set are added.
        self.outputs: dict[str, Attribute | None] = {}
        self.start: Value | None = None
        self.probability: Probability | None = None
        #: It counts where the code has none.
        self._tagged_probability: Probability | None = None
        self.aim: Aim | None = None
        self.costs: Costs | None = None
        self.counted: Counted | None = None
        self.expectations: list[Expectation] = []
        #: The comments on the decision as a whole.
        self.remarks: list[str] = []
        #: Whether its conditions and its start are those of rule text, which stay as written.
        self.is_rule_text = False
        self._tagged_outputs: dict[str, Attribute] = {}
        self._rules: list[tuple[Found, Outcome]] = []
        self._default: Outcome | None = None

    def take(self, declared: Decision) -> None:
        """Take over what tags say of it."""
        if declared.target.classes or declared.target.is_number:
            self.target = declared.target
        self._tagged_outputs |= {output.name: output.attribute for output in declared.outputs}
        self._tagged_probability = declared.probability or self._tagged_probability
        self.aim = declared.aim or self.aim
        self.costs = declared.costs or self.costs
        self.counted = declared.counted or self.counted
        self.expectations += declared.expectations

    def list_classes(self, name: str, classes: tuple[Value, ...]) -> None:
        """Take the target from the code. Only a tag can say that its classes are ordered."""
        is_ordered = self.target and self.target.kind is Kind.ORDERED and len(classes) > 1
        kind = Kind.ORDERED if is_ordered else Kind.NOMINAL
        self.target = Target(name, classes, kind) if classes else None

    def rule(self, condition: Found, outcome: Outcome) -> None:
        """Add a rule. Its condition may have guards and constants, as `tidy` describes."""
        if self._default is None:
            self._rules.append((condition, outcome))
        else:
            self.source.note(outcome.place, "left out, as no row gets this far")

    def default(self, outcome: Outcome) -> None:
        """Under `first` it ends the list. Under the other policies, give it last."""
        if self._default is None:
            self._default = outcome
        else:
            self.rule(ALWAYS, outcome)

    def close(self) -> None:
        """Until now, a reader may have added to the comments of an outcome."""
        if not self.outcomes:
            help = "check the file and its format"
            raise self.source.error(self.place, "there are no rules here", help)
        self._rules = [(found, self._completed(outcome)) for found, outcome in self._rules]
        self._default = self._default and self._completed(self._default)
        self.outputs = {n: own or self._tagged_outputs.get(n) for n, own in self.outputs.items()}

    def _completed(self, outcome: Outcome) -> Outcome:
        """Add what the `@rule` tag among its comments says."""
        try:
            caption, comments = read_caption(comment_lines(outcome.comments))
        except Misspelt as error:
            raise self.source.error(outcome.place, error.args[0], error.args[1]) from None
        if not is_finite(outcome.label):
            raise self.source.error(outcome.place, "this class is not a finite number", "quote it")
        if caption and caption.name and outcome.name and outcome.name != caption.name:
            # Its rule has been renamed, or deleted. Nobody renames a rule to `r2`.
            is_stray = re.fullmatch(rf"r\d+|{DEFAULT_NAME}", outcome.name)
            verdict = "is left out" if is_stray else f"is taken for {quote(outcome.name)}"
            self.source.note(outcome.place, f"the tag for {quote(caption.name)} {verdict}")
            caption = None if is_stray else caption
        caption = caption or Caption()
        for name, _ in outcome.outputs:
            self.outputs.setdefault(name, None)
        return replace(
            outcome,
            comments=comments,
            name=outcome.name or caption.name,
            counts=outcome.counts or caption.counts,
            locked=outcome.locked or caption.locked,
            outputs=tuple(pair for pair in outcome.outputs if pair[1] not in ("", NO_NUMBER)),
        )

    @property
    def outcomes(self) -> list[Outcome]:
        last = [] if self._default is None else [self._default]
        return [*(outcome for _, outcome in self._rules), *last]

    @property
    def has_rules(self) -> bool:
        return bool(self._rules)

    @property
    def is_constant(self) -> bool:
        is_lone = self.policy is FIRST and not self._rules
        return is_lone and not any(isinstance(own.label, Inline) for own in self.outcomes)

    def tests(self) -> Iterator[tuple[Test, Place, bool]]:
        """Each test, with its place, and whether its `<` goes by an attribute's levels."""
        for condition, outcome in self._rules:
            for test in _tests(condition):
                yield test, outcome.place, self.is_rule_text or isinstance(condition, Like)

    def values(self) -> Iterator[tuple[str | None, Value, Place]]:
        """Each value with the target or output that gets it. A probability's goes to neither."""
        if self.start is not None:
            yield self.name, self.start, self.place
        if self.probability is not None:
            yield None, self.probability.argument, self.place
        for outcome in self.outcomes:
            for name, value in ((self.name, outcome.label), *outcome.outputs):
                yield name, value, outcome.place

    def rename(self, change: Callable[[str, Place], str]) -> None:
        """Change each name that it tests, and each `Inline` whose value it takes."""

        def value(own: Value, place: Place) -> Value:
            return change(own, place) if isinstance(own, Inline) else own

        def outcome(own: Outcome) -> Outcome:
            outputs = tuple((name, value(given, own.place)) for name, given in own.outputs)
            return replace(own, label=value(own.label, own.place), outputs=outputs)

        def tested(found: Found, place: Place) -> Found:
            return _map_tests(found, lambda t: replace(t, attribute=change(t.attribute, place)))

        self._rules = [(tested(found, own.place), outcome(own)) for found, own in self._rules]
        self._default = self._default and outcome(self._default)
        self.start = self.start and value(self.start, self.place)
        if self.probability is not None:
            argument = change(self.probability.argument, self.place)
            assert isinstance(argument, Inline)
            self.probability = replace(self.probability, argument=argument)

    def classes(self) -> tuple[Value, ...]:
        """All that the file declares, lists or gives."""
        declared = self.target.classes if self.target else ()
        listed = list(map(self._label, self.listed))
        reordered = self.policy.is_weighted and listed != [c for c in declared if c in listed]
        labels = [*listed, *declared] if reordered else [*declared, *listed]
        for outcome in self.outcomes:
            labels += map(self._label, [outcome.label, *dict(outcome.counts)])
        if self.costs:
            labels += dict(self.costs.by_class)
        labels += [own.label for own in self.expectations if own.label is not None]
        # The domain keeps `1` and `true` apart.
        distinct = dict.fromkeys((domain_of(label), label) for label in labels)
        return tuple(label for _, label in distinct)

    def _label(self, label: Value) -> Value:
        is_typed = self.target and not isinstance(label, Inline)
        return as_domain(label, self.target.domain) if self.target and is_typed else label

    def built(
        self, gives: Sequence[Attribute], scope: Mapping[str, Attribute], constants: Set[str]
    ) -> Decision:
        """`gives` types the target and the outputs, and `scope` all that the rules use.

        `constants` are the steps that have one value, and so are never missing.
        """
        result, *outputs = gives
        given = {attribute.name: attribute for attribute in outputs}
        has_counts = bool(result.values) and not self.policy.is_collecting

        def said(own: Outcome) -> tuple[Counts, Comments, Outputs]:
            counts = tuple((self._label(label), rows) for label, rows in own.counts if has_counts)
            values = tuple((name, _typed(value, given[name])) for name, value in own.outputs)
            return counts, Comments(tuple(own.comments)), values

        rules, default = [], None
        for (found, own), name in zip(self._rules, self._names(), strict=True):
            counts, comments, values = said(own)
            condition = self._condition(found, own.place, scope, constants)
            label = _typed(own.label, result)
            rules.append(
                Rule(condition, label, name, own.locked, counts, comments, own.weight, values)
            )
        if last := self._default:
            is_no_sum = last.label == NO_NUMBER and self.policy.is_collecting
            default = Default(last.label if is_no_sum else _typed(last.label, result), *said(last))
        probability = self.probability and replace(
            self.probability, label=self._label(self.probability.label)
        )
        start = self.start if self.start or self.is_rule_text else None
        return Decision(
            Target(result.name, result.values, result.kind),
            tuple(rules),
            default,
            self.policy,
            tuple(self.expectations),
            self.costs if has_counts else None,
            self.counted,
            None if start is None else Start(_typed(start, result)),
            tuple(map(Output, outputs)),
            probability or self._tagged_probability,
            comment_lines(self.remarks),
            self.aim,
        )

    def _names(self) -> list[str | None]:
        """A name that a rule would get from its position anyway is left out."""
        names: list[str | None] = []
        given = {outcome.name for _, outcome in self._rules if outcome.name}
        taken: set[str] = set()
        for position, (_, outcome) in enumerate(self._rules, start=1):
            name = outcome.name
            if name is None or name == DEFAULT_NAME:
                names.append(None)
            elif name in taken:
                self.source.note(outcome.place, f"the name {quote(name)} is taken")
                names.append(None)
            else:
                taken.add(name)
                given.discard(name)
                names.append(None if name == free_name(f"r{position}", given) else name)
                given.add(name)
        return names

    def _condition(
        self, found: Found, place: Place, scope: Mapping[str, Attribute], constants: Set[str]
    ) -> Condition | Like:
        def as_written(condition: Condition, spare: Iterable[str]) -> Condition:
            """Rule text has no constants, so those become tests on the first `spare` attribute."""
            if condition not in (ALWAYS, NEVER):
                return written(condition, scope)
            usable = (n for n in spare if not (isinstance(n, Inline) or scope[n].is_list))
            if (name := next(usable, None)) is None:
                raise self.source.error(place, "this rule tests no column", "delete it")
            both = Missing(name), Missing(name, negated=True)
            return Or(both) if condition == ALWAYS else And(both)

        if self.is_rule_text and isinstance(found, Condition) and found not in (ALWAYS, NEVER):
            return found
        found = _map_tests(found, lambda test: _typed_test(test, scope))
        if isinstance(found, Similarity):
            with self.source.at(place):
                found = like_from(found, scope)
        tested = [test.attribute for test in tests_in(found)]
        columns = self.columns.names
        if not isinstance(found, Like):
            condition = tidy(found)
            if any(isinstance(name, Inline) for name in tested):
                plain = with_plain_formulas(condition)
                condition = tidy(map_tests(plain, lambda test: _if_constant(test, constants)))
            return as_written(condition, [*tested, *columns])
        # Each member of `like` needs an attribute of its own, so they share this iterator.
        spare = (name for name in columns if name not in tested)
        traits = [Trait(as_written(t.condition, spare), t.weight) for t in found.traits]
        return replace(found, traits=tuple(traits))


def _typed(value: Value, attribute: Attribute) -> Value:
    if value == NO_NUMBER:
        return _MISSING_NUMBER
    if not isinstance(value, Inline):
        return as_domain(value, attribute.domain)
    copied = value.definition
    if isinstance(copied, Reference) and attribute.domain not in (Domain.NUMBER, Domain.DATE):
        return Inline(spell_reference(copied.attribute, quoted=True), copied, attribute.kind)
    return value


def _typed_test(test: Test, scope: Mapping[str, Attribute]) -> Test:
    name = test.attribute
    if isinstance(name, Inline) and isinstance(member := name.definition, Has):
        value = as_domain(member.value, scope[member.attribute].domain)
        return replace(test, attribute=inline(replace(member, value=value)))
    return typed_test(test, scope[name])


def _if_constant(test: Test, constants: Set[str]) -> Condition:
    if isinstance(test, Missing) and test.attribute in constants:
        return always_if(test.negated)
    return test


def _map_tests(found: Found, change: Callable[[Test], Condition]) -> Found:
    if isinstance(found, Like):
        traits = (replace(t, condition=map_tests(t.condition, change)) for t in found.traits)
        return replace(found, traits=tuple(traits))
    if not isinstance(found, Similarity):
        return map_tests(found, change)
    terms = (
        Term(tuple((map_tests(when, change), cost) for when, cost in term.cases), term.weight)
        for term in found.terms
    )
    required = found.required and map_tests(found.required, change)
    return Similarity(required, tuple(terms), found.threshold)


def _tests(condition: Found) -> Iterable[Test]:
    if not isinstance(condition, Similarity):
        return tests_in(condition)
    cases = [case for term in condition.terms for case in term.cases]
    gaps = (Missing(cost.attribute) for _, cost in cases if isinstance(cost, Gap))
    parts = (condition.required or ALWAYS, *(when for when, _ in cases), *gaps)
    return tests_in(And(parts))


def comment_lines(comments: Iterable[str]) -> tuple[str, ...]:
    return tuple(line.rstrip() for comment in comments for line in LINE_END.split(comment))
