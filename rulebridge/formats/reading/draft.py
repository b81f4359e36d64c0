"""A model that is being imported. A reader adds what it finds, and `finish` types and checks it."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from rulebridge._support.diagnostics import LINE_END, RuleTextError, free_name, quote
from rulebridge.formats.reading.columns import Columns, is_finite
from rulebridge.formats.reading.graded import like_from
from rulebridge.formats.reading.source import Place, Source
from rulebridge.formats.tags import Caption, read_caption, read_declarations
from rulebridge.language import parse_model, print_model
from rulebridge.language.spelling import Misspelt
from rulebridge.language.syntax import parse_statements
from rulebridge.language.tokens import statement_span
from rulebridge.model import (
    DEFAULT_NAME,
    FIRST,
    And,
    Attribute,
    Comments,
    Condition,
    Costs,
    Counted,
    Counts,
    Default,
    Expectation,
    Gap,
    Kind,
    Like,
    Missing,
    Model,
    Or,
    Policy,
    Rule,
    Similarity,
    Target,
    Term,
    Test,
    Trait,
    Value,
    domain_of,
    map_tests,
    tests_in,
)
from rulebridge.model.retyping import as_domain, typed_test
from rulebridge.model.tidy import ALWAYS, NEVER, tidy, written


@dataclass(frozen=True)
class Outcome:
    """What a rule or the default says besides its condition."""

    label: Value
    place: Place
    #: Comment lines without their marks. A `@rule` tag among them fills in what is not given.
    comments: Sequence[str] = ()
    name: str | None = None
    counts: Counts = ()
    locked: bool = False
    weight: int = 1


class Draft:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.columns = Columns(source)
        #: The file's own opening and closing comments.
        self.header: list[str] = []
        self.footer: list[str] = []
        #: As the file declares it, if it does.
        self.target: Target | None = None
        self.costs: Costs | None = None
        self.counted: Counted | None = None
        self.expectations: list[Expectation] = []
        self._rules: list[tuple[Condition | Like | Similarity, Outcome]] = []
        self._default: Outcome | None = None

    def declare(self, comments: Iterable[tuple[Place, str]]) -> None:
        """Read the tags that hold rule text, such as `@attribute`, among some comment lines."""
        comments = list(comments)
        text, starts = read_declarations([line for _, line in comments])
        try:
            declared = parse_model(text, rules_needed=False)
        except RuleTextError as error:
            raise self._relocated(error, starts, [place for place, _ in comments]) from None
        self.columns.declared |= declared.attribute
        self.target = declared.target if declared.target.classes else self.target
        self.costs = declared.costs or self.costs
        self.counted = declared.counted or self.counted
        self.expectations += declared.expectations

    def list_classes(self, name: str, classes: tuple[Value, ...]) -> None:
        """Take the target from the code. Only a tag can say that its classes are ordered."""
        kind = self.target.kind if self.target and len(classes) > 1 else Kind.NOMINAL
        self.target = Target(name, classes, kind) if classes else None

    def rule(self, condition: Condition | Like | Similarity, outcome: Outcome) -> None:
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

    def finish(
        self,
        policy: Policy = FIRST,
        target: str | None = None,
        classes: Sequence[Value] = (),
    ) -> Model:
        """`target` and `classes` are what the code itself says. They overrule a declaration."""
        if not (self._rules or self._default):
            help = "check the file and its format"
            raise self.source.error(None, "there are no rules here", help)
        for condition, outcome in self._rules:
            for test in _tests(condition):
                self.columns.use(test, outcome.place, by_level=isinstance(condition, Like))
        attributes = self.columns.attributes()
        outcomes = [self._completed(outcome) for _, outcome in self._rules]
        last = self._default and self._completed(self._default)
        rules, names = [], self._names(outcomes)
        for (found, _), outcome, name in zip(self._rules, outcomes, names, strict=True):
            rule = Rule(
                self._condition(found, outcome.place, attributes),
                outcome.label,
                name,
                outcome.locked,
                outcome.counts,
                Comments(tuple(outcome.comments)),
                outcome.weight,
            )
            rules.append(rule)
        default = None
        if last:
            default = Default(last.label, last.counts, Comments(tuple(last.comments)))
            outcomes.append(last)
        target = self.source.target or target or (self.target.name if self.target else "class")
        kind = self.target.kind if self.target else Kind.NOMINAL
        model = Model(
            Target(target, self._classes(policy, classes, outcomes), kind),
            tuple(rules),
            default,
            policy,
            tuple(self.expectations),
            self.costs,
            self.counted,
            attributes=tuple(attributes.values()),
            header=_lines(self.header),
            footer=_lines(self.footer),
        )
        return self._checked(model, [outcome.place for outcome in outcomes])

    def _completed(self, outcome: Outcome) -> Outcome:
        """Add what the `@rule` tag among its comments says, and give its classes their type."""
        try:
            caption, comments = read_caption(_lines(outcome.comments))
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
        return replace(
            outcome,
            label=self._label(outcome.label),
            comments=comments,
            name=outcome.name or caption.name,
            counts=tuple((self._label(c), rows) for c, rows in outcome.counts or caption.counts),
            locked=outcome.locked or caption.locked,
        )

    def _label(self, label: Value) -> Value:
        return as_domain(label, self.target.domain) if self.target else label

    def _classes(
        self, policy: Policy, listed: Sequence[Value], outcomes: Sequence[Outcome]
    ) -> tuple[Value, ...]:
        """Under `vote` their order settles ties, so there the code's order counts."""
        declared = self.target.classes if self.target else ()
        listed = list(map(self._label, listed))
        reordered = policy.is_weighted and listed != [c for c in declared if c in listed]
        labels = [*listed, *declared] if reordered else [*declared, *listed]
        for outcome in outcomes:
            labels += [outcome.label, *dict(outcome.counts)]
        if self.costs:
            labels += dict(self.costs.by_class)
        labels += [own.label for own in self.expectations if own.label is not None]
        # The domain keeps `1` and `true` apart.
        distinct = dict.fromkeys((domain_of(label), label) for label in labels)
        return tuple(label for _, label in distinct)

    def _names(self, outcomes: Sequence[Outcome]) -> list[str | None]:
        """A name that a rule would get from its position anyway is left out."""
        names: list[str | None] = []
        given = {outcome.name for outcome in outcomes if outcome.name}
        taken: set[str] = set()
        for position, outcome in enumerate(outcomes, start=1):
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
        self,
        found: Condition | Like | Similarity,
        place: Place,
        attributes: Mapping[str, Attribute],
    ) -> Condition | Like:
        def typed(condition: Condition) -> Condition:
            return map_tests(condition, lambda t: typed_test(t, attributes[t.attribute]))

        def as_written(condition: Condition, spare: Iterable[str]) -> Condition:
            """Rule text has no constants, so those become tests on the first `spare` attribute."""
            if condition not in (ALWAYS, NEVER):
                return written(condition, attributes)
            name = next(iter(spare), None)
            if name is None:
                raise self.source.error(place, "this rule tests no column", "delete it")
            both = Missing(name), Missing(name, negated=True)
            return Or(both) if condition == ALWAYS else And(both)

        if isinstance(found, Similarity):
            terms = [Term(tuple((typed(c), x) for c, x in t.cases), t.weight) for t in found.terms]
            required = found.required and typed(found.required)
            with self.source.at(place):
                found = like_from(Similarity(required, tuple(terms), found.threshold), attributes)
        tested = [test.attribute for test in tests_in(found)]
        if not isinstance(found, Like):
            return as_written(tidy(typed(found)), [*tested, *attributes])
        # Each member of `like` needs an attribute of its own, so they share this iterator.
        spare = (name for name in attributes if name not in tested)
        traits = [Trait(as_written(typed(t.condition), spare), t.weight) for t in found.traits]
        return replace(found, traits=tuple(traits))

    def _checked(self, model: Model, places: Sequence[Place]) -> Model:
        """Print the model and parse it again, so that it passes the same checks as rule text."""
        text = print_model(model)
        try:
            # The file has said which words are text, so none of them is in doubt.
            return replace(parse_model(text), bare_words=())
        except RuleTextError as error:
            nodes, unused = parse_statements(text, "<rules>"), iter(places)
            starts = [statement_span(text, node).start for node in nodes]
            found = [next(unused) if node.data in ("rule", "default") else None for node in nodes]
            raise self._relocated(error, starts, found) from None

    def _relocated(
        self, error: RuleTextError, starts: Sequence[int], places: Sequence[Place]
    ) -> Exception:
        """Report a mistake in generated rule text at its place in the user's file."""

        def place(start: int) -> Place:
            return places[min(bisect_right(starts, start), len(places)) - 1]

        first = min(error.diagnostics, key=lambda mistake: place(mistake.span.start) is None)
        return self.source.error(place(first.span.start), first.message, first.help, first.code)


def _tests(condition: Condition | Like | Similarity) -> Iterable[Test]:
    if not isinstance(condition, Similarity):
        return tests_in(condition)
    cases = [case for term in condition.terms for case in term.cases]
    gaps = (Missing(cost.attribute) for _, cost in cases if isinstance(cost, Gap))
    parts = (condition.required or ALWAYS, *(when for when, _ in cases), *gaps)
    return tests_in(And(parts))


def _lines(comments: Iterable[str]) -> tuple[str, ...]:
    return tuple(line.rstrip() for comment in comments for line in LINE_END.split(comment))
