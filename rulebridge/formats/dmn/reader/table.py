"""A decision table, as rows of conditions and results."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

from rulebridge._support.diagnostics import LINE_END, quote
from rulebridge._support.xmltree import Element
from rulebridge.formats.dmn.reader.feel import (
    Node,
    call_of,
    is_literal,
    is_rounded,
    literal,
    name_of,
    parse,
    parts,
)
from rulebridge.formats.dmn.reader.inputs import Inputs, description
from rulebridge.formats.dmn.vocabulary import EXPLANATIONS
from rulebridge.formats.reading.absorption import readable
from rulebridge.formats.reading.decisions import Outcome
from rulebridge.formats.reading.lowering import Connective, compare_sum, lower
from rulebridge.formats.reading.source import Misfit
from rulebridge.formats.reading.xml_file import vocabulary
from rulebridge.model import (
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
from rulebridge.model.tidy import ALWAYS, NEVER, both, complement, negation, tidy

_LITERAL = "typeRef expressionLanguage / text"
KNOWN = vocabulary(
    {
        "decision": "name / question allowedAnswers variable informationRequirement"
        " authorityRequirement supportedObjective impactedPerformanceIndicator decisionMaker"
        " decisionOwner usingProcess usingTask decisionTable",
        "decisionTable": "typeRef hitPolicy aggregation preferredOrientation outputLabel"
        " / input output annotation rule",
        "input": "/ inputExpression inputValues",
        "output": "name typeRef / outputValues defaultOutputEntry",
        "rule": "/ inputEntry outputEntry annotationEntry",
        **dict.fromkeys(["inputExpression", "defaultOutputEntry"], _LITERAL),
        **dict.fromkeys(["inputEntry", "outputEntry"], _LITERAL),
    },
    shared="id label / description extensionElements",
)
_CONNECTIVES = {
    "conjunction": Connective.AND,
    "disjunction": Connective.OR,
    "negation": Connective.NOT,
}
_SIMPLER = "compare inputs with constants, or add the result to the data as a column"
_TRUE = Node("true", [])


@dataclass(frozen=True)
class Row:
    element: Element
    condition: Condition
    result: Value | None


class Table:
    def __init__(self, inputs: Inputs, decision: Element) -> None:
        self.inputs, self.file = inputs, inputs.file
        if not decision.find("decisionTable"):
            message = f"the decision {quote(decision.get('name'))} is not a decision table"
            raise self.file.error(decision, message, "import a decision that is one")
        self.file.check(decision)
        self.element = self.file.one(decision, "decisionTable")
        self.output = self.file.one(self.element, "output")
        self.columns = self.element.findall("input")
        self.rules = self.element.findall("rule")
        words = self.element.get("hitPolicy", "UNIQUE"), self.element.get("aggregation")
        self.policy = " ".join(words).strip()
        self._constants: dict[str, Value | None] = {}

    def text(self, holder: Element) -> str:
        language = holder.get("expressionLanguage") or self.file.root.get("expressionLanguage")
        if language and "feel" not in language.lower():
            message = f"the language {quote(language)} is not supported"
            raise self.file.error(holder, message, "write this in FEEL")
        texts = [child for child in holder.children if child.tag == "text"]
        if len(texts) > 1 or (texts[0].children if texts else holder.text.strip()):
            raise self.file.error(holder, "this is not plain text", "put it in one `text` element")
        return texts[0].text.strip() if texts else ""

    def expression(self, holder: Element) -> Node:
        with self.file.source.at(holder.line):
            return parse(self.text(holder))

    def constant(self, holder: Element) -> Value | None:
        if (text := self.text(holder) or "null") not in self._constants:
            with self.file.source.at(holder.line):
                self._constants[text] = literal(parse(text))
        return self._constants[text]

    def cells(self, rule: Element) -> tuple[list[Element], Element]:
        entries = rule.findall("inputEntry")
        if len(entries) != len(self.columns):
            message = f"this row has {len(entries)} input cells, and the table {len(self.columns)}"
            raise self.file.error(rule, message, "give it one for each column; `-` is no test")
        return entries, self.file.one(rule, "outputEntry")

    def condition(self, subject: Node, entry: Element) -> Condition:
        with self.file.source.at(entry.line):
            cell = _InputEntry(self.inputs, subject, partial(self.file.caveat, entry))
            return cell.read(self.text(entry) or "-")

    def rows(self) -> list[Row]:
        subjects = list(map(self._subject, self.columns))
        # For each column, the conditions of the texts that it has had. Tables repeat them a lot.
        known: list[dict[str, Condition]] = [{"-": ALWAYS} for _ in subjects]
        rows = []
        for rule in self.rules:
            entries, result = self.cells(rule)
            conditions = []
            for subject, entry, seen in zip(subjects, entries, known, strict=True):
                if (text := self.text(entry)) not in seen:
                    seen[text] = readable(self.condition(subject, entry))
                conditions.append(seen[text])
            rows.append(Row(rule, readable(both(conditions)), self.constant(result)))
        return rows

    def _subject(self, column: Element) -> Node:
        holder = self.file.one(column, "inputExpression")
        # A variable's name may hold a word of FEEL's own, as in `Years in business`.
        if (text := " ".join(self.text(holder).split())) in self.inputs.attributes:
            subject = Node("name", [text])
        else:
            subject = self.expression(holder)
        if (variable := name_of(subject)) is not None:
            self.inputs.add_column(variable, column, holder)
        elif not self.file.root.find("inputData"):
            for node in subject.find_data("name"):
                name = str(name_of(node))
                self.inputs.attributes.setdefault(name, name)
        return subject

    def comments(self, rule: Element) -> list[str]:
        """Our export repeats a rule's name in its description, which is what editors show."""
        text, name = rule.findtext("description"), rule.get("label")
        if name and f"{text}\n".startswith(f"{name}\n"):
            lines = LINE_END.split(text.removeprefix(name))[1:]
        else:
            lines = description(rule)
            lines = lines[1:] if lines[:1] == [name] else lines
        notes = (entry.findtext("text").strip() for entry in rule.findall("annotationEntry"))
        own = (line for line in lines if line not in EXPLANATIONS.values())
        return [*self.file.take_comments(rule), *own, *filter(None, notes)]

    def outcome(self, rule: Element, label: Value, weight: int = 1) -> Outcome:
        name = rule.get("label") or None
        return Outcome(label, rule.line, self.comments(rule), name, weight=weight)


