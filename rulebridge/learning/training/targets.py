"""Whether a target column holds classes."""

import numpy as np
import pyarrow as pa

from rulebridge._support.diagnostics import RulebridgeError, log, quote
from rulebridge.tables import numerals
from rulebridge.tables.columns import Categories

MAX_CLASSES = 1000
#: With more values than this, a column may well be something else.
MANY_CLASSES = 20
#: Numbered classes have at least this many rows each, while an amount thins out towards its ends.
_FEWEST_ROWS = 5


def require_classes(target: str, labels: Categories, *, declared: bool) -> None:
    """Refuse ids and amounts. `declared` says that the user has called the values categories."""
    classes, rows = len(labels.values), len(labels)
    if classes <= MANY_CLASSES:
        return
    fault = (
        f"column {quote(target)} has {classes:,} different values in {rows:,} rows, "
        "so it does not look like classes"
    )
    remedy = "group the values into a few bands, or choose another target"
    if classes > min(MAX_CLASSES, 0.9 * rows):
        raise RulebridgeError(
            fault, f"rules choose among classes (at most {MAX_CLASSES:,}): {remedy}"
        )
    texts = list(map(str, labels.values))
    if declared or np.mean(numerals.is_numeral(pa.array(texts, pa.large_string()))) < 0.9:
        return
    if not _are_numbered(texts) or labels.totals().min() < _FEWEST_ROWS:
        raise RulebridgeError(
            fault,
            f"rules cannot predict an amount: {remedy}; if the numbers are codes of classes, say "
            f'so with `--nominal "{target}"` (in Python, `nominal=`)',
        )
    log.warning(f"took the {classes:,} numbers in column {quote(target)} for codes of classes")


def _are_numbered(texts: list[str]) -> bool:
    """Whether they run from 0 or 1 without a gap."""
    return any(set(texts) == {str(first + n) for n in range(len(texts))} for first in (0, 1))
