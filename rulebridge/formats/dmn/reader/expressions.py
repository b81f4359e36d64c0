"""FEEL expressions and the cells of tables, read within a scope of names."""

from collections.abc import Sequence, Set
from itertools import zip_longest
from typing import Any

from rulebridge._support.xmltree import Element
from rulebridge.formats.dmn.reader import feel
from rulebridge.formats.dmn.reader.comparisons import Comparisons
from rulebridge.formats.dmn.reader.feel import Node, matched, name_of, parts, unsupported
from rulebridge.formats.dmn.reader.functions import Functions
from rulebridge.formats.dmn.reader.meanings import Cases, Items, Meaning, Range
from rulebridge.formats.dmn.reader.scope import Scope
from rulebridge.formats.dmn.vocabulary import YEARS
from rulebridge.formats.reading.absorption import readable
from rulebridge.formats.reading.formulas import Operand, negative, without_guards
from rulebridge.formats.reading.lowering import Connective, Truth
from rulebridge.formats.reading.source import Misfit
from rulebridge.model import Condition, Domain, Op
from rulebridge.model.formulas import Absent, Formula, Function, Operator
from rulebridge.model.tidy import ALWAYS, tidy

_WHOLE_YEARS = "years and months duration(A, B).years"
#: `X`, with `Y` in place of null, or with null in place of "" as rules have it anyway.
_FOR_NULL = (
    "if X = null then Y else X",
    "if X != null then X else Y",
    'if X != "" then X else null',
)


def read_expression(scope: Scope, holder: Element, part: Node | None = None) -> Meaning:
    """The expression in an element, or a part of it. An empty one is null."""
    scope.steps.element = holder
    with scope.steps.file.source.at(holder.line):
        reader, node = _Reader(scope), part or scope.parse(holder)
        if holder.tag == "inputExpression" and (name := name_of(node)):
            return reader.named(name, is_heading=True)
        return reader.whole(node)


def read_operand(scope: Scope, holder: Element, part: Node | None = None) -> Operand:
    with scope.steps.file.source.at(holder.line):
        return scope.steps.operand(read_expression(scope, holder, part))


def read_cell(
    scope: Scope, holder: Element, subject: Meaning, aliases: Sequence[str] = ()
) -> Condition:
    """Where the column's value, which `?` and the `aliases` stand for, passes the cell."""
    scope.steps.element = holder
    with scope.steps.file.source.at(holder.line):
        own = dict.fromkeys(["?", *aliases], subject)
        reader = _Reader(scope.beside(own))
        return reader.cell(scope.parse(holder, "cell"), subject, own.keys())


