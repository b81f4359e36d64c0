"""CLIPS: a `case` template and a production for each rule, ordered by salience."""

import re
from copy import copy
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from rulebridge._support.diagnostics import RulebridgeError, quote
from rulebridge._support.templating import render
from rulebridge.formats.checksums import Checksums
from rulebridge.formats.clips.vocabulary import (
    END,
    MAX_SALIENCE,
    PROBABILITY,
    PROMISE,
    WHOLE_BASE,
    helper_checksum,
    is_helper,
)
from rulebridge.formats.clips.writer.names import Names
from rulebridge.formats.clips.writer.productions import Clips, InteractiveClips
from rulebridge.formats.clips.writer.steps import Group, Steps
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
        marks = {"promise": PROMISE, "end": END, "probability": PROBABILITY}
        return {**vars(self), **marks, "interactive": bool(self.instructions), "start": start}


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
    return _classifier(model, form, _checksums(model.policy_in_effect, form).lines())


def _whole_base(model: Model, form: _Form) -> str:
    names = Names(model)
    if form.instructions:
        refuse_line_ends(names)
    steps = Steps(names, interactive=bool(form.instructions))
    written = steps.all()
    render_base = partial(
        render,
        "clips/chain/base.j2",
        model=model,
        main=model.chain.main,
        resolvers=steps.resolvers,
        lowest=steps.lowest,
        **form.context,
    )
    # The helpers of a whole base depend on its policies and its names.
    bare = copy(names)
    bare.has_remarks = False
    summaries = "".join(f"; {step.summary}\n" for step in written if isinstance(step, Group))
    own_code = render_base(write=bare, steps=(), checksums=()) + summaries
    checksums = _checksums_of(own_code, WHOLE_BASE, names.target)
    return render_base(write=names, steps=written, checksums=checksums.lines())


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
    return _checksums_of(_classifier(sample, form, []), policy, sample.target.name)


def _checksums_of(code: str, policy: str, target: str) -> Checksums:
    helpers, comments = [], []
    construct: list[str] = []
    depth = 0
    for token in _TOKEN.findall(code):
        if token.startswith(";"):
            comments.append(token.lstrip(";").strip())
            continue
        construct.append(re.sub(r"\\(.)", r"\1", token[:-1]) if token[0] == '"' else token)
        depth += {"(": 1, ")": -1}.get(token, 0)
        if depth == 0:
            name = " ".join(construct[1:3])
            if name.startswith("def") and is_helper(name, policy):
                helpers.append((name, helper_checksum(construct, target)))
            construct = []
    return Checksums.of(policy, helpers, comments)
