"""Why a row gets its answer, and what would give another."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from rulebridge._support.diagnostics import listing, log, quote
from rulebridge.analysis.explain.explaining import explain_values
from rulebridge.analysis.explain.summary import Explanation
from rulebridge.model import Model

__all__ = ["Explanation", "explain"]


def explain(
    model: Model, row: Any, *, fixed: Iterable[str] = (), reasons: int | None = None
) -> Explanation:
    """Explain a dict, a Series or a table of one row. No change touches the `fixed` attributes."""
    from rulebridge.analysis.explain.rows import read_row

    values, unknown_keys = read_row(model, row)
    if isinstance(fixed, str) or not isinstance(fixed, Iterable):
        fixed = [str(fixed)] if fixed else []
    found = explain_values(model, values, fixed=fixed, reasons=reasons)
    if unknown_keys and model.pruned.inputs.keys() - values:
        note = f"left out what is no attribute: {listing(map(quote, unknown_keys))}"
        found = replace(found, notes=(*found.notes, note))
    for note in found.notes:
        log.warning(note)
    return found
