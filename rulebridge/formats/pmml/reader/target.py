"""The target field, and the classes that rules give for it."""

from rulebridge._support.diagnostics import quote
from rulebridge._support.xmltree import Element
from rulebridge.formats import tags
from rulebridge.formats.pmml.reader.schema import comments_on, content, extensions, is_dated, pads
from rulebridge.formats.pmml.reader.values import number, value_of
from rulebridge.formats.pmml.vocabulary import element_checksum
from rulebridge.formats.reading.decisions import Outcome
from rulebridge.formats.reading.xml_file import XmlFile
from rulebridge.model import Counts, Kind, Target, Value


class TargetField:
    """What the answers are. The outputs must not change them."""

    def __init__(self, file: XmlFile, model: Element, field: Element | None) -> None:
        """A Scorecard need not have a field for its score."""
        self._file = file
        name = field.get("name") if field else _score_name(model)
        # An export adds underscores to the name of a target that an attribute has too.
        titles = (file.draft.target.name if file.draft.target else "", model.get("modelName"))
        self.name = next((title for title in titles if title and pads(name, title)), name)
        if model.tag == "Scorecard" or field is None:
            self.type = self._output_type(model) or (field.get("dataType") if field else "")
            file.draft.target = Target(self.name, (), Kind.NUMBER)
            return
        for prior in model.findall("Targets", "Target", "TargetValue"):
            if "priorProbability" in prior.attributes:
                message = "prior probabilities, which stand in for no answer, are not supported"
                raise file.error(prior, message, "delete them")
        type = self._output_type(model) or field.get("dataType", "string")
        self.type = "date" if is_dated(field) else type
        values = [v for v in field.findall("Value") if v.get("property", "valid") == "valid"]
        labels = (self.label(value, "value") for value in values)
        classes = tuple(dict.fromkeys(label for label in labels if label is not None))
        file.draft.list_classes(self.name, classes)

    def _output_type(self, model: Element) -> str | None:
        """The type of our output `prediction`, which must be the answer and no more."""
        outputs = model.findall("Output", "OutputField")
        classes, answer = _answers(model), "score" if model.tag == "Scorecard" else "class"
        for output in outputs:
            if pads(output.get("name"), "prediction"):
                passed_on = [[_unless_empty(source.get("name"))] for source in classes]
                if (
                    output not in classes
                    and list(map(element_checksum, content(output))) not in passed_on
                ):
                    message = f"the output {quote(output.get('name'))} is not simply the {answer}"
                    raise self._file.error(output, message, "make this change in the rules")
                return output.get("dataType") or None
        for output in outputs:
            if output.get("feature") in ("transformedValue", "decision"):
                message = f"outputs that are worked out from the {answer} are left out"
                self._file.caveat(output, message)
        return None

    def label(self, element: Element, attribute: str) -> Value | None:
        """None for empty text, which is no answer."""
        text = self._file.needed(element, attribute)
        return value_of(self._file, element, text, self.type) if text else None

    def counts(self, element: Element, attribute: str = "recordCount") -> Counts:
        shares = element.findall("ScoreDistribution")
        pairs = ((self.label(s, "value"), number(self._file, s, attribute)) for s in shares)
        return tuple((label, rows) for label, rows in pairs if label is not None)

    def outcome(self, rule: Element, *parts: Element) -> Outcome | None:
        """None for a rule that gives no answer. `parts` are derived fields that belong to it."""
        if (label := self.label(rule, "score")) is None:
            return None
        comments = [line for element in (*parts, rule) for line in comments_on(self._file, element)]
        return Outcome(
            label,
            (*parts, rule)[0].line,
            [*tags.escaped(comments), *extensions(rule, "tag")],
            rule.get("id") or None,
            self.counts(rule),
            locked="true" in extensions(rule, "locked"),
        )

    def fallback(self, rule_set: Element) -> Outcome | None:
        label = self.label(rule_set, "defaultScore") if rule_set.get("defaultScore") else None
        return None if label is None else Outcome(label, rule_set.line)


def _unless_empty(field: str) -> str:
    """The checksum of the expression that turns the class "" into a missing value."""

    def call(function: str, *arguments: Element) -> Element:
        return Element("Apply", {"function": function}, 0, list(arguments))

    text = Element("FieldRef", {"field": field}, 0, [])
    zero = Element("Constant", {"dataType": "double"}, 0, [], "0")
    return element_checksum(call("if", call("greaterThan", call("stringLength", text), zero), text))


def _score_name(model: Element) -> str:
    return next((output.get("name") for output in _answers(model)), "") or "score"


def _answers(model: Element) -> list[Element]:
    outputs = model.findall("Output", "OutputField")
    return [o for o in outputs if o.get("feature", "predictedValue") == "predictedValue"]
