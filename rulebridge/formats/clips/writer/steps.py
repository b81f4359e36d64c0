"""A whole rule base as productions that chain forward through `known` facts."""

from collections.abc import Sequence
from dataclasses import dataclass

from rulebridge.formats import tags
from rulebridge.formats.clips.vocabulary import MAX_SALIENCE
from rulebridge.formats.clips.writer.names import Names
from rulebridge.formats.clips.writer.productions import LINE, Clips, InteractiveClips, symbols
from rulebridge.formats.writing.writer import Terms, claim
from rulebridge.language.printer import print_bare, print_statement
from rulebridge.model import (
    ALL,
    DEFAULT_NAME,
    SUM,
    VOTE,
    Compare,
    Condition,
    Inline,
    Kind,
    Let,
    Model,
    Normal,
    Rule,
    Term,
    tests_in,
)
from rulebridge.model.derived import written_names

#: Saliences below those of the rules, which open and close decisions and cases.
_CONTROLS = 4
_NO_OTHER_RULE = "if no other rule applies then"


@dataclass(frozen=True)
class Derivation:
    """The production of a `let`."""

    name: str
    symbol: str
    comments: Sequence[str]
    #: Its line of rule text.
    words: str
    uses: Sequence[str]
    value: str


@dataclass(frozen=True)
class Production:
    """That of a rule or a default."""

    name: str
    salience: int
    comments: Sequence[str]
    words: str
    uses: Sequence[str]
    #: What the left side tests. In a dialogue, the truth is a part of `points` instead.
    test: str | None
    points: str
    is_graded: bool
    gives: str


@dataclass(frozen=True)
class Group:
    """The productions of a decision, between one that opens it and one that closes it."""

    symbol: str
    comments: Sequence[str]
    summary: str
    opening: str
    #: The results of other steps, without which it stays closed.
    awaited: Sequence[str]
    productions: Sequence[Production]
    closing: str
    closing_uses: Sequence[str]
    conclusion: str
    #: The class of a `probability` line, and the call that gives its probability.
    probability: str | None


class _Tests(Clips):
    """The conditions of one decision. A formula in a rule stands where a variable would."""

    def __init__(self, decision: Model, names: Names) -> None:
        super().__init__(decision)
        self.names = names
        self.variable = {
            name: names.value(name) if isinstance(name, Inline) else names.variable[name]
            for name in decision.attribute
        }

    def condition(self, condition: Normal, space: str = LINE) -> str:
        return self.all_of(self.terms(condition), space)

    def compare(self, test: Compare) -> Terms:
        if not isinstance(test.attribute, Inline):
            return super().compare(test)
        sides = self.variable[test.attribute], test.op, self.literal(test.value)
        return [f"(eq {self.names.compared(*sides)} TRUE)"]

    def weighed(self, position: int) -> tuple[str | None, str]:
        """An outcome's test, and its points."""
        model = self.model
        if position == len(model.rules):
            return None, "0"
        if not model.policy.is_graded:
            test = self.condition(model.conditions[position], "\n" + " " * 14)
            return test, str(model.rules[position].weight)
        rule = model.similarities[position]
        scale = f"{rule.total} {rule.threshold.numerator} {rule.threshold.denominator}"
        return None, f"(relative-similarity {scale}{LINE}{self.distance(rule)})"


class _OpenTests(InteractiveClips):
    """The same for a dialogue, in which a value may still be open."""

    def __init__(self, settled: _Tests) -> None:
        super().__init__(settled.model)
        self._settled = settled

    def truth(self, condition: Normal) -> str:
        return self.all_of(self.terms(condition), LINE)

    def weighed(self, position: int) -> tuple[None, str]:
        """No test, and an outcome's truth and points."""
        model = self.model
        if position == len(model.rules):
            return None, "TRUE 0"
        if not model.policy.is_graded:
            return None, f"{self.truth(model.conditions[position])} {model.rules[position].weight}"
        rule = model.similarities[position]
        scale = f"{rule.total} {rule.threshold.numerator} {rule.threshold.denominator}"
        required = "TRUE" if rule.required is None else self.truth(rule.required)
        return None, f"(like {LINE.join([scale, required, *self.costs(rule)])})"

    def cost(self, term: Term) -> str:
        cost = self._settled.cost(term)
        for test in tests_in(term.cases[0][0]):
            value = self._settled.variable[test.attribute]
            return f"(if (is-open {value}) then {value} else {cost})"
        return cost

    def _holds(self, name: str, test: str) -> Terms:
        return [f"(holds {self._settled.variable[name]} {test})"]


