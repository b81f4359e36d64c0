"""CLIPS, as the shell or inside clipspy. Both run one batch file in a process of their own."""

import re
import shutil
import subprocess
import sys
from abc import abstractmethod
from collections.abc import Sequence

from rulebridge._support.templating import render
from rulebridge.formats.clips.writer import START
from rulebridge.formats.clips.writer.productions import Clips
from rulebridge.formats.running.engine import Answer, Engine, Row, absent
from rulebridge.model import FIRST, Model, Value

#: The driver prints this line after loading the code, and after each row.
_MARK = "rulebridge: done"
#: CLIPS carries on after an error, and only prints it: `[ARGACCES5] Function > expected ...`.
_COMPLAINT = re.compile(r"\[[A-Z]{5,}\d+\] ")
#: Ends each answer. No exported class holds it.
_END = "\x1e"
_SYMBOLS = {"nil": None, "TRUE": True, "FALSE": False}


class _Clips(Engine):
    def takes(self, value: Value) -> bool:
        return not Clips.forbidden.search(str(value))

    def execute(self, model: Model, code: str, rows: Sequence[Row]) -> list[Answer]:
        write, saliences = Clips(model), set(re.findall(r"\(salience\s+(-?\d+)", code))
        code = code.rstrip().removesuffix(f"\n{START}") + "\n"
        driver = render(
            "engines/clips.j2",
            rows=len(rows),
            slots=list(write.slot.values()),
            target=write.target,
            mark=_MARK,
            end=_END,
            may_tie=model.policy is FIRST and len(saliences) < code.count("(defrule"),
        )
        cells = "".join(f"{_cell(write, row.get(name))}\n" for row in rows for name in write.slot)
        files = {"rules.clp": code, "driver.bat": driver, "rows.txt": cells, "answers.txt": ""}
        for name, text in files.items():
            (self.folder / name).write_bytes(text.encode())
        done = self.drive()
        # Version 6.30 prints errors with the output, and later ones apart from it.
        printed, errors = (said.split(f"{_MARK}\n") for said in (done.stdout, done.stderr))
        if len(printed) == 1:
            raise self.failure(f"{done.stderr}{done.stdout}" or "it stopped while loading the code")
        loading, *complaints = map(_complaint, errors if errors[1:] else printed)
        if loading:
            raise self.failure(loading)
        *answers, _ = (self.folder / "answers.txt").read_bytes().split(_END.encode())
        return [
            Answer(error=complaint) if complaint else _answer(answer.decode(errors="replace"))
            for answer, complaint in zip(answers, complaints, strict=False)
        ]

    @abstractmethod
    def drive(self) -> subprocess.CompletedProcess[str]:
        """Run `driver.bat`."""


class ClipsPy(_Clips):
    title = "clipspy"
    install = "install it with `pip install clipspy`"

    def lacks(self) -> str | None:
        return absent("clips") and "the Python package clipspy"

    def drive(self) -> subprocess.CompletedProcess[str]:
        script = "import clips; clips.Environment().batch_star('driver.bat')"
        return self.call(sys.executable, "-c", script)


class ClipsShell(_Clips):
    title = "CLIPS"
    install = "install it from clipsrules.net, or with `apt-get install clips`"

    def lacks(self) -> str | None:
        return None if shutil.which("clips") else "the program clips"

    def drive(self) -> subprocess.CompletedProcess[str]:
        # At the end of its input the shell prompts for ever, should the driver be cut short.
        return self.call("clips", "-f2", "driver.bat", stdin="(exit)\n")


def _cell(write: Clips, cell: Value | None) -> str:
    """The driver knows the symbols `absent`, `nan`, `inf` and `-inf`."""
    if cell is None:
        return "absent"
    return write.literal(float(cell) if isinstance(cell, int) and abs(cell) >= 2**63 else cell)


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
