"""What a name stands for at some place in a DMN file."""

from __future__ import annotations

import re
from collections import ChainMap
from collections.abc import Mapping, Set
from dataclasses import dataclass, replace
from typing import Any

from rulebridge._support.diagnostics import nearest, quote, suggest
from rulebridge._support.xmltree import Element
from rulebridge.formats.dmn.reader import feel
from rulebridge.formats.dmn.reader.feel import Node, Spellings, unsupported
from rulebridge.formats.dmn.reader.meanings import Context, Meaning, Steps, Unusable
from rulebridge.formats.reading.source import Misfit
from rulebridge.model.formulas import Reference

#: What Camunda's other languages share with FEEL: a name or a constant, perhaps in `${..}`.
_PLAIN = re.compile(r"""(?:[$#]\{\s*)?([\w.]+|-[\d.]+|"[^"\\$]*"|'[^"'\\$]*')(?:\s*\})?""")


@dataclass(frozen=True)
class Dialect:
    """How a file spells its names."""

    is_camunda: bool
    #: Whether a name needs no inputData to be an input.
    takes_any_name: bool
    spellings: Spellings
    #: The names that may follow a dot.
    members: Set[str]
    #: The names of the business knowledge models.
    knowledge: Set[str]


@dataclass(frozen=True)
class Scope:
    """The names that hide the inputs."""

    steps: Steps
    dialect: Dialect
    names: Mapping[str, Meaning]

    def beside(self, names: dict[str, Meaning]) -> Scope:
        """With more names, to which the caller may go on adding."""
        outer: Any = self.names
        return replace(self, names=ChainMap(names, outer))

    def text(self, holder: Element) -> str:
        """The FEEL in an element."""
        file = self.steps.file
        texts = [child for child in holder.children if child.tag == "text"]
        if len(texts) > 1 or (texts[0].children if texts else holder.text.strip()):
            raise file.error(holder, "this is not plain text", "put it in one `text` element")
        text = texts[0].text.strip() if texts else ""
        language = holder.get("expressionLanguage") or file.root.get("expressionLanguage")
        is_feel = not language or bool(re.search("(?<!b-)feel", language.lower()))
        # In another language, an input cell is a whole condition.
        may_be_plain = self.dialect.is_camunda and (is_feel or holder.tag != "inputEntry")
        if may_be_plain and (plain := _PLAIN.fullmatch(text)):
            return f'"{plain[1][1:-1]}"' if plain[1].startswith("'") else plain[1]
        if not is_feel and text not in ("", "-"):
            message = f"the language {quote(language)} is not supported"
            raise file.error(holder, message, "write this in FEEL")
        return text

    def parse(self, holder: Element, start: str = "expression") -> Node:
        dialect = self.dialect

        def is_in_scope(name: str) -> bool:
            return self.knows(name) or name in dialect.members or name in dialect.knowledge

        text = self.text(holder)
        if text in ("", "-"):
            text = "-" if start == "cell" else "null"
        with self.steps.file.source.at(holder.line):
            return feel.parse(dialect.spellings.masked(text, is_in_scope), start)

    def knows(self, name: str) -> bool:
        return name in self.names or name in self.steps.inputs.nodes

    def variable(self, name: str, *, is_heading: bool = False) -> Meaning:
        """Tools do not all declare the variable that heads a column."""
        steps, inputs = self.steps, self.steps.inputs
        if name in self.names:
            return self.names[name]
        if name not in inputs.nodes:
            self._check_undeclared(name, is_heading=is_heading)
            if not is_heading and name not in inputs and name == self.text(steps.element):
                message = f"{quote(name)} is taken for an input; text would have double quotes"
                steps.file.note(steps.element, message)
        return self._input(inputs.attribute(name))

    def _check_undeclared(self, name: str, *, is_heading: bool) -> None:
        if " instance of " in name:
            raise unsupported("`instance of`")
        if self.dialect.takes_any_name and name != "?":
            return
        if any(name == own.get("name") for own in self.steps.file.root.findall("decision")):
            message = f"the decision {quote(name)} is used here, but is not among the requirements"
            raise Misfit(message, "draw an arrow from it to this decision")
        if not is_heading or name == "?":
            close = nearest(name, [*self.names, *self.steps.inputs.nodes])
            raise Misfit(
                f"{quote(name)} is not a constant, an input or a required decision",
                f"did you mean {quote(close)}?" if close else "put text in double quotes",
            )

    def _input(self, attribute: str) -> Meaning:
        if attribute in self.steps.given:
            message = f"{quote(attribute)} is an input here, and an output of another decision"
            raise Misfit(message, "require that decision, or rename one of the two")
        type = self.steps.inputs.other_type(attribute)
        return Unusable(attribute, type) if type else Reference(attribute)

    def part(self, whole: Meaning, name: str) -> Meaning:
        """`whole.name`. An input without a type may have any part."""
        inputs = self.steps.inputs
        known: Mapping[str, object]
        match whole:
            case Context(members) if name in members:
                return members[name]
            case Context(members):
                known = members
            case Unusable(attribute, "context"):
                known = inputs.parts(attribute)
                if name in known or not known:
                    return self._input(inputs.part(attribute, name))
            case Unusable():
                raise unsupported(f"a part of {whole.noun.rstrip(',')}")
            case Reference(attribute) if attribute in inputs and not self.steps.domain(whole):
                return self._input(inputs.part(attribute, name))
            case _:
                raise unsupported(f"the property {quote(name)} of this value")
        raise Misfit(f"there is no part {quote(name)} here", suggest(name, known, "parts"))
