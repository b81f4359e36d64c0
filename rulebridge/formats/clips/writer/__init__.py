"""CLIPS: a `case` template and a production for each rule, ordered by salience."""

import re
from collections.abc import Sequence
from functools import cache

from rulebridge.formats.checksums import Checksums
from rulebridge.formats.clips.vocabulary import (
    END,
    MAX_SALIENCE,
    PROMISE,
    helper_checksum,
    is_helper,
)
from rulebridge.formats.clips.writer.productions import Clips, InteractiveClips
from rulebridge.formats.writing.dialogue import instructions, refuse_line_ends
from rulebridge.formats.writing.writer import sample_model
from rulebridge.model import FIRST, Model, Policy, tests_in

#: A command, which `clips -f2` runs and `load` refuses.
START = "(main)"
_TOKEN = re.compile(r';.*|"(?:[^"\\]|\\.)*"|[()]|[^\s()";]+')


def export_clips(model: Model, *, interactive: bool = False, start: bool = False) -> str:
    lines = tuple(instructions(model)) if interactive or start else ()
    return _render(model, lines, start, _checksums(model.policy_in_effect, lines, start).lines())


def _render(model: Model, instructions: Sequence[str], start: bool, checksums: list[str]) -> str:
    """Only an interactive file has `instructions`."""
    writer = InteractiveClips(model) if instructions else Clips(model)
    if model.policy is FIRST and len(model.outcomes) > 2 * MAX_SALIENCE:
        raise writer.refusal(f"cannot order more than {2 * MAX_SALIENCE:,} rules", "use fewer")
    if instructions:
        refuse_line_ends(writer)
    # Gaps leave room for a rule added by hand.
    step = max(1, min(10, (MAX_SALIENCE - 1) // max(1, len(model.rules))))
    highest = min(step * len(model.rules), MAX_SALIENCE - 1)
    return writer.render(
        "clips",
        interactive=bool(instructions),
        start=START if start else "",
        promise=PROMISE,
        end=END,
        instructions=instructions,
        saliences=range(highest, -MAX_SALIENCE - 1, -step),
        tested=[
            dict.fromkeys(test.attribute for test in tests_in(r.condition)) for r in model.rules
        ],
        checksums=checksums,
    )


@cache
def _checksums(policy: Policy, instructions: tuple[str, ...], start: bool) -> Checksums:
    sample = sample_model(policy)
    helpers, comments = [], []
    construct: list[str] = []
    depth = 0
    for token in _TOKEN.findall(_render(sample, instructions, start, [])):
        if token.startswith(";"):
            comments.append(token.lstrip(";").strip())
            continue
        construct.append(re.sub(r"\\(.)", r"\1", token[:-1]) if token[0] == '"' else token)
        depth += {"(": 1, ")": -1}.get(token, 0)
        if depth == 0:
            name = " ".join(construct[1:3])
            if name.startswith("def") and is_helper(name):
                helpers.append((name, helper_checksum(construct, sample.target.name)))
            construct = []
    return Checksums.of(policy, helpers, comments)
