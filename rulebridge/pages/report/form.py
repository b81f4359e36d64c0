"""The form to try a case. It hands text to the JavaScript export, which reads and decides it."""

import itertools
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date

from rulebridge._support.diagnostics import RulebridgeError, free_name, log
from rulebridge._support.templating import render
from rulebridge.formats.javascript.writer import export_javascript
from rulebridge.model import (
    CLOSEST,
    FIRST,
    VOTE,
    Condition,
    Domain,
    Kind,
    Let,
    Model,
    Policy,
    Value,
    canonical,
)
from rulebridge.model.rule_base import RECOUNT, STALE_COUNTS
from rulebridge.pages.report.wording import plain

#: The function of the JavaScript export that shows how an answer came about.
_DETAILS: Mapping[Policy, str | None] = {FIRST: None, VOTE: "votes", CLOSEST: "scores"}


@dataclass(frozen=True)
class FormField:
    name: str
    domain: Domain
    #: The values to choose from, or None if one is typed.
    choices: tuple[str, ...] | None = None
    #: A value that the rules do not name. All such values get the same answers.
    other: str | None = None
    question: str | None = None
    #: Values that are offered while text is typed.
    offers: tuple[str, ...] = ()


class CaseForm:
    """For one model, or for an old and a new one."""

    def __init__(self, models: Sequence[Model], *, runs: bool) -> None:
        self._models, self.fields = models, _fields(models)
        self.scripts: list[str] = []
        #: Why there are no scripts.
        self.refusal: str | None = None
        try:
            if self.fields and runs:
                self.scripts = [*map(_script, models), render("report/form.js.j2")]
        except RulebridgeError as error:
            self.refusal = str(error).splitlines()[0]
            log.warning(f"the page has no form to try a case: {self.refusal}")

    def setup(self, rank: Mapping[Value, int]) -> dict[str, object]:
        """What the script needs to know. `rank` is each class's place among the colours."""
        sides = []
        for model in self._models:
            is_stale = model.picks_a_class and not model.has_probabilities
            side = {
                "names": model.names,
                "counted": _with_probabilities(model),
                "stale": f"{STALE_COUNTS}; {RECOUNT}" if is_stale else None,
                "picks": model.picks_a_class,
                "by_formula": model.probability is not None,
                "values": [str(name) for name in model.chain.results if str(name) != model.name],
                "ranks": [rank[label] for label in model.target.classes],
            }
            sides.append(side)
        return {"fields": list(map(vars, self.fields)), "sides": sides}

    def case(self, row: Mapping[str, Value | None]) -> list[str]:
        """What each field holds for this row."""
        values = (row.get(field.name) for field in self.fields)
        return ["" if value is None else plain(canonical(value)) for value in values]


def _with_probabilities(model: Model) -> list[str]:
    """The outcomes after which the form shows probabilities."""
    if model.probability is not None:
        return list(model.names)
    if not model.is_classifier and model.policy is not FIRST:
        return []
    return [name for name, own in zip(model.names, model.outcomes, strict=True) if own.counts]


def _script(model: Model) -> str:
    detail = _DETAILS[model.policy] if model.rules and model.is_classifier else None
    return render("report/rules.js.j2", export=export_javascript(model), detail=detail)


def _fields(models: Sequence[Model]) -> list[FormField]:
    domains: dict[str, Domain] = {}
    named: dict[str, list[Value]] = defaultdict(list)
    typed: set[str] = set()
    questions: dict[str, str | None] = {}
    for model in models:
        # A formula tells apart values that no rule names.
        lets = (step for step in model.chain.steps if isinstance(step, Let))
        typed.update(
            n for let in lets if not isinstance(let.definition, Condition) for n in let.uses
        )
        for name, domain in model.inputs.items():
            if domains.get(name, Domain.ANY) is Domain.ANY:
                domains[name] = domain
            questions[name] = model.attribute[name].question
            named[name] += model.known_values[name]
            if model.attribute[name].kind in (Kind.NUMBER, Kind.DATE):
                typed.add(name)
    fields = []
    for name, domain in domains.items():
        field = _list(name, domain, named[name])
        if name in typed and domain is not Domain.BOOLEAN:
            field = FormField(name, domain, offers=field.choices or ())
        fields.append(replace(field, question=questions[name]))
    return fields


def _list(name: str, domain: Domain, values: Sequence[Value]) -> FormField:
    if domain is Domain.BOOLEAN:
        return FormField(name, domain, ("true", "false"))
    choices = dict.fromkeys(plain(canonical(value)) for value in values)
    return FormField(name, domain, tuple(choices), _unlisted(domain, choices))


def _unlisted(domain: Domain, choices: Container[str]) -> str:
    """A value that is none of the `choices`."""
    if domain is Domain.DATE:
        days = (date.fromordinal(day).isoformat() for day in itertools.count(1))
        return next(day for day in days if day not in choices)
    return "inf" if domain is Domain.NUMBER else free_name("other", choices)
