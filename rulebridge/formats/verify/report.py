"""What `verify` found, as data and as text."""

import math
from dataclasses import dataclass
from typing import Any

from rulebridge._support.diagnostics import count, listing, quote, shorten
from rulebridge._support.notebook import cell
from rulebridge.formats.running import Answer
from rulebridge.language.spelling import spell
from rulebridge.model import DEFAULT_NAME, Row, Value
from rulebridge.model.rule_base import RECOUNT, STALE_COUNTS

#: How many mismatches are shown as text, and how many are listed in JSON.
_SHOWN, _LISTED = 5, 100


@dataclass(frozen=True)
class Mismatch:
    """One row on which the engine and the rules disagree."""

    row: Row
    #: Where the row comes from, such as "the threshold of `age < 18` in rule minors".
    purpose: str
    #: "step", "class", "rule" or "probabilities": the first of them that differs.
    differs_in: str
    expected: Answer
    actual: Answer
    #: The condition of the rule that should decide.
    condition: str | None
    #: The first let, target or output that differs, if `differs_in` is "step".
    step: str | None = None

    @property
    def changes_a_value(self) -> bool:
        return self.differs_in in ("step", "class")


@dataclass(frozen=True)
class CleanedCells:
    """The cells of one column that an engine would hold otherwise than `predict` reads them."""

    column: str
    count: int
    #: The first of them: its text, its line or row, and what `predict` reads.
    written: str
    place: str
    read: Value | None


@dataclass(frozen=True)
class Drift:
    """A row on which the rules give another result in decimals, beyond its ninth digit."""

    row: Row
    purpose: str
    #: The first let, target or output that differs, and its two values.
    step: str
    in_doubles: Any
    in_decimals: Any


@dataclass(frozen=True)
class Verification:
    """The outcome of `verify`. It is true if there was no mismatch."""

    engine: str
    #: The deployed file, or None for a fresh export.
    file: str | None
    #: How many built cases and rows of data were run, and how many the engine cannot be handed.
    cases: int
    rows: int
    skipped: int
    #: False if a limit left out some cases.
    complete: bool
    #: The rules that decided none of the cases and rows.
    unreached: tuple[str, ...]
    mismatches: tuple[Mismatch, ...]
    #: False if the rules' counts are stale, so that no probability was compared.
    has_probabilities: bool = True
    cleaned: tuple[CleanedCells, ...] = ()
    #: The lets, targets and outputs that the code does not give.
    uncompared: tuple[str, ...] = ()
    #: In a whole rule base, the situations for which the search found no row, and those in which it
    #: found no row on which a mistake would change a value that is compared.
    unmet: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()
    #: For DMN with arithmetic, the cases and then the rows of data on which an engine that computes
    #: in decimals would differ. They are no mismatches, since no export could avoid them.
    drifts: tuple[Drift, ...] | None = None
    #: How many of those are rows of data.
    drifting_rows: int = 0

    @property
    def ok(self) -> bool:
        return not self.mismatches

    def __bool__(self) -> bool:
        return self.ok

    def to_dict(self) -> dict[str, Any]:
        """For JSON. It lists the first 100 mismatches, and the last 100 drifts."""
        listed = [
            {
                **vars(mismatch),
                "row": _for_json(dict(mismatch.row)),
                "expected": _answer_fields(mismatch.expected),
                "actual": _answer_fields(mismatch.actual),
            }
            for mismatch in self.mismatches[:_LISTED]
        ]
        counted = {"mismatch_count": len(self.mismatches), "mismatches": listed}
        cleaned = [{**vars(cells), "read": _for_json(cells.read)} for cells in self.cleaned]
        fields = {"ok": self.ok, **vars(self), **counted, "cleaned": cleaned}
        if self.drifts is not None:
            drifts = [_for_json(vars(drift)) for drift in self.drifts[-_LISTED:]]
            fields |= {"drift_count": len(self.drifts), "drifts": drifts}
        return fields

    def __str__(self) -> str:
        lines = []
        titles, width = ("row:", "rules:", f"{self.engine}:"), max(len(self.engine), 5) + 1
        for mismatch in self.mismatches[:_SHOWN]:
            lines.append(f"mismatch: {mismatch.purpose}")
            for title, text in zip(titles, _sides(mismatch), strict=True):
                lines.append(f"  {title:{width}} {text}")
            lines.append("")
        lines.append(f"{'ok' if self.ok else 'failed'}: {self._verdict()}")
        lines += [f"note: {note}" for note in self._notes()]
        return "\n".join(lines)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        shown = [(each.purpose, *_sides(each)) for each in self.mismatches[:_SHOWN]]
        return cell(
            "verification", result=self, verdict=self._verdict(), notes=self._notes(), shown=shown
        )

    def _verdict(self) -> str:
        subject = f"{self.file or 'the export'} in {self.engine}"
        tried = f"{count(self.cases, 'case')} built from them"
        tried += f" and {count(self.rows, 'row')} of data" if self.rows else ""
        if not self.ok:
            return f"{subject} differs from the rules on {len(self.mismatches):,} of {tried}"
        proviso = ", once the data is cleaned up" if self.cleaned else ""
        proviso += f"; in decimals, {len(self.drifts):,} would differ" if self.drifts else ""
        return f"{subject} answers as the rules do on {tried}{proviso}"

    def _notes(self) -> list[str]:
        notes = []
        for cells in self.cleaned:
            read = "missing" if cells.read is None else _value_text(cells.read)
            notes.append(
                f"{self.engine} would not hold {count(cells.count, 'cell')} of "
                f"{quote(cells.column)} as `predict` reads them, such as {quote(cells.written)} "
                f"in {cells.place}, which is {read}; convert them as you load the table"
            )
        if self.drifts is not None:
            notes.append(self._on_decimals(self.drifts))
        if not self.complete:
            notes.append("a limit left out some cases; a higher `--cases` builds more")
        if self.skipped:
            notes.append(f"left out {count(self.skipped, 'row')} that {self.engine} cannot hold")
        if not self.has_probabilities:
            notes.append(f"{STALE_COUNTS} to compare; {RECOUNT}")
        if self.unreached:
            notes.append(f"no row was decided by {listing(map(quote, self.unreached))}")
        if self.uncompared:
            sequel = (
                ", so a mistake there shows only where it changes another result"
                if self.file
                else "; in SQL, `--table NAME --steps` adds every step"
            )
            notes.append(f"the code does not give {listing(map(quote, self.uncompared))}{sequel}")
        if self.unmet:
            notes.append(
                f"found no row for {count(len(self.unmet), 'situation')}, which may be "
                f"impossible, such as {self.unmet[0]}; `--json` lists them as `unmet`"
            )
        if self.hidden:
            notes.append(
                f"in {count(len(self.hidden), 'situation')}, a mistake might not show in what was "
                f"compared, such as {self.hidden[0]}; `--json` lists them as `hidden`"
            )
        return notes

    def _on_decimals(self, drifts: tuple[Drift, ...]) -> str:
        note = f"{self.engine} computes in doubles, as the rules do; in the decimals of Drools and "
        if not drifts:
            return note + (
                "Camunda, no result on these rows would differ before its ninth digit, "
                "though another row right at a threshold might"
            )
        where = count(len(drifts) - self.drifting_rows, "case")
        where += f" and {count(self.drifting_rows, 'row')} of data" if self.rows else ""
        shown = drifts[-self.drifting_rows]
        values = (_result_text(value) for value in (shown.in_decimals, shown.in_doubles))
        return note + (
            f"Camunda, a result would differ on {where}, such as {shown.purpose}, where "
            f"{quote(shown.step)} would be {' and not '.join(values)}; `--json` lists `drifts`"
        )


