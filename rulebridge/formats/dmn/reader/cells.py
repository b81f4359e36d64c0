"""What a cell asks of a row. Null is equal or unequal to a value, and has no order."""

import math
from collections.abc import Callable, Iterable
from typing import Any, cast

from rulebridge._support.diagnostics import quote
from rulebridge.formats.dmn.reader.feel import (
    FeelError,
    Node,
    call_of,
    is_literal,
    is_rounded,
    literal,
    name_of,
    parse,
    parts,
)
from rulebridge.formats.dmn.reader.inputs import Inputs
from rulebridge.formats.reading.absorption import both, either
from rulebridge.model import (
    AtLeast,
    Compare,
    Condition,
    Domain,
    Member,
    Missing,
    OneOf,
    Op,
    Value,
    canonical,
    domain_of,
)
from rulebridge.model.tidy import ALWAYS, NEVER, complement, negation, tidy

_SIMPLER = "compare inputs with constants, or add the result to the data as a column"
_TRUE = Node("true", [])


class Cell:
    """Each method gives the rows for which something is true or, if not `wanted`, false."""

    def __init__(self, inputs: Inputs, column: Node, caveat: Callable[[str], None]) -> None:
        self._inputs, self._column, self._caveat = inputs, column, caveat
        #: The attributes that are compared with null, and with "".
        self._blanks: dict[Value | None, set[str]] = {None: set(), "": set()}
        #: The attributes with an order test that some engines let null pass.
        self._ordered: set[str] = set()

    def read(self, text: str) -> Condition:
        node = parse(text, "cell")
        if node.data == "anything":
            return ALWAYS
        tests, negated = parts(node), node.data == "none_of"
        if not negated and [test.data for test in tests] == ["negation"]:
            tests, negated = parts(tests[0]), True
        condition = self._any(self._column, tests, not negated)
        if self._ordered - self._blanks[None]:
            self._caveat(
                "an order test inside `not` or on `?` does not hold for null, as in the DMN "
                "standard; in some engines it does"
            )
        for name in sorted(self._blanks[""] - self._blanks[None]):
            message = f'{quote(name)} is compared with "", which rules cannot tell from null'
            raise FeelError(message, 'test for both, as in `null, ""`')
        for name in self._blanks[None] - self._blanks[""]:
            if self._inputs.domains.get(name) in (Domain.TEXT, None):
                self._caveat("rules take empty text for null too, where this table does not")
        return condition

    def _any(self, subject: Node, tests: list[Node], wanted: bool) -> Condition:
        if not wanted and all(map(is_literal, tests)):
            return complement(tidy(self._any(subject, tests, True)))
        return (either if wanted else both)([self._test(subject, test, wanted) for test in tests])

    def _test(self, subject: Node, test: Node, wanted: bool) -> Condition:
        """`subject in test`."""
        if test.data == "unary":
            return self._compare(subject, Op(parts(test)[0]), parts(test)[1], wanted)
        if test.data in ("tests", "list"):
            return self._any(subject, parts(test), wanted)
        if test.data == "interval":
            start, low, _, high, end = parts(test)
            ops = Op.GE if start == "[" else Op.GT, Op.LE if end == "]" else Op.LT
            condition = self._range(subject, zip(ops, (low, high), strict=True), wanted)
            if cast(Any, literal(low)) > literal(high):
                message = "this range runs backwards, and engines do not agree on what that means"
                raise FeelError(message, "put the lower end first")
            return condition
        if is_literal(test):
            return self._compare(subject, Op.EQ, test, wanted)
        asks = any(name_of(node) == "?" for node in test.iter_subtrees())
        if subject is self._column and (subject == _TRUE or asks):
            return self._truth(test, wanted)
        if (name := name_of(test)) is not None:
            raise FeelError(f"{quote(name)} is not a constant", "put text in double quotes")
        raise FeelError("this is no test of its column", "write `?` for the column's value")

    def _range(self, subject: Node, ends: Iterable[tuple[Op, Node]], wanted: bool) -> Condition:
        return (both if wanted else either)([self._compare(subject, *x, wanted) for x in ends])

    def _truth(self, node: Node, wanted: bool) -> Condition:
        own = parts(node)
        match node.data:
            case "conjunction" | "disjunction":
                join = both if wanted == (node.data == "conjunction") else either
                return join([self._truth(part, wanted) for part in own])
            case "negation":
                return self._truth(own[0], not wanted)
            case "compare" if is_literal(own[0]) and not is_literal(own[2]):
                return self._compare(own[2], Op(own[1]).mirrored, own[0], wanted)
            case "compare":
                return self._compare(own[0], Op(own[1]), own[2], wanted)
            case "between":
                return self._range(own[0], [(Op.GE, own[1]), (Op.LE, own[2])], wanted)
            case "among":
                return self._test(own[0], own[1], wanted)
            case "name" | "true" | "false":
                return self._compare(node, Op.EQ, Node(str(wanted).lower(), []), True)
        raise FeelError("rules cannot work out this expression", _SIMPLER)

    def _compare(self, subject: Node, op: Op, constant: Node, wanted: bool) -> Condition:
        value = literal(constant)
        if is_rounded(constant):
            self._caveat("a number here has more digits than rules keep, and FEEL keeps them all")
        asks = name_of(subject) == "?"
        if asks and name_of(self._column) != "?":
            subject = self._column
        if op in (Op.EQ, Op.NE):
            equal = self._equal(subject, value)
            return equal if wanted == (op is Op.EQ) else complement(equal)
        if value is None or domain_of(value) not in (Domain.NUMBER, Domain.DATE):
            raise FeelError("only numbers and dates have an order here", "list the values")
        if terms := call_of(subject, "sum"):
            return self._sum(terms, op if wanted else op.negated, value)
        test = Compare(self._attribute(subject, value), op, canonical(value))
        if asks or not wanted:
            self._ordered.add(test.attribute)
        return test if wanted else negation(test)

    def _equal(self, subject: Node, value: Value | None) -> Condition:
        if subject.data in ("true", "false") and isinstance(value, bool):
            return ALWAYS if literal(subject) is value else NEVER
        if subject.data != "name" and isinstance(value, bool):
            return self._truth(subject, value)
        name = self._attribute(subject, value)
        if value is None or value == "":
            self._blanks[value].add(name)
            return Missing(name) if value is None else NEVER
        return OneOf(name, (canonical(value),))

    def _attribute(self, subject: Node, value: Value | None) -> str:
        if (variable := name_of(subject)) is None:
            raise FeelError("rules cannot work out this expression", _SIMPLER)
        return self._inputs.compared(variable, value)

    def _sum(self, terms: list[Node], op: Op, bound: Value) -> Condition:
        """Of terms like `if condition then weight else 0`, which are never null."""
        members = []
        for term in terms:
            match [literal(each) for each in parts(term)[1:]] if term.data == "choice" else None:
                case [weight, zero] if type(weight) is type(zero) is int and weight > zero == 0:
                    members.append(Member(self._truth(parts(term)[0], True), weight))
                case _:
                    help = "write each like `if age > 30 then 2 else 0`, with a whole number"
                    raise FeelError("rules cannot add these terms", help)
        if not isinstance(bound, int | float):
            raise FeelError("a sum is compared with a date", "compare it with a number")
        needed = math.ceil(bound) if op in (Op.GE, Op.LT) else math.floor(bound) + 1
        reached = AtLeast(needed, tuple(members))
        return reached if op in (Op.GE, Op.GT) else complement(reached)