class Steps:
    def __init__(self, names: Names, interactive: bool) -> None:
        self._names, self._interactive = names, interactive
        self._taken = set(names.own_rules)
        self._decisions = names.chain.decisions
        most = max(len(decision.outcomes) for decision in self._decisions)
        if most > (limit := 2 * MAX_SALIENCE - _CONTROLS):
            raise names.refusal(f"cannot order more than {limit:,} rules", "use fewer")
        #: No rule has a lower salience.
        self.lowest = min(0, MAX_SALIENCE - most)

    @property
    def resolvers(self) -> list[str]:
        """The templates with the functions that these policies need."""
        policies = {decision.policy_in_effect for decision in self._decisions}
        needed = {
            "picking": any(not policy.is_collecting for policy in policies),
            "vote": VOTE in policies,
            "closest": any(policy.is_graded for policy in policies),
            "collecting": any(policy.is_collecting for policy in policies),
        }
        return [name for name in needed if needed[name]]

    def all(self) -> list[Derivation | Group]:
        return [
            self._derivation(step) if isinstance(step, Let) else self._group(step)
            for step in self._names.chain.steps
            if not isinstance(step.name, Inline)
        ]

    def _rule_name(self, name: str) -> str:
        return claim(symbols([name], ())[name], self._taken)

    def _derivation(self, let: Let) -> Derivation:
        names = self._names
        if isinstance(let.definition, Condition):
            tests = _Tests(names.chain.as_decision(let), names)
            spelt = _OpenTests(tests).truth if self._interactive else tests.condition
            value = f"(truth {LINE.join(map(spelt, tests.model.conditions))})"
        else:
            value = names.definition(let.definition)
        name, words = self._rule_name(f"let-{let.name}"), print_statement(let, names.model)
        comments = tags.of_step(let, names.model)
        return Derivation(name, names.result[let.name], comments, words, let.uses, value)

    def _group(self, decision: Model) -> Group:
        names, start = self._names, decision.start_value
        settled = _Tests(decision, names)
        tests = _OpenTests(settled) if self._interactive else settled
        # Gaps leave room for a rule added by hand.
        gap = max(1, min(10, (MAX_SALIENCE - 1) // len(decision.outcomes)))
        saliences = range(min(gap * len(decision.outcomes), MAX_SALIENCE - 1), -MAX_SALIENCE, -gap)
        formulas, probability = [start], None
        if line := decision.probability:
            formulas.append(line.argument)
            probability = f"{names.literal(line.label)} (logistic {names.value(line.argument)})"
        return Group(
            symbol=names.result[decision.name],
            comments=tags.of_step(decision, names.model),
            summary=f"Of these rules, {decision.policy_in_effect.summary}.",
            opening=self._rule_name(f"open-{decision.name}"),
            awaited=[name for name in written_names(decision.uses) if name in names.result],
            productions=[
                self._production(tests, position, saliences[position])
                for position in range(len(decision.outcomes))
            ],
            closing=self._rule_name(f"close-{decision.name}"),
            closing_uses=written_names(tuple(own for own in formulas if isinstance(own, Inline))),
            conclusion=self._conclusion(decision),
            probability=probability,
        )

    def _production(self, tests: _Tests | _OpenTests, position: int, salience: int) -> Production:
        names, decision = self._names, tests.model
        name, outcome = decision.names[position], decision.outcomes[position]
        given = {decision.name: outcome.label, **dict(outcome.outputs)}
        gives = (
            f"{names.result[own]} {names.value(value, names.chain.attribute[own].kind)}"
            for own, value in given.items()
        )
        tested = tests_in(outcome.condition) if isinstance(outcome, Rule) else ()
        formulas = [value for value in given.values() if isinstance(value, Inline)]
        test, points = tests.weighed(position)
        return Production(
            name=self._rule_name(f"{decision.name}.{name}"),
            salience=salience,
            comments=tags.remarks(decision, position, named=True),
            words=self._words(decision, position) if self._interactive else "",
            uses=written_names((*(test.attribute for test in tested), *formulas)),
            test=test,
            points=points,
            is_graded=decision.policy.is_graded and isinstance(outcome, Rule),
            gives=" ".join(gives),
        )

    def _words(self, decision: Model, position: int) -> str:
        """A rule as a dialogue shows it."""
        outcome = decision.outcomes[position]
        line = print_bare(outcome, decision)
        if not isinstance(outcome, Rule):
            line = line.replace(DEFAULT_NAME, _NO_OTHER_RULE, 1)
        place = "" if decision is self._names.chain.main else f" of {decision.name}"
        return f"{decision.names[position]}{place}: {line}"

    def _conclusion(self, decision: Model) -> str:
        """The call that turns the findings into `known` facts."""
        names, policy = self._names, decision.policy_in_effect
        given = " ".join(names.result[own.name] for own in decision.gives)
        if policy is SUM:
            return f"(conclude-sum {given} {names.value(decision.start_value, Kind.NUMBER)})"
        if policy is ALL:
            return f"(conclude-lists {given})"
        if policy is VOTE:
            return f"(conclude (elected {names.literals(decision.target.classes, ' ')}) {given})"
        return f"(conclude (best (findings)) {given})"
