"""CLIPS: a `case` template and a production for each rule, ordered by salience."""

from rulebridge.ast import Model, Policy, tests_in
from rulebridge.exporters.clips.interactive import InteractiveClips
from rulebridge.exporters.clips.productions import Clips
from rulebridge.exporters.dialogue import instructions, questions

#: Salience runs from -10,000 to 10,000, and the type check takes the highest.
_MAX_SALIENCE = 10_000


def export_clips(model: Model, *, interactive: bool = False) -> str:
    writer = InteractiveClips(model) if interactive else Clips(model)
    if model.policy is Policy.FIRST and len(model.outcomes) > 2 * _MAX_SALIENCE:
        raise writer.refusal(f"cannot order more than {2 * _MAX_SALIENCE:,} rules", "use fewer")
    # Gaps leave room for a rule added by hand.
    step = max(1, min(10, (_MAX_SALIENCE - 1) // max(1, len(model.rules))))
    return writer.render(
        "clips",
        interactive=interactive,
        questions=questions(writer) if interactive else [],
        instructions=instructions(model) if interactive else [],
        saliences=range(min(step * len(model.rules), _MAX_SALIENCE - 1), -_MAX_SALIENCE - 1, -step),
        tested=[
            dict.fromkeys(test.attribute for test in tests_in(r.condition)) for r in model.rules
        ],
    )