def _sides(mismatch: Mismatch) -> tuple[str, str, str]:
    """The row, what the rules say, and what the engine says."""
    cells = [
        f"{spell(name)} = {_value_text(v)}" for name, v in mismatch.row.items() if v is not None
    ]
    if len(cells) < len(mismatch.row) or not cells:
        cells.append("the rest missing" if cells else "all missing")
    if (step := mismatch.step) is not None:
        return (
            ", ".join(cells),
            _step_text(mismatch.expected, step),
            _step_text(mismatch.actual, step),
        )
    shares = mismatch.differs_in == "probabilities"
    expected = _answer_text(mismatch.expected, shares)
    expected += f": {shorten(mismatch.condition, 300)}" if mismatch.condition else ""
    return ", ".join(cells), expected, _answer_text(mismatch.actual, shares)


def _step_text(answer: Answer, name: str) -> str:
    if answer.values is None or name not in answer.values:
        return f"does not give {spell(name)}"
    value = answer.values[name]
    return f"{spell(name)} is missing" if value is None else f"{spell(name)} = {_value_text(value)}"


def _answer_text(answer: Answer, with_shares: bool) -> str:
    if answer.error is not None:
        return f"an error: {shorten(' '.join(answer.error.split()), 300)}"
    said = "no answer" if answer.label is None else _value_text(answer.label)
    if with_shares and answer.probabilities:
        said += (
            f" ({', '.join(f'{_value_text(c)} {p:.6g}' for c, p in answer.probabilities.items())})"
        )
    if isinstance(answer.rule, list):
        return f"{said}, by the rules {_value_text(answer.rule)}"
    if answer.rule == DEFAULT_NAME:
        return f"{said}, by otherwise"
    return said + (f", by rule {_value_text(answer.rule)}" if answer.rule else "")


def _result_text(value: Any) -> str:
    return "missing" if value is None else _value_text(value)


def _value_text(value: Any) -> str:
    if value != value:
        return "NaN"
    if isinstance(value, list):
        return f"[{', '.join(map(_result_text, value))}]"
    return spell(value) if isinstance(value, Value) else repr(value)


def _answer_fields(answer: Answer) -> dict[str, Any]:
    shares = answer.probabilities and {
        str(c): _for_json(p) for c, p in answer.probabilities.items()
    }
    values = {name: _for_json(value) for name, value in (answer.values or {}).items()}
    return {
        "prediction": _for_json(answer.label),
        "rule": answer.rule,
        "probabilities": shares,
        "error": answer.error,
        **({"values": values} if values else {}),
    }


def _for_json(value: Any) -> Any:
    """JSON has no NaN and no infinity."""
    if isinstance(value, dict):
        return {name: _for_json(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_for_json, value))
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
