"""Java, in one virtual machine that compiles and runs each export, since starting it is slow."""

import os
import re
import shutil
from pathlib import Path
from typing import IO, Any

from rulebridge._support.templating import render
from rulebridge.formats.java.writer import Java
from rulebridge.formats.running.typed import TypedEngine
from rulebridge.formats.running.worker import Worker
from rulebridge.formats.writing.typed import Field


class Jdk(TypedEngine):
    title = "Java"
    install = "install a JDK, 17 or later: `apt install default-jdk-headless`, or from adoptium.net"
    writer = Java

    def lacks(self) -> str | None:
        return None if _compiler() else "the program javac"

    def start(self) -> None:
        self.write_files({"Driver.java": render("engines/driver.java.j2")})
        self._driver = _Driver(self, "Driver.java")

    def drive(self, code: str, columns: list[Field], results: list[Field], answer: Field) -> None:
        package = re.search(r"^package\s+([\w.]+)\s*;", code, re.MULTILINE)
        public = re.search(r"^public\s+(?:final\s+)?class\s+(\w+)", code, re.MULTILINE)
        if public is None:
            raise self.failure("the file has no public class")
        shutil.rmtree(self.folder / "classes", ignore_errors=True)
        (self.folder / "classes").mkdir(exist_ok=True)
        self.write_files({f"classes/{public[1]}.java": code})
        name = f"{package[1]}.{public[1]}" if package else public[1]
        self._driver(name, *(column.variable for column in columns))


class _Driver(Worker):
    """A request is a line of words. The reply is a line with any error, in hexadecimal."""

    def command(self, session: str) -> list[str]:
        """The `java` beside the compiler, since another may come without one."""
        java = Path(_compiler() or "").resolve().with_stem("java")
        return [str(java), "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", session]

    def exchange(
        self, arguments: tuple[Any, ...], requests: IO[bytes], replies: IO[bytes]
    ) -> tuple[str | None, Any]:
        requests.write(f"{' '.join(arguments)}\n".encode())
        requests.flush()
        # The virtual machine may print lines of its own.
        for line in replies:
            if line.startswith(b"done:"):
                return bytes.fromhex(line[5:].decode()).decode() or None, None
        raise EOFError


def _compiler() -> str | None:
    home = os.environ.get("JAVA_HOME")
    return (home and shutil.which("javac", path=Path(home, "bin"))) or shutil.which("javac")
