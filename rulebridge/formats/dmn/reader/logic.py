"""The boxes that hold a decision's logic: tables, expressions, contexts and invocations."""

from collections.abc import Mapping
from functools import partial

from rulebridge._support.diagnostics import quote, suggest
from rulebridge._support.xmltree import Element
from rulebridge.formats.dmn.reader.expressions import read_expression
from rulebridge.formats.dmn.reader.feel import one_space, unsupported
from rulebridge.formats.dmn.reader.meanings import Cases, Context, Items, Knowledge, Meaning, Steps
from rulebridge.formats.dmn.reader.scope import Dialect, Scope
from rulebridge.formats.dmn.reader.table import Table, variable_of
from rulebridge.formats.reading.draft import Local
from rulebridge.formats.reading.source import Misfit
from rulebridge.formats.reading.xml_file import vocabulary
from rulebridge.model.formulas import Absent
from rulebridge.model.tidy import ALWAYS

_BOXES = (
    "decisionTable literalExpression context invocation conditional list"
    " relation functionDefinition for some every filter"
)
_LITERAL = "typeRef expressionLanguage / text"
_REQUIREMENTS = "variable knowledgeRequirement authorityRequirement"
KNOWN = vocabulary(
    {
        "decision": f"name / question allowedAnswers informationRequirement {_REQUIREMENTS}"
        " supportedObjective impactedPerformanceIndicator decisionMaker decisionOwner usingProcess"
        f" usingTask {_BOXES}",
        "businessKnowledgeModel": f"name / encapsulatedLogic {_REQUIREMENTS}",
        "encapsulatedLogic": f"typeRef kind / formalParameter {_BOXES}",
        "decisionTable": "typeRef hitPolicy aggregation preferredOrientation outputLabel"
        " / input output annotation rule",
        "input": "/ inputExpression inputValues",
        "output": "name typeRef / outputValues defaultOutputEntry",
        "rule": "/ inputEntry outputEntry annotationEntry",
        **dict.fromkeys(["inputExpression", "defaultOutputEntry", "literalExpression"], _LITERAL),
        **dict.fromkeys(["inputEntry", "outputEntry"], _LITERAL),
        "context": "typeRef / contextEntry",
        "contextEntry": f"/ variable {_BOXES}",
        "invocation": "typeRef / literalExpression binding",
        "binding": f"/ parameter {_BOXES}",
        "conditional": "typeRef / if then else",
        **dict.fromkeys(["if", "then", "else", "list"], f"typeRef / {_BOXES}"),
    },
    shared="id label / description extensionElements",
)


class Logic:
    def __init__(self, steps: Steps, dialect: Dialect) -> None:
        self._steps, self._file = steps, steps.file
        models = steps.file.root.findall("businessKnowledgeModel")
        #: What every expression can use besides the inputs.
        self.scope = Scope(steps, dialect, {variable_of(m): self._knowledge(m) for m in models})
        self._being_called: set[Element] = set()

    def read(self, holder: Element, scope: Scope, name: Local) -> Meaning:
        """What the box in an element gives. If that takes a step, the step gets this name."""
        meaning = self._meaning(holder, scope, name)
        with self._file.source.at(self._steps.element.line):
            return self._steps.define(name, meaning)

    def _meaning(self, holder: Element, scope: Scope, name: Local) -> Meaning:
        boxes = _boxes_in(holder)
        if len(boxes) != 1:
            what = f"the {holder.tag} {quote(name)}" if holder.get("name") else f"this {holder.tag}"
            message = f"{what} has {'more than one' if boxes else 'no'} table or expression"
            raise self._file.error(holder, message, "give it exactly one")
        return self._box(boxes[0], scope, name, holder.find("variable"))

    def _box(self, box: Element, scope: Scope, name: Local, variable: Element | None) -> Meaning:
        steps, part = self._steps, f"{name}_part"
        steps.element = box
        steps.budget.spend(box)
        with self._file.source.at(box.line):
            match box.tag:
                case "literalExpression":
                    return read_expression(scope, box)
                case "decisionTable":
                    return Table(scope, box, variable).read(steps.open(name, box.line))
                case "context":
                    return self._context(box, scope, name)
                case "invocation":
                    return self._invocation(box, scope, name)
                case "list":
                    return Items([self._box(b, scope, Local(part), None) for b in _boxes_in(box)])
                case "conditional":
                    test, then, otherwise = (
                        self._meaning(self._file.one(box, tag), scope, Local(part))
                        for tag in ("if", "then", "else")
                    )
                    return Cases([(steps.truth(test).true, then), (ALWAYS, otherwise)])
            raise unsupported(f"a boxed {quote(box.tag)}")

    def _context(self, box: Element, scope: Scope, name: Local) -> Meaning:
        """Each entry can use those above it. A last one without a name is the result."""
        members: dict[str, Meaning] = {}
        inner, entries = scope.beside(members), box.findall("contextEntry")
        for entry in entries:
            if variable := entry.find("variable"):
                key = variable_of(variable)
                members[key] = self.read(entry, inner, Local(key or f"{name}_part"))
            elif entry is not entries[-1]:
                raise self._file.error(entry, "this entry has no name", "name it, or put it last")
            elif _boxes_in(entry):
                return self._meaning(entry, inner, name)
        return Context(members)

    def _invocation(self, box: Element, scope: Scope, name: Local) -> Meaning:
        called = one_space(scope.text(self._file.one(box, "literalExpression")))
        function = scope.names.get(called)
        if not isinstance(function, Knowledge):
            message = f"{quote(called)} is not a business knowledge model in this file"
            raise Misfit(message, "put its logic into this decision")
        arguments = {}
        for binding in filter(_boxes_in, box.findall("binding")):
            parameter = variable_of(self._file.one(binding, "parameter"))
            arguments[parameter] = self.read(binding, scope, Local(parameter))
        return function.call(arguments, name)

    def _knowledge(self, model: Element) -> Knowledge:
        parameters = list(map(variable_of, model.findall("encapsulatedLogic", "formalParameter")))
        return Knowledge(parameters, partial(self._call, model, parameters))

    def _call(
        self, model: Element, parameters: list[str], arguments: Mapping[str, Meaning], name: Local
    ) -> Meaning:
        """Each call gets its own copy of the model's steps. A missing argument is null."""
        called = quote(model.get("name"))
        if model in self._being_called:
            raise unsupported(f"{called}, which calls itself")
        for key in arguments:
            if key not in parameters:
                help = suggest(key, parameters, "parameters")
                raise Misfit(f"{called} has no parameter {quote(key)}", help)
        self._file.check(model)
        logic = self._file.one(model, "encapsulatedLogic")
        if (kind := logic.get("kind", "FEEL")) != "FEEL":
            raise unsupported(f"{called}, which is a function in {kind}")
        given = {k: self._steps.define(Local(k), arguments.get(k, Absent())) for k in parameters}
        self._being_called.add(model)
        result = self.read(logic, self.scope.beside(given), name)
        self._being_called.remove(model)
        return result


def _boxes_in(holder: Element) -> list[Element]:
    return [child for child in holder.children if child.tag in _BOXES.split()]
