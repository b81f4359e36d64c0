"""CLIPS, as the shell or inside clipspy. Both run one batch file in a process of their own."""

import re
import sys
from collections.abc import Sequence
from typing import Any, ClassVar

from rulebridge._support.templating import render
from rulebridge.formats.clips.writer.names import Names
from rulebridge.formats.clips.writer.productions import Clips
from rulebridge.formats.running.engine import Answer, Engine, absent, absent_program
from rulebridge.model import Model, Row, Value

#: The driver prints this line after loading the code, and after each row.
_MARK = "rulebridge: done"
#: CLIPS carries on after an error, and only prints it: `[ARGACCES5] Function > expected ...`.
_COMPLAINT = re.compile(r"\[[A-Z]{5,}\d+\] ")
#: They end an answer, a slot in it, and a value in that. No exported text holds them.
_END, _SLOT_END, _ITEM_END = "\x1e", "\x1d", "\x1f"
#: A line that starts the dialogue or tries the rules out. `load` accepts no commands.
_COMMAND = re.compile(
    r"\((main|set-current-module|reset|run|facts|agenda|watch|exit)( [^()]*)?\)"
    r"|\(assert \(case( \([^()]*\))*\)\)"
)
_MODULE = re.compile(r"^\(defmodule\s+([^\s()]+)", re.MULTILINE)
_TEMPLATE = re.compile(r"\(deftemplate\s+(?:\S+::)?case\s.*?(?=\n\(|\Z)", re.DOTALL)
_SLOT = re.compile(r"\((?:multi)?slot\s+([^\s()]+)")
_SYMBOLS = {"nil": None, "TRUE": True, "FALSE": False}


class _Clips(Engine):
    #: It runs `driver.bat`.
    command: ClassVar[tuple[str, ...]]
    largest_integer = 2**63 - 1

    def takes(self, value: Value) -> bool:
        return not Clips.forbidden.search(str(value))

    def execute(self, model: Model, code: str, rows: Sequence[Row]) -> list[Answer]:
        names = None if model.is_classifier else Names(model)
        write = names or Clips(model)
        given = _given(names, code) if names else {}
        results = [*given.values(), *names.probability.values()] if names else [write.target]
        code = _without_final_commands(code)
        driver = render(
            "engines/clips.j2",
            rows=len(rows),
            slots=list(write.slot.values()),
            results=results,
            module=["MAIN", *_MODULE.findall(code.partition("(deftemplate case")[0])][-1],
            mark=_MARK,
            end=_END,
            slot_end=_SLOT_END,
            item_end=_ITEM_END,
            may_tie=_may_tie(model, code),
        )
        cells = [row.get(name) for row in rows for name in write.slot]
        # The driver knows the symbols `absent`, `nan`, `inf` and `-inf`.
        lines = ["absent\n" if cell is None else f"{write.literal(cell)}\n" for cell in cells]
        self.write_files({"rules.clp": code, "driver.bat": driver})
        self.write_files({"rows.txt": "".join(lines), "answers.txt": ""})
        # At the end of its input the shell prompts for ever, should the driver be cut short.
        done = self.call(*self.command, stdin="(exit)\n")
        # Version 6.30 prints errors with the output, and later ones apart from it.
        printed, errors = (said.split(f"{_MARK}\n") for said in (done.stdout, done.stderr))
        if len(printed) == 1:
            raise self.failure(f"{done.stderr}{done.stdout}" or "it stopped while loading the code")
        loading, *complaints = map(_complaint, errors if len(errors) > 1 else printed)
        if loading:
            raise self.failure(loading)
        answers = (self.folder / "answers.txt").read_bytes().split(_END.encode())[:-1]
        return [
            Answer(error=complaint)
            if complaint
            else _answer(answer.decode(errors="replace"), names, list(given))
            for answer, complaint in zip(answers, complaints, strict=False)
        ]


class ClipsPy(_Clips):
    title = "clipspy"
    install = "install it with `pip install clipspy`"
    command = (sys.executable, "-c", "import clips; clips.Environment().batch_star('driver.bat')")

    def lacks(self) -> str | None:
        return "the Python package clipspy" if absent("clips") else None


class ClipsShell(_Clips):
    title = "CLIPS"
    install = "install it from clipsrules.net, or with `apt-get install clips`"
    command = ("clips", "-f2", "driver.bat")

    def lacks(self) -> str | None:
        return absent_program("clips")


def _without_final_commands(code: str) -> str:
    lines = code.split("\n")
    while lines and (not lines[-1].strip() or _COMMAND.fullmatch(lines[-1].strip())):
        lines.pop()
    return "\n".join(lines) + "\n"


def _given(names: Names, code: str) -> dict[str, str]:
    """The results that have a slot. A step that was imported from a global or a fact has none."""
    template = _TEMPLATE.search(code)
    slots = {names.target, *_SLOT.findall(template[0] if template else "")}
    return {name: slot for name, slot in names.result.items() if slot in slots}


def _complaint(said: str) -> str | None:
    found = _COMPLAINT.search(said)
    return said[found.start() :].strip() if found else None


def _may_tie(model: Model, code: str) -> bool:
    """Whether two rules whose order matters may have the same salience."""
    if "(deciding " in code:
        places = re.findall(r"\(salience\s+(-?\d+)\)\s*\)\s*\(deciding\s+(\S+)\)", code)
        return len(set(places)) < len(re.findall(r"(?:\)|defrule\s+\S+)\s*\(deciding\s", code))
    first_decides = model.policy.is_ordered and not model.policy.is_graded
    saliences = set(re.findall(r"\(salience\s+(-?\d+)", code))
    return first_decides and len(saliences) < code.count("(defrule")


def _answer(written: str, names: Names | None, given: Sequence[str]) -> Answer:
    """A classifier has no `names`."""
    slots = [slot.split(_ITEM_END)[:-1] for slot in written.split(_SLOT_END)[:-1]]
    if not slots:
        return Answer(error="the case was no longer a fact after the rules had run")
    if ["SYMBOL ERROR"] in slots:
        return Answer(error="the rules answered ERROR: a value has the wrong type")
    held = [list(map(_value, items)) for items in slots]
    if names is None:
        return Answer(_single(held[0]))
    values = {
        name: items if names.is_list(name) else _single(items)
        for name, items in zip(given, held, strict=False)
    }
    shares = dict(zip(names.probability, map(_single, held[len(values) :]), strict=True))
    known = {label: share for label, share in shares.items() if share is not None}
    return Answer(values[names.chain.main.name], probabilities=known or None, values=values)


def _single(items: list[Any]) -> Any:
    return items[0] if len(items) == 1 else items


def _value(written: str) -> Value | None:
    kind, _, text = written.partition(" ")
    match kind:
        case "INTEGER":
            return int(text)
        case "FLOAT":
            return float(text)
        case "SYMBOL":
            return _SYMBOLS.get(text, text)
    return text
