"""The formats of tables. Each is a module here, imported when a file of its kind is read.

A module has `read(source)`, which yields `Cells`: at least once, even if there are no rows. If a
file's size does not tell how much memory its table takes, the module has `size(source)` too.
"""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from rulebridge._support.diagnostics import RulebridgeError, choose
from rulebridge.tables.compression import split_name

if TYPE_CHECKING:
    from rulebridge.tables.readers.input_file import InputFile

#: Each format's module.
FORMATS = {
    "csv": "delimited",
    "tsv": "delimited",
    "xlsx": "xlsx",
    "parquet": "parquet",
    "jsonl": "jsonl",
    "arff": "arff",
    "tab": "orange",
    "c45": "c45",
}
SUFFIXES = {name: name for name in FORMATS} | {
    "xlsm": "xlsx",
    "pq": "parquet",
    "parq": "parquet",
    "ndjson": "jsonl",
    "json": "jsonl",
    "names": "c45",
    "data": "c45",
    "test": "c45",
}
UNREAD = ("xls", "xlsb", "ods", "feather", "sav", "dta", "sas7bdat", "rds", "pkl")


def format_of(source: "InputFile") -> str:
    if source.options.format is not None:
        choose(SUFFIXES.get(source.suffix, source.options.format), FORMATS, "table format")
    elif source.suffix in UNREAD:
        raise RulebridgeError(
            f"{source.name} is in the format {source.suffix}, which cannot be read",
            "save it as xlsx, CSV or Parquet",
        )
    return SUFFIXES.get(source.suffix, "csv")


def module_of(source: "InputFile") -> ModuleType:
    return import_module(f"{__name__}.{FORMATS[format_of(source)]}")


def is_table(name: str, format: str | None) -> bool:
    """Whether a file in a folder is part of the table."""
    suffix = split_name(name)[0]
    if format is None:
        return suffix in SUFFIXES and suffix not in ("json", "names")
    wanted = split_name(format)[0]
    return "." not in name or suffix == "txt" or SUFFIXES.get(suffix) == SUFFIXES.get(wanted, "")
