"""What all exporters share: the walk over a condition in normal form."""

import math
import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from rulebridge._support.diagnostics import RulebridgeError, quote
from rulebridge._support.templating import render
from rulebridge.formats.tags import one_line
from rulebridge.model import (
    And,
    AtLeast,
    Between,
    Compare,
    Default,
    Gap,
    Missing,
    Model,
    Normal,
    OneOf,
    Or,
    Rule,
    Similarity,
    Term,
    Value,
)

#: Pieces of code that must all hold. Each can stand as it is beside an "and".
Terms = list[str]


@dataclass(frozen=True)
class Clause:
    """A rule or the default, for a template.

    `terms` is the condition or, under `closest`, the required part of it. The default has none.
    """

    name: str
    outcome: Rule | Default
    terms: Terms
    #: Under `closest`: the rule in normal form, and the code of each term of its distance.
    graded: Similarity | None = None
    costs: Sequence[str] = ()


class Writer(ABC):
    """Spells one model in one language. Each test must come out false on a missing value."""

    language: ClassVar[str]
    #: Characters that the language cannot hold in a name or value.
    forbidden: ClassVar[re.Pattern[str]] = re.compile("\0")
    never: ClassVar[str]

    def __init__(self, model: Model) -> None:
        self.model = model

    def render(self, folder: str, **context: Any) -> str:
        """Render the template in `folder` that is named after the model's policy."""
        model = self.model
        clauses = [self._clause(position) for position in range(len(model.outcomes))]
        template = f"{folder}/{model.policy_in_effect}.j2"
        return render(template, model=model, clauses=clauses, write=self, **context)

    def _clause(self, position: int) -> Clause:
        name, outcome = self.model.names[position], self.model.outcomes[position]
        if isinstance(outcome, Default):
            return Clause(name, outcome, [])
        if not self.model.policy.is_graded:
            return Clause(name, outcome, self.terms(self.model.conditions[position]))
        graded = self.model.similarities[position]
        required = [] if graded.required is None else self.terms(graded.required)
        return Clause(name, outcome, required, graded, list(map(self.cost, graded.terms)))

    def cost(self, term: Term) -> str:
        cases = [
            (self.has_number(cost.attribute), self._gap(cost))
            if isinstance(cost, Gap)
            else (self.terms(condition), self.addend(int(cost) if cost % 1 == 0 else cost))
            for condition, cost in term.cases
        ]
        return self.choice(cases, str(term.weight))

    def _gap(self, gap: Gap) -> str:
        value, widest, gaps = self.number(gap.attribute), self.literal(gap.widest), []
        for low, high in gap.intervals:
            sides = [[self.literal(low), value]] if low > -math.inf else []
            sides += [[value, self.literal(high)]] if high < math.inf else []
            differences = [self.arithmetic("-", side) for side in sides]
            gaps.append(
                self.call("abs", differences[-1:])
                if low == high
                else self.call("max", [*differences, "0"])
            )
        nearest = self.call("min", [*gaps, widest])
        weighed = nearest if gap.weight == 1 else self.arithmetic("*", [str(gap.weight), nearest])
        return self.arithmetic("/", [weighed, widest])

    def terms(self, condition: Normal) -> Terms:
        match condition:
            case Compare():
                return self.compare(condition)
            case Between():
                return self.between(condition)
            case OneOf():
                return self.one_of(condition)
            case Missing():
                return self.missing(condition)
            case And(parts):
                # Tests on one attribute share their guard.
                return list(dict.fromkeys(term for part in parts for term in self.terms(part)))
            case Or(parts):
                return [self.any_of([self.terms(part) for part in parts]) if parts else self.never]
            case AtLeast(needed, members):
                return [
                    self.at_least(needed, [(m.weight, self.terms(m.condition)) for m in members])
                ]
        raise AssertionError(f"not in normal form: {condition}")

    def between(self, test: Between) -> Terms:
        return self.terms(And(test.sides))

    @abstractmethod
    def compare(self, test: Compare) -> Terms: ...

    @abstractmethod
    def one_of(self, test: OneOf) -> Terms: ...

    @abstractmethod
    def missing(self, test: Missing) -> Terms: ...

    @abstractmethod
    def any_of(self, choices: Sequence[Terms]) -> str: ...

    @abstractmethod
    def at_least(self, needed: int, members: Sequence[tuple[int, Terms]]) -> str: ...

    @abstractmethod
    def literal(self, value: Value) -> str: ...

    @abstractmethod
    def choice(self, cases: Sequence[tuple[Terms, str]], otherwise: str) -> str:
        """The number of the first case that holds, fit to stand in a sum."""

    @abstractmethod
    def number(self, name: str) -> str:
        """The value of a number attribute, where `has_number` holds."""

    def has_number(self, name: str) -> Terms:
        return self.missing(Missing(name, negated=True))

    def addend(self, number: float) -> str:
        """A number that adds to others as a double does."""
        return self.literal(number)

    def arithmetic(self, operator: str, operands: Sequence[str]) -> str:
        return f" {operator} ".join(operands)

    def call(self, function: str, arguments: Sequence[str]) -> str:
        """`abs`, or `min` or `max` of two or more numbers."""
        return f"{function}({', '.join(arguments)})"

    def literals(self, values: Iterable[Value], separator: str = ", ") -> str:
        return separator.join(map(self.literal, values))

    def holdable(self, text: str) -> str:
        if found := self.forbidden.search(text):
            raise self.refusal(f"cannot hold the character {quote(found[0])} in {quote(text)}")
        return text

    def refuse_rounded_classes(self) -> None:
        """For a language that holds the classes as doubles.

        A larger whole number that a double can hold would still be printed with other digits.
        """
        for label in self.model.target.classes:
            if isinstance(label, int) and abs(label) > 2**53:
                raise self.refusal(f"would round the class {label}", "write the classes in quotes")

    def refusal(
        self, reason: str, help: str = "change that in the rules and the data"
    ) -> RulebridgeError:
        return RulebridgeError(f"{self.language} {reason}", help)

    @staticmethod
    def comment(text: str) -> str:
        """The text of a line comment."""
        return one_line(text)


def variables(
    names: Iterable[str], style: Callable[[list[str]], str], reserved: Container[str]
) -> dict[str, str]:
    """A distinct ASCII variable for each name. `style` joins its words."""
    chosen: dict[str, str] = {}
    taken: set[str] = set()
    for name in names:
        plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
        words = re.findall(r"[A-Za-z0-9]+", plain[:60])
        if not words or words[0][0].isdigit():
            words.insert(0, "column")
        if style(words) in reserved:
            words.append("value")
        variable, number = style(words), 1
        while variable in taken:
            number += 1
            variable = style([*words, str(number)])
        chosen[name] = variable
        taken.add(variable)
    return chosen
