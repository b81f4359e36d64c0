"""A whole rule base as a predicate for each let, target and output.

Each predicate's name ends in a word of ours, as `length_of` does, so none is a built-in.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from rulebridge._support.diagnostics import shorten
from rulebridge.formats import tags
from rulebridge.formats.prolog.writer.formulas import Formulas, Scope, Tests, distinct
from rulebridge.formats.writing.writer import Terms, variables
from rulebridge.language.printer import print_bare, print_definition
from rulebridge.model import (
    ALL,
    NO_NUMBER,
    SUM,
    Attribute,
    Condition,
    Default,
    Inline,
    Let,
    Model,
    Output,
    Rule,
    Value,
)
from rulebridge.model.formulas import Formula

#: With one of our endings, these would name a helper or a predicate of SWI-Prolog.
TAKEN_STEMS = frozenset({"type", "part", "dcg_translate"})
#: Where the dialogue cuts a rule's text short. GNU Prolog crashes on a very long atom.
_LONGEST_TEXT = 1000


@dataclass(frozen=True)
class Clause:
    arguments: Sequence[str]
    goals: Sequence[str] = ()
    comments: Sequence[str] = ()


@dataclass(frozen=True)
class Predicate:
    name: str
    clauses: Sequence[Clause]

    @property
    def indicator(self) -> str:
        return f"{self.name}/{len(self.clauses[0].arguments)}"


@dataclass(frozen=True)
class Conclusion:
    name: str
    comments: Sequence[str]
    #: The one that gives it, and then those that this calls.
    predicates: Sequence[Predicate]
    #: For the dialogue: the term that names each rule or formula, and its rule text.
    texts: Sequence[tuple[str, str]] = ()
    #: Of an output: the decision that sets it.
    decision: str | None = None
    #: Of a decision with a `probability` line: the last arguments of its logistic/4 fact.
    logistic: str | None = None

    @property
    def quotations(self) -> list[tuple[str, str]]:
        return [(subject, shorten(text, _LONGEST_TEXT)) for subject, text in self.texts]


class Conclusions:
    def __init__(self, model: Model) -> None:
        self._model, self._chain = model, model.chain
        self._stem = variables(self._chain.results, lambda w: "_".join(w).lower(), TAKEN_STEMS)
        self._tags = {
            str(step.name): tags.of_step(step, model) for step in (*model.steps, model.main)
        }
        #: The policies and the helpers that the predicates call.
        self.needs: set[str] = set()
        #: In the order of evaluation.
        self.conclusions = [own for step in self._chain.steps for own in self._of_step(step)]

    def _of_step(self, step: Let | Model) -> Iterator[Conclusion]:
        if isinstance(step.name, Inline):
            return
        write = Formulas(self._model, Scope(self._chain, step, self.needs))
        if isinstance(step, Let):
            yield self._let(step, write)
        else:
            yield self._decision(step, write)
            yield from (self._output(output, step, write) for output in step.outputs)

    def _let(self, let: Let, write: Formulas) -> Conclusion:
        result = write.scope.fresh(let.name)
        if isinstance(let.definition, Condition):
            decision = self._chain.as_decision(let)
            true, false = map(Tests(decision, write).terms, decision.conditions)
            goals = [
                f"(   {write.branch(true)}\n->  {result} = true\n"
                f";   {write.branch(false)}\n->  {result} = false\n)"
            ]
        else:
            assert isinstance(let.definition, Formula)
            goals = write.assigned(result, let.definition)
        predicate = Predicate(f"{self._stem[let.name]}_of", [_clause(["Case", result], goals)])
        text = print_definition(let, self._model.needs_quotes)
        texts = [(f"let({write.literal(let.name)})", text)]
        return Conclusion(let.name, self._tags[let.name], [predicate], texts)

    def _decision(self, decision: Model, write: Formulas) -> Conclusion:
        name, policy, stem = decision.name, decision.policy_in_effect, self._stem[decision.name]
        self.needs.add(policy)
        result = write.scope.fresh(name)
        why = write.scope.fresh("rules" if policy.is_collecting else "rule")
        tests = Tests(decision, write)
        rules = [self._rule(tests, place, result, write) for place in range(len(decision.outcomes))]
        predicates, arguments = [_predicate(f"{stem}_rule", rules)], [f"{stem}_rule"]
        subject = write.literal(name)
        texts = [
            (f"rule({subject}, {write.literal(own)})", self._text(outcome, decision))
            for own, outcome in zip(decision.names, decision.outcomes, strict=True)
        ]
        if policy.is_weighted:
            arguments.append(f"[{write.literals(decision.target.classes)}]")
        if policy is SUM:
            start = _giving([], decision.start_value, decision.gives[0], result, write)
            predicates.insert(0, Predicate(f"{stem}_start", [start]))
            arguments.insert(0, f"{stem}_start")
            texts.append((f"start({subject})", str(decision.start_value)))
        logistic = None
        if (probability := decision.probability) is not None:
            self.needs.add("logistic")
            odds = write.scope.fresh("log odds")
            clause = _giving([], probability.argument, decision.gives[0], odds, write)
            predicates.append(Predicate(f"{stem}_odds", [clause]))
            classes = sorted(decision.target.classes, key=lambda own: own != probability.label)
            logistic = f"{write.literals(classes)}, {stem}_odds"
        goal = f"by_{policy}({', '.join(arguments)}, Case, {result}, {why})"
        predicates.insert(0, Predicate(f"{stem}_of", [Clause(["Case", result, why], [goal])]))
        return Conclusion(name, self._tags[str(name)], predicates, texts, logistic=logistic)

    def _rule(self, tests: Tests, position: int, result: str, write: Formulas) -> Clause:
        decision = tests.model
        outcome, policy = decision.outcomes[position], decision.policy_in_effect
        goals: Terms = []
        more = ["0"] if policy.is_weighted or policy.is_graded else []
        if isinstance(outcome, Rule) and policy.is_graded:
            goals, more = [tests.like(decision.similarities[position])], ["Score"]
        elif isinstance(outcome, Rule):
            goals = tests.terms(decision.conditions[position])
            more = [str(outcome.weight)] if policy.is_weighted else []
        if not isinstance(outcome.label, Inline):
            answer = write.constant(outcome.label, decision.gives[0])
        elif outcome.label == NO_NUMBER:
            answer = "''"
        else:
            # The rule fires even if its formula is missing.
            answer = result
            working = [g for g in _assigned(result, outcome.label, write) if g not in goals]
            goals = [*goals, f"(   {write.branch(working)}\n->  true\n;   {result} = ''\n)"]
        name = write.literal(decision.names[position])
        comments = tags.remarks(decision, position, named=True)
        return _clause([name, "Case", answer, *more], goals, comments)

    def _output(self, output: Output, decision: Model, write: Formulas) -> Conclusion:
        stem, result = self._stem[output.name], write.scope.fresh(output.name)
        helper = "from_each" if decision.policy is ALL else "from_deciding"
        self.needs.add(helper)
        goal = f"{helper}({write.literal(decision.name)}, {stem}_given, Case, {result})"
        given = zip(decision.names, decision.given_by_outcomes(output.name), strict=True)
        clauses = [
            _giving([write.literal(rule)], value, output.attribute, result, write)
            for rule, value in given
            if value is not None and value != NO_NUMBER
        ]
        predicates = [
            Predicate(f"{stem}_of", [Clause(["Case", result], [goal])]),
            _predicate(f"{stem}_given", clauses),
        ]
        return Conclusion(output.name, (), predicates, decision=decision.name)

    def _text(self, outcome: Rule | Default, decision: Model) -> str:
        """A rule as it is written, without its name and its counts."""
        line = print_bare(outcome, self._model)
        if isinstance(outcome, Rule):
            return line
        answer = line.partition(" ")[2]
        if decision.policy_in_effect.is_weighted:
            return f"if no rule votes for another class then {answer}"
        return f"if no other rule applies then {answer}"


def _giving(
    before: list[str], value: Value, attribute: Attribute, result: str, write: Formulas
) -> Clause:
    """A clause whose last argument is a constant, or the value of a formula."""
    if isinstance(value, Inline):
        return _clause([*before, "Case", result], _assigned(result, value, write))
    return _clause([*before, "Case", write.constant(value, attribute)], [])


def _assigned(result: str, value: Inline, write: Formulas) -> Terms:
    assert isinstance(value.definition, Formula)
    return distinct(write.assigned(result, value.definition))


def _clause(arguments: Sequence[str], goals: Terms, comments: Iterable[str] = ()) -> Clause:
    """Both engines warn of a variable that occurs once."""
    if not any(re.search(r"\bCase,", goal) for goal in goals):
        arguments = ["_" if argument == "Case" else argument for argument in arguments]
    return Clause(arguments, goals, list(comments))


def _predicate(name: str, clauses: Sequence[Clause]) -> Predicate:
    """With no clause at all, a call would raise an error."""
    return Predicate(name, clauses or [Clause(["_", "_", "_"], ["fail"])])
