"""What the tests of all importers ask of a rule set that has come back."""

import pandas as pd

import rulebridge as rb
from rulebridge.analysis.cases import cases_for
from rulebridge.analysis.logic.contrast import Contrast
from rulebridge.model import CLOSEST
from rulebridge.model.privacy import without_private_values
from tests.helpers.bases import random_rows


def assert_same_answers(back, rules, rows=()):
    """On `rows` and, unless under `closest`, on every possible row."""
    rows = list(rows)
    assert back.predict(rows).tolist() == rules.predict(rows).tolist()
    if CLOSEST in (back.model.policy, rules.model.policy):
        return
    contrast = Contrast(rules.model, back.model)
    differ = contrast.circuit.solve([contrast.differ])
    assert differ is False, f"they differ on {contrast.space.row()}:\n{back}"


def assert_came_back(back, rules, rows=()):
    """The answers, and all that stands around the conditions."""

    def said(comments):
        return ["".join(c for c in line if c.isprintable()).split() for line in comments]

    def around(model):
        outcomes = [(o.label, o.counts, getattr(o, "locked", False)) for o in model.outcomes]
        # `{true}` may come back as `{true, false}`, since code writes `!= true` as `= false`.
        attributes = [a.name if a.domain == "boolean" else a for a in model.attributes]
        return model.target, attributes, model.names, outcomes, model.expectations

    assert_same_answers(back, rules, rows)
    assert back.caveats == ()
    shipped = without_private_values(rules.model)
    assert around(back.model) in (around(rules.model), around(shipped)), f"{back}\nwas\n{rules}"
    assert back.fired(list(rows)).tolist() == rules.fired(list(rows)).tolist()
    for theirs, ours in zip(back.model.outcomes, rules.model.outcomes, strict=True):
        assert ["".join(x) for x in said(theirs.comments)] == [
            "".join(x) for x in said(ours.comments)
        ]
    assert rb.parse(str(back)) == back


def assert_same_results(back, rules, seed=0):
    """Each let, target and output of `rules`, on random rows and on those that `verify` builds."""
    model, names = rules.model, [str(name) for name in rules.model.chain.results]
    built = [case.row for case in cases_for(model, 400, model.chain.results).cases]
    blank = dict.fromkeys(model.attribute)
    rows = [*random_rows(model, seed, 200), *(blank | row for row in built)]
    expected, actual = rules.decide(rows), back.decide(rows)

    def cells(frame, name):
        return [
            None if cell is pd.NA or cell is pd.NaT or cell != cell else cell
            for cell in frame[name]
        ]

    assert back.target == rules.target
    for name in names:
        assert name in actual, f"{name} is lost in\n{back}"
        assert cells(actual, name) == cells(expected, name), (
            f"{name} differs in\n{back}\nwas\n{rules}"
        )
    if model.picks_a_class and model.has_probabilities:
        pd.testing.assert_frame_equal(back.predict_proba(rows), rules.predict_proba(rows))


def assert_base_came_back(back, rules):
    """The results, and what stands around the conditions and formulas, in any order of steps."""

    def around(decision):
        marks = [(own.counts, getattr(own, "locked", False)) for own in decision.outcomes]
        settings = decision.policy_in_effect, decision.aim, decision.costs, decision.outputs
        return decision.target, settings, decision.names, marks, decision.expectations

    assert_same_results(back, rules)
    assert back.caveats == ()
    # A `let` may come back as a decision, so those are compared by their results alone.
    theirs = {decision.name: around(decision) for decision in back.model.decisions}
    for decision in rules.model.decisions:
        assert theirs.get(decision.name) == around(decision), f"{back}\nwas\n{rules}"
    assert back.model.attribute == without_private_values(rules.model).attribute
    assert rb.parse(str(back)) == back
