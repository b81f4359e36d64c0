"""Putting a simplified decision back into the text of a rule base."""

from dataclasses import replace

from rulebridge._support.diagnostics import RulebridgeError, log, quote
from rulebridge.analysis.check.rows import failed_expectations
from rulebridge.analysis.logic.chain import Reasoner, Sameness, flat_decision
from rulebridge.analysis.logic.monotone import proven_directions
from rulebridge.analysis.simplify.pruning import Origins
from rulebridge.language import parse_model
from rulebridge.language.document import Document
from rulebridge.model import Model
from rulebridge.ruleset import RuleSet, revised

UNPROVEN = "undecided: a shorter form could not be proven equivalent, so the rules stay as they are"


def in_chain(base: Model, flat: Model) -> Model:
    """`base` with the rules and counts of a flat version of its main decision."""
    if base.is_flat:
        return flat
    # A flat model has a name of its own for each decision that reads the column of its name.
    written = flat.renamed({key: str(key) for key in base.chain.results})
    return replace(base, rules=written.rules, default=written.default, counted=flat.counted)


def rewritten(
    rules: RuleSet, name: str, flat: Model, origins: Origins, effort: float, *, is_exact: bool
) -> RuleSet:
    """With `flat` as the decision `name`, if the new text does what the old one did.

    The proof is on the text as it is read again, since types and classes may follow from the rules.
    """
    old = rules.model
    try:
        new = revised(rules, in_chain(old.decision(name), flat), origins, name)
    except RulebridgeError:
        log.warning(
            f"{quote(name)} stays as it is, since other lines need a class or a type that only its "
            "needless parts give; declare those to let them go"
        )
        return rules
    if new == rules:
        return new
    if not is_exact:
        if not proven_directions(old) <= proven_directions(new.model):
            log.warning(f"{quote(name)} stays as it is, to keep the directions of an `aim` line")
            return rules
        if _failing(new.model) <= _failing(old):
            return new
        log.warning(f"{quote(name)} stays as it is, to keep the `expect` lines true")
        return rules
    if not _gives_the_same(old, new.model, effort):
        log.warning(UNPROVEN)
        return rules
    return _with_counts_kept_fresh(old, new, name)


def _failing(model: Model) -> set[object]:
    return {(own.name, r.at) for own in model.decisions for r in failed_expectations(model, own)}


def _gives_the_same(old: Model, new: Model, effort: float) -> bool:
    if any(new.attribute[n].domain is not old.attribute[n].domain for n in new.inputs):
        return False
    reasoner = Reasoner(old, new, effort=3 * effort)
    sameness, circuit = Sameness(reasoner), reasoner.circuit
    for before, after in zip(old.chain.results, new.chain.results, strict=True):
        same = sameness.same(before, after)
        if circuit.possible([-same]) is not False:
            return False
        circuit.require(same)
    return True


def _with_counts_kept_fresh(old: Model, rules: RuleSet, changed: str) -> RuleSet:
    """A checksum covers the steps before its decision, but their values have stayed the same."""
    text = str(rules)
    for place, own in enumerate(old.decisions):
        if own.name == changed or own.counted is None:
            continue
        before, after = (
            flat_decision(m, own.name).as_counted().counted for m in (old, rules.model)
        )
        if own.counted == before != after and after is not None:
            text = Document(text, place).with_counts((), after)
    return rules if text == str(rules) else RuleSet(parse_model(text), text, rules.caveats)
