"""What all exporters share: the walks over a condition in normal form, and over a formula."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from rulebridge._support.diagnostics import RulebridgeError, quote
from rulebridge._support.templating import render
from rulebridge.formats.tags import declarations, one_line
from rulebridge.model import (
    And,
    AtLeast,
    Attribute,
    Between,
    Compare,
    Counted,
    Default,
    Kind,
    Missing,
    Model,
    Normal,
    OneOf,
    Or,
    Policy,
    Rule,
    Similarity,
    Target,
    Term,
    Value,
)
from rulebridge.model.distances import cost_of, distance_of
from rulebridge.model.formulas import (
    Call,
    Choice,
    Day,
    Formula,
    Function,
    Negative,
    Number,
    Operation,
    Operator,
    Precedence,
    Reference,
    precedence_of,
    scaled_rounding,
)

#: Pieces of code that must all hold. Each can stand as it is beside an "and".
Terms = list[str]
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


@dataclass(frozen=True)
class Clause:
    """A rule or the default, for a template."""

    name: str
    outcome: Rule | Default
    #: The code of the condition. The default and a graded rule have none.
    terms: Terms
    #: Under a graded policy, the rule in normal form.
    graded: Similarity | None = None
    #: Among the decision's outcomes.
    position: int = 0


class Writer(ABC):
    """Spells one model in one language. Each test must come out false on a missing value."""

    language: ClassVar[str]
    #: Characters that the language cannot hold in a name or value.
    forbidden: ClassVar[re.Pattern[str]] = re.compile("\0")
    #: A condition that is false.
    never: ClassVar[str]
    #: How tightly a choice binds, as the language spells it.
    choice_precedence: ClassVar[Precedence] = Precedence.ATOM
    comment_mark: ClassVar[str]
    #: The variable that holds each attribute, in a language that has variables.
    variable: Mapping[str, str]

    def __init__(self, model: Model) -> None:
        self.model = model
        #: The code of each formula so far, by its id. Holding the formula keeps that id its own.
        self._formulas: dict[int, tuple[Formula, str]] = {}

    def render(self, folder: str, **context: Any) -> str:
        """Render the template in `folder` that is named after the model's policy."""
        template = f"{folder}/{self.model.policy_in_effect}.j2"
        return render(template, model=self.model, clauses=self.clauses(), write=self, **context)

    def clauses(self) -> list[Clause]:
        return [self._clause(position) for position in range(len(self.model.outcomes))]

    def _clause(self, position: int) -> Clause:
        name, outcome = self.model.names[position], self.model.outcomes[position]
        if isinstance(outcome, Default):
            return Clause(name, outcome, [], position=position)
        if self.model.policy.is_graded:
            return Clause(name, outcome, [], self.model.similarities[position], position)
        return Clause(name, outcome, self.terms(self.model.conditions[position]), None, position)

    def voters(self, clauses: Iterable[Clause]) -> dict[Value, list[Clause]]:
        """The rules of each class that has any, in the order of the classes."""
        by_class: dict[Value, list[Clause]] = {label: [] for label in self.model.target.classes}
        for clause in clauses:
            if isinstance(clause.outcome, Rule):
                by_class[clause.outcome.label].append(clause)
        return {label: own for label, own in by_class.items() if own}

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

    def points(self, weight: int, terms: Terms) -> str:
        """The weight where the terms hold, and else 0."""
        return self.choice([(terms, self.number(weight))], self.number(0))

    def required(self, rule: Similarity) -> Terms:
        return [] if rule.required is None else self.terms(rule.required)

    def costs(self, rule: Similarity) -> list[str]:
        """The terms of a distance, for an export whose helper adds them up."""
        return [self.cost(term) for term in rule.terms]

    def cost(self, term: Term) -> str:
        return self.formula(cost_of(term))

    def distance(self, rule: Similarity) -> str:
        return self.formula(distance_of(rule))

    def formula(self, formula: Formula) -> str:
        """Formulas share parts, and each part is spelt once."""
        if isinstance(formula, Number):
            return self.number(formula.value)
        if id(formula) not in self._formulas:
            self._formulas[id(formula)] = formula, self.spelt(formula)
        return self._formulas[id(formula)][1]

    def spelt(self, formula: Formula) -> str:
        if isinstance(formula, Reference):
            return self.reference(formula.attribute)
        if isinstance(formula, Operation):
            # Doubles round at each step, so `a + (b + c)` keeps its brackets.
            own = precedence_of(formula)
            first = self.operand(formula.operands[0], own)
            later = [self.operand(other, own + 1) for other in formula.operands[1:]]
            return self.operation(formula.operator, [first, *later])
        if isinstance(formula, Day):
            return self.literal(formula.value)
        if isinstance(formula, Negative):
            return self.negative(self.operand(formula.operand, Precedence.ATOM))
        if (
            isinstance(formula, Call)
            and formula.function is Function.ROUND
            and formula.arguments[1:]
        ):
            return self.operand(scaled_rounding(formula), Precedence.ATOM)
        if isinstance(formula, Call):
            return self.call(formula.function, list(map(self.formula, formula.arguments)))
        if isinstance(formula, Choice):
            cases = [
                (self.case_terms(condition), self.operand(value, Precedence.SUM))
                for condition, value in formula.cases
            ]
            return self.choice(cases, self.formula(formula.otherwise))
        raise AssertionError(f"{self.language} has no spelling for {formula}")

    def operand(self, formula: Formula, precedence: int) -> str:
        """A formula, in brackets unless it binds at least as tightly as `precedence`."""
        own = self.choice_precedence if isinstance(formula, Choice) else precedence_of(formula)
        return self.formula(formula) if own >= precedence else self.bracketed(formula)

    def bracketed(self, formula: Formula) -> str:
        return f"({self.formula(formula)})"

    def number(self, value: float) -> str:
        """A number that takes part in arithmetic as a double does."""
        return self.literal(value)

    def reference(self, name: str) -> str:
        """The value of an attribute that is not missing."""
        return self.variable[name]

    def operation(self, operator: Operator, operands: Sequence[str]) -> str:
        return f" {operator} ".join(operands)

    def negative(self, operand: str) -> str:
        return f"-{operand}"

    def call(self, function: str, arguments: Sequence[str]) -> str:
        return f"{function}({', '.join(arguments)})"

    def case_terms(self, condition: Normal) -> Terms:
        """The condition of a case, whose value may do arithmetic on what it tests."""
        return self.terms(condition)

    @abstractmethod
    def choice(self, cases: Sequence[tuple[Terms, str]], otherwise: str) -> str:
        """The value of the first case that holds."""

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

    @classmethod
    def comment(cls, text: str) -> str:
        """The text of a line comment."""
        return one_line(text)

    def comment_line(self, text: str) -> str:
        return f"{self.comment_mark} {self.comment(text)}".rstrip()


