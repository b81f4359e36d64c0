"""Reading files into raw tables. Each format is a module here, imported when it is needed.

A module has `read(file)`, which yields `Cells`: at least once, even if there are no rows. If a
file's size does not tell how much memory its table takes, the module has `size(file)` too.

`input_file` gives the bytes. `extra_rows` and `totals` find the rows that are no cases, and
`schema` gives all parts of a table the same columns.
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
#: The formats that are read part by part.
IN_PARTS = ("csv", "tsv", "parquet", "jsonl")
#: The formats that people lay out, with titles, totals and the like.
LAID_OUT = ("csv", "tsv", "tab", "xlsx")
#: The suffixes of tables that cannot be read.
UNREAD = ("xls", "xlsb", "ods", "feather", "sav", "dta", "sas7bdat", "rds", "pkl")


def format_of(file: "InputFile") -> str:
    if file.options.format is not None:
        choose(SUFFIXES.get(file.suffix, file.options.format), FORMATS, "table format")
    elif file.suffix in UNREAD:
        raise RulebridgeError(
            f"{file.name} is in the format {file.suffix}, which cannot be read",
            "save it as xlsx, CSV or Parquet",
        )
    return SUFFIXES.get(file.suffix, "csv")


def module_of(file: "InputFile") -> ModuleType:
    return import_module(f"{__name__}.{FORMATS[format_of(file)]}")


def is_table(name: str, format: str | None) -> bool:
    """Whether a file in a folder is part of the table."""
    suffix = split_name(name)[0]
    if format is None:
        return suffix in SUFFIXES and suffix not in ("json", "names")
    wanted = split_name(format)[0]
    return "." not in name or suffix == "txt" or SUFFIXES.get(suffix) == SUFFIXES.get(wanted, "")
