"""A decision table, as rows of conditions and results."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from rulebridge._support.diagnostics import LINE_END, quote
from rulebridge._support.xmltree import Element
from rulebridge.formats.dmn.reader.cells import Cell
from rulebridge.formats.dmn.reader.feel import FeelError, Node, literal, name_of, parse
from rulebridge.formats.dmn.reader.inputs import Inputs
from rulebridge.formats.dmn.vocabulary import EXPLANATIONS
from rulebridge.formats.reading.absorption import both, readable
from rulebridge.formats.reading.draft import Outcome
from rulebridge.formats.reading.xml_file import vocabulary
from rulebridge.model import Condition, Value
from rulebridge.model.tidy import ALWAYS

_LITERAL = "typeRef expressionLanguage / text"
_KNOWN = vocabulary(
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
        self.file.check(decision, _KNOWN)
        self.element = self.file.one(decision, "decisionTable")
        self.output = self.file.one(self.element, "output")
        self.columns = self.element.findall("input")
        self.rules = self.element.findall("rule")
        words = self.element.get("hitPolicy", "UNIQUE"), self.element.get("aggregation")
        self.policy = " ".join(words).strip()
        self._constants: dict[str, Value | None] = {}

    @contextmanager
    def at(self, element: Element) -> Iterator[None]:
        try:
            yield
        except FeelError as error:
            raise self.file.error(element, error.args[0], error.args[1]) from None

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
        with self.at(holder):
            return parse(self.text(holder))

    def constant(self, holder: Element) -> Value | None:
        if (text := self.text(holder) or "null") not in self._constants:
            with self.at(holder):
                self._constants[text] = literal(parse(text))
        return self._constants[text]

    def cells(self, rule: Element) -> tuple[list[Element], Element]:
        entries = rule.findall("inputEntry")
        if len(entries) != len(self.columns):
            message = f"this row has {len(entries)} input cells, and the table {len(self.columns)}"
            raise self.file.error(rule, message, "give it one for each column; `-` is no test")
        return entries, self.file.one(rule, "outputEntry")

    def condition(self, subject: Node, entry: Element) -> Condition:
        with self.at(entry):
            cell = Cell(self.inputs, subject, partial(self.file.caveat, entry))
            return cell.read(self.text(entry) or "-")

    def rows(self) -> list[Row]:
        subjects = list(map(self._subject, self.columns))
        known: list[dict[str, Condition]] = [{"-": ALWAYS} for _ in subjects]
        rows = []
        for rule in self.rules:
            entries, result = self.cells(rule)
            parts = []
            for subject, entry, seen in zip(subjects, entries, known, strict=True):
                if (text := self.text(entry)) not in seen:
                    seen[text] = readable(self.condition(subject, entry))
                parts.append(seen[text])
            rows.append(Row(rule, readable(both(parts)), self.constant(result)))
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
                self.inputs.attributes.setdefault(name := str(name_of(node)), name)
        return subject

    def comments(self, rule: Element) -> list[str]:
        """Our export repeats a rule's name in its description, which is what editors show."""
        text, name = rule.findtext("description"), rule.get("label")
        if name and f"{text}\n".startswith(f"{name}\n"):
            lines = LINE_END.split(text.removeprefix(name))[1:]
        else:
            lines = [line.strip() for line in text.strip().split("\n") if text.strip()]
            lines = lines[1:] if lines[:1] == [name] else lines
        notes = (entry.findtext("text").strip() for entry in rule.findall("annotationEntry"))
        own = (line for line in lines if line not in EXPLANATIONS.values())
        return [*self.file.take_comments(rule), *own, *filter(None, notes)]

    def outcome(self, rule: Element, label: Value, weight: int = 1) -> Outcome:
        name = rule.get("label") or None
        return Outcome(label, rule.line, self.comments(rule), name, weight=weight)
