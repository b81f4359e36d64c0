"""Python: our own export after edits, or a function that decides with `if`. Nothing is run."""

from rulebridge.formats.python.reader.decisions import read_function
from rulebridge.formats.python.reader.exported import is_export, read_export, refuse_whole_base
from rulebridge.formats.python.reader.module import Module
from rulebridge.formats.python.reader.syntax import Remarks, parse
from rulebridge.formats.reading.source import Refused, Source
from rulebridge.model import Model

__all__ = ["read_python"]


def read_python(source: Source) -> Model:
    try:
        tree = parse(source.text)
        refuse_whole_base(tree)
        module = Module(tree)
        reader = read_export if is_export(module) else read_function
        return reader(source, module, Remarks(source.text))
    except Refused as error:
        line = (
            error.origin if isinstance(error.origin, int) else getattr(error.origin, "lineno", None)
        )
        raise source.error(line, error.message, error.help) from None