class _InputEntry:
    """Reads one cell. Null is equal or unequal to a value, and has no order.

    Each method gives the rows for which something is true or, if false is `wanted`, false.
    """

    def __init__(self, inputs: Inputs, column: Node, caveat: Callable[[str], None]) -> None:
        self._inputs, self._column, self._caveat = inputs, column, caveat
        #: The attributes that are compared with null, and with "".
        self._with_null: set[str] = set()
        self._with_empty: set[str] = set()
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
        if self._ordered - self._with_null:
            self._caveat(
                "an order test inside `not` or on `?` does not hold for null, as in the DMN "
                "standard; in some engines it does"
            )
        if names := self._with_empty - self._with_null:
            message = f'{quote(min(names))} is compared with "", which rules cannot tell from null'
            raise Misfit(message, 'test for both, as in `null, ""`')
        for name in self._with_null - self._with_empty:
            if self._inputs.domains.get(name) in (Domain.TEXT, None):
                self._caveat("rules take empty text for null too, where this table does not")
        return condition

    def _any(self, subject: Node, tests: list[Node], wanted: bool) -> Condition:
        if not wanted and all(map(is_literal, tests)):
            return complement(tidy(self._any(subject, tests, True)))
        return lower(Connective.OR, tests, wanted, partial(self._test, subject))

    def _test(self, subject: Node, test: Node, wanted: bool) -> Condition:
        """`subject in test`."""
        if test.data == "unary":
            return self._compare(subject, Op(parts(test)[0]), parts(test)[1], wanted)
        if test.data in ("tests", "list"):
            return self._any(subject, parts(test), wanted)
        if test.data == "interval":
            start, low, _, high, end = parts(test)
            low_op = Op.GE if start == "[" else Op.GT
            high_op = Op.LE if end == "]" else Op.LT
            condition = self._range(subject, [(low_op, low), (high_op, high)], wanted)
            if cast(Any, literal(low)) > literal(high):
                message = "this range runs backwards, and engines do not agree on what that means"
                raise Misfit(message, "put the lower end first")
            return condition
        if is_literal(test):
            return self._compare(subject, Op.EQ, test, wanted)
        asks = any(name_of(node) == "?" for node in test.iter_subtrees())
        if subject is self._column and (subject == _TRUE or asks):
            return self._truth(test, wanted)
        if (name := name_of(test)) is not None:
            raise Misfit(f"{quote(name)} is not a constant", "put text in double quotes")
        raise Misfit("this is no test of its column", "write `?` for the column's value")

    def _range(self, subject: Node, ends: list[tuple[Op, Node]], wanted: bool) -> Condition:
        def within(end: tuple[Op, Node], wanted: bool) -> Condition:
            return self._compare(subject, *end, wanted)

        return lower(Connective.AND, ends, wanted, within)

    def _truth(self, node: Node, wanted: bool) -> Condition:
        own = parts(node)
        match node.data:
            case word if word in _CONNECTIVES:
                return lower(_CONNECTIVES[word], own, wanted, self._truth)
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
        raise Misfit("rules cannot work out this expression", _SIMPLER)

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
            raise Misfit("only numbers and dates have an order here", "list the values")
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
        if value is None:
            self._with_null.add(name)
            return Missing(name)
        if value == "":
            self._with_empty.add(name)
            return NEVER
        return OneOf(name, (canonical(value),))

    def _attribute(self, subject: Node, value: Value | None) -> str:
        if (variable := name_of(subject)) is None:
            raise Misfit("rules cannot work out this expression", _SIMPLER)
        return self._inputs.compared(variable, value)

    def _sum(self, terms: list[Node], op: Op, bound: Value) -> Condition:
        members = list(map(self._term, terms))
        if not isinstance(bound, int | float):
            raise Misfit("a sum is compared with a date", "compare it with a number")
        return compare_sum(members, op, bound)

    def _term(self, term: Node) -> Member:
        """`if condition then weight else 0`, which is never null."""
        if term.data == "choice":
            test, then, otherwise = parts(term)
            weight, zero = literal(then), literal(otherwise)
            if type(weight) is int and weight > 0 and type(zero) is int and zero == 0:
                return Member(self._truth(test, True), weight)
        help = "write each like `if age > 30 then 2 else 0`, with a whole number"
        raise Misfit("rules cannot add these terms", help)
