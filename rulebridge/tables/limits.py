"""The limits on tables, which docs/reference/limits.md states."""

from rulebridge._support.diagnostics import RulebridgeError

#: Of a table that is held whole, unpacked. One that is read in parts has no limit.
MAX_BYTES = 2_000_000_000
#: Of a sheet or an ARFF file, where a few bytes can stand for any number of empty cells.
MAX_CELLS = 100_000_000
MAX_COLUMNS = 20_000
MAX_ROW_BYTES = 16_000_000
#: Of a column that is taken as categories.
MAX_VALUES = 1_000_000
MAX_NESTING = 100
#: A valid weight, of a row or a class, is below this.
WEIGHT_LIMIT = 1e15
#: About how much of a file one part holds.
PART_BYTES = 16_000_000


def check_columns(columns: int, path: str) -> None:
    if columns > MAX_COLUMNS:
        raise RulebridgeError(
            f"{path} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}",
            "check that each example is a row, and keep the columns that matter",
        )


def check_cells(rows: int, columns: int, path: str, advice: str) -> None:
    if rows * columns > MAX_CELLS:
        raise RulebridgeError(
            f"{path} spans {rows:,} rows of {columns:,} columns, "
            f"and the limit is {MAX_CELLS:,} cells",
            advice,
        )


def check_values(values: int, name: str, path: str) -> None:
    if values > MAX_VALUES:
        raise RulebridgeError(
            f"{path}: column {name} has more than {MAX_VALUES:,} different values",
            "group the values, or leave the column out",
        )


def too_large(path: str) -> RulebridgeError:
    return RulebridgeError(
        f"{path} holds more than {MAX_BYTES // 10**6:,} MB, the limit for reading a table whole",
        "`learn`, `predict` and `evaluate` take CSV, Parquet and JSON Lines of any size; "
        "for anything else, use a sample",
    )