class XmlWriter(Writer):
    """User text goes only into elements and attributes. An XML comment cannot hold `--`."""

    forbidden = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.refuse_rounded_classes()

    def text(self, text: str) -> str:
        """An element's content, on one line. A parser would change raw tabs and line ends."""
        text = self.holdable(text).translate(_ENTITIES)
        if text.isprintable():
            return text
        return "".join(char if char.isprintable() else f"&#{ord(char)};" for char in text)

    def quoted(self, text: str) -> str:
        """An attribute's value, with its quotes."""
        return '"' + self.text(text).replace('"', "&quot;") + '"'

    def element(self, tag: str, children: Sequence[str] = (), /, **attributes: str) -> str:
        start = tag + "".join(f" {name}={self.quoted(value)}" for name, value in attributes.items())
        if not children:
            return f"<{start}/>"
        return "\n".join([f"<{start}>", *children]).replace("\n", "\n  ") + f"\n</{tag}>"


def sample_model(policy: Policy, *, has_default: bool = True, is_stale: bool = False) -> Model:
    """Rules without comments whose export has every helper, to take the checksums from."""
    kinds = (Kind.NUMBER, Kind.TEXT, Kind.BOOLEAN, Kind.DATE)
    attributes = tuple(Attribute(f"some {kind}", kind) for kind in kinds)
    tests: list[Normal] = [Missing(attribute.name) for attribute in attributes]
    tests.append(OneOf("some text", ("a",)))
    rules = tuple(Rule(test, "a", counts=(("a", 1),)) for test in tests)
    default = Default("a", (("a", 1),)) if has_default else None
    counted = Counted("00000000") if is_stale else None
    target = Target("class", ("a",))
    return Model(target, rules, default, policy, counted=counted, attributes=attributes)


def tags_beside_classes(model: Model) -> list[str]:
    """The declarations for code that lists the classes itself, but cannot say that they rank."""
    target, *others = declarations(model)
    return [target, *others] if model.target.kind is Kind.ORDERED else others


def pascal_case(words: list[str]) -> str:
    return "".join(word[0].upper() + word[1:] for word in words)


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


def claim(name: str, taken: set[str]) -> str:
    """`name`, with underscores added until it is free. It is then added to `taken`."""
    while name in taken:
        name += "_"
    taken.add(name)
    return name
