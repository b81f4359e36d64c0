"""A JSON array of any length, as the JSON Lines that hold the same rows."""

import json
import re
from collections.abc import Iterator

from rulebridge._support.diagnostics import RulebridgeError
from rulebridge.tables import limits
from rulebridge.tables.readers.input_file import InputFile

_SPACE = re.compile(r"[ \t\r\n]*+")
_AFTER = re.compile(r"[ \t\r\n]*+([],])")
#: It only finds where a row ends, so it converts no number.
_DECODER = json.JSONDecoder(parse_int=len, parse_float=len)


def as_lines(source: InputFile) -> Iterator[tuple[bytes, bool]]:
    """Like `InputFile.blocks`."""
    text, mark, done = "", "", 0
    for block in source.decoded():
        text, start, rows = text + block.decode(), 0, []
        if not mark:
            mark, start = "[", text.index("[") + 1
        while mark != "]" and (row := _next_row(text, start)):
            own, mark, start = row
            rows.append(own.replace("\n", " ").replace("\r", " ") + "\n")
        text, done = text[start:].lstrip(), done + len(rows)
        if rows:
            yield "".join(rows).encode(), False
        if len(text) > limits.MAX_ROW_BYTES:
            break
    if (mark, text) not in (("]", ""), ("[", "]")):
        raise RulebridgeError(
            f"{source.name}, row {done + 1}: the JSON array is cut short or broken here",
            f"write one array of objects, each of at most {limits.MAX_ROW_BYTES // 10**6} MB",
        )
    yield b"", True


def _next_row(text: str, start: int) -> tuple[str, str, int] | None:
    """Its text, the comma or bracket after it, and where that ends. None if it is not all there."""
    start += len(_SPACE.match(text, start)[0])  # type: ignore[index]
    try:
        end = _DECODER.raw_decode(text, start)[1]
    except (ValueError, RecursionError):
        return None
    after = _AFTER.match(text, end)
    return (text[start:end], after[1], after.end()) if after else None
