"""A table with the rules' answers added, part by part."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulebridge._support.controls import visible
from rulebridge._support.diagnostics import count, log
from rulebridge.model import Domain, Model, Scale, Value
from rulebridge.runtime import Decisions
from rulebridge.runtime.inputs import InputCheck
from rulebridge.sources.database import Database
from rulebridge.sources.files import Files
from rulebridge.sources.source import added_names, needs_columns
from rulebridge.tables.arrow import as_text, is_number, replaced
from rulebridge.tables.dates import from_serial
from rulebridge.tables.raw import TEXT, RawColumn, RawTable, of_values, percent_as_shown
from rulebridge.tables.table_file import TableFile, TablePart
from rulebridge.tables.writers.retyping import lossless_types, retyped


def answered(
    table: TableFile | Database, model: Model, format: str | None, *, probabilities: bool
) -> Iterator[RawTable]:
    """`format` is the one that the parts are to be written in."""
    is_text = format in (None, "csv", "tsv")
    parts: Iterator[tuple[RawTable, Decisions]]
    if isinstance(table, Database):
        batches = table.answered(model, with_columns=probabilities and needs_columns(model))
        parts = ((RawTable.of_arrow(rows, table.path), decisions) for rows, decisions in batches)
    else:
        parts = _in_file(table, model, is_text)
    labels = [outcome.label for outcome in model.outcomes]
    choices = [_choices(labels, is_text), _choices(model.names, is_text)]
    wanted = ["prediction", "rule"]
    if probabilities:
        wanted += [f"probability_{_spelled(label)}" for label in model.target.classes]
    names, rows = added_names(wanted, table.names), 0
    for cells, decisions in parts:
        added = [own.take(decisions.positions) for own in choices]
        if probabilities:
            shares = np.round(decisions.probabilities().to_numpy(), 6).T
            added += [pa.array(own, from_pandas=True) for own in shares]
            if is_text and isinstance(table, TableFile) and table.decimal == ",":
                added[2:] = [pc.replace_substring(as_text(own), ".", ",") for own in added[2:]]
        if cells.is_case is not None:
            # Totals and repeated headers get no answer.
            case_numbers = pa.array(np.cumsum(cells.is_case) - 1, mask=~cells.is_case)
            added = [own.take(case_numbers) for own in added]
        columns = [
            RawColumn(name, pa.chunked_array([own]), TEXT)
            for name, own in zip(names, added, strict=True)
        ]
        yield replace(cells, columns=[*cells.columns, *columns])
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


def _choices(values: Sequence[Value], is_text: bool) -> pa.Array:
    """The value for each outcome, and null for no answer."""
    if is_text or not values:
        return pa.array([*map(_spelled, values), None], pa.string())
    return pa.array([*values, None])


def _spelled(value: Value) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
