"""SWI-Prolog and GNU Prolog. One driver, in their common syntax, reads rows and writes answers."""

import json
import math
import re
import subprocess
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from rulebridge._support.templating import render
from rulebridge.formats.prolog.vocabulary import prefix_in
from rulebridge.formats.prolog.writer import GNU_INTEGERS
from rulebridge.formats.prolog.writer.goals import term
from rulebridge.formats.running.engine import Answer, Engine, absent_program
from rulebridge.model import Attribute, Domain, Model, Row, Value
from rulebridge.model.scalars import TRUTH_WORDS

#: The driver prints this between loading the code and running it.
_LOADED = "rulebridge: loaded"


class _Prolog(Engine):
    program: ClassVar[str]
    #: Both engines carry on after a clause that they cannot load, and only say so.
    complaint: ClassVar[re.Pattern[str]]
    largest_integer = GNU_INTEGERS - 1

    def lacks(self) -> str | None:
        return absent_program(self.program)

    def takes(self, value: Value) -> bool:
        return "\0" not in str(value)

    def execute(self, model: Model, code: str, rows: Sequence[Row]) -> list[Answer]:
        prefix, target = prefix_in(code), term(model.name)
        driver = render(
            "engines/prolog.j2", loaded=_LOADED, model=model, prefix=prefix, target=target
        )
        self.write_files({"rules.pl": code, "driver.pl": driver})
        self.write_files({"rows.pl": "".join(map(_row, rows)), "answers.txt": ""})
        done = self.drive(rows)
        loading = "".join(said.partition(_LOADED)[0] for said in (done.stdout, done.stderr))
        if found := self.complaint.search(loading):
            raise self.failure(loading[found.start() :])
        if _LOADED not in done.stdout:
            raise self.failure(f"it stopped while loading the code\n{loading}")
        lines = (self.folder / "answers.txt").read_bytes().splitlines()
        return [self._answer(line.decode(errors="replace"), model) for line in lines]

    @abstractmethod
    def drive(self, rows: Sequence[Row]) -> subprocess.CompletedProcess[str]:
        """Load the driver and call `rulebridge_main`."""

    def text(self, codes: list[int]) -> str:
        """The atom that has these character codes."""
        return "".join(map(chr, codes))

    def _answer(self, line: str, model: Model) -> Answer:
        if not line.startswith("["):
            return Answer(error=line.strip())
        label, rule, pairs, shares = json.loads(line, object_hook=lambda x: self.text(x["codes"]))
        target = model.gives[0]
        if rule is not None:
            rule = (
                list(map(str, rule))
                if model.policy.is_collecting and isinstance(rule, list)
                else str(rule)
            )
        values = None
        if pairs is not None:
            found = {str(name): value for name, value in pairs}
            results = (model.chain.attribute[name] for name in model.chain.results)
            given = (own for own in results if str(own.name) in found)
            values = {str(own.name): _result(found[str(own.name)], own) for own in given}
        probabilities = {_result(own, target): share for own, share in shares or ()}
        return Answer(_result(label, target), rule, probabilities or None, values=values)


class SwiProlog(_Prolog):
    title = "SWI-Prolog"
    install = "install it from swi-prolog.org, or with `apt-get install swi-prolog-nox`"
    program = "swipl"
    complaint = re.compile(r"^(ERROR|Warning):", re.MULTILINE)

    def drive(self, rows: Sequence[Row]) -> subprocess.CompletedProcess[str]:
        goal = "consult(driver), rulebridge_main, halt(0)"
        # In the C locale it does not start in a folder whose name is beyond ASCII.
        env = {} if str(self.folder).isascii() else {"LC_ALL": "C.UTF-8"}
        return self.call(self.program, "-q", "-f", "none", "-g", goal, "-t", "halt(1)", env=env)


class GnuProlog(_Prolog):
    title = "GNU Prolog"
    install = "install it from gprolog.org, or with `apt-get install gprolog`"
    program = "gprolog"
    complaint = re.compile(
        r"^(\S+:\d[-:\d]* )?(warning|(syntax |fatal )?error):|^compilation failed",
        re.MULTILINE | re.IGNORECASE,
    )

    def drive(self, rows: Sequence[Row]) -> subprocess.CompletedProcess[str]:
        # Atoms are never collected. The code keeps the default room, and the rows get their own.
        cells = (cell for row in rows for cell in row.values())
        atoms = {str(cell) for cell in cells if not isinstance(cell, int | float)}
        goal = "consult(driver), rulebridge_main ; true"
        room = {"MAX_ATOM": str(32_768 + len(atoms))}
        return self.call(self.program, "--init-goal", goal, "--init-goal", "halt", env=room)

    def text(self, codes: list[int]) -> str:
        return bytes(codes).decode(errors="replace")


def _result(value: Any, attribute: Attribute) -> Any:
    if attribute.is_list and isinstance(value, list):
        return [None if item == "" else _item(item, attribute) for item in value]
    return _item(value, attribute)


def _item(value: Any, attribute: Attribute) -> Any:
    if value == []:
        # GNU Prolog cannot tell the empty list from this text.
        return "[]"
    is_truth = attribute.domain is Domain.BOOLEAN and isinstance(value, str)
    return TRUTH_WORDS.get(value, value) if is_truth else value


def _row(row: Row) -> str:
    pairs = (f"=({term(name)}, {_cell(cell)})" for name, cell in row.items() if cell is not None)
    return f"[{', '.join(pairs)}].\n"


def _cell(cell: Value) -> str:
    if isinstance(cell, float) and not math.isfinite(cell):
        return f"special('{cell}')"
    return term(cell)
