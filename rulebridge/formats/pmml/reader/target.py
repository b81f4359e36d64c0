"""The target field and the outputs: what the classes are, and that nothing else changes them."""

from rulebridge._support.diagnostics import quote
from rulebridge._support.xmltree import Element
from rulebridge.formats.pmml.reader.schema import content, shape
from rulebridge.formats.pmml.reader.values import number, value_of
from rulebridge.formats.reading.xml_file import XmlFile
from rulebridge.model import Counts, Target, Value


class TargetField:
    def __init__(self, file: XmlFile, model: Element, field: Element, *, dated: bool) -> None:
        self._file = file
        name, title = field.get("name"), model.get("modelName")
        # An export adds underscores to the name of a target that an attribute has too.
        self.name = title if title and _pads(name, title) else name
        for prior in model.findall("Targets", "Target", "TargetValue"):
            if "priorProbability" in prior.attributes:
                message = "prior probabilities, which stand in for no answer, are not supported"
                raise file.error(prior, message, "delete them")
        type = self._output_type(model) or field.get("dataType", "string")
        self._type = "date" if dated else type
        values = [v for v in field.findall("Value") if v.get("property", "valid") == "valid"]
        labels = (self.label(value, "value") for value in values)
        classes = tuple(dict.fromkeys(label for label in labels if label is not None))
        file.draft.target = Target(self.name, classes) if classes else None

    def _output_type(self, model: Element) -> str | None:
        """The type of our output `prediction`, which must be the class and no more."""
        outputs = model.findall("Output", "OutputField")
        classes = [o for o in outputs if o.get("feature", "predictedValue") == "predictedValue"]
        for output in outputs:
            if _pads(output.get("name"), "prediction"):
                passed_on = [[_unless_empty(source.get("name"))] for source in classes]
                if output not in classes and list(map(shape, content(output))) not in passed_on:
                    message = f"the output {quote(output.get('name'))} is not simply the class"
                    raise self._file.error(output, message, "make this change in the rules")
                return output.get("dataType") or None
        for output in outputs:
            if output.get("feature") in ("transformedValue", "decision"):
                message = "outputs that are worked out from the class are left out"
                self._file.caveat(output, message)
        return None

    def label(self, element: Element, attribute: str) -> Value | None:
        """None for empty text, which is no answer."""
        text = self._file.needed(element, attribute)
        return value_of(self._file, element, text, self._type) if text else None

    def counts(self, element: Element, attribute: str = "recordCount") -> Counts:
        shares = element.findall("ScoreDistribution")
        pairs = ((self.label(s, "value"), number(self._file, s, attribute)) for s in shares)
        return tuple((label, rows) for label, rows in pairs if label is not None)


def _pads(name: str, wanted: str) -> bool:
    return name.startswith(wanted) and not name.removeprefix(wanted).strip("_")


def _unless_empty(field: str) -> object:
    """The shape of the expression that turns the class "" into a missing value."""

    def call(function: str, *arguments: Element) -> Element:
        return Element("Apply", {"function": function}, 0, list(arguments))

    text = Element("FieldRef", {"field": field}, 0, [])
    zero = Element("Constant", {"dataType": "double"}, 0, [], "0")
    return shape(call("if", call("greaterThan", call("stringLength", text), zero), text))
