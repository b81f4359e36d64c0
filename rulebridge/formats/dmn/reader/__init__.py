"""DMN 1.1 to 1.5: one decision, with the decisions and business knowledge models that it uses."""

from rulebridge._support.diagnostics import quote
from rulebridge._support.xmltree import Element
from rulebridge.formats.dmn.reader.expressions import Scope
from rulebridge.formats.dmn.reader.graph import Graph, step_name
from rulebridge.formats.dmn.reader.inputs import description
from rulebridge.formats.dmn.reader.logic import KNOWN, Logic
from rulebridge.formats.dmn.reader.meanings import Collected, Context, Knowledge, Meaning, Steps
from rulebridge.formats.dmn.reader.table import Table, variable_of
from rulebridge.formats.dmn.reader.votes import add_votes, totals_of
from rulebridge.formats.reading.draft import Local
from rulebridge.formats.reading.source import Source
from rulebridge.formats.reading.xml_file import XmlFile
from rulebridge.model import Model
from rulebridge.model.formulas import Reference

__all__ = ["read_dmn"]


def read_dmn(source: Source) -> Model:
    file = XmlFile(source, KNOWN)
    root = file.root
    if root.tag != "definitions" or "/DMN/" not in file.namespace:
        message = f"this is {quote(root.tag)} in the namespace {quote(file.namespace)}, not DMN"
        raise file.error(root, message, "check the file's format")
    return _Decisions(file).model()


class _Decisions:
    def __init__(self, file: XmlFile) -> None:
        self._file, self._graph, self._steps = file, Graph(file), Steps(file)
        self._logic = Logic(self._steps, self._graph.dialect())
        #: What each decision that has been read gives.
        self._results: dict[Element, Meaning] = {}

    def model(self) -> Model:
        file, graph, steps = self._file, self._graph, self._steps
        draft, wanted = file.draft, file.source.target
        named = graph.named(wanted)
        # An export also holds the steps that its main decision does not need.
        whole = graph.finals() if steps.is_export and len(draft.tagged) > 1 else []
        main = named or (whole[-1] if whole else graph.final())
        is_final = named is None or named in (whole or graph.finals())[-1:]
        draft.header += [*file.take_comments(file.root, inner=False), *description(file.root)]
        self._uses = graph.in_order([*whole, main] if is_final else [main])
        names = {node: Local(step_name(node)) for node in self._uses}
        if wanted and named and wanted not in graph.outputs_of(named)[1:]:
            names[main] = Local(wanted)
        steps.taken.update(map(str, names.values()))
        steps.classifier = names[main] if is_final and not whole else None
        if not whole:
            draft.tagged = {n: own for n, own in draft.tagged.items() if n in steps.taken}
        self._totals = {node: totals_of(node, used) for node, used in self._uses.items()}
        counted = {total for totals in self._totals.values() for total in totals.values()}
        for node, used in self._uses.items():
            counted.difference_update(set(used) - set(self._totals[node].values()))
        for node in self._uses:
            if node not in counted:
                self._read(node, names[node], is_main=node is main)
        name = self._main_step(main, names[main])
        draft.footer += file.take_comments(file.root)
        draft.footer += [line for own in main.findall("decisionTable") for line in description(own)]
        return draft.finish_at(name)

    def _read(self, node: Element, name: Local, *, is_main: bool) -> None:
        file, steps = self._file, self._steps
        file.check(node)
        steps.owner, steps.element = variable_of(node) or name, node
        comments = [*file.take_comments(node, inner=False), *description(node)]
        if is_main:
            file.draft.header += comments
        else:
            steps.comments[name] = comments
        with file.source.at(node.line):
            if node.tag == "businessKnowledgeModel":
                result = self._call_on_inputs(node, name)
            elif totals := self._totals[node]:
                tables = {label: self._table(own) for label, own in totals.items()}
                last = Table(
                    self._logic.scope, file.one(node, "decisionTable"), node.find("variable")
                )
                result = add_votes(steps.open(name, last.element.line), last, tables)
            else:
                result = self._logic.read(node, self._scope(node), name)
            # A decision that only repeats another name is a step all the same.
            is_copy = isinstance(result, Reference) and result.attribute is not name
            self._results[node] = steps.step(name, result) if is_copy else result

    def _table(self, decision: Element) -> Table:
        self._file.check(decision)
        return Table(self._scope(decision), self._file.one(decision, "decisionTable"))

    def _scope(self, decision: Element) -> Scope:
        """An input hides an output of the same name, and a nearer decision a further one."""
        names: dict[str, Meaning] = {}
        used = self._uses[decision][::-1]
        for other in used:
            result = self._results[other]
            for output in self._graph.outputs_of(other):
                if output not in self._steps.inputs.variables:
                    names[output] = (
                        result.members[output] if isinstance(result, Context) else result
                    )
        for other in used:
            whole = self._graph.names_of(other)
            outputs = self._graph.outputs_of(other) if self._logic.scope.dialect.is_camunda else []
            names |= {name: self._results[other] for name in whole if name not in outputs}
        return self._logic.scope.beside(names)

    def _call_on_inputs(self, model: Element, name: Local) -> Meaning:
        """As the target, a business knowledge model has its parameters for inputs."""
        scope = self._logic.scope
        parameters = {
            variable_of(p): p for p in model.findall("encapsulatedLogic", "formalParameter")
        }
        self._steps.inputs.nodes = parameters
        function = scope.names[variable_of(model)]
        assert isinstance(function, Knowledge)
        return function.call({key: scope.named(key) for key in parameters}, name)

    def _main_step(self, main: Element, name: Local) -> str:
        """Of several outputs or entries, the first is the target."""
        result = self._results[main]
        while isinstance(result, Context) and result.members:
            result = next(iter(result.members.values()))
        if isinstance(result, Collected):
            return result.name
        if isinstance(result, Reference) and result.attribute in self._steps.made:
            return result.attribute
        with self._file.source.at(self._steps.element.line):
            return self._steps.step(Local(name), result).attribute
