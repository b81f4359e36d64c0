"""Words in rows that are not learned from, or that are no cases, must not change the rules."""

import numpy as np
import pandas as pd
import pyarrow as pa

from rulebridge._support.diagnostics import RulebridgeError
from rulebridge.sources.source import TableSource
from rulebridge.tables import numerals
from rulebridge.tables.attributes import stray_words_error
from rulebridge.tables.columns import point_at
from rulebridge.tables.table_file import ColumnSelection


def refuse_stray_words(source: TableSource, reading: ColumnSelection, sample: pd.DataFrame) -> None:
    """One word makes text of a column of numbers, even from a row that `sample` lacks."""
    free = (
        n for n, domain in reading.domains.items() if not domain and n not in reading.categories
    )
    texts = (name for name in free if pd.api.types.is_string_dtype(sample[name].dtype))
    suspects = [
        n for n in texts if not (_words(sample[n].iloc[:50]).any() or _words(sample[n]).any())
    ]
    for piece in source.pieces(reading.only(suspects)) if suspects else ():
        for name in suspects:
            if (words := _words(piece[name])).any() and _are_numbers(sample[name]):
                raise stray_words_error(name, piece[name], words)


def refuse_notes_as_classes(frame: pd.DataFrame, target: str) -> None:
    """A note below a table whose first column is the target would become a class."""
    if frame.index.name not in ("line", "row") or frame.shape[1] < 3 or len(frame) < 2:
        return
    last = frame.iloc[-1]
    if last.count() == 1 and (frame[target] == last[target]).sum() == 1:
        is_last = np.arange(len(frame)) == len(frame) - 1
        raise RulebridgeError(
            f"the class {point_at(frame[target], is_last)} has no other row and no other cell",
            f"it looks like a note: delete it, or pass `--skip-rows {frame.index[-1]}` too",
        )


def _are_numbers(series: pd.Series) -> bool:
    cells = pa.array(series.dropna().unique().astype(str), pa.large_string())
    return bool(numerals.is_numeral(cells).any()) and not numerals.has_codes(cells)


def _words(series: pd.Series) -> np.ndarray:
    codes, distinct = series.factorize()
    cells = pa.array(distinct.astype(str), pa.large_string())
    return np.append(~numerals.is_numeral(cells) & ~numerals.is_placeholder(cells), False).take(
        codes
    )
