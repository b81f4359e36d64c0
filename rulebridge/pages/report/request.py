"""What a page is asked to hold, and where it goes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from rulebridge._support import files
from rulebridge._support.diagnostics import RulebridgeError, require_text
from rulebridge._support.validation import require_flag, require_whole
from rulebridge.model import Like, Model, Rule
from rulebridge.tables.frames import names_of


@dataclass(frozen=True)
class Request:
    """The options that `report` and `diff_report` share."""

    target: str | None
    samples: int
    exemplars: bool
    title: str | None
    effort: float

    def __post_init__(self) -> None:
        require_text(target=self.target, title=self.title)
        require_whole("samples", self.samples, least=0)
        require_flag("exemplars", self.exemplars)

    def on(self, frame: pd.DataFrame | None, models: Sequence[Model]) -> "Request":
        """With the column of true classes as `target`, if the table has one."""
        if frame is not None:
            own = (model.target.name for model in models if model.target.name in names_of(frame))
            return replace(self, target=self.target or next(own, None))
        if self.samples or self.target is not None:
            option = "samples" if self.samples else "target"
            raise RulebridgeError(f"`{option}` needs a table", "give one with `--data`")
        return self

    def withholds(self, models: Sequence[Model]) -> bool:
        """Whether exemplars stay out. Those of rules with counts are taken for rows of a table."""
        counted = any(outcome.counts for model in models for outcome in model.outcomes)
        return counted and has_exemplars(models) and not self.exemplars


def is_exemplar(rule: Rule) -> bool:
    return isinstance(rule.condition, Like) and rule.condition.exemplar


def has_exemplars(models: Sequence[Model]) -> bool:
    return any(is_exemplar(rule) for model in models for rule in model.rules)


def check_page(output: files.PathLike | None, *inputs: object) -> None:
    """A slip in the arguments must not put a page in the place of rules or a table."""
    if output is None:
        return
    files.check_output(output, *(each for each in inputs if isinstance(each, str | Path)))
    if Path(output).suffix.lower() not in ("", ".html", ".htm"):
        raise RulebridgeError(
            f"a page is HTML, so it cannot be written to {output}",
            "name a .html file; a browser prints that as a PDF",
        )


def delivered(page: str, output: files.PathLike | None) -> str:
    if output is not None:
        files.replace(output, page.encode())
    return page
