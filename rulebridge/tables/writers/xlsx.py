"""A workbook of one sheet, in which text is always text and never a formula.

The libraries write cell by cell, a hundred times slower than Arrow joins the markup, and stamp
each file with the time.
"""

import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulebridge._support.diagnostics import RulebridgeError, quote
from rulebridge.tables.arrow import (
    as_text,
    bytes_of,
    glued,
    is_number,
    replaced,
    spelled,
    text_cells,
    without_dictionary,
)
from rulebridge.tables.compression import zip_member
from rulebridge.tables.raw import RawColumn, RawTable

#: Excel's limits. It counts a cell's length in UTF-16 units.
MAX_ROWS, MAX_COLUMNS, MAX_CELL = 1_048_576, 16_384, 32_767
_MAX_XML = 2**31 - 1

_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main"'
_OFFICE = f"{_SCHEMAS}/officeDocument/2006/relationships"
_XML = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
_BOOK = {"worksheet": "worksheets/sheet1.xml", "styles": "styles.xml"}
#: Positions among the styles.
_HEADING, _DAY, _MOMENT = 1, 2, 3
#: The day that Excel counts from, as days since 1970. Before March 1900 its calendar is wrong.
_EPOCH, _FIRST_DAY, _LAST_DAY = -25569, 61, 2_958_466
#: Characters that XML cannot hold, and what a spreadsheet would take for one of their escapes.
_UNFIT = "[\x00-\x08\x0b-\x1f\ufffe\uffff]"
_ESCAPED = re.compile(f"{_UNFIT}|_(?=x[0-9A-Fa-f]{{4}}_)")


@contextmanager
def workbook_writer(file: IO[bytes]) -> Iterator[Callable[[RawTable], None]]:
    written_rows = written_bytes = 0

    def add(text: bytes) -> None:
        nonlocal written_bytes
        written_bytes += len(text)
        if written_bytes > _MAX_XML - 100:
            raise _too_much("more than 2 GB of cells")
        sheet.write(text)

    def write(part: RawTable) -> None:
        nonlocal written_rows
        if len(part.columns) > MAX_COLUMNS:
            raise _too_much(f"more than {MAX_COLUMNS:,} columns")
        if max(written_rows, 1) + len(part) > MAX_ROWS:
            raise _too_much(f"more than {MAX_ROWS - 1:,} rows below its header")
        if not written_rows:
            add(_sheet_start(part).encode())
            written_rows = 1
        for rows in part.slices():
            numbers = pa.array(np.arange(len(part.lines[rows])) + written_rows + 1)
            cells = [_column_markup(column, rows).fill_null("<c/>") for column in part.columns]
            add(bytes_of(glued('<row r="', numbers.cast(pa.string()), '">', *cells, "</row>")))
            written_rows += len(numbers)

    with zipfile.ZipFile(file, "w") as archive:
        for name, text in _fixed_parts().items():
            with zip_member(archive, name, huge=False) as member:
                member.write((_XML + text).encode())
        with zip_member(archive, f"xl/{_BOOK['worksheet']}", huge=False) as sheet:
            yield write
            sheet.write(b"</sheetData></worksheet>")


def _too_much(what: str) -> RulebridgeError:
    return RulebridgeError(f"a sheet cannot hold {what}", "write a .csv or .parquet file")


def _sheet_start(part: RawTable) -> str:
    """All that comes before the first row of data. The header stays in view."""
    headings = [column.heading for column in part.columns]
    widths = []
    for index, column in enumerate(part.columns, 1):
        longest = pc.max(pc.utf8_length(as_text(column.cells[:200]))).as_py() or 0
        width = min(50, max(8, longest, len(column.heading))) + 2
        widths.append(f'<col min="{index}" max="{index}" width="{width}" customWidth="1"/>')
    header = _text_markup(text_cells(headings), "the header", f' s="{_HEADING}"')
    return (
        f'{_XML}<worksheet {_MAIN}><sheetViews><sheetView workbookViewId="0">'
        '<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/>'
        f"</sheetView></sheetViews><cols>{''.join(widths)}</cols><sheetData>"
        f'<row r="1">{bytes_of(header.fill_null("<c/>")).decode()}</row>'
    )


def _column_markup(column: RawColumn, rows: slice) -> pa.ChunkedArray:
    place = f"column {quote(column.heading)}"
    if column.originals is None:
        return _markup(column.cells[rows], place)
    # In a column of mixed types, each cell keeps its own.
    originals = column.originals[rows]
    markup: Any = np.full(len(originals), None)
    for kind in set(map(type, originals)) - {type(None)}:
        positions = [index for index, value in enumerate(originals) if type(value) is kind]
        values = [originals[index] for index in positions]
        if kind in (dict, list) or (kind is int and max(map(abs, values)) >= 2**63):
            values = list(map(spelled, values))
        markup[positions] = _markup(pa.chunked_array([values]), place).to_pylist()
    return text_cells(markup)


