"""Rules that were edited after they were counted give classes, and no probabilities."""

import subprocess

import pytest

import rulebridge as rb
from tests.helpers import engines

ROWS = [{"x": x, "y": "a" if x > 5 else "b"} for x in range(29)]
RECOUNT = "evaluate RULES DATA --update"


def edited(policy="first"):
    text = f"policy {policy}\ntarget y: {{a, b}}\nlocked big: if x > 5 then a\notherwise b\n"
    return rb.parse(str(rb.parse(text).recount(ROWS)).replace("x > 5", "x > 2"))


@pytest.mark.parametrize("policy", ["first", "vote"])
@pytest.mark.parametrize("engine", engines.EXPORTS)
def test_every_engine_answers_classes_alone(engine, policy):
    answers = engines.answers(engine, edited(policy), [{"x": 3}, {"x": 2}])

    assert [(a.label, a.probabilities, a.error) for a in answers] == [
        ("a", None, None),
        ("b", None, None),
    ]


@pytest.mark.parametrize("policy", ["first", "vote"])
@pytest.mark.parametrize("dialect", ["sqlite", "postgres"])
def test_sql_refuses_probabilities(dialect, policy):
    assert "'big'" in edited(policy).export("sql", dialect=dialect, table="t", rule=True)
    with pytest.raises(rb.RulebridgeError, match=RECOUNT):
        edited(policy).export("sql", dialect=dialect, table="t", probabilities=True)


@pytest.mark.parametrize("policy", ["first", "vote"])
def test_the_modules_raise_an_error(policy, tmp_path):
    with pytest.raises(ValueError, match=RECOUNT):
        engines.python_module(edited(policy))["predict_proba"]({"x": 3})

    engines.started("node")
    script = edited(policy).export("javascript") + "predictProba({ x: 3 });"
    (tmp_path / "a.mjs").write_text(script)
    done = subprocess.run(["node", tmp_path / "a.mjs"], capture_output=True, text=True)
    assert any(line.startswith("Error:") and RECOUNT in line for line in done.stderr.splitlines())


@pytest.mark.parametrize("policy", ["first", "vote", "closest"])
def test_pmml_has_nothing_to_take_stale_probabilities_from(policy):
    code = edited(policy).export("pmml")

    assert "ScoreDistribution" not in code
    assert ("probability" in code) == (policy == "closest")


def test_a_template_fails_only_if_it_asks(tmp_path):
    def rendered(text):
        (tmp_path / "a.j2").write_text(text)
        return edited().export(template=tmp_path / "a.j2")

    assert rendered("{{ rules[0].label }} {{ default.probabilities is defined }}") == "a False"
    for use in ("", "[0]", " | join", " | map('double') | list"):
        with pytest.raises(rb.RulebridgeError, match=f"(?s)line 1: the rules have.*{RECOUNT}"):
            rendered(f"{{{{ rules[0].probabilities{use} }}}}")


@pytest.mark.parametrize("policy", ["first", "vote", "closest"])
@pytest.mark.parametrize("target", ["sql", "python", "prolog", "clips", "pmml", "dmn"])
def test_the_counts_and_the_checksum_come_back(target, policy):
    rules = edited("first" if (target, policy) == ("dmn", "closest") else policy)

    back = rb.parse(rules.export(target), target)

    assert back == rules
    assert back.model.counted == rules.model.counted
    assert back.model.has_stale_counts


@pytest.mark.parametrize("target", ["sql", "python", "javascript"])
def test_verify_compares_classes_and_says_so(target):
    result = rb.verify(edited(), target, data=ROWS)

    assert result.ok
    assert RECOUNT in str(result)
    assert RECOUNT not in str(rb.verify(edited().recount(ROWS), target))
