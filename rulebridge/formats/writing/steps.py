"""A whole rule base as a Python or JavaScript module.

One function reads the columns and takes the steps in order, with a variable for each name. It stops
after the main decision unless it is asked for every step. Each decision is a function of the names
that it uses, and returns its answer and its outputs.
"""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from rulebridge._support.templating import render
from rulebridge.formats.writing.bodies import BODIES
from rulebridge.formats.writing.expressions import ExpressionWriter, has_variable
from rulebridge.formats.writing.module import Statement
from rulebridge.formats.writing.writer import Clause, Terms
from rulebridge.language import print_condition
from rulebridge.model import (
    CLOSEST,
    VOTE,
    Attribute,
    Default,
    Domain,
    Inline,
    Kind,
    Let,
    Model,
    Rule,
    Similarity,
    Value,
)


@dataclass(frozen=True)
class Stage:
    """Some columns to read, and the lines of the steps that follow."""

    inputs: dict[str, Domain]
    lines: list[str]


class StepWriter(ExpressionWriter):
    #: Stands for a value that is unpacked and not needed.
    unused: ClassVar[str]

    @abstractmethod
    def function_name(self, decision: Model) -> str: ...

    @abstractmethod
    def line(self, depth: int, statement: Statement) -> str: ...

    @abstractmethod
    def branch(self, terms: Terms, body: Sequence[str]) -> list[str]:
        """An `if` around lines that are indented already."""

    @abstractmethod
    def assign(self, names: Sequence[str], code: str, *, changes: bool = False) -> Statement:
        """Declare one variable, or several that `code` is unpacked into."""

    @abstractmethod
    def empty_list(self, variable: str, items: Sequence[Attribute]) -> Statement:
        """Declare a list of one kind of value, or of groups of them."""

    @abstractmethod
    def append(self, variable: str, item: str) -> Statement: ...

    @abstractmethod
    def is_empty(self, variable: str) -> str: ...

    @abstractmethod
    def group(self, values: Sequence[str]) -> str:
        """Two or more values as one."""

    @abstractmethod
    def or_none(self, code: str, domain: Domain) -> str:
        """A number or text as callers get it, with the language's null if it is missing."""

    @abstractmethod
    def winner(self, votes: str) -> str:
        """The deciding vote among these."""

    @abstractmethod
    def closest(self, scores: str) -> str:
        """The highest of these scores."""

    @abstractmethod
    def relative_similarity(self, rule: Similarity) -> str: ...

    def render(self, folder: str, **context: Any) -> str:
        writers = [self.of(decision) for decision in self.chain.decisions]
        main = self.chain.main
        return render(
            f"{folder}/steps.j2",
            write=self,
            model=self.model,
            main=main,
            policy=main.policy_in_effect,
            clauses=self.of(main).clauses(),
            stages=self._stages(),
            decisions=[(own, list(BODIES[own.model.policy_in_effect](own))) for own in writers],
            **self.context(),
            **context,
        )

    def context(self) -> dict[str, Any]:
        context = super().context()
        if not self.model.picks_a_class:
            context["no_probabilities"] = (
                "the main decision picks no single class, so it has no probabilities"
            )
        return context

    def _stages(self) -> list[Stage]:
        """What the main decision needs, and then the rest."""
        chain, main = self.chain, self.chain.main.name
        needed = {step.name for step in chain.before([main])}.union(chain.inputs_of([main]))
        stages = []
        for is_needed in (True, False):
            inputs = {n: own for n, own in self.model.inputs.items() if (n in needed) == is_needed}
            steps = (step for step in chain.steps if (step.name in needed) == is_needed)
            stages.append(Stage(inputs, [line for step in steps for line in self._step(step)]))
        return stages

    def _step(self, step: Let | Model) -> Iterator[str]:
        if isinstance(step, Model):
            own = self.of(step)
            yield self.line(1, self.assign([*own.variables(), *own.extras()], own.called()))
        elif has_variable(step.name):
            yield from (self.step + line for line in self.remarks(step.comments))
            yield self.line(1, self.assign([self.variable[step.name]], self.definition(step)))

    def rule_text(self, rule: Rule, opening: str, joint: str, closing: str = "") -> str:
        text = print_condition(rule.condition, self.model.needs_quotes)
        return self.long_text(text, opening, joint, closing)

    def result(self, name: str) -> str:
        """A let, target or output as callers get it."""
        giver = self.chain.giver[name]
        is_class = isinstance(giver, Model) and giver.name == name and giver.picks_a_class
        always_answers = isinstance(giver, Model) and not giver.may_not_answer
        if self.chain.attribute[name].is_list or (is_class and always_answers):
            return self.variable[name]
        return self._for_callers(self.variable[name], self.domain[name])

    def _for_callers(self, code: str, domain: Domain) -> str:
        return code if self.absent(domain) == self.words["None"] else self.or_none(code, domain)

    def findings(self) -> list[str]:
        """What the entry points need: the main answer, its rule, and what gives probabilities."""
        main = self.chain.main
        log_odds = [self.value(main.probability.argument)] if main.probability else []
        return [self.result(main.name), *self.of(main).extras(), *log_odds]

    # The rest is for the writer of one decision.

    def parameters(self) -> list[str]:
        names: list[str] = []
        for name in replace(self.model, probability=None).uses:
            if isinstance(name, Inline) and not has_variable(name):
                names += name.as_let.uses
            else:
                names.append(name)
        return list(dict.fromkeys(names))

    def called(self) -> str:
        """The function's name, with the variables that it takes."""
        arguments = [self.variable[name] for name in self.parameters()]
        return self.listed(f"{self.function_name(self.model)}(", arguments, ")")

    def variables(self) -> list[str]:
        """Those of the target and the outputs."""
        return [self.variable[given.name] for given in self.model.gives]

    def extras(self) -> list[str]:
        """What the main decision returns after its outputs, to say how it came to its answer."""
        if not self.is_main:
            return []
        policy = self.model.policy_in_effect
        if policy.is_collecting:
            return ["fired"]
        return ["rule", *{VOTE: ["votes"], CLOSEST: ["scores"]}.get(policy, [])]

    def given(self, outcome: Rule | Default | None) -> list[str]:
        """The answer and the outputs of an outcome, or of a row that nothing answers."""
        values: dict[str, Value] = {}
        if outcome is not None:
            values = {self.model.name: outcome.label, **dict(outcome.outputs)}
        return [self._given(values.get(own.name), own) for own in self.model.gives]

    def _given(self, value: Value | None, attribute: Attribute) -> str:
        if value is None:
            return self.words["None"] if attribute.is_list else self.absent(attribute.domain)
        if isinstance(value, Inline):
            code = self.value(value)
            return self._for_callers(code, attribute.domain) if attribute.is_list else code
        return self.comparand(value) if attribute.kind is Kind.NUMBER else self.literal(value)

    def give(self, values: Sequence[str]) -> Statement:
        return Statement("return ", self.group(values) if len(values) > 1 else values[0])

    def block(
        self, clause: Clause | None, terms: Terms, statements: Iterable[Statement]
    ) -> list[str]:
        """One outcome: its comments, and what it does where the terms hold."""
        body = [self.line(2 if terms else 1, statement) for statement in statements]
        above = [self.step + line for line in self.outcome_comments(clause)] if clause else []
        return [*above, *(self.branch(terms, body) if terms else body)]
