"""Cases from a deployed file's own rules, for what it has that ours do not."""

import logging
from collections.abc import Iterator
from dataclasses import replace

from rulebridge._support.diagnostics import RulebridgeError, log
from rulebridge.analysis.cases import cases_for
from rulebridge.analysis.cases.case import Case, fitted
from rulebridge.analysis.logic.contrast import Contrast
from rulebridge.formats import READABLE, reading
from rulebridge.model import Domain, Model


def deployed_cases(model: Model, source: reading.Source, format: str, limit: int) -> list[Case]:
    """There are none if the file cannot be imported. The engine is the judge either way."""
    if format not in READABLE:
        return []
    muted = logging.Filter("nothing")
    log.addFilter(muted)
    try:
        other = reading.read(replace(source, columns=model.attribute), format)
    except RulebridgeError as error:
        # One run cannot show that the answer depends on how the engine breaks a tie.
        if any(each.code == "ambiguous" for each in getattr(error, "diagnostics", ())):
            raise
        return []
    finally:
        log.removeFilter(muted)
    domains = {attribute.name: attribute.domain for attribute in model.attributes}
    if any(own not in (domains.get(name), Domain.ANY) for name, own in other.inputs.items()):
        return []
    return [Case(fitted(c.row, domains), c.purpose) for c in _cases(model, other, limit)]


def _cases(model: Model, other: Model, limit: int) -> Iterator[Case]:
    if not (model.policy.is_graded or other.policy.is_graded):
        contrast = Contrast(model, other)
        if (row := contrast.space.example([contrast.differ])) is not None:
            yield Case(row, "a row on which the file's rules differ")
        if not contrast.circuit.undecided:
            return
    if other != model:
        for case in cases_for(other, limit).cases:
            yield Case(case.row, f"in the file, {case.purpose}")
