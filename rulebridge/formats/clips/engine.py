"""CLIPS, as the shell or inside clipspy. Both run one batch file in a process of their own."""

import re
import sys
from collections.abc import Sequence
from typing import ClassVar

from rulebridge._support.templating import render
from rulebridge.formats.clips.writer import START
from rulebridge.formats.clips.writer.productions import Clips
from rulebridge.formats.running.engine import Answer, Engine, absent, absent_program
from rulebridge.model import Model, Row, Value

#: The driver prints this line after loading the code, and after each row.
_MARK = "rulebridge: done"
#: CLIPS carries on after an error, and only prints it: `[ARGACCES5] Function > expected ...`.
_COMPLAINT = re.compile(r"\[[A-Z]{5,}\d+\] ")
#: Ends each answer. No exported class holds it.
_END = "\x1e"
_SYMBOLS = {"nil": None, "TRUE": True, "FALSE": False}


class _Clips(Engine):
    #: It runs `driver.bat`.
    command: ClassVar[tuple[str, ...]]
    largest_integer = 2**63 - 1

    def takes(self, value: Value) -> bool:
        return not Clips.forbidden.search(str(value))

    def execute(self, model: Model, code: str, rows: Sequence[Row]) -> list[Answer]:
        write = Clips(model)
        saliences = set(re.findall(r"\(salience\s+(-?\d+)", code))
        # Only where the first rule to fire decides can equal saliences change the answer.
        first_decides = model.policy.is_ordered and not model.policy.is_graded
        code = code.rstrip().removesuffix(f"\n{START}") + "\n"
        driver = render(
            "engines/clips.j2",
            rows=len(rows),
            slots=list(write.slot.values()),
            target=write.target,
            mark=_MARK,
            end=_END,
            may_tie=first_decides and len(saliences) < code.count("(defrule"),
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
            Answer(error=complaint) if complaint else _answer(answer.decode(errors="replace"))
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


def _complaint(said: str) -> str | None:
    found = _COMPLAINT.search(said)
    return said[found.start() :].strip() if found else None


def _answer(written: str) -> Answer:
    kind, _, text = written.partition(" ")
    match kind:
        case "INTEGER":
            return Answer(int(text))
        case "FLOAT":
            return Answer(float(text))
        case "SYMBOL" if text == "ERROR":
            return Answer(error="the rules answered ERROR: a value has the wrong type")
        case "SYMBOL":
            return Answer(_SYMBOLS.get(text, text))
        case "":
            return Answer(error="the case was no longer a fact after the rules had run")
    return Answer(text)
