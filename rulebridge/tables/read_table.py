"""`rulebridge.read_table`."""

from collections.abc import Iterable
from typing import Protocol

import pandas as pd

from rulebridge.model import Domain, Model
from rulebridge.tables.options import ReadOptions, as_names
from rulebridge.tables.readers.input_file import Origin
from rulebridge.tables.table_file import open_file


class HasModel(Protocol):
    @property
    def model(self) -> Model: ...


def read_table(
    path: Origin,
    *,
    format: str | None = None,
    sheet: str | int | None = None,
    separator: str | None = None,
    encoding: str = "utf-8",
    missing: Iterable[str] = (),
    decimal: str | None = None,
    date_format: str | None = None,
    dates: Iterable[str] = (),
    case: str | None = None,
    rename_duplicates: bool = False,
    skip_rows: Iterable[int | str] | int | str = (),
    text: Iterable[str] = (),
    rules: HasModel | None = None,
) -> pd.DataFrame:
    """Read a table, with each column as numbers, booleans, dates or text.

    It may be CSV, TSV, xlsx, Parquet, JSON, ARFF, Orange's `.tab` or C4.5's `.names` and
    `.data`, compressed or not. Types that a file declares are kept.

    An empty cell is missing. `NA`, `?`, `None` and the like are missing among numbers, booleans
    and dates, and stay text among text. Codes such as `01234` stay text.

    The index numbers the file's rows from 0. Totals and repeated headers are left out with a note,
    and so are their numbers.

    Parameters
    ----------
    path
        A file, a folder or glob of files with the same columns, or a file object.
    format
        Such as "parquet" or "csv.gz", where the name does not tell.
    sheet
        The sheet of a workbook, by its name or its number from 1.
    separator
        Found from the file if not given: a comma, tab, semicolon or bar.
    encoding
        The file's text encoding.
    missing
        Further cells that mean "no value", in any column.
    decimal
        The decimal mark, "." or ",", for files that leave it open (`1,234` throughout).
    date_format
        A `strptime` format, for files that leave it open (`03/04/2026` throughout).
    dates
        Columns that hold dates, even if they look like numbers, as Excel's serial numbers do.
    case
        "merge" takes values that differ only in letter case for one.
    rename_duplicates
        Call the second column `x` `x_2`, where it would be an error.
    skip_rows
        The numbers of lines, or of a sheet's rows, counted from 1 as messages count them: `[2, 3]`,
        "2-3", or "40-" for all from there on. 0 takes every row for a case, even a total.
    text
        Columns to keep as text, whatever they hold.
    rules
        Read the columns that these rules test, and their target, as the types that they declare.
    """
    options = ReadOptions(
        format=format,
        sheet=sheet,
        separator=separator,
        encoding=encoding or "utf-8",
        missing=as_names(missing),
        decimal=decimal,
        date_format=date_format,
        dates=as_names(dates),
        case=case,
        rename_duplicates=rename_duplicates,
        skip_rows=as_names(skip_rows),
    )
    table = open_file(path, options)
    table.hold()
    models, declared = [], {}
    if rules is not None:
        model = rules.model
        models, declared = [model], {model.target.name: model.target.domain, **model.inputs}
    for name in as_names(text):
        declared[table.resolve(name)] = Domain.TEXT
    return table.all_columns(models, declared)
