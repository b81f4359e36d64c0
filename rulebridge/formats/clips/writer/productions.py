"""Names, values and conditions, as a production has them."""

import math
import re
from collections.abc import Container, Iterable, Sequence

from rulebridge.formats.tags import Annotations
from rulebridge.formats.writing.writer import Clause, Terms, Writer, variables
from rulebridge.model import Compare, Domain, Gap, Missing, Model, Normal, OneOf, Term, Value
from rulebridge.model.formulas import Formula, Operator

_DELIMITERS = frozenset(' "%&();<|~')
_NO_SYMBOL = re.compile(r"[?$\[].*|[:=*]|[+-]?(\d++\.?\d*|\.\d+)([eE][+-]?\d+)?", re.DOTALL)
#: Before each term of a rule but the first.
LINE = "\n" + " " * 9


class Clips(Writer):
    language = "CLIPS"
    forbidden = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
    never = "(eq TRUE FALSE)"
    comment_mark = ";"
    #: What the export takes for itself.
    own_slots = frozenset({"id"})
    own_variables = frozenset({"case"})
    own_rules = frozenset({"check-types", "open-case", "close-case"})
    #: Without the user's comments and the tags, what is left is the export's own.
    has_remarks = True

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.remarks = Annotations(model)
        self.variable = self.variables(model.inputs)
        self.slot = symbols(model.attribute, self.own_slots)
        self.target = symbols([model.target.name], self.own_slots)[model.target.name]
        if model.target.name in model.attribute:
            # The attribute keeps the name, so that no input lands in the slot for the answer.
            # A lone `%` stands for nothing.
            self.target += "%"
        self.rule_name = symbols(model.names, self.own_rules)

    def variables(self, names: Iterable[str]) -> dict[str, str]:
        words = variables(names, lambda words: "-".join(words).lower(), self.own_variables)
        return {name: f"?{word}" for name, word in words.items()}

    @property
    def unanswered(self) -> str:
        """What the pattern of a case that is still to be decided has for the target."""
        return f"({self.target} nil)"

    @property
    def has_dates(self) -> bool:
        return any(attribute.domain is Domain.DATE for attribute in self.model.attributes)

    def literal(self, value: Value) -> str:
        if isinstance(value, bool):
            return "TRUE" if value else "FALSE"
        if isinstance(value, int) and abs(value) >= 2**63:
            raise self.refusal(f"cannot hold the whole number {value}", "write it in quotes")
        if isinstance(value, int | float):
            return repr(value)
        return '"' + re.sub(r'["\\]', r"\\\g<0>", self.holdable(str(value))) + '"'

    def compare(self, test: Compare) -> Terms:
        variable, value = self.variable[test.attribute], self.literal(test.value)
        if self.model.tested[test.attribute] is Domain.DATE:
            return [
                f"(is-date {variable})",
                f"({test.op} (str-compare (day {variable}) {value}) 0)",
            ]
        return [f"(is-number {variable})", f"({test.op} {variable} {value})"]

    def one_of(self, test: OneOf) -> Terms:
        variable, values = self.variable[test.attribute], self.literals(test.values, " ")
        match self.model.tested[test.attribute]:
            case Domain.BOOLEAN:
                return [f"(eq {variable} {values})"]
            case Domain.NUMBER:
                differs = f"(<> {variable} {values})"
                equals = f"(= {variable} {values})" if len(test.values) == 1 else f"(not {differs})"
                return [f"(is-number {variable})", differs if test.negated else equals]
            case Domain.DATE:
                variable = f"(day {variable})"
        return [f"({'none-of' if test.negated else 'one-of'} {variable} {values})"]

    def missing(self, test: Missing) -> Terms:
        missing = f"(is-missing {self.variable[test.attribute]})"
        return [f"(not {missing})" if test.negated else missing]

    def all_of(self, terms: Terms, space: str = " ") -> str:
        return terms[0] if len(terms) == 1 else f"(and {space.join(terms)})"

    def any_of(self, choices: Sequence[Terms]) -> str:
        return f"(or {' '.join(map(self.all_of, choices))})"

    def at_least(self, needed: int, members: Sequence[tuple[int, Terms]]) -> str:
        points = [self.points(weight, terms) for weight, terms in members]
        total = points[0] if len(points) == 1 else "(+ " + ("\n" + " " * 16).join(points) + ")"
        return f"(>= {total} {needed})"

    def choice(self, cases: Sequence[tuple[Terms, str]], otherwise: str) -> str:
        for terms, value in reversed(cases):
            otherwise = f"(if {self.all_of(terms)} then {value} else {otherwise})"
        return otherwise

    def case_terms(self, condition: Normal) -> Terms:
        match condition:
            case Missing(name, True) if self.model.tested[name] is Domain.NUMBER:
                return [f"(is-number {self.variable[name]})"]
        return self.terms(condition)

    def operand(self, formula: Formula, precedence: int) -> str:
        """Each call has its brackets anyway."""
        return self.formula(formula)

    def operation(self, operator: Operator, operands: Sequence[str]) -> str:
        space = "\n" + " " * 12 if operator is Operator.ADD else " "
        return f"({operator} {space.join(operands)})"

    def call(self, function: str, arguments: Sequence[str]) -> str:
        return f"({function} {' '.join(arguments)})"


