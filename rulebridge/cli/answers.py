"""A table with the rules' answers added, part by part."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from rulebridge._support.controls import visible
from rulebridge._support.diagnostics import count, log
from rulebridge.cli.added_columns import AddedColumns
from rulebridge.model import Domain, Model, Scale
from rulebridge.runtime import Decisions
from rulebridge.runtime.inputs import InputCheck
from rulebridge.sources.database import Database
from rulebridge.sources.files import Files
from rulebridge.tables.arrow import as_text, is_number, replaced
from rulebridge.tables.dates import from_serial
from rulebridge.tables.raw import TEXT, RawColumn, RawTable, of_values, percent_as_shown
from rulebridge.tables.table_file import TableFile, TablePart
from rulebridge.tables.writers.retyping import lossless_types, retyped


def answered(
    table: TableFile | Database,
    model: Model,
    format: str | None,
    *,
    probabilities: bool,
    steps: bool = False,
) -> Iterator[RawTable]:
    """`format` is the one that the parts are to be written in."""
    model = model if steps else model.pruned
    table.check_names(model)
    decimal = table.decimal if isinstance(table, TableFile) else "."
    added = AddedColumns(model, format, decimal, probabilities=probabilities, steps=steps)
    parts: Iterator[tuple[RawTable, Decisions]]
    if isinstance(table, Database):
        batches = table.answered(model, with_columns=added.need_cells)
        parts = ((RawTable.of_arrow(rows, table.path), decisions) for rows, decisions in batches)
    else:
        parts = _in_file(table, model, added.is_text)
    kept, names = added.beside(table.names)
    rows = 0
    for cells, decisions in parts:
        arrays = added.of(decisions)
        if cells.is_case is not None:
            # Totals and repeated headers get no answer.
            case_numbers = pa.array(np.cumsum(cells.is_case) - 1, mask=~cells.is_case)
            arrays = [own.take(case_numbers) for own in arrays]
        columns = [RawColumn(name, own, TEXT) for name, own in zip(names, arrays, strict=True)]
        yield replace(cells, columns=[*(cells.columns[position] for position in kept), *columns])
        rows += len(cells)
        log.info(f"answered {count(rows, 'row')}")


def _in_file(table: TableFile, model: Model, is_text: bool) -> Iterator[tuple[RawTable, Decisions]]:
    domains = {table.resolve(name): domain for name, domain in model.inputs.items()}
    if not is_text:
        as_they_came = (_readable_again(part, model) for part in table.all_parts())
        types = lossless_types(as_they_came, domains, decimal=table.decimal)
    check, is_settled = InputCheck(model, table.names, table.case), False
    for part in table.all_parts():
        decisions = Decisions.of_part(model, part.frame(model.inputs, model=model))
        check.add(decisions.columns)
        if not is_settled and check.doubt():
            # A later row may settle the doubt, so all rows are checked before any is written.
            Files(table).check_inputs(model)
            is_settled = True
        rows = _readable_again(part, model)
        yield rows if is_text else retyped(rows, types), decisions
    check.finish()


def _readable_again(part: TablePart, model: Model) -> RawTable:
    """The rows, with those numbers spelled out whose meaning rests on a sheet's formats."""
    columns = list(part.rows.columns)
    for name, domain in model.inputs.items():
        position = part.position(name)
        column = columns[position]
        is_percent = domain is Domain.TEXT or model.attribute[name].scale is Scale.PERCENT
        if column.formatting.has_percent and is_percent:
            columns[position] = percent_as_shown(column, part.path)
        elif column.formatting.from_1904 and domain is Domain.DATE:
            texts = as_text(column.cells).to_pylist()
            days = [from_serial(text or "", from_1904=True) for text in texts]
            if any(days):
                values = [day or text for day, text in zip(days, texts, strict=True)]
                columns[position] = of_values(column.heading, values)
    return replace(part.rows, columns=columns)


def for_a_terminal(cells: RawTable) -> RawTable:
    """With control characters made visible, so that no cell can steer the terminal."""
    return replace(cells, columns=list(map(_visible, cells.columns)))


def _visible(column: RawColumn) -> RawColumn:
    cells = column.cells
    if not (is_number(cells.type) or pa.types.is_boolean(cells.type)):
        cells = replaced(as_text(cells), r"\p{C}", visible)
    return RawColumn(visible(column.heading), cells)
