"""CLIPS: a `case` template and a production for each rule, ordered by salience."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any

from rulebridge._support.diagnostics import RulebridgeError, quote
from rulebridge._support.templating import render
from rulebridge.formats.checksums import Checksums
from rulebridge.formats.clips.vocabulary import (
    END,
    MAX_SALIENCE,
    PROMISE,
    helper_checksum,
    is_helper,
)
from rulebridge.formats.clips.writer.names import Names
from rulebridge.formats.clips.writer.productions import Clips, InteractiveClips
from rulebridge.formats.clips.writer.steps import Steps
from rulebridge.formats.writing.dialogue import instructions, refuse_line_ends
from rulebridge.formats.writing.writer import sample_model
from rulebridge.model import FIRST, Model, Policy, tests_in

#: A command, which `clips -f2` runs and `load` refuses.
START = "(main)"
_MODULE = re.compile(r"(?!MAIN$)[A-Za-z][A-Za-z0-9_-]*")
_TOKEN = re.compile(r';.*|"(?:[^"\\]|\\.)*"|[()]|[^\s()";]+')


@dataclass(frozen=True)
class _Form:
    """What the templates need to know, apart from the rules."""

    #: Only an interactive file has any.
    instructions: tuple[str, ...]
    start: bool
    #: Whether a dialogue has questions in the expert's own words.
    is_worded: bool
    module: str | None

    @property
    def context(self) -> dict[str, Any]:
        start = START if self.start else ""
        return {**vars(self), "interactive": bool(self.instructions), "start": start}


def export_clips(
    model: Model, *, interactive: bool = False, start: bool = False, name: str | None = None
) -> str:
    """`name` is that of a module of its own."""
    if name is not None and not (isinstance(name, str) and _MODULE.fullmatch(name)):
        raise RulebridgeError(
            f"{quote(name)} cannot be the name of a CLIPS module",
            "start with a letter, go on with letters, digits, `-` and `_`, and do not use `MAIN`",
        )
    lines = tuple(instructions(model)) if interactive or start else ()
    is_worded = bool(lines) and any(attribute.question for attribute in model.attributes)
    form = _Form(lines, start, is_worded, name)
    if not model.is_classifier:
        return _whole_base(model, form)
    return _classifier(
        model, form, [] if name else _checksums(model.policy_in_effect, form).lines()
    )


def _whole_base(model: Model, form: _Form) -> str:
    names = Names(model)
    if form.instructions:
        refuse_line_ends(names)
    steps = Steps(names, interactive=bool(form.instructions))
    return render(
        "clips/chain/base.j2",
        model=model,
        main=model.chain.main,
        write=names,
        steps=steps.all(),
        resolvers=steps.resolvers,
        lowest=steps.lowest,
        **form.context,
    )


def _classifier(model: Model, form: _Form, checksums: list[str]) -> str:
    writer = InteractiveClips(model) if form.instructions else Clips(model)
    if model.policy is FIRST and len(model.outcomes) > 2 * MAX_SALIENCE:
        raise writer.refusal(f"cannot order more than {2 * MAX_SALIENCE:,} rules", "use fewer")
    if form.instructions:
        refuse_line_ends(writer)
    # Gaps leave room for a rule added by hand.
    step = max(1, min(10, (MAX_SALIENCE - 1) // max(1, len(model.rules))))
    highest = min(step * len(model.rules), MAX_SALIENCE - 1)
    return writer.render(
        "clips",
        promise=PROMISE,
        end=END,
        saliences=range(highest, -MAX_SALIENCE - 1, -step),
        tested=[
            dict.fromkeys(test.attribute for test in tests_in(r.condition)) for r in model.rules
        ],
        checksums=checksums,
        **form.context,
    )


@cache
def _checksums(policy: Policy, form: _Form) -> Checksums:
    sample = sample_model(policy)
    helpers, comments = [], []
    construct: list[str] = []
    depth = 0
    for token in _TOKEN.findall(_classifier(sample, form, [])):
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