class InteractiveClips(Clips):
    """Conditions that can also say what they still need, and what they are in words.

    A dialogue must weigh a rule before its attributes are known, and CLIPS cannot look into the
    left side of a production. So these stand on the right side, as calls of the file's functions.
    """

    never = "(any-of)"

    def compare(self, test: Compare) -> Terms:
        return self._holds(test.attribute, f"{test.op} {self.literal(test.value)}")

    def one_of(self, test: OneOf) -> Terms:
        word = "on" if self.model.tested[test.attribute] is Domain.DATE else "in"
        values = self.literals(test.values, " ")
        return self._holds(test.attribute, f"{'not-' if test.negated else ''}{word} {values}")

    def missing(self, test: Missing) -> Terms:
        return self._holds(test.attribute, "present" if test.negated else "missing")

    def all_of(self, terms: Terms, space: str = " ") -> str:
        return terms[0] if len(terms) == 1 else f"(all-of{space}{space.join(terms)})"

    def any_of(self, choices: Sequence[Terms]) -> str:
        return f"(any-of {' '.join(map(self.all_of, choices))})"

    def at_least(self, needed: int, members: Sequence[tuple[int, Terms]]) -> str:
        weighed = (f"{LINE}   {weight} {self.all_of(terms)}" for weight, terms in members)
        return f"(at-least {needed}{''.join(weighed)})"

    def condition(self, clause: Clause) -> str:
        """The last argument of `try-rule`."""
        if clause.graded is None:
            return self.all_of(clause.terms, LINE) if clause.terms else "(no-other-rule)"
        members = self.costs(clause.graded)
        if required := self.required(clause.graded):
            members.insert(0, f"(required {self.all_of(required)})")
        lines = "".join(LINE + member for member in members)
        threshold = clause.graded.threshold
        return f"(like {threshold.numerator} {threshold.denominator}{lines})"

    def cost(self, term: Term) -> str:
        gap = term.cases[0][1]
        if not isinstance(gap, Gap):
            return super().cost(term)
        ends = (end for interval in gap.intervals for end in interval)
        ranges = " ".join(self.literal(end) if math.isfinite(end) else "open" for end in ends)
        slot, widest = self.slot[gap.attribute], self.literal(gap.widest)
        return f"(near {gap.weight} ?case {slot} {widest} {ranges})"

    def case_terms(self, condition: Normal) -> Terms:
        return self.terms(condition)

    def choice(self, cases: Sequence[tuple[Terms, str]], otherwise: str) -> str:
        if len(cases) == 1:
            return f"(trait {otherwise} {self.all_of(cases[0][0])})"
        steps = (f"{LINE}   {cost} {self.all_of(terms)}" for terms, cost in cases)
        return f"(graded {otherwise}{''.join(steps)})"

    def _holds(self, name: str, test: str) -> Terms:
        return [f"(holds ?case {self.slot[name]} {test})"]


def symbols(names: Iterable[str], taken: Container[str]) -> dict[str, str]:
    """Each name as a symbol. What CLIPS cannot hold is percent-encoded, as in a URL."""
    spelt = {}
    for name in names:
        chars = [c if c.isprintable() and c not in _DELIMITERS else _encoded(c) for c in name]
        if _NO_SYMBOL.fullmatch(name) or name in taken:
            chars[0] = _encoded(name[0])
        spelt[name] = "".join(chars).replace("::", ":%3A")
    return spelt


def _encoded(char: str) -> str:
    return "".join(f"%{byte:02X}" for byte in char.encode())
