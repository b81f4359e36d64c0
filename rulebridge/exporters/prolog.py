"""Prolog: a clause for each rule, in ISO syntax.

The row is checked once and stripped of its missing values, so a failed lookup fails the test.
"""

import re
from collections.abc import Sequence

from rulebridge.ast import Compare, Domain, Missing, Model, OneOf, Op, Value
from rulebridge.exporters.writer import Terms, Writer, variables

_NUMBER_ORDER = {Op.LT: "<", Op.LE: "=<", Op.GT: ">", Op.GE: ">="}
_ESCAPES = {"\\": "\\\\", "'": "\\'", "\n": "\\n", "\t": "\\t", "\r": "\\r"}
#: Atoms that SWI-Prolog or GNU Prolog reads as operators. Beside another they need brackets.
_OPERATOR = re.compile(
    r"\W+|as|discontiguous|div|divmod|dynamic|initialization|is|meta_predicate|mod|"
    r"module_transparent|multifile|public|rdiv|rem|table|tdiv|thread_\w+|tnot|volatile|xor"
)


class Prolog(Writer):
    language = "Prolog"
    never = "fail"

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._variable = variables(
            model.inputs,
            lambda words: "".join(w[0].upper() + w[1:] for w in words),
            {"Case", "Distance", "Score"},
        )

    def literal(self, value: Value) -> str:
        return term(self.holdable(value) if isinstance(value, str) else value)

    def compare(self, test: Compare) -> Terms:
        name = test.attribute
        # ISO dates sort as their atoms do.
        order = ("@" if self.model.inputs[name] is Domain.DATE else "") + _NUMBER_ORDER[test.op]
        return [self._lookup(name), f"{self._variable[name]} {order} {self.literal(test.value)}"]

    def one_of(self, test: OneOf) -> Terms:
        name, values = test.attribute, self.literals(test.values)
        variable, numeric = self._variable[name], self.model.inputs[name] is Domain.NUMBER
        if len(test.values) > 1:
            member = f"{'number_in' if numeric else 'memberchk'}({variable}, [{values}])"
            return [self._lookup(name), f"\\+ {member}" if test.negated else member]
        if numeric:
            equality = "=\\=" if test.negated else "=:="
            return [self._lookup(name), f"{variable} {equality} {values}"]
        if not test.negated:
            return [self._lookup(name, values)]
        operand = f"({values})" if _OPERATOR.fullmatch(str(test.values[0])) else values
        return [self._lookup(name), f"{variable} \\== {operand}"]

    def missing(self, test: Missing) -> Terms:
        return [("" if test.negated else "\\+ ") + self._lookup(test.attribute, "_")]

    def any_of(self, choices: Sequence[Terms]) -> str:
        # Without `once`, a later failure would retry every combination of choices.
        return f"once(( {' ; '.join(', '.join(terms) for terms in choices)} ))"

    def at_least(self, needed: int, members: Sequence[tuple[int, Terms]]) -> str:
        goals = (f"{weight}-({', '.join(terms)})" for weight, terms in members)
        return f"at_least({needed}, [\n        " + ",\n        ".join(goals) + "\n    ])"

    def choice(self, cases: Sequence[tuple[Terms, str]], otherwise: str) -> str:
        branches = (f"({', '.join(terms)})-({value}), " for terms, value in cases)
        return f"[{''.join(branches)}true-{otherwise}]"

    def number(self, name: str) -> str:
        return self._variable[name]

    def has_number(self, name: str) -> Terms:
        return [f"finite_{self._lookup(name)}"]

    def call(self, function: str, arguments: Sequence[str]) -> str:
        first, *rest = arguments
        return super().call(function, [first, self.call(function, rest)] if rest[1:] else arguments)

    def _lookup(self, name: str, value: str | None = None) -> str:
        return f"value(Case, {self.literal(name)}, {value or self._variable[name]})"


def export_prolog(model: Model) -> str:
    code = Prolog(model).render("prolog", domains=set(model.inputs.values()))
    # SWI-Prolog otherwise reads the file in the locale's encoding. GNU Prolog warns of the line.
    return (
        code
        if code.isascii()
        else ":- if(current_prolog_flag(dialect, swi)).\n:- encoding(utf8).\n:- endif.\n\n" + code
    )


def term(value: Value) -> str:
    """A value as both Prologs read it."""
    if isinstance(value, int):
        return str(value).lower()
    if isinstance(value, float):
        return re.sub(r"^(-?\d+)e", r"\1.0e", repr(value))
    text = str(value)
    if re.fullmatch(r"[a-z][A-Za-z0-9_]*", text):
        return text
    escaped = re.sub(
        r"[\\'\x01-\x1f\x7f]", lambda m: _ESCAPES.get(m[0], f"\\x{ord(m[0]):x}\\"), text
    )
    return f"'{escaped}'"
