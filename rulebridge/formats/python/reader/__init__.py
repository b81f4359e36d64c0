"""Python: our own export after edits, or functions that decide with `if`. Nothing is run.

`scope` and `statements` work out what the code gives, as the `meanings` that they pass on, and
`decisions` makes rules of that. `handwritten`, `classifier` and `whole_base` say where to start.
"""

from rulebridge.formats.python.reader.classifier import ClassifierExport
from rulebridge.formats.python.reader.file import File
from rulebridge.formats.python.reader.handwritten import Handwritten
from rulebridge.formats.python.reader.module import Module
from rulebridge.formats.python.reader.syntax import docstring, parse
from rulebridge.formats.python.reader.whole_base import BaseExport
from rulebridge.formats.reading.source import Refused, Source
from rulebridge.model import Domain, Model

__all__ = ["read_python"]


def read_python(source: Source) -> Model:
    try:
        module = Module(parse(source.text))
        types: dict[str, Domain] = {}
        while True:
            file = _kind_of(module)(source, module, types)
            file.read()
            corrections = file.types.corrections()
            if corrections.keys() <= types.keys():
                return file.model()
            types |= corrections
    except Refused as error:
        line = (
            error.origin if isinstance(error.origin, int) else getattr(error.origin, "lineno", None)
        )
        raise source.error(line, error.message, error.help) from None


def _kind_of(module: Module) -> type[File]:
    said = " ".join(docstring(module.tree))
    has_classes = "CLASSES" in module.constants
    if "rule base exported by rulebridge" in said or (
        has_classes and "_evaluate" in module.functions
    ):
        return BaseExport
    if "exported by rulebridge" in said or (has_classes and "_decide" in module.functions):
        return ClassifierExport
    return Handwritten
