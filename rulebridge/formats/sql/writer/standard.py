"""What all SQL dialects share. A dialect says how to read a column and to write a literal."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import ClassVar

from rulebridge._support.diagnostics import quote
from rulebridge.formats.sql.vocabulary import Dialect
from rulebridge.formats.writing.writer import Clause, Terms, Writer
from rulebridge.model import (
    Between,
    Compare,
    Domain,
    Missing,
    Model,
    Normal,
    OneOf,
    Op,
    Rule,
    Similarity,
    Value,
)
from rulebridge.model.distances import distance_of, relative_similarity
from rulebridge.model.formulas import (
    Choice,
    Formula,
    Negative,
    Operation,
    Operator,
    Precedence,
    Replaced,
)

#: Engines limit the depth of an expression, and a chain of n terms is n deep.
LONGEST_CHAIN = 50
_LONGEST_SUM = 500
_MOST_COMPILED = 500


@dataclass(frozen=True)
class Places:
    """The code for each name that a decision of a rule base may use."""

    columns: Mapping[str, str]
    #: A step's value has the right type and is never blank, so it needs no guard.
    steps: Mapping[str, str]


class Sql(Dialect, Writer):
    never = "1 = 0"
    comment_mark = "--"
    # A CASE needs no brackets, but as a factor it is easier to read with them.
    choice_precedence = Precedence.PRODUCT
    #: False for a dialect that is written from its manual alone.
    tested: ClassVar[bool] = True
    #: Whether a view and its table must be named with their dataset.
    qualifies_views: ClassVar[bool] = False
    #: Whether added columns are worked out beside the table, where no name in it can hide them.
    lateral: ClassVar[bool] = False
    #: Whether a table's name hides its column of that name.
    hides_namesake: ClassVar[bool] = False
    #: Whether a view or subquery renames the later of two columns with one name. Others refuse
    #: such a view.
    renames_duplicates: ClassVar[bool] = False
    identifier_quotes: ClassVar[str] = '""'
    #: What a name cannot be or hold, and the words for that.
    bad_names: ClassVar[Mapping[str, str]] = {}
    functions: ClassVar[Mapping[str, str]] = {"min": "least", "max": "greatest"}
    #: The template macro in sql/parts.j2 that picks the answer with the highest score.
    best: ClassVar[str] = "by_case"
    #: The column types that the expression expects, for its header.
    types: ClassVar[Mapping[Domain, str]] = {
        Domain.NUMBER: "any number type",
        Domain.TEXT: "VARCHAR",
        Domain.BOOLEAN: "BOOLEAN",
        Domain.DATE: "DATE or a timestamp",
    }
    truths: ClassVar[Mapping[bool, str]] = {True: "TRUE", False: "FALSE"}
    date_form: ClassVar[str] = "DATE '{0}'"
    #: Characters that are not written raw in a string. Shells and editors rewrite line ends.
    special: ClassVar[str] = r"[\x01-\x1f]"

    def __init__(self, model: Model, places: Places | None = None) -> None:
        """Without `places`, each name is a bare column."""
        super().__init__(model)
        self.places = places
        classes = model.target.classes
        if any(isinstance(c, float) or (isinstance(c, int) and abs(c) >= 2**63) for c in classes):
            self.refuse_rounded_classes()
        seen: dict[str, str] = {}
        for name in () if places else model.inputs:
            if (other := seen.setdefault(self.folded(name), name)) != name:
                reason = f"takes the columns {quote(other)} and {quote(name)} for the same one"
                raise self.refusal(reason, "rename one of them")

    @property
    def setting(self) -> str | None:
        """A statement that the session needs before it runs these rules."""
        conditions = sum(decision.condition_count for decision in self.model.decisions)
        return self.without_compiling if conditions > _MOST_COMPILED else None

    def finished(self, code: str, *, is_query: bool, is_view: bool) -> str:
        """The whole file, as the dialect's clients need it."""
        return code

    def limit_depth(self, depth: Callable[[Normal], int], room: int) -> None:
        """Refuse a rule with a condition whose `depth` is over `room`."""
        model = self.model
        for position, name in enumerate(model.names[: len(model.rules)]):
            if max(map(depth, model.conditions_of(position)), default=0) > room:
                reason = f"cannot read a condition as deeply nested as that of rule {quote(name)}"
                raise self.refusal(reason, "split it into several rules")

    def name_fault(self, name: str) -> str | None:
        """Why `name` cannot be that of a column or table, if it cannot."""
        faults = {"\0": "holds a NUL character", **self.bad_names}
        return next((fault for bad, fault in faults.items() if re.search(bad, name)), None)

    def identifier(self, name: str) -> str:
        if fault := self.name_fault(name):
            raise self.refusal(f"cannot use the name {quote(name)}, which {fault}", "rename it")
        opening, closing = tuple(self.identifier_quotes)
        return opening + name.replace(closing, 2 * closing) + closing

    def is_step(self, name: str) -> bool:
        return self.places is not None and name in self.places.steps

    def column(self, name: str) -> str:
        """The column or step that the rules call `name`."""
        if self.places is None:
            return self.identifier(name)
        return (self.places.steps if self.is_step(name) else self.places.columns)[name]

    def value(self, name: str, *, may_pass_blank: bool = True) -> str:
        """A column's value, NULL where it is missing.

        A test that NaN and empty text fail anyway can spare turning those into NULL.
        """
        domain = self.model.inputs[name]
        # Classes that are numbers may be of any number type.
        is_class = domain is Domain.NUMBER and self.model.attribute[name].values
        if self.is_step(name) and not is_class:
            form = self.forms.exact_text if domain is Domain.TEXT else "{0}"
            return form.format(self.column(name))
        value = self.casts.get(domain, "{0}").format(self.column(name))
        return self.blanks.get(domain, "{0}").format(value) if may_pass_blank else value

    def literal(self, value: Value) -> str:
        if isinstance(value, bool):
            return self.truths[value]
        if isinstance(value, int):
            return str(value) if abs(value) < 2**63 else self.fraction(float(value))
        if isinstance(value, float):
            return self.fraction(value)
        if isinstance(value, date):
            return self.date_form.format(value)
        return self.string(self.holdable(value))

    def comparand(self, value: Value) -> str:
        """A literal to compare with what `casts` makes of a column."""
        return self.literal(value)

    def fraction(self, number: float) -> str:
        """A literal that reads back as the same double."""
        # Without an exponent, a literal is a DECIMAL, which may convert to another double.
        return repr(number) if "e" in repr(number) else f"{number!r}e0"

    def string(self, text: str) -> str:
        # The split gives plain text and special characters by turns.
        pieces = re.split(f"({self.special})", text)
        written = [
            self.character(ord(piece)) if index % 2 else self.quoted(piece)
            for index, piece in enumerate(pieces)
            if piece
        ]
        return self.joined_strings(written)

    def joined_strings(self, strings: list[str]) -> str:
        if len(strings) > 1:
            return self.concatenation(strings)
        return strings[0] if strings else self.quoted("")

    @classmethod
    def comment(cls, text: str) -> str:
        """Spelt so that no client changes it."""
        line = super().comment(text)
        if cls.unsafe is None:
            return line
        return re.sub(rf"{cls.unsafe}|\[(?=U\+)", lambda found: f"[U+{ord(found[0]):04X}]", line)

    def quoted(self, text: str) -> str:
        return "'" + text.replace("'", "''") + "'"

    def character(self, code: int) -> str:
        return f"chr({code})"

    def concatenation(self, strings: list[str]) -> str:
        return f"({self.chain(strings, '||')})"

    def compare(self, test: Compare) -> Terms:
        value = self.value(test.attribute, may_pass_blank=test.op in self.nan_passes)
        return [f"{value} {test.op} {self.literal(test.value)}"]

    def between(self, test: Between) -> Terms:
        # NaN fails the upper bound.
        value = self.value(test.attribute, may_pass_blank=False)
        if test.low_op is test.high_op is Op.LE:
            return [f"{value} BETWEEN {self.literal(test.low)} AND {self.literal(test.high)}"]
        return [f"{value} {side.op} {self.literal(side.value)}" for side in test.sides]

    def one_of(self, test: OneOf) -> Terms:
        value = self.value(test.attribute, may_pass_blank=test.negated)
        values = ", ".join(map(self.comparand, test.values))
        if len(test.values) == 1:
            return [f"{value} {'<>' if test.negated else '='} {values}"]
        return [f"{value} {'NOT IN' if test.negated else 'IN'} ({values})"]

    def missing(self, test: Missing) -> Terms:
        return [f"{self.value(test.attribute)} {'IS NOT NULL' if test.negated else 'IS NULL'}"]

    def rule_key(self, column: str) -> tuple[str, Callable[[str], str]]:
        """The column of rule names as the operand of a CASE, and how to write a name beside it."""
        names = self.model.names
        if len({n.lower() for n in names if re.fullmatch(r"\w+", n, re.ASCII)}) == len(names):
            return column, self.literal
        return self.casts[Domain.TEXT].format(column), self.comparand

    def any_of(self, choices: Sequence[Terms]) -> str:
        written = [
            terms[0] if len(terms) == 1 else f"({self.chain(terms, 'AND')})" for terms in choices
        ]
        return f"({self.chain(written, 'OR')})"

    def at_least(self, needed: int, members: Sequence[tuple[int, Terms]]) -> str:
        points = [self.points(weight, terms) for weight, terms in members]
        return "(" + self.chain(points, "+", "\n      ") + f") >= {needed}"

    def choice(self, cases: Sequence[tuple[Terms, str]], otherwise: str) -> str:
        whens = (f"WHEN {self.chain(terms, 'AND')} THEN {value}" for terms, value in cases)
        return f"CASE {' '.join(whens)} ELSE {otherwise} END"

    def spelt(self, formula: Formula) -> str:
        if isinstance(formula, Negative):
            return f"-{self.operand(formula.operand, Precedence.ATOM)}"
        if isinstance(formula, Replaced):
            unless_old = f"NULLIF({self.formula(formula.operand)}, {self.formula(formula.old)})"
            return f"COALESCE({unless_old}, {self.formula(formula.new)})"
        return super().spelt(formula)

    def bracketed(self, formula: Formula) -> str:
        match formula:
            case Choice() | Operation(Operator.ADD):
                return f"(\n      {self.formula(formula)}\n    )"
        return super().bracketed(formula)

    def reference(self, name: str) -> str:
        return self.value(name, may_pass_blank=False)

    def operation(self, operator: Operator, operands: Sequence[str]) -> str:
        space = "\n    " if operator is Operator.ADD else " "
        return f"{space}{operator} ".join(operands)

    def call(self, function: str, arguments: Sequence[str]) -> str:
        while len(arguments) > LONGEST_CHAIN:
            starts = range(0, len(arguments), LONGEST_CHAIN)
            arguments = [self.call(function, arguments[i : i + LONGEST_CHAIN]) for i in starts]
        # With one argument, SQLite's `min` and `max` are aggregates.
        if len(arguments) == 1 and function != "abs":
            return arguments[0]
        return super().call(self.functions.get(function, function), arguments)

    def score(self, clause: Clause) -> str:
        """An outcome's relative similarity. The default has that of a row at a rule's threshold."""
        if clause.graded is None:
            return "0"
        # `chain` would change the order of the additions, and so their rounding.
        if len(clause.graded.terms) > _LONGEST_SUM:
            reason = f"cannot add the more than {_LONGEST_SUM} members of rule {quote(clause.name)}"
            raise self.refusal(reason, "use fewer columns")
        return self.formula(self.score_formula(clause.graded))

    def score_formula(self, rule: Similarity) -> Formula:
        return relative_similarity(rule, distance_of(rule))

    def commented(self, lines: Sequence[str], code: str) -> str:
        """An operand on a line of its own, below its comments."""
        comments = "".join(f"  -- {self.comment(line)}\n" for line in lines)
        return f"\n{comments}  {code}"

    def votes(self, voters: Sequence[Clause], remarks: Mapping[str, Sequence[str]]) -> str:
        """The total of one class. `remarks` has each rule's comment lines, by its name."""
        points = []
        for clause in voters:
            assert isinstance(clause.outcome, Rule)
            vote = self.points(clause.outcome.weight, clause.terms)
            points.append(self.commented(remarks[clause.name], vote))
        return self.chain(points, "+")

    def vote_share(self, label: Value, totals: Mapping[Value, str]) -> str:
        """A class's probability, given the columns that hold the totals."""
        model, unvoted = self.model, "NULL"
        if model.default is not None:
            position = model.target.classes.index(label)
            unvoted = self.literal(model.probabilities(model.default)[position])
        all_votes = self.chain(list(totals.values()), "+")
        share = f"{self.number(1.0)} * {totals.get(label, 0)} / NULLIF({all_votes}, 0)"
        return f"COALESCE({share}, {unvoted})"

    def chain(self, terms: Terms, operator: str, space: str = " ") -> str:
        """Join terms, in bracketed groups if they are many. The operator must be associative."""
        while len(terms) > LONGEST_CHAIN:
            starts = range(0, len(terms), LONGEST_CHAIN)
            terms = [f"({self.chain(terms[i : i + LONGEST_CHAIN], operator)})" for i in starts]
        return f"{space}{operator} ".join(terms)
