"""Our CLIPS export, read back after it was edited.

The reader follows the code as CLIPS would run it on one case whose values are unknown.

1. `forms`, `program` and `slots` parse the file, and check that the helpers are unchanged.
2. `effects` and `productions` outline what each rule can change, and `hazards` refuses what
   could upset the run. A rule on which no answer depends is passed over.
3. `patterns` finds the conditions under which a rule fires, and `expressions` works out its tests
   and actions as `values`, each within a `scope`.
4. `agenda` checks that saliences fix the order in which the rules fire, and `memory` makes steps
   of the facts and slots that they fill.
5. `classifier` or `base` gathers the answers, and `outcomes` turns them into rules.
"""

from rulebridge._support.diagnostics import Span
from rulebridge.formats.clips.reader.base import Base
from rulebridge.formats.clips.reader.classifier import Classifier
from rulebridge.formats.clips.reader.forms import Form, at
from rulebridge.formats.clips.reader.program import Program
from rulebridge.formats.clips.reader.slots import Slots
from rulebridge.formats.clips.vocabulary import TEMPLATE
from rulebridge.formats.reading.draft import Draft
from rulebridge.formats.reading.expert.remarks import Remarks
from rulebridge.formats.reading.source import Refused, Source
from rulebridge.model import Model


def read_clips(source: Source) -> Model:
    try:
        return _read(Program(source), Draft(source))
    except Refused as error:
        raise source.error(error.origin, error.message, error.help) from None


def _read(program: Program, draft: Draft) -> Model:
    slots = Slots(program)
    remarks = Remarks(draft, program.comments, program.checksums, _statements(program))
    slots.inputs.update(draft.columns.declared)
    for name in slots.name.values():
        if known := draft.columns.known(name):
            slots.domain[name] = slots.domain[name] or known.domain
    reading = (Base if program.is_whole_base else Classifier)(program, slots, draft, remarks)
    reading.read()
    with at(program.constructs[TEMPLATE]):
        attributes = [(slots.declared(slot), slots.all[slot].span) for slot in slots.name]
        remarks.declare(attributes, slots.question)
    remarks.close()
    model = reading.finish()
    reading.report()
    return model


def _statements(program: Program) -> list[Span]:
    """Each slot counts as one, so that it keeps its own comments."""
    spans = []
    for form in program.forms:
        if form is program.constructs[TEMPLATE]:
            spans.append(Span(form.start, form.start + 1))
            spans += [slot.span for slot in form if isinstance(slot, Form)]
        else:
            spans.append(form.span)
    return spans
