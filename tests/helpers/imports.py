"""What the tests of all importers ask of a rule set that has come back."""

import rulebridge as rb
from rulebridge.analysis.logic.contrast import Contrast
from rulebridge.model import CLOSEST
from rulebridge.model.privacy import without_private_values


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
