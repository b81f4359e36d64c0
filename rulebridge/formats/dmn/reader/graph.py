"""A file's decisions: which one is wanted, what it needs, and by which names it knows those."""

from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter

from rulebridge._support.diagnostics import listing, quote
from rulebridge._support.xmltree import Element
from rulebridge.formats.dmn.reader.feel import Spellings, one_space
from rulebridge.formats.dmn.reader.inputs import Inputs, is_export, variable_of
from rulebridge.formats.dmn.reader.scope import Dialect
from rulebridge.formats.dmn.reader.table import stand_in
from rulebridge.formats.reading.xml_file import XmlFile

#: The elements whose names stand after a dot, or hold only inside one decision.
_MEMBERS = ("itemComponent", "output")
_NAMED = (*_MEMBERS, "inputData", "decision", "businessKnowledgeModel", "variable")


class Graph:
    def __init__(self, file: XmlFile) -> None:
        self._file, root = file, file.root
        self.decisions = root.findall("decision")
        self._by_id = {decision.get("id"): decision for decision in self.decisions}
        makers = {key for element in root.walk() for key in element.attributes}
        makers.update([root.get("namespace"), root.get("exporter").lower()])
        self._is_camunda = any("camunda" in own for own in makers) and not is_export(root)
        platforms = (v for k, v in root.attributes.items() if k.endswith("}executionPlatform"))
        #: "Camunda Platform" is Camunda 7, and "Camunda Cloud" is Camunda 8.
        self._platform = next(platforms, "")

    def dialect(self) -> Dialect:
        root = self._file.root
        named = [element for element in root.walk() if element.tag in _NAMED]
        entries = (own.find("variable") for own in root.walk() if own.tag == "contextEntry")
        members = [*(own for own in named if own.tag in _MEMBERS), *filter(None, entries)]
        return Dialect(
            is_camunda=self._is_camunda,
            takes_any_name=self._is_camunda or not root.findall("inputData", "variable"),
            spellings=Spellings(map(variable_of, named)),
            members=set(map(variable_of, members)),
            knowledge=set(map(variable_of, root.findall("businessKnowledgeModel"))),
        )

    def named(self, wanted: str | None) -> Element | None:
        """The decision that has this name or, failing that, this id or output."""
        for names_of in (_titles, _keys, _output_names):
            found = [own for own in self.decisions if wanted and one_space(wanted) in names_of(own)]
            if len(found) == 1:
                return found[0]
            if found and names_of is _titles:
                help = f"name one by its id: {listing(quote(own.get('id')) for own in found)}"
                raise self._file.error(found[1], f"two decisions are called {quote(wanted)}", help)
        return None

    def final(self) -> Element:
        """The decision that no other requires. In an export, that is not always the main one."""
        root = self._file.root
        if is_export(root) and self.decisions:
            main_id = root.get("id").removesuffix("-rules") + "-decision"
            return self._by_id.get(main_id, self.decisions[-1])
        needed = {_id_in(link) for decision in self.decisions for link in _links(decision)}
        finals = [decision for decision in self.decisions if decision.get("id") not in needed]
        # If all are required, there is a circle, which is reported later.
        finals = finals or self.decisions[-1:]
        if not finals:
            raise self._file.error(root, "the file has no decision", "check its format")
        if len(finals) > 1:
            help = f"name one as the target: {listing(map(quote, map(title_of, finals)), 30)}"
            raise self._file.error(root, f"the file has {len(finals)} final decisions", help)
        return finals[0]

    def required(self, decision: Element) -> list[Element]:
        for link in _links(decision):
            if _id_in(link) not in self._by_id:
                message = f"the required decision {quote(link.get('href'))} is not in this file"
                raise self._file.error(link, message, "copy it into the file, or make it an input")
        return [self._by_id[_id_in(link)] for link in _links(decision)]

    def used(self, decision: Element) -> list[Element]:
        """The required decisions that it mentions. Camunda 7 also passes on their own."""
        visible = dict.fromkeys(self.required(decision))
        waiting = list(visible) if self._is_camunda and self._platform != "Camunda Cloud" else []
        for other in waiting:
            further = [own for own in self.required(other) if own not in visible]
            visible |= dict.fromkeys(further)
            waiting += further
        if not visible:
            return []
        texts = {own.text for own in decision.walk() if own.tag == "text"}
        texts.update(map(stand_in, decision.findall("decisionTable", "input")))
        code = one_space(" ".join(texts))
        return [
            other
            for other in visible
            if any(name in code for name in (*self.names_of(other), *self.outputs_of(other)))
        ]

    def names_of(self, decision: Element) -> list[str]:
        """What stands for its whole result. Without a variable, Camunda 8 goes by the id."""
        variables = list(map(variable_of, decision.findall("variable")))
        if not self._is_camunda:
            variables.append(variable_of(decision))
        elif not variables and self._platform != "Camunda Platform":
            variables.append(decision.get("id"))
        return list(filter(None, variables))

    def outputs_of(self, decision: Element) -> list[str]:
        """Camunda 7 passes on each output under its own name."""
        return [] if self._platform == "Camunda Cloud" else _output_names(decision)

    def in_order(self, wanted: Sequence[Element]) -> dict[Element, list[Element]]:
        """These and all that they use, each after those and with a list of them."""
        uses: dict[Element, list[Element]] = {}
        waiting = list(wanted)
        while waiting:
            if (decision := waiting.pop()) not in uses:
                uses[decision] = self.used(decision)
                waiting += uses[decision]
        try:
            TopologicalSorter(uses).prepare()
        except CycleError as error:
            circle = error.args[1]
            names = " -> ".join(quote(own.get("name")) for own in circle)
            message = f"these decisions require each other: {names}"
            raise self._file.error(circle[0], message, "remove one of the requirements") from None
        in_the_file = sorted(uses, key=lambda decision: decision.line)
        return {decision: uses[decision] for decision in _used_first(in_the_file, uses)}


def _used_first(
    decisions: Sequence[Element], uses: dict[Element, list[Element]]
) -> Iterator[Element]:
    """As near to the given order as that allows."""
    done: set[Element] = set()
    waiting = list(reversed(decisions))
    while waiting:
        if unread := [other for other in uses[waiting[-1]] if other not in done]:
            waiting += reversed(unread)
        elif (decision := waiting.pop()) not in done:
            done.add(decision)
            yield decision


def step_name(decision: Element, inputs: Inputs) -> str:
    """A table goes by its first output if it has several or, as in Camunda, has no variable."""
    outputs = decision.findall("decisionTable", "output")
    variable = decision.find("variable")
    if outputs and variable_of(outputs[0]) and (len(outputs) > 1 or not variable):
        return inputs.own_name(outputs[0])
    if variable and variable_of(variable) not in ("", variable_of(decision)):
        return variable_of(variable)
    return inputs.own_name(decision) or decision.get("id") or "class"


def title_of(decision: Element) -> str:
    return decision.get("name") or decision.get("id")


def _links(decision: Element) -> list[Element]:
    return decision.findall("informationRequirement", "requiredDecision")


def _id_in(link: Element) -> str:
    return link.get("href").rpartition("#")[2]


def _titles(node: Element) -> list[str]:
    return [variable_of(node), one_space(node.get("label"))]


def _keys(node: Element) -> list[str]:
    return [node.get("id"), *map(variable_of, node.findall("variable"))]


def _output_names(node: Element) -> list[str]:
    return list(filter(None, map(variable_of, node.findall("decisionTable", "output"))))