class _Reader:
    """Reads one expression or cell."""

    def __init__(self, scope: Scope) -> None:
        self._scope, self._steps = scope, scope.steps
        self._comparisons = Comparisons(scope.steps)
        self._functions = Functions(scope.steps, self._comparisons)

    def whole(self, node: Node) -> Meaning:
        meaning = self.meaning(node)
        if isinstance(meaning, Truth | Cases) and self._steps.domain(meaning) is Domain.BOOLEAN:
            self._comparisons.use_false(self._steps.truth(meaning))
        self._comparisons.finish()
        return meaning

    def cell(self, node: Node, subject: Meaning, aliases: Set[str]) -> Condition:
        if node.data == "anything":
            return ALWAYS
        tests, is_negated = parts(node), node.data == "none_of"
        if not is_negated and [test.data for test in tests] == ["negation"]:
            tests, is_negated = parts(tests[0]), True
        meanings = list(map(self.meaning, tests))
        asks = [_mentions(test, aliases) for test in tests]
        truths = [self._test(subject, *own) for own in zip(meanings, asks, strict=True)]
        truth = self._comparisons.any_of(truths, meanings)
        if is_negated:
            self._comparisons.use_false(truth)
        if any(asks):
            is_doubtful = _has_order(node) or any(node.find_data("call"))
        else:
            is_doubtful = is_negated and subject is not True and _has_order(node)
        if is_doubtful and not any(node.find_data("null")):
            self._steps.caveat(
                "a test on `?`, or an order test inside `not`, does not hold for null, as in the "
                "DMN standard; in some engines it does"
            )
        self._comparisons.finish()
        return truth.where(not is_negated)

    def _test(self, subject: Meaning, test: Meaning, asks: bool) -> Truth:
        """A test that names its column, or stands in the column `true`, is a condition itself."""
        steps = self._steps
        is_condition = steps.domain(test) is Domain.BOOLEAN and not isinstance(test, bool)
        if is_condition and (asks or subject is True):
            return steps.truth(test)
        if is_condition and steps.domain(subject) is not Domain.BOOLEAN:
            if self._scope.dialect.is_camunda and (
                isinstance(test, Truth) or steps.domain(subject)
            ):
                return steps.truth(test)
            if steps.domain(subject):
                raise Misfit("this is no test of its column", "write `?` for the column's value")
        return self._comparisons.among(subject, test)

    def meaning(self, node: Node) -> Meaning:
        steps, functions, own = self._steps, self._functions, parts(node)
        match node.data:
            case "name":
                return self.named(str(name_of(node)))
            case "path" if span := matched("(B - A).days", node):
                return functions.span(Function.DAYS, *map(self.meaning, (span["A"], span["B"])))
            case "path" if span := matched(_WHOLE_YEARS, node):
                return functions.whole_years(*map(self.meaning, (span["A"], span["B"])))
            case "path":
                whole = self.meaning(own[0])
                for member in str(name_of(own[1])).split("."):
                    whole = self._scope.part(whole, member)
                return whole
            case "negative":
                number = functions.number(self.meaning(own[0]))
                return -number if isinstance(number, int | float) else negative(number)
            case "sum" if age := matched(YEARS.format(start="A", end="B"), node):
                return functions.span(Function.YEARS, *map(self.meaning, (age["A"], age["B"])))
            case "sum" | "product":
                result = self.meaning(own[0])
                for operator, operand in zip(own[1::2], own[2::2], strict=True):
                    result = functions.operation(result, Operator(operator), self.meaning(operand))
                return result
            case "power":
                return functions.power(*map(self.meaning, own))
            case "call":
                return self._call(str(name_of(own[0])), own[1:])
            case "choice":
                return self._choice(node)
            case "tests" | "list":
                items = list(map(self.meaning, own))
                if any(isinstance(item, Items) for item in items):
                    raise unsupported("a list inside a list")
                return Items(items)
            case "context":
                raise unsupported("a context in braces")
            case "unary":
                return Range([(Op(own[0]), self.meaning(own[1]))])
            case "interval":
                return self._interval(*own)
            case "moment":
                text = feel.string_of(own[0])
                if "P" in text[:2]:
                    raise unsupported("a duration")
                return functions.date_and_time(text) if "T" in text else feel.day_of(text)
            case "number" | "string" | "true" | "false" | "null":
                if node.data == "number" and feel.is_rounded(node):
                    steps.caveat(
                        "a number here has more digits than rules keep, and FEEL keeps them all"
                    )
                constant = feel.literal(node)
                return Absent() if constant is None else constant
        return self._condition(node)

    def _condition(self, node: Node) -> Truth:
        comparisons, own = self._comparisons, parts(node)
        match node.data:
            case "compare":
                return comparisons.compare(self.meaning(own[0]), Op(own[1]), self.meaning(own[2]))
            case "between":
                subject, low, high = map(self.meaning, own)
                return comparisons.among(subject, Range([(Op.GE, low), (Op.LE, high)]))
            case "among":
                return comparisons.among(*map(self.meaning, own))
        if node.data == "conjunction":
            pairs = zip_longest(own, own[1:])
            own = [part for part, following in pairs if not _guards_list(part, following)]
        truths = [self._steps.truth(self.meaning(part)) for part in own]
        if node.data == "negation":
            comparisons.use_false(truths[0])
            return ~truths[0]
        return Truth.joined(Connective.AND if node.data == "conjunction" else Connective.OR, truths)

    def _interval(self, start: str, low: Node, _: str, high: Node, end: str) -> Range:
        first: Any = self.meaning(low)
        last: Any = self.meaning(high)
        ends = [(Op.GE if start == "[" else Op.GT, first), (Op.LE if end == "]" else Op.LT, last)]
        if isinstance(first, Absent) or isinstance(last, Absent):
            raise Misfit("engines do not agree on a range that ends in null", "write `<` or `>`")
        if self._comparisons.compare(first, Op.GT, last).true == ALWAYS:
            message = "this range runs backwards, and engines do not agree on what that means"
            raise Misfit(message, "put the lower end first")
        return Range(ends)

    def _choice(self, node: Node) -> Meaning:
        """A null condition takes the `else`."""
        cases: list[tuple[Condition, Meaning]] = []
        while node.data == "choice" and not any(matched(own, node) for own in _FOR_NULL):
            test, then, node = parts(node)
            cases.append((self._steps.truth(self.meaning(test)).true, self.meaning(then)))
        last = self._for_null(node) if node.data == "choice" else self.meaning(node)
        if len(cases) != 1 or not isinstance(last, Absent):
            return Cases([*cases, (ALWAYS, last)]) if cases else last
        # `if .. then .. else null` may only guard against what would be null anyway.
        guard, guarded = cases[0]
        if (
            isinstance(guarded, Formula)
            and without_guards(tidy(readable(guard)), guarded) == ALWAYS
        ):
            return guarded
        whole = Cases([*cases, (ALWAYS, last)])
        return self._steps.truth(whole) if isinstance(guarded, Truth) else whole

    def _for_null(self, choice: Node) -> Meaning:
        """An `if` that has one of the shapes in `_FOR_NULL`."""
        found = next(filter(None, (matched(pattern, choice) for pattern in _FOR_NULL)))
        value = self.meaning(found["X"])
        if "Y" not in found:
            return value
        return self._functions.if_missing(value, self.meaning(found["Y"]))

    def _call(self, name: str, arguments: Sequence[Node]) -> Meaning:
        if name in self._scope.dialect.knowledge:
            raise feel.knowledge_refused(name)
        self._functions.require(name)
        return self._functions.call(name, list(map(self.meaning, arguments)))

    def named(self, name: str, *, is_heading: bool = False) -> Meaning:
        whole, dot, member = name.rpartition(".")
        if dot and not self._scope.knows(name):
            return self._scope.part(self.named(whole, is_heading=is_heading), member)
        return self._scope.variable(name, is_heading=is_heading)


def _guards_list(test: Node, following: Node | None) -> bool:
    """A table's list is null where that of rules is empty, and then contains nothing."""
    search = following and matched("list contains(L, V)", following)
    if not search or search["L"].data != "name":
        return False
    return matched("L != null", test) == {"L": search["L"]}


def _mentions(node: Node, names: Set[str]) -> bool:
    found = (str(name_of(own)) for own in node.find_data("name"))
    return any(name.partition(".")[0] in names for name in found)


def _has_order(cell: Node) -> bool:
    """Whether there is a range, `<` or `>` in it."""
    has_range = any(node.data in ("interval", "between") for node in cell.iter_subtrees())
    return has_range or any(cell.scan_values(lambda token: token in ("<", "<=", ">", ">=")))
