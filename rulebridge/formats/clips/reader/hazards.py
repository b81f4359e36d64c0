"""Code that could upset the run, whether or not an answer depends on it."""

from rulebridge._support.diagnostics import quote
from rulebridge.formats.clips.reader.agenda import Agenda
from rulebridge.formats.clips.reader.effects import Does, Effect
from rulebridge.formats.clips.reader.forms import Form, at
from rulebridge.formats.clips.reader.productions import Production, Stage
from rulebridge.formats.clips.reader.scope import Caveat, Scope, Visit
from rulebridge.formats.reading.source import Misfit, Refused


def gather_initial_facts(reading: Agenda) -> None:
    for form in reading.program.own("deffacts", "defglobal").values():
        code = form[3:] if form.head == "defglobal" else []
        with at(form):
            for fact in form[2:] if form.head == "deffacts" else ():
                if not isinstance(fact, Form) or _is_reserved(reading, fact.head):
                    raise Misfit("these are not all facts of your own", "check them")
                reading.initial.setdefault(fact.head, []).append((form, fact))
                code += reading.survey.fields(fact)
            if reading.survey.of(code, form, {}):
                raise Misfit("this does more than give values", "move that into a rule")


def check_rule(reading: Agenda, rule: Production) -> None:
    for effect in rule.effects:
        with at(effect.call):
            _check_effect(reading, rule, effect)
    if rule.stage in (Stage.UNANSWERED, Stage.PENDING) and rule.actions and not rule.effects:
        message = "this rule waits for the answer, but its actions do nothing"
        raise Refused(rule.form.span, message, "give it an answer, or delete it")


def _is_reserved(reading: Agenda, name: str) -> bool:
    """Whether the export runs its rules by these facts, or this global."""
    program, head = reading.program, name.partition(" ")[0]
    keys = {f"deftemplate {head}", f"defglobal {head}"} - {"deftemplate question"}
    is_chaining = program.is_whole_base and head in ("known", "deciding")
    return is_chaining or head == "?*classes*" or any(k in program.checksums.helpers for k in keys)


def _check_effect(reading: Agenda, rule: Production, effect: Effect) -> None:
    does, name, call = effect
    is_let = does is Does.ASSERT and name.startswith("known ")
    changes_facts = does in (Does.ASSERT, Does.ALTER) and not is_let
    if does is Does.CONTROL or (changes_facts and _is_reserved(reading, name)):
        raise Misfit(f"{quote(name)} is a part of how the export runs its rules", "leave it alone")
    if does is Does.ASSERT and name == "case" and rule.relations - {"initial-fact"}:
        raise Misfit("this asserts another case", "leave that to the caller")
    if does is Does.ALTER:
        # It may retract what is known of its own case, with the answer or after it.
        answers = rule.calls(Does.SET, on=reading.slots.target)
        is_late = rule.stage is Stage.ANSWERED or any(own in rule.actions for own in answers)
        if call.head != "retract" or not is_late or name in reading.initial:
            reading.altered.setdefault(name, call)
        elif not all(rule.tests(case.get("id", ["?"])) for case in rule.cases):
            Scope(reading, Visit(rule.form)).warn(Caveat.SHARED)
    if does is Does.SET:
        reading.slots.take_result(name)
        if not rule.is_deciding:
            _check_modification(reading, rule, name)


def _check_modification(reading: Agenda, rule: Production, slot: str) -> None:
    """A `modify` makes the rules match the case anew."""
    is_guarded = all(any(rule.tests(c[s]) for s in rule.sets if s in c) for c in rule.cases)
    if not rule.cases or not (is_guarded or rule.relations & rule.asserts.keys()):
        message = "this rule still matches after its `modify`, so it may fire for ever"
        raise Misfit(message, f"let its pattern wait for ({slot} nil)")
    is_early = rule.stage in (Stage.ANY, Stage.UNANSWERED)
    is_early &= all(own == "case" or own in reading.initial for own in rule.relations)
    if reading.opening is not None and not is_early and rule.stage is not Stage.ANSWERED:
        message = "this may modify a case while it is being decided, so that rules fire twice"
        raise Misfit(message, "match the case alone, before its answer or after it")
