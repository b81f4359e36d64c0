"""Talking to an interactive export, started as its header says."""

import os
import re
import select
import subprocess
import sys
from contextlib import contextmanager

from tests.helpers import engines

CLIPSPY = "import clips; e = clips.Environment(); e.load('rules.clp'); e.eval('(consultation)')"
#: The file, the command, and what is typed to start.
LAUNCH = {
    "swipl": ("rules.pl", ["swipl", "rules.pl"], ""),
    "gprolog": ("rules.pl", ["gprolog", "--consult-file", "rules.pl"], ""),
    "clips": ("rules.clp", ["clips", "-f2", "rules.clp"], "(main)\n"),
    "clipspy": ("rules.clp", [sys.executable, "-c", CLIPSPY], ""),
}
PROMPT = ")? "


@contextmanager
def launched(engine, code):
    file, command, start = LAUNCH[engine]
    folder = engines.started(engine).folder
    (folder / file).write_bytes(code.encode())
    with subprocess.Popen(
        command,
        cwd=folder,
        env=os.environ | {"LC_ALL": "C"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        bufsize=0,
    ) as process:
        try:
            process.stdin.write(start.encode())
            yield process
        finally:
            process.kill()


def after_opening(said):
    opening, _, rest = re.split(r"(Put a value in .*\n(?:Where .*\n)?)", said, maxsplit=1)
    assert not re.search(r"(?i)warning:|error:|\[[A-Z]+\d+\]", opening), opening
    return rest


def piped(engine, code, typed):
    """All that is said after the instructions, when `typed` is the whole input."""
    with launched(engine, code) as process:
        said, _ = process.communicate(typed.encode(), timeout=60)
        assert process.returncode == 0, said
    return after_opening(said.decode())


def answered(engine, code, lines):
    """Answer each question with the line for its attribute. Gives those asked, and the ending."""
    with launched(engine, code) as process:
        asked, said = [], after_opening(_listen(process))
        while said.endswith(PROMPT):
            name = max((name for name in lines if said.startswith(f"\n{name} (")), key=len)
            assert name not in asked, said
            asked.append(name)
            process.stdin.write(f"{lines[name]}\n".encode())
            said = _listen(process)
        assert process.wait(60) == 0, said
    return asked, said


def _listen(process):
    said = b""
    while not said.endswith(PROMPT.encode()):
        assert select.select([process.stdout], [], [], 60)[0], said
        if not (more := process.stdout.read(65536)):
            break
        said += more
    return said.decode()
