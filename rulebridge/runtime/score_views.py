"""An `Evaluation` as text, as plain data and as HTML."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from rulebridge._support.controls import one_line
from rulebridge._support.diagnostics import count, quote
from rulebridge._support.notebook import scores_html
from rulebridge._support.wording import figure
from rulebridge.model import Value
from rulebridge.runtime.scores import Evaluation

_WIDTH = 100
#: Of outcomes that have no positive class, only the commonest get a column.
_MOST_OUTCOMES = 8
_MOST_FAILURES = 12
_share = "{:.1%}".format
_FORMATS: Mapping[str, Callable[[Any], str]] = {
    **dict.fromkeys(["precision", "recall", "rate", "share", "accuracy"], _share),
    **dict.fromkeys(["shift", "limit", "auc", "r2"], "{:.3f}".format),
    **dict.fromkeys(["mae", "bias", "rmse", "mean"], figure),
    "lift": "{:.2f}".format,
}


@dataclass(frozen=True)
class Table:
    """Cells for a person to read. `corner` stands above the index."""

    corner: str
    cells: pd.DataFrame

    def __str__(self) -> str:
        widths = [1 + max(map(len, [str(name), *cells])) for name, cells in self.cells.items()]
        cells = self.cells.rename_axis(columns=self.corner)
        text = cells.to_string(col_space=widths, line_width=_WIDTH)
        return "\n".join(line.rstrip(" \\") for line in text.split("\n"))


def _table(corner: str, frame: pd.DataFrame, every: Callable[[Any], str] | None = None) -> Table:
    """Each column is formatted as its name asks for, unless `every` formats them all."""
    columns = []
    for name, column in frame.items():
        format = every or _FORMATS.get(str(name), one_line)
        columns.append(["-" if cell != cell else format(cell) for cell in column.tolist()])
    index, names = (pd.Index(list(map(one_line, axis))) for axis in frame.axes)
    return Table(corner, pd.DataFrame(columns, names, index, object).T)


def as_text(scores: Evaluation) -> str:
    parts: list[object] = ["\n".join(headline(scores))]
    if scores.truth == "classes":
        parts += [
            _table("class", scores.classes),
            _table("true \\ predicted", scores.confusion, str),
            _table("rule", scores.rules),
        ]
    parts += [*_tables(scores), "\n".join(_verdict(scores))]
    return "\n\n".join(filter(None, map(str, parts)))


def as_html(scores: Evaluation) -> str:
    return scores_html(
        scores, lines=headline(scores), tables=list(_tables(scores)), verdict=_verdict(scores)
    )


def headline(scores: Evaluation) -> list[str]:
    unanswered = f", {scores.unanswered:,} with no answer" if scores.unanswered else ""
    rows = f"{count(scores.rows, 'row')}{unanswered}"
    if scores.truth is None:
        mean = scores.mean_answer
        return [rows if mean != mean else f"{rows}; the mean answer is {figure(mean)}"]
    if scores.truth == "numbers":
        found = scores.residuals
        errors = f"RMSE {figure(found.rmse)}, MAE {figure(found.mae)}, bias {figure(found.bias)}"
        return [f"R\u00b2 {_fixed(found.r2)}, {errors} ({rows})"]
    if scores.truth == "classes":
        return [f"accuracy {scores.accuracy:.1%} ({scores.correct:,} of {rows})", *_found(scores)]
    kind = f"the answers are not the outcomes in {quote(scores.target)}"
    return [f"{rows}; {kind}, so there is no accuracy", *_found(scores)]


def _found(scores: Evaluation) -> Iterator[str]:
    """How the rules find the positive class."""
    if scores.positive is None:
        return
    yield f"the positive class is {quote(scores.positive)}, at a rate of {scores.base_rate:.1%}"
    if (ranking := scores.ranking) is not None and ranking.auc == ranking.auc:
        line = f"AUC {ranking.auc:.3f}"
        if scores.ranked_by != "answers":
            top = f"lift {ranking.top().lift:.2f} in the top 10%"
            yield f"{line}, log loss {scores.log_loss:.3f}, {top}"
        elif scores.model.policy.is_graded:
            yield f"{line}, from the answers alone"
        else:
            fault = "stale" if scores.model.has_stale_counts else "no"
            yield f"{line}, from the answers alone, as the rules have {fault} counts"
    if (point := scores.operating_point) is not None and not point.flagged:
        yield "no row is flagged"
    elif point is not None:
        found = f", recall {point.recall:.1%}, lift {point.lift:.2f}" if point.positives else ""
        yield f"{point.share:.1%} of the rows are flagged: precision {point.precision:.1%}{found}"


def _fixed(value: float) -> str:
    return "-" if value != value else f"{value:.3f}"


def _tables(scores: Evaluation) -> Iterator[Table]:
    """All but those of rules that are scored on their own classes."""
    if scores.truth == "outcomes" and scores.positive is not None:
        yield _table("answer", scores.answers)
        yield _table("rule", scores.rules)
    elif scores.truth == "outcomes":
        rows = scores.classes["rows"]
        commonest = rows[rows > 0].nlargest(_MOST_OUTCOMES).index
        rates = scores.counts.loc[:, scores.counts.columns.isin(commonest)]
        parts = (
            _table("", scores.rules),
            _table("", rates.div(scores.rules["rows"], axis=0), _share),
        )
        yield Table("rule", pd.concat([part.cells for part in parts], axis=1))
    elif scores.truth == "numbers" and len(scores.rules):
        yield _table("rule", scores.rules)
    if scores.by is not None:
        yield _groups(scores)
    has_steps = len(scores.shares.index.unique(0)) > 1
    if len(scores.shares) and (scores.is_watching or has_steps):
        yield _shares(scores)
    if scores.is_watching:
        for kind in ("missing", "unknown"):
            shares = _by_group(scores, kind)
            if len(shares := shares[shares.any(axis=1)]):
                yield _table(f"{kind} values", shares, _fault_share)


def _fault_share(share: float) -> str:
    return "<0.1%" if 0 < share < 0.0005 else _share(share)


def _group_name(value: Value | None) -> str:
    if value is None:
        return "(missing)"
    return str(value).lower() if isinstance(value, bool) else str(value)


def _by_group(scores: Evaluation, member: str) -> pd.DataFrame:
    """A series of the whole table, and beside it that of each group."""
    columns = [getattr(own, member) for own in (scores, *scores.groups.values())]
    names = ["all" if scores.groups else "share", *map(_group_name, scores.groups)]
    return pd.DataFrame(dict(enumerate(columns))).set_axis(names, axis=1)


def _shares(scores: Evaluation) -> Table:
    shares = _by_group(scores, "shares")
    if scores.stored_shares.notna().any():
        shares.insert(0, "stored", scores.stored_shares, allow_duplicates=True)
    if scores.positive is not None and not scores.groups:
        shares["rate"] = scores.rates
    main = scores.model.name
    names = [rule if own == main else f"{own}: {rule}" for own, rule in shares.index]
    return _table("rule", shares.set_axis(names), _share)


def _figures(scores: Evaluation) -> dict[str, Any]:
    """Those that are given for each group."""
    shift, point = scores.shift, scores.operating_point
    return {
        "rows": scores.all_rows,
        "shift": shift and shift.psi,
        "limit": shift and shift.limit,
        "accuracy": scores.accuracy,
        "rate": scores.base_rate,
        "auc": scores.auc,
        "recall": point and point.recall,
        "mean": scores.mean_answer,
        "r2": scores.r2,
        "rmse": scores.rmse,
    }


def _groups(scores: Evaluation) -> Table:
    index = pd.Index(list(map(_group_name, scores.groups)))
    frame = pd.DataFrame(list(map(_figures, scores.groups.values())), index, dtype=float)
    frame = frame.dropna(axis=1, how="all").astype({"rows": int})
    if any(own.shifted for own in scores.groups.values()):
        frame[""] = ["shifted" if own.shifted else "" for own in scores.groups.values()]
    return _table(one_line(scores.by), frame)


def _verdict(scores: Evaluation) -> list[str]:
    shift = scores.shift
    if not scores.is_watching:
        return [f"note: {shift}"] if shift and shift.is_past_limit else []
    if shift is None:
        return [f"note: no shift was measured: {scores.why_no_shift}"]
    lines = [f"note: {scores.why_no_shift}"] if scores.uncounted else []
    if shift.is_past_limit:
        lines.append(f"failed: {shift}")
    groups = [(key, own.shift) for key, own in scores.groups.items() if own.shifted]
    if scores.groups_differ_anyway:
        lines.append(f"note: the groups of {quote(scores.by)} must differ, so they have no shifts")
    for key, own in groups[:_MOST_FAILURES]:
        lines.append(f"failed: for {one_line(_group_name(key))}, {own}")
    if rest := len(groups[_MOST_FAILURES:]):
        lines.append(f"failed: the same for {count(rest, 'more group')}")
    return lines if scores.shifted else [*lines, f"ok: {shift}"]


def as_dict(scores: Evaluation) -> dict[str, Any]:
    rules, point, ranking = _records(scores.rules, "rule"), scores.operating_point, scores.ranking
    is_counted = scores.truth in ("classes", "outcomes")
    for rule, counts in zip(rules, scores.counts.to_numpy().tolist(), strict=True):
        rule.update({"counts": counts} if is_counted else {})
    flagged = ("share", "precision", "recall", "lift")
    found = {
        "truth": scores.truth,
        "rows": scores.rows,
        "correct": scores.correct if scores.truth == "classes" else None,
        "unanswered": scores.unanswered,
        "accuracy": scores.accuracy,
        "positive": scores.positive,
        "base_rate": scores.base_rate,
        "auc": scores.auc,
        "log_loss": scores.log_loss,
        "ranked_by": scores.ranked_by,
        "lift": scores.lift,
        "top_decile_lift": ranking and ranking.top().lift,
        "operating_point": point and {name: getattr(point, name) for name in flagged},
        **{name: getattr(scores.residuals, name) for name in ("r2", "rmse", "mae", "bias")},
        "classes": _records(scores.classes, "class") if is_counted else [],
        "confusion": scores.confusion.to_numpy()[:, : len(scores.labels)].tolist() * is_counted,
        "answers": _records(scores.answers, "answer"),
        "rules": rules,
        "all_rows": scores.all_rows,
        "shift": scores.shift and scores.shift.psi,
        "limit": scores.shift and scores.shift.limit,
        **_stability(scores),
        "by": scores.by,
        "groups": [
            {"group": value, **_figures(own), **_stability(own)}
            for value, own in scores.groups.items()
        ],
    }
    return dict(without_nan(found))


def _stability(scores: Evaluation) -> dict[str, Any]:
    shares = pd.concat([scores.shares, scores.stored_shares, scores.rates], axis=1)
    return {
        "shifted": scores.shifted,
        "shifts": list(map(vars, scores.shifts)),
        "shares": shares.reset_index().to_dict("records"),
        "missing": scores.missing.to_dict(),
        "unknown": scores.unknown.to_dict(),
    }


def _records(frame: pd.DataFrame, key: str) -> list[dict[Any, Any]]:
    return frame.rename_axis(key).reset_index().astype(object).to_dict("records")


def without_nan(found: Any) -> Any:
    """JSON has no NaN and no infinity, so they become None."""
    if isinstance(found, dict):
        return {key: without_nan(own) for key, own in found.items()}
    if isinstance(found, list | tuple):
        return type(found)(map(without_nan, found))
    return None if isinstance(found, float) and found - found != 0 else found
