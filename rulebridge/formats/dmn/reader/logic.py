"""The boxes that hold a decision's logic: tables, literal expressions and contexts."""

from rulebridge._support.diagnostics import quote
from rulebridge._support.xmltree import Element
from rulebridge.formats.dmn.reader.expressions import read_expression
from rulebridge.formats.dmn.reader.feel import knowledge_refused, unsupported
from rulebridge.formats.dmn.reader.inputs import variable_of
from rulebridge.formats.dmn.reader.meanings import Context, Meaning
from rulebridge.formats.dmn.reader.scope import Scope
from rulebridge.formats.dmn.reader.table import Table
from rulebridge.formats.reading.draft import Local
from rulebridge.formats.reading.xml_file import vocabulary

_BOXES = (
    "decisionTable literalExpression context invocation conditional list"
    " relation functionDefinition for some every filter"
)
_LITERAL = "typeRef expressionLanguage / text"
KNOWN = vocabulary(
    {
        "decision": "name / question allowedAnswers variable informationRequirement"
        " knowledgeRequirement authorityRequirement supportedObjective decisionMaker decisionOwner"
        f" impactedPerformanceIndicator usingProcess usingTask {_BOXES}",
        "decisionTable": "typeRef hitPolicy aggregation preferredOrientation outputLabel"
        " / input output annotation rule",
        "input": "/ inputExpression inputValues",
        "output": "name typeRef / outputValues defaultOutputEntry",
        "rule": "/ inputEntry outputEntry annotationEntry",
        **dict.fromkeys(["inputExpression", "defaultOutputEntry", "literalExpression"], _LITERAL),
        **dict.fromkeys(["inputEntry", "outputEntry"], _LITERAL),
        "context": "typeRef / contextEntry",
        "contextEntry": f"/ variable {_BOXES}",
    },
    shared="id label / description extensionElements",
)


def read_logic(holder: Element, scope: Scope, name: Local) -> Meaning:
    """What the box in a decision or an entry gives. If that takes a step, it gets this name."""
    steps, boxes = scope.steps, _boxes_in(holder)
    if len(boxes) != 1:
        message = f"{quote(name)} has {'more than one' if boxes else 'no'} table or expression"
        raise steps.file.error(holder, message, "give it exactly one")
    box = steps.element = boxes[0]
    with steps.file.source.at(box.line):
        match box.tag:
            case "literalExpression":
                return steps.define(name, read_expression(scope, box))
            case "decisionTable":
                return Table(scope, box, holder.find("variable")).read(steps.open(name, box.line))
            case "context":
                return _context(box, scope, name)
            case "invocation":
                raise knowledge_refused(box.findtext("literalExpression", "text").strip())
        raise unsupported(f"a boxed {quote(box.tag)}")


def _context(box: Element, scope: Scope, name: Local) -> Meaning:
    """Each entry can use those above it. A last one without a name is the result."""
    members: dict[str, Meaning] = {}
    inner, entries = scope.beside(members), box.findall("contextEntry")
    for entry in entries:
        if variable := entry.find("variable"):
            key = variable_of(variable)
            members[key] = read_logic(entry, inner, Local(key or f"{name}_part"))
        elif entry is not entries[-1]:
            raise scope.steps.file.error(entry, "this entry has no name", "name it, or put it last")
        elif _boxes_in(entry):
            return read_logic(entry, inner, name)
    return Context(members)


def _boxes_in(holder: Element) -> list[Element]:
    return [child for child in holder.children if child.tag in _BOXES.split()]
