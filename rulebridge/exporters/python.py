"""Python: a module that needs only the standard library.

A missing number is held as NaN, which fails every comparison without a guard. Any other missing
value is None.
"""

import keyword
from collections.abc import Sequence
from datetime import date

from rulebridge.ast import Between, Compare, Domain, Missing, Model, OneOf, Value
from rulebridge.exporters.writer import Terms, Writer, variables
from rulebridge.text import print_condition

_RESERVED = {
    *keyword.kwlist,
    "date",
    "datetime",
    "isnan",
    "l",
    "nan",
    "row",
    "sum",
    "abs",
    "max",
    "min",
    "votes",
}
_TYPES = {Domain.NUMBER: "float", Domain.TEXT: "str", Domain.BOOLEAN: "bool", Domain.DATE: "date"}


class Python(Writer):
    language = "Python"
    never = "False"

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.variable = variables(model.inputs, lambda words: "_".join(words).lower(), _RESERVED)

    def literal(self, value: Value) -> str:
        if isinstance(value, date):
            return f"date({value.year}, {value.month}, {value.day})"
        if not isinstance(value, str):
            return repr(value)
        return '"' + "".join('\\"' if char == '"' else repr(char)[1:-1] for char in value) + '"'

    def compare(self, test: Compare) -> Terms:
        name = self.variable[test.attribute]
        return [*self._date_guard(test.attribute), f"{name} {test.op} {self.literal(test.value)}"]

    def between(self, test: Between) -> Terms:
        low, name, high = (
            self.literal(test.low),
            self.variable[test.attribute],
            self.literal(test.high),
        )
        return [
            *self._date_guard(test.attribute),
            f"{low} {test.low_op} {name} {test.high_op} {high}",
        ]

    def one_of(self, test: OneOf) -> Terms:
        name, values = self.variable[test.attribute], self.literals(test.values)
        domain = self.model.inputs[test.attribute]
        if domain is Domain.BOOLEAN:
            return [f"{name} is {values}"]
        if not test.negated:
            return [f"{name} == {values}" if len(test.values) == 1 else f"{name} in {{{values}}}"]
        differs = f"{name} != {values}" if len(test.values) == 1 else f"{name} not in {{{values}}}"
        return [*self.missing(Missing(test.attribute, negated=True)), differs]

    def missing(self, test: Missing) -> Terms:
        name, negation = self.variable[test.attribute], "not " if test.negated else ""
        if self.model.inputs[test.attribute] is Domain.NUMBER:
            return [f"{negation}isnan({name})"]
        return [f"{name} is {negation}None"]

    def any_of(self, choices: Sequence[Terms]) -> str:
        written = (terms[0] if len(terms) == 1 else f"({' and '.join(terms)})" for terms in choices)
        return f"({' or '.join(written)})"

    def at_least(self, needed: int, members: Sequence[tuple[int, Terms]]) -> str:
        points = (
            " and ".join(terms) if weight == 1 else f"{weight} * ({' and '.join(terms)})"
            for weight, terms in members
        )
        return f"sum([{', '.join(points)}]) >= {needed}"

    def choice(self, cases: Sequence[tuple[Terms, str]], otherwise: str) -> str:
        branches = (f"{value} if {' and '.join(terms)} else " for terms, value in cases)
        return f"({''.join(branches)}{otherwise})"

    def number(self, name: str) -> str:
        return self.variable[name]

    def _date_guard(self, name: str) -> Terms:
        is_date = self.model.inputs[name] is Domain.DATE
        return self.missing(Missing(name, negated=True)) if is_date else []


def export_python(model: Model) -> str:
    whole = all(type(label) is int for label in model.target.classes)
    return Python(model).render(
        "python",
        label_type="int" if whole else _TYPES[model.target.domain],
        or_none=" | None" if model.may_not_answer else "",
        domains=set(model.inputs.values()),
        rule_text=lambda rule: print_condition(rule.condition, model.attribute),
    )
