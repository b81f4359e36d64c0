"""DMN 1.1 to 1.5: one decision, with the decisions that it uses."""

from collections.abc import Mapping

from rulebridge._support.diagnostics import quote, suggest
from rulebridge._support.xmltree import Element
from rulebridge.formats.dmn.reader.exported import (
    Otherwise,
    add_probability,
    is_probability,
    otherwise_in,
)
from rulebridge.formats.dmn.reader.graph import Graph, step_name, title_of
from rulebridge.formats.dmn.reader.inputs import description, has_tags, variable_of
from rulebridge.formats.dmn.reader.logic import KNOWN, read_logic
from rulebridge.formats.dmn.reader.meanings import Collected, Context, Meaning, Steps
from rulebridge.formats.dmn.reader.scope import Scope
from rulebridge.formats.dmn.reader.table import Table
from rulebridge.formats.dmn.reader.votes import Vote, vote_in
from rulebridge.formats.dmn.vocabulary import NOTES
from rulebridge.formats.reading.draft import Local
from rulebridge.formats.reading.source import Source
from rulebridge.formats.reading.xml_file import XmlFile
from rulebridge.model import Decision, Model
from rulebridge.model.formulas import Reference

__all__ = ["read_dmn"]

#: How several decisions of an export make one step, if they do.
_Shape = Vote | Otherwise | None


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
        self._dialect = self._graph.dialect()
        #: For each decision that is needed, those that it uses.
        self._uses: dict[Element, list[Element]] = {}
        #: What each decision that has been read gives.
        self._results: dict[Element, Meaning] = {}

    def model(self) -> Model:
        file, graph, steps = self._file, self._graph, self._steps
        draft, wanted = file.draft, file.source.target
        named = graph.named(wanted)
        main = named or graph.final()
        is_main_of_export = steps.is_export and main is graph.final()
        # A test case in a tag may name any step.
        has_cases = any(isinstance(s, Decision) and s.expectations for s in draft.tagged.values())
        takes_all = is_main_of_export or has_cases
        self._uses = graph.in_order(graph.decisions if takes_all else self._around(main))
        shapes = {node: self._shape(node) for node in self._uses}
        helpers = self._only_helpers(shapes) - {main}

        names = {node: Local(step_name(node, steps.inputs)) for node in self._uses}
        if wanted:
            self._check_target(wanted, named, len(graph.decisions) - len(helpers))
        if wanted and named:
            names[main] = Local(wanted)
        steps.taken.update(map(str, names.values()))
        if (is_main_of_export or not named) and not any(map(has_tags, graph.decisions)):
            steps.classifier = names[main]
        draft.tagged = {name: own for name, own in draft.tagged.items() if name in steps.taken}
        header = [*file.take_comments(file.root, inner=False), *description(file.root)]
        draft.header += [line for line in header if line not in NOTES.values()]

        for node, shape in shapes.items():
            if node not in helpers:
                self._read(node, shape, names[node], is_main=node is main)
        name = self._main_step(main, names[main])
        draft.footer += file.take_comments(file.root)
        for node in (main, *(shape.helpers if (shape := shapes[main]) else ())):
            draft.footer += [line for t in node.findall("decisionTable") for line in description(t)]
        model = draft.finish_at(name)
        return model.pruned if takes_all and not is_main_of_export else model

    def _check_target(self, wanted: str, named: Element | None, decisions: int) -> None:
        """Only in a file of one decision may the target be a new name for it."""
        if named is None and decisions > 1:
            help = suggest(wanted, map(title_of, self._graph.decisions), "decisions")
            raise self._file.error(self._file.root, f"there is no decision {quote(wanted)}", help)
        later_outputs = named.findall("decisionTable", "output")[1:] if named else []
        if named and wanted != title_of(named) and wanted in map(variable_of, later_outputs):
            message = f"{quote(wanted)} is an output of the decision {quote(title_of(named))}"
            raise self._file.error(named, message, "name the decision as the target")

    def _around(self, main: Element) -> list[Element]:
        """A decision, with the one that gives its probability in an export."""
        others = filter(is_probability, self._graph.decisions if self._steps.is_export else ())
        return [main, *(own for own in others if main in self._graph.required(own))]

    def _shape(self, decision: Element) -> _Shape:
        found = vote_in(decision, self._uses)
        if found is None and self._steps.is_export:
            return otherwise_in(decision, self._uses[decision])
        return found

    def _only_helpers(self, shapes: Mapping[Element, _Shape]) -> set[Element]:
        """The decisions that are read as a part of another, and that nothing else uses."""
        helpers = {own for shape in shapes.values() if shape for own in shape.helpers}
        for node in reversed(self._uses):
            if node not in helpers:
                own = shape.helpers if (shape := shapes[node]) else []
                used = (other for part in (node, *own) for other in self._uses[part])
                helpers -= set(used) - set(own)
        return helpers

    def _read(self, node: Element, shape: _Shape, name: Local, *, is_main: bool) -> None:
        file, steps = self._file, self._steps
        file.check(node)
        steps.owner, steps.element = variable_of(node) or name, node
        comments = file.take_comments(node, inner=False)
        comments += [] if has_tags(node) else description(node)
        if is_main:
            file.draft.header += comments
        else:
            steps.comments[name] = comments
        with file.source.at(node.line):
            if steps.is_export and is_probability(node):
                add_probability(node, self._scope(node))
                return
            if isinstance(shape, Vote):
                result = shape.read(steps.open(name, node.line), self._table)
            elif isinstance(shape, Otherwise):
                step = steps.open(name, node.line)
                result = shape.read(step, self._table(shape.hits), self._scope(node))
            else:
                result = read_logic(node, self._scope(node), name)
            # A decision that only repeats another name is a step all the same.
            is_copy = isinstance(result, Reference) and result.attribute is not name
            self._results[node] = steps.step(name, result) if is_copy else result

    def _table(self, decision: Element) -> Table:
        self._file.check(decision)
        table = self._file.one(decision, "decisionTable")
        return Table(self._scope(decision), table, decision.find("variable"))

    def _scope(self, decision: Element) -> Scope:
        """An input hides an output of the same name, and a nearer decision a further one."""
        names: dict[str, Meaning] = {}
        used = [other for other in reversed(self._uses[decision]) if other in self._results]
        for other in used:
            result = self._results[other]
            for output in self._graph.outputs_of(other):
                own = result.members[output] if isinstance(result, Context) else result
                if output not in self._steps.inputs.variables:
                    names[output] = own
        for other in used:
            whole = self._graph.names_of(other)
            outputs = self._graph.outputs_of(other) if self._dialect.is_camunda else []
            names |= {name: self._results[other] for name in whole if name not in outputs}
        return Scope(self._steps, self._dialect, names)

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
