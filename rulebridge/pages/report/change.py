"""`rulebridge.diff_report`: the page of the new rules, below what `diff` says of the change."""

from collections import Counter
from dataclasses import replace
from difflib import SequenceMatcher

from rulebridge._support import files
from rulebridge._support.controls import visible
from rulebridge._support.templating import render_html
from rulebridge.analysis.diff import diff, in_types_of
from rulebridge.analysis.diff.changes import Change
from rulebridge.analysis.diff.difference import Difference
from rulebridge.language.highlighting import pieces
from rulebridge.model.privacy import without_private_values
from rulebridge.pages.report.page import describe
from rulebridge.pages.report.request import Request, check_page, delivered
from rulebridge.pages.report.samples import flipped_rows
from rulebridge.ruleset import RuleSet, model_of
from rulebridge.tables.frames import Table, as_frame

#: The kind of a piece of rule text, the piece, and whether the other side lacks it.
Piece = tuple[str, str, bool]


def diff_report(
    old: RuleSet,
    new: RuleSet,
    data: Table | None = None,
    *,
    target: str | None = None,
    samples: int = 0,
    exemplars: bool = False,
    title: str | None = None,
    regions: int = 20,
    effort: float = 1,
    output: files.PathLike | None = None,
) -> str:
    """One HTML page for reviewing a change, with a form that tries a case on both rule sets.

    It holds no cell of `data`, unless `samples` asks for so many rows of each change of answer.
    The other options are those of `report` and `diff`.
    """
    check_page(output, data)
    request = Request(target, samples, exemplars, title, effort)
    return delivered(review(old, new, data, request, regions)[0], output)


def review(
    old: RuleSet, new: RuleSet, data: Table | None, request: Request, regions: int
) -> tuple[str, Difference]:
    """The page, and what `diff` gives."""
    old, new = given = _shipped(old), _shipped(new)
    new = _beside(old, new)
    old = _beside(new, old)
    frame = None if data is None else as_frame(data, old.model, new.model)
    request = request.on(frame, [new.model, old.model])
    target, samples, effort = request.target, request.samples, request.effort
    shown = found = diff(*given, frame, target=target, regions=regions, effort=effort)
    if request.withholds([old.model, new.model]):
        # The cases that are tried start from the exemplars.
        shown = replace(found, witness=None, changes=tuple(map(_without_exemplars, found.changes)))
    elif frame is not None and found.witness is not None and not found.regions and not samples:
        # Where logic finds no region, the witness may be a row of the table.
        shown = replace(found, witness=diff(old, new, regions=regions, effort=effort).witness)
    flipped = {}
    if samples and frame is not None:
        flipped = flipped_rows(old.model, new.model, frame, target, samples)
    # A change may also name an attribute or the policy, and a removed rule has its old name.
    edited = {
        change.rule: change.kind
        for change in found.changes
        if change.new and not change.new.startswith(("attribute ", "policy "))
    }
    page = render_html(
        "report/change.j2",
        **describe([old.model, new.model], new, frame, request),
        difference=shown,
        edited=edited,
        kinds=Counter(change.kind for change in found.changes),
        compared=_compared,
        flipped=flipped,
        wrong={},
    )
    return page, found


def _shipped(rules: RuleSet) -> RuleSet:
    model = without_private_values(model_of(rules))
    return rules if model is rules.model else RuleSet(model, str(rules), rules.caveats)


def _beside(other: RuleSet, rules: RuleSet) -> RuleSet:
    """One form and one table must suit both sides."""
    model = in_types_of(model_of(other), model_of(rules))
    return rules if model is rules.model else RuleSet(model)


def _without_exemplars(change: Change) -> Change:
    def hidden(text: str | None) -> str | None:
        own = text is not None and ("keyword", "exemplar") in pieces(text)
        return "exemplar (\u2026)" if own else text

    return replace(change, old=hidden(change.old), new=hidden(change.new))


def _compared(change: Change) -> list[list[Piece]]:
    """The old text and the new."""
    old, new = (list(pieces(visible(text or ""))) for text in (change.old, change.new))
    same = SequenceMatcher(None, old, new).get_matching_blocks()
    kept = [{run[side] + step for run in same for step in range(run.size)} for side in (0, 1)]
    return [
        [
            (*piece, change.kind == "changed" and index not in own)
            for index, piece in enumerate(text)
        ]
        for text, own in zip((old, new), kept, strict=True)
    ]
