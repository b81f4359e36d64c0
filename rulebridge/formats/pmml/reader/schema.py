"""The part of PMML that is read, and the fixed pieces of our own export."""

import re
from functools import cache

from rulebridge._support.diagnostics import quote
from rulebridge._support.files import resource
from rulebridge._support.xmltree import Element, parse_xml
from rulebridge.formats.pmml.writer import MAX_TERMS, export_pmml
from rulebridge.formats.reading.xml_file import XmlFile, vocabulary
from rulebridge.language import parse_model

PREDICATES = "SimplePredicate SimpleSetPredicate CompoundPredicate True False"
EXPRESSIONS = "Constant FieldRef Apply NormDiscrete Discretize MapValues"
_MODEL = "modelName functionName algorithmName isScorable x-mathContext"
_PARTS = "MiningSchema Output ModelStats ModelExplanation Targets LocalTransformations"
_RULE = "recordCount nbCorrect"

_KNOWN = vocabulary(
    {
        "DataDictionary": "numberOfFields / DataField Taxonomy",
        "DataField": "name displayName optype dataType taxonomy isCyclic / Value Interval",
        "Value": "value displayValue property /",
        "Interval": "closure leftMargin rightMargin /",
        "RuleSetModel": f"{_MODEL} / {_PARTS} ModelVerification RuleSet",
        "TreeModel": f"{_MODEL} missingValueStrategy missingValuePenalty noTrueChildStrategy"
        f" splitCharacteristic / {_PARTS} ModelVerification Node",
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
_NOT_MODELS = ("Header", "MiningBuildTask", "DataDictionary", "TransformationDictionary")


def check(file: XmlFile, element: Element) -> None:
    file.check(element, _KNOWN)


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
    if model.tag not in ("RuleSetModel", "TreeModel"):
        message = f"a {quote(model.tag)} is not a list of rules"
        raise file.error(model, message, "import a RuleSetModel or a single TreeModel")
    if file.needed(model, "functionName") != "classification":
        message = f"this model does {quote(model.get('functionName'))}, and rules give a class"
        raise file.error(model, message, "import a classification model")
    file.choice(model, "isScorable", "true", "1")
    check(file, file.one(root, "DataDictionary"))
    check(file, model)
    return model


def content(element: Element) -> list[Element]:
    return [child for child in element.children if child.tag != "Extension"]


def shape(element: Element) -> object:
    """An element apart from layout, the order of attributes and the spelling of numbers."""
    text: str | float = element.text.strip()
    if re.fullmatch(r"-?[0-9]++\.?[0-9]*", element.text.strip()):
        text = float(text)
    return element.tag, element.attributes, text, list(map(shape, content(element)))


@cache
def our_functions() -> dict[str, object]:
    """The shape of each function that an export defines, taken from one that needs them all."""
    cells = [f"x{n} = true" for n in range(MAX_TERMS)]
    rules = [f"exemplar ({', '.join(cells[: n + 1])}) then a" for n in range(MAX_TERMS)]
    text = "\n".join(["policy closest", *rules, "if day = 2024-01-31 then a"])
    root, _ = parse_xml(export_pmml(parse_model(text)))
    functions = root.findall("TransformationDictionary", "DefineFunction")
    return {function.get("name"): shape(function) for function in functions}


def drop_our_comments(root: Element) -> None:
    templates = (resource("templates", f"pmml/{name}.j2") for name in ("base", "vote", "closest"))
    ours = [found.split() for found in re.findall("<!--(.*?)-->", "".join(templates))]
    for element in root.walk():
        if element.above or element.closing:
            element.above = tuple(text for text in element.above if text.split() not in ours)
            element.closing = tuple(text for text in element.closing if text.split() not in ours)
