"""The part of PMML that is read, and the checksums of our own export's functions and comments."""

from collections.abc import Mapping

from rulebridge._support.diagnostics import quote
from rulebridge._support.xmltree import Element
from rulebridge.formats.checksums import Checksums
from rulebridge.formats.pmml.vocabulary import HELPER_CHECKSUMS, element_checksum
from rulebridge.formats.reading.helpers import checksums_of_0_3
from rulebridge.formats.reading.xml_file import XmlFile, vocabulary

PREDICATES = "SimplePredicate SimpleSetPredicate CompoundPredicate True False"
EXPRESSIONS = "Constant FieldRef Apply NormDiscrete Discretize MapValues"
_MODEL = "modelName functionName algorithmName isScorable x-mathContext"
_PARTS = "MiningSchema Output ModelStats ModelExplanation Targets LocalTransformations"
_RULE = "recordCount nbCorrect"

KNOWN = vocabulary(
    {
        "DataDictionary": "numberOfFields / DataField Taxonomy",
        "DataField": "name displayName optype dataType taxonomy isCyclic / Value Interval",
        "Value": "value displayValue property /",
        "Interval": "closure leftMargin rightMargin /",
        "RuleSetModel": f"{_MODEL} / {_PARTS} ModelVerification RuleSet",
        "TreeModel": f"{_MODEL} missingValueStrategy missingValuePenalty noTrueChildStrategy"
        f" splitCharacteristic / {_PARTS} ModelVerification Node",
        "Scorecard": f"{_MODEL} initialScore useReasonCodes reasonCodeAlgorithm baselineScore"
        f" baselineMethod / {_PARTS} ModelVerification Characteristics",
        "Characteristics": "/ Characteristic",
        "Characteristic": "name reasonCode baselineScore / Attribute",
        "Attribute": f"reasonCode partialScore / {PREDICATES} ComplexPartialScore",
        "ComplexPartialScore": f"/ {EXPRESSIONS}",
        "Targets": "/ Target",
        "Target": "field optype castInteger min max rescaleConstant rescaleFactor / TargetValue",
        "MiningSchema": "/ MiningField",
        "MiningField": "name usageType optype importance outliers lowValue highValue"
        " missingValueReplacement missingValueTreatment invalidValueTreatment"
        " invalidValueReplacement /",
        "RuleSet": f"{_RULE} defaultScore defaultConfidence"
        " / RuleSelectionMethod ScoreDistribution SimpleRule CompoundRule",
        "RuleSelectionMethod": "criterion /",
        "SimpleRule": f"{_RULE} id score confidence weight / {PREDICATES} ScoreDistribution",
        "CompoundRule": f"/ {PREDICATES} SimpleRule CompoundRule",
        "Node": f"id score recordCount defaultChild"
        f" / {PREDICATES} Partition ScoreDistribution Node",
        "ScoreDistribution": "value recordCount confidence probability /",
        "SimplePredicate": "field operator value /",
        "SimpleSetPredicate": "field booleanOperator / Array",
        "CompoundPredicate": f"booleanOperator / {PREDICATES}",
        "True": "/",
        "False": "/",
        # Derived fields are checked as they are used.
        "DerivedField": f"name displayName optype dataType / {EXPRESSIONS} Value Interval",
        "Constant": "dataType missing /",
        "FieldRef": "field mapMissingTo /",
        "Apply": f"function mapMissingTo defaultValue invalidValueTreatment / {EXPRESSIONS}",
        "NormDiscrete": "field method value mapMissingTo /",
        "Discretize": "field mapMissingTo defaultValue dataType / DiscretizeBin",
        "DiscretizeBin": "binValue / Interval",
        "MapValues": "outputColumn mapMissingTo defaultValue dataType"
        " / FieldColumnPair InlineTable",
    },
    shared="/ Extension",
)
#: The models that are read, with the `functionName` that each must have.
_FUNCTIONS = {
    "RuleSetModel": "classification",
    "TreeModel": "classification",
    "Scorecard": "regression",
}
_NOT_MODELS = ("Header", "MiningBuildTask", "DataDictionary", "TransformationDictionary")


