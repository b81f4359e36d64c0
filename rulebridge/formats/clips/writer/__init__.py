"""CLIPS: a `case` template and a production for each rule, ordered by salience."""

from rulebridge.formats.clips.vocabulary import END, MAX_SALIENCE, PROMISE
from rulebridge.formats.clips.writer.interactive import InteractiveClips
from rulebridge.formats.clips.writer.productions import Clips
from rulebridge.formats.writing.dialogue import instructions, questions
from rulebridge.model import FIRST, Model, tests_in

#: A command, which `clips -f2` runs and `load` refuses.
START = "(main)"


def export_clips(model: Model, *, interactive: bool = False, start: bool = False) -> str:
    interactive = interactive or start
    writer = InteractiveClips(model) if interactive else Clips(model)
    if model.policy is FIRST and len(model.outcomes) > 2 * MAX_SALIENCE:
        raise writer.refusal(f"cannot order more than {2 * MAX_SALIENCE:,} rules", "use fewer")
    # Gaps leave room for a rule added by hand.
    step = max(1, min(10, (MAX_SALIENCE - 1) // max(1, len(model.rules))))
    return writer.render(
        "clips",
        interactive=interactive,
        start=START if start else "",
        promise=PROMISE,
        end=END,
        questions=questions(writer) if interactive else [],
        instructions=instructions(model) if interactive else [],
        saliences=range(min(step * len(model.rules), MAX_SALIENCE - 1), -MAX_SALIENCE - 1, -step),
        tested=[
            dict.fromkeys(test.attribute for test in tests_in(r.condition)) for r in model.rules
        ],
    )
