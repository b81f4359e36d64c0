"""The largest table that a learner takes."""

from rulebridge._support.diagnostics import RulebridgeError

#: The papers' learners account for every row, in time that grows with the square of their number.
MAX_ROWS = 100_000


def require_rows(learner: str, rows: int, most: int = MAX_ROWS) -> None:
    if rows > most:
        raise RulebridgeError(
            f"the learner `{learner}` takes up to {most:,} rows, and this table has {rows:,}",
            "learn from a sample, or use the learner `list`",
        )