def the_model(file: XmlFile) -> Element:
    root = file.root
    if root.tag != "PMML":
        raise file.error(root, f"this is {quote(root.tag)}, not PMML", "check the file's format")
    if not file.needed(root, "version").startswith(("3", "4")):
        message = f"PMML {quote(root.get('version'))} is not supported"
        raise file.error(root, message, "save it as PMML 3 or 4")
    models = [child for child in root.children if child.tag not in (*_NOT_MODELS, "Extension")]
    if len(models) != 1:
        raise file.error(root, f"the file has {len(models)} models", "keep exactly one")
    (model,) = models
    if model.tag not in _FUNCTIONS:
        message = f"a {quote(model.tag)} is not a list of rules"
        raise file.error(model, message, "import a RuleSetModel, a Scorecard or a single TreeModel")
    if file.needed(model, "functionName") != _FUNCTIONS[model.tag]:
        message = f"this {model.tag} does {quote(model.get('functionName'))}"
        raise file.error(model, message, f"import one that does `{_FUNCTIONS[model.tag]}`")
    file.choice(model, "isScorable", "true", "1")
    file.check(file.one(root, "DataDictionary"))
    file.check(model)
    return model


def content(element: Element) -> list[Element]:
    return [child for child in element.children if child.tag != "Extension"]


def type_of(field: Element) -> str:
    return field.get("dataType") or ("double" if field.get("optype") == "continuous" else "string")


def listed(field: Element, property: str = "valid") -> list[str]:
    values = field.findall("Value")
    return [value.get("value") for value in values if value.get("property", "valid") == property]


def extensions(element: Element, name: str) -> list[str]:
    """The values of our own Extensions of one name."""
    return [
        child.get("value")
        for child in element.children
        if child.tag == "Extension"
        and child.get("name") == name
        and child.get("extender", "rulebridge") == "rulebridge"
    ]


def comments_on(file: XmlFile, element: Element) -> list[str]:
    return [*file.take_comments(element), *extensions(element, "comment")]


def is_dated(field: Element) -> bool:
    return type_of(field) == "string" and "date" in extensions(field, "type")


def dated_inputs(root: Element, functions: Mapping[str, Element]) -> set[str]:
    """The fields that our function `day` is given, which hold dates though their type is text."""
    if "day" not in functions or element_checksum(functions["day"]) != our_functions(root)["day"]:
        return set()
    calls = (own for own in root.walk() if own.get("function") == "day")
    return {text.get("field") for call in calls for text in call.findall("FieldRef")}


def pads(name: str, wanted: str) -> bool:
    """Whether `name` is `wanted`, perhaps with underscores after it."""
    return name.startswith(wanted) and not name.removeprefix(wanted).strip("_")


def is_export(root: Element) -> bool:
    return any(own.get("name") == "rulebridge" for own in root.findall("Header", "Application"))


def our_functions(root: Element) -> dict[str, str]:
    """The checksum of each function that is ours: in the file with this root, or in 0.3.0.

    A file defines only those that it needs, and a person may copy another from a second export.
    """
    return {name: own[0] for known in _checksums(root) for name, own in known.helpers.items()}


def drop_our_comments(root: Element) -> None:
    checksums = _checksums(root)

    def kept(comments: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(text for text in comments if not any(c.has_comment(text) for c in checksums))

    for element in root.walk():
        if element.above or element.closing:
            element.above, element.closing = kept(element.above), kept(element.closing)


def _checksums(root: Element) -> list[Checksums]:
    """Those of 0.3.0, those of today for an export, and then any that the file carries."""
    extensions = root.findall("Header", "Extension")
    carried = [each.get("value") for each in extensions if each.get("name") == "checksums"]
    if is_export(root):
        carried.insert(0, HELPER_CHECKSUMS)
    return [checksums_of_0_3("pmml", policy=""), *map(Checksums.read, carried)]
