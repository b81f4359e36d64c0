"""What `diff` finds, as the page of a change shows it."""

from dataclasses import replace
from difflib import SequenceMatcher

from rulebridge._support.controls import visible
from rulebridge.analysis.diff.changes import RuleChange
from rulebridge.analysis.diff.difference import Difference
from rulebridge.language.highlighting import pieces

#: The kind of a piece of rule text, the piece, and whether the other side lacks it.
Piece = tuple[str, str, bool]
#: How the lines begin that are no rules.
_OTHER_LINES = ("attribute ", "let ", "target ", "policy ", "start ", "output ", "probability ")


def edited_rules(found: Difference, main: str) -> dict[tuple[str, str], str]:
    """The kind of edit to each of the new rules, by its decision and name."""
    return {
        (change.decision or main, change.rule): change.kind
        for change in found.changes
        if change.new and not change.new.startswith(_OTHER_LINES)
    }


def without_exemplars(found: Difference) -> Difference:
    """Without any example too, since the cases that are tried start from the exemplars."""
    return replace(
        found,
        witness=None,
        regions=(),
        changes=tuple(map(_without_exemplars, found.changes)),
        results=tuple(replace(own, witness=None, old=None, new=None) for own in found.results),
    )


def _without_exemplars(change: RuleChange) -> RuleChange:
    def hidden(text: str | None) -> str | None:
        own = text is not None and ("keyword", "exemplar") in pieces(text)
        return "exemplar (\u2026)" if own else text

    return replace(change, old=hidden(change.old), new=hidden(change.new))


def compared(change: RuleChange) -> tuple[list[Piece], list[Piece]]:
    """The old text and the new, with the pieces marked in which a changed rule differs."""
    old, new = (list(pieces(visible(text or ""))) for text in (change.old, change.new))
    before: list[Piece] = []
    after: list[Piece] = []
    runs = SequenceMatcher(None, old, new).get_opcodes()
    for tag, old_start, old_end, new_start, new_end in runs:
        differs = change.kind == "changed" and tag != "equal"
        before += [(kind, piece, differs) for kind, piece in old[old_start:old_end]]
        after += [(kind, piece, differs) for kind, piece in new[new_start:new_end]]
    return before, after
