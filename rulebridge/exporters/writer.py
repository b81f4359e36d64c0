"""What all exporters share: the walk over a condition in normal form."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from rulebridge.ast import (
    And,
    AtLeast,
    Between,
    Compare,
    Default,
    Missing,
    Model,
    Normal,
    OneOf,
    Or,
    Rule,
    Value,
)
from rulebridge.diagnostics import RulebridgeError, quote
from rulebridge.templating import render

#: Pieces of code that must all hold. Each can stand as it is beside an "and".
Terms = list[str]


@dataclass(frozen=True)
class Clause:
    """A rule or the default, for a template. The default has no terms."""

    name: str
    outcome: Rule | Default
    terms: Terms


class Writer(ABC):
    """Spells one model in one language. Each test must come out false on a missing value."""

    language: ClassVar[str]
    #: Characters that the language cannot hold in a name or value.
    forbidden: ClassVar[re.Pattern[str]] = re.compile("\0")
    never: ClassVar[str]

    def __init__(self, model: Model) -> None:
        self.model = model

    def render(self, template: str, **context: Any) -> str:
        terms = [*map(self.terms, self.model.conditions), []]
        clauses = list(map(Clause, self.model.names, self.model.outcomes, terms))
        return render(template, model=self.model, clauses=clauses, write=self, **context)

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

    def literals(self, values: Iterable[Value], separator: str = ", ") -> str:
        return separator.join(map(self.literal, values))

    def holdable(self, text: str) -> str:
        if found := self.forbidden.search(text):
            raise self.refusal(f"cannot hold the character {quote(found[0])} in {quote(text)}")
        return text

    def refusal(
        self, reason: str, help: str = "change that in the rules and the data"
    ) -> RulebridgeError:
        return RulebridgeError(f"{self.language} {reason}", help)

    @staticmethod
    def comment(text: str) -> str:
        """Text that cannot end the line comment that it stands in."""
        return "".join(char if char.isprintable() else " " for char in text).rstrip()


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
