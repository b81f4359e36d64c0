"""C, in the compiler that `CC` names, with the flags of `CFLAGS`."""

import os
import re
import shlex
import shutil

from rulebridge._support.templating import render
from rulebridge.formats.c.writer import C
from rulebridge.formats.running.engine import absent_program
from rulebridge.formats.running.typed import TypedEngine
from rulebridge.formats.writing.typed import Field

_COMMENT_OR_TEXT = re.compile(r'"(?:[^"\\\n]|\\.)*"|/\*.*?\*/|//[^\n]*', re.DOTALL)


class Cc(TypedEngine):
    title = "C"
    install = "install gcc or clang, or name another compiler in the variable CC"
    writer = C

    def lacks(self) -> str | None:
        return absent_program(_compiler()[0])

    def drive(self, code: str, columns: list[Field], results: list[Field], answer: Field) -> None:
        bare = _COMMENT_OR_TEXT.sub(" ", code)
        entry_point = re.search(r"(\w+)_empty_row\s*\(", bare)
        if entry_point is None:
            raise self.failure("the header has no function `rules_empty_row`")
        prefix = entry_point[1]
        in_row, in_result = _words(bare, f"{prefix}_row"), _words(bare, f"{prefix}_result")
        driver = render(
            "engines/driver.c.j2",
            p=prefix,
            columns=columns,
            in_row=in_row,
            results=[own for own in results if own.variable in in_result],
            in_result=in_result,
            answer=answer,
            has_probabilities=f"{prefix}_probabilities" in bare,
        )
        self.write_files({"rules.h": code, "driver.c": driver})
        flags = shlex.split(os.environ.get("CFLAGS", ""))
        self.call(*_compiler(), *flags, "driver.c", "-o", "driver.exe", "-lm")
        self.call(self.folder / "driver.exe")


def _compiler() -> list[str]:
    named = shlex.split(os.environ.get("CC", ""), posix=os.name == "posix")
    return named or [next(filter(shutil.which, ("cc", "gcc", "clang")), "cc")]


def _words(code: str, struct: str) -> set[str]:
    """Those in the definition of a struct."""
    found = re.search(rf"struct\s+{struct}\s*\{{(.*?)\}}\s*{struct}\s*;", code, re.DOTALL)
    return set(re.findall(r"\w+", found[1])) if found else set()