def _markup(cells: pa.ChunkedArray, place: str) -> pa.ChunkedArray:
    """What a sheet cannot hold as a number or a date without a change, it holds as text."""
    cells = without_dictionary(cells)
    kind, style = cells.type, ""
    if pa.types.is_boolean(kind):
        return glued('<c t="b"><v>', as_text(cells.cast(pa.int8())), "</v></c>")
    if pa.types.is_floating(kind):
        numbers = cells = pc.if_else(pc.is_nan(cells), None, cells)
        fits = pc.is_finite(cells)
    elif is_number(kind):
        numbers = cells
        digits = pc.replace_substring_regex(as_text(cells), r"^[-0.]+|\.0*$|\.", "")
        fits = pc.less_equal(pc.binary_length(digits), 15)
    elif pa.types.is_date(kind) or (pa.types.is_timestamp(kind) and kind.tz is None):
        moments = np.asarray(cells.cast(pa.timestamp("ms"), safe=False).cast(pa.int64()), float)
        days = moments / 86_400_000 - _EPOCH
        numbers = pa.chunked_array([pa.array(days, from_pandas=True)])
        fits = pa.array((days >= _FIRST_DAY) & (days < _LAST_DAY))
        style = f' s="{_MOMENT if (days % 1 > 0).any() else _DAY}"'
    else:
        return _text_markup(as_text(cells), place)
    markup = glued(f"<c{style}><v>", as_text(numbers), "</v></c>")
    if pc.all(fits, min_count=0).as_py():
        return markup
    return pc.if_else(fits, markup, _text_markup(as_text(cells), place))


def _text_markup(cells: pa.ChunkedArray, place: str, style: str = "") -> pa.ChunkedArray:
    for cell in cells.filter(pc.greater(pc.binary_length(cells), MAX_CELL)).to_pylist():
        if len(cell.encode("utf-16-le")) > 2 * MAX_CELL:
            raise _too_much(f"a cell of more than {MAX_CELL:,} characters, as in {place}")
    cells = replaced(pc.if_else(pc.equal(cells, ""), None, cells), f"{_UNFIT}|[&<>]|_x", _escaped)
    return glued(f'<c{style} t="inlineStr"><is><t xml:space="preserve">', cells, "</t></is></c>")


def _escaped(cell: str) -> str:
    cell = _ESCAPED.sub(lambda match: f"_x{ord(match[0]):04X}_", cell)
    return cell.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _fixed_parts() -> dict[str, str]:
    def links(targets: dict[str, str]) -> str:
        each = (
            f'<Relationship Id="{kind}" Type="{_OFFICE}/{kind}" Target="{target}"/>'
            for kind, target in targets.items()
        )
        space = f"{_SCHEMAS}/package/2006/relationships"
        return f'<Relationships xmlns="{space}">{"".join(each)}</Relationships>'

    vendor = "application/vnd.openxmlformats"
    types = "".join(
        f'<Override PartName="/xl/{name}" '
        f'ContentType="{vendor}-officedocument.spreadsheetml.{kind}+xml"/>'
        for kind, name in {"sheet.main": "workbook.xml", **_BOOK}.items()
    )
    font = '<sz val="11"/><name val="Calibri"/></font>'
    return {
        "[Content_Types].xml": f'<Types xmlns="{_SCHEMAS}/package/2006/content-types">'
        f'<Default Extension="rels" ContentType="{vendor}-package.relationships+xml"/>'
        f'<Default Extension="xml" ContentType="application/xml"/>{types}</Types>',
        "_rels/.rels": links({"officeDocument": "xl/workbook.xml"}),
        "xl/_rels/workbook.xml.rels": links(_BOOK),
        "xl/workbook.xml": f'<workbook {_MAIN} xmlns:r="{_OFFICE}"><bookViews><workbookView/>'
        '</bookViews><sheets><sheet name="Sheet1" sheetId="1" r:id="worksheet"/></sheets>'
        "</workbook>",
        "xl/styles.xml": f'<styleSheet {_MAIN}><numFmts count="2">'
        '<numFmt numFmtId="164" formatCode="yyyy\\-mm\\-dd"/>'
        '<numFmt numFmtId="165" formatCode="yyyy\\-mm\\-dd\\ hh:mm:ss"/></numFmts>'
        f'<fonts count="2"><font>{font}<font><b/>{font}</fonts><fills count="2">'
        '<fill><patternFill patternType="none"/></fill>'
        '<fill><patternFill patternType="gray125"/></fill></fills>'
        '<borders count="1"><border/></borders><cellStyleXfs count="1"><xf/></cellStyleXfs>'
        '<cellXfs count="4"><xf/><xf fontId="1" applyFont="1"/>'
        '<xf numFmtId="164" applyNumberFormat="1"/><xf numFmtId="165" applyNumberFormat="1"/>'
        '</cellXfs><cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/>'
        "</cellStyles></styleSheet>",
    }
