import subprocess

import pytest

import rulebridge as rb
from rulebridge.runtime import Decisions
from tests.helpers import engines
from tests.helpers.bases import CREDIT, random_base, random_rows

BOTH = pytest.mark.parametrize("engine", ["clipspy", "clips"])
COMMENTED = CREDIT.replace(
    "let burden", "# The share of the income that is spoken for.\nlet burden"
)
COMMENTED = COMMENTED.replace("if burden", "# From the audit of 2025.\nif burden")
PLAIN = "if x > 1 then a\notherwise b"


@pytest.fixture
def clips():
    engines.started("clipspy")
    import clips

    return clips


@pytest.fixture
def load(clips, tmp_path):
    def loaded(*codes):
        environment = clips.Environment()
        for code in codes:
            (tmp_path / "rules.clp").write_bytes(code.encode())
            environment.load(str(tmp_path / "rules.clp"))
        return environment

    return loaded


def export(text, **options):
    return rb.parse(text).export("clips", **options)


def slots(environment, name, template="case"):
    cases = sorted(environment.find_template(template).facts(), key=lambda case: case["id"])
    return [case[name] for case in cases]


def values(engine, text, rows, **options):
    answers = engines.started(engine).run(rb.parse(text).model, export(text, **options), rows)
    assert [answer.error for answer in answers] == [None] * len(rows)
    return [answer.values for answer in answers]


def check_random_base(engine, seed, size=25):
    text = random_base(seed)
    model = rb.parse(text).model
    rows = random_rows(model, seed, size)
    right = Decisions.of_rows(model, rows).values()

    given = values(engine, text, rows, interactive=seed % 3 == 1, name="m" if seed % 2 else None)

    for name, own in right.items():
        listed = [list(value) if isinstance(value, tuple) else value for value in own]
        assert [row[name if name in row else model.chain.key(name)] for row in given] == listed


@BOTH
@pytest.mark.parametrize("seed", range(12))
def test_random_rule_bases_give_the_reference_values(engine, seed):
    check_random_base(engine, seed)


@pytest.mark.parametrize("interactive", [False, True])
def test_many_cases_get_a_slot_for_each_name_under_any_strategy(clips, load, interactive):
    environment = load(export(COMMENTED, interactive=interactive))
    environment.strategy = clips.Strategy.RANDOM
    young = '(born "2006-05-01") (applied "2026-01-10T09:00")'
    environment.assert_string(f"(case (id 1) (income 1000) (debt 3500) {young})")
    environment.assert_string("(case (id 2) (income 0) (debt 5) (email a@example.org))")
    environment.assert_string('(case (id 3) (income 900) (debt ""))')
    environment.assert_string('(case (id 4) (decision "by hand"))')

    environment.run()

    assert slots(environment, "burden") == [3.5, "nil", "nil", "nil"]
    assert slots(environment, "score") == [545, 600, 600, "nil"]
    flags = [("young", "stretched"), ("stretched", "throwaway"), (), ()]
    assert slots(environment, "flags") == flags
    assert slots(environment, "decision") == ["refer", "decline", "approve", "by hand"]
    assert slots(environment, "limit") == ["nil", 0, 3600, "nil"]
    assert {fact.template.name for fact in environment.facts()} == {"case"}


@pytest.mark.parametrize(("policy", "marked"), [("first", "ERROR"), ("all", ("ERROR",))])
def test_a_wrong_type_is_marked(load, policy, marked):
    environment = load(export(f"let y = floor(x)\npolicy {policy}\nif y > 1 then a"))
    environment.build('(defglobal ?*x* = "old")')

    environment.eval("(assert (case (id 1) (x ?*x*)))")
    environment.run()

    assert slots(environment, "class") == [marked]


def test_comments_stand_above_their_productions():
    code = export(COMMENTED)

    assert "; The share of the income that is spoken for.\n; @let burden = " in code
    assert "; From the audit of 2025.\n(defrule score.r1\n" in code


@BOTH
@pytest.mark.parametrize(
    ("formula", "x", "right"),
    [
        ("round(x)", 0.49999999999999994, 0),
        ("round(x)", -2.5, -3),
        ("round(x, 1)", 0.25, 0.3),
        ("floor(x)", -0.5, -1),
        ("floor(x)", 1e300, 1e300),
        ("x + 1 + 1", 2**53, 2**53),
        ("x * x", 2**40, 2.0**80),
        ("1 / 2 / x", 0, None),
        ("x - x", float("inf"), None),
        ("if_missing(min(x, 1), -7)", None, -7),
        ("x + days(1900-02-28, 2000-03-01)", 0, 36526),
        ("x + years(2004-02-29, 2025-02-28)", 0, 20),
        ("x + years(2025-02-28, 2004-02-29)", 0, -21),
    ],
)
def test_arithmetic(engine, formula, x, right):
    [given] = values(engine, f"let y = {formula}\nif y > 0 then a", [{"x": x}])

    assert given["y"] == right


@BOTH
def test_a_sum_is_taken_in_the_order_written(engine):
    rules = "".join(f"if x > 0 then {term}\n" for term in ("1", "-1e16", "0.5"))

    [given] = values(engine, f"target s: number\npolicy sum\nstart 1e16\n{rules}", [{"x": 1}])

    assert given == {"s": 0.5}


@BOTH
def test_text_tests_count_characters(engine):
    tests = {"a": 'starts with "é€"', "b": 'ends with "€\\""', "c": 'contains "€"'}
    text = "".join(f"let {name} = t {test}\n" for name, test in tests.items()) + "otherwise z"
    rows = [{"t": t} for t in ('é€"', "€", 'e€" ', "nil", None)]

    given = [[row[name] for name in tests] for row in values(engine, text, rows)]

    only_last = [False, False, True]
    assert given == [[True] * 3, only_last, only_last, [False] * 3, [None] * 3]


@BOTH
@pytest.mark.parametrize("interactive", [False, True])
def test_names_that_the_export_uses_itself(engine, interactive):
    text = """
    attribute id: number
    attribute deciding: number
    attribute case: number
    let is-decided = id + deciding
    let "a (b); c" = is-decided * 2
    let nil = `a (b); c` + 1
    target case: {low, high}
    if case > nil then high
    otherwise low
    target known
    if case = high then yes
    """
    row = {"id": 1, "deciding": 2, "case": 8}

    [given] = values(engine, text, [row], interactive=interactive)

    assert list(given.values()) == [3, 6, 7, "high", "yes"]


@BOTH
def test_a_formula_gives_the_probabilities(engine):
    rules = rb.parse("target t: {good, bad}\nprobability bad = logistic(x / 2)\nif y > 0 then bad")
    rows = [{"x": 2, "y": 1}, {"x": -1e9, "y": 1}, {"y": 1}, {"x": 2}]

    answers = engines.started(engine).run(rules.model, rules.export("clips"), rows)

    usual = pytest.approx({"good": 0.2689414213699951, "bad": 0.7310585786300049})
    assert [a.probabilities for a in answers] == [usual, {"good": 1, "bad": 0}, None, None]


def test_a_long_chain():
    lets = "".join(f"let v{n + 1} = v{n} + v{n} - v{n} + 1\n" for n in range(300))

    [given] = values("clips", f"{lets}if v300 > 0 then a", [{"v0": 1}])

    assert given["v300"] == 301


@BOTH
def test_equal_saliences_that_change_a_result_are_an_error(engine):
    rules = rb.parse("policy all\nif x > 1 then a\nif x > 2 then b")
    code = rules.export("clips").replace("(salience 20)", "(salience 10)")

    one, both = engines.started(engine).run(rules.model, code, [{"x": 2}, {"x": 3}])

    assert one.label == ["a"]
    assert "equal salience" in both.error


@pytest.mark.parametrize("interactive", [False, True])
def test_named_exports_load_side_by_side(load, interactive):
    other = "let y = -x\nif y > 1 then c\notherwise d"
    environment = load(
        export(COMMENTED, name="credit", interactive=interactive),
        export(other, name="other", interactive=interactive),
        export(f"policy vote\n{PLAIN}", name="plain", interactive=interactive),
        export(PLAIN.replace("then a", "then unnamed")),
    )
    environment.reset()
    environment.find_template("credit::case").assert_fact(id=1, income=10, debt=5)
    for module in ("other", "plain", "MAIN"):
        environment.find_template(f"{module}::case").assert_fact(id=1, x=2)

    environment.run()

    assert slots(environment, "score", "credit::case") == [565]
    answers = [slots(environment, "class", f"{name}::case") for name in ("other", "plain", "MAIN")]
    assert answers == [["d"], ["a"], ["unnamed"]]


def test_named_exports_run_side_by_side_in_the_shell(tmp_path):
    engines.started("clips")
    (tmp_path / "a.clp").write_text(export(COMMENTED, name="credit"), "utf-8")
    (tmp_path / "b.clp").write_text(export(PLAIN, name="plain"), "utf-8")
    commands = ['(load* "a.clp")', '(load* "b.clp")', "(reset)"]
    commands += ["(set-current-module credit)", "(assert (case (income 10)))"]
    commands += ["(set-current-module plain)", "(assert (case (x 2)))"]
    (tmp_path / "both.bat").write_text("\n".join([*commands, "(run)", "(facts *)", "(exit)", ""]))

    said = subprocess.check_output(["clips", "-f2", "both.bat"], cwd=tmp_path, timeout=60)

    assert b"(limit 40.0)" in said
    assert b'(class "a")' in said


@BOTH
@pytest.mark.parametrize("text", [COMMENTED, PLAIN], ids=["base", "classifier"])
def test_verify_runs_a_named_export_and_finds_an_edit(engine, text, tmp_path):
    engines.started(engine)
    rules, path = rb.parse(text), tmp_path / "rules.clp"
    code = rules.export("clips", name="own", start=True)
    path.write_text(code.replace("600.0", "601.0").replace("x > 1)", "x >= 1)"), "utf-8")

    assert not rb.verify(rules, "clips", engine=engine, name="own", cases=300).mismatches
    assert rb.verify(rules, file=path, engine=engine, cases=300).mismatches


@pytest.mark.parametrize("name", ["", "MAIN", "a b", "1a", "a::b", "a\n", 3])
def test_a_bad_name_is_refused(name):
    with pytest.raises(rb.RulebridgeError, match="name"):
        export(PLAIN, name=name)


@pytest.mark.parametrize("interactive", [False, True])
def test_a_question_is_read_back(interactive):
    rules = rb.parse(
        'attribute x: number ask "How \\"big\\"?"\nattribute c: {p, q} ask "Which"\n'
        "attribute z: number\nif x > 1 and c = p and z > 1 then a"
    )
    code = rules.export("clips", interactive=interactive)

    assert rb.parse(code, format="clips").model.attributes == rules.model.attributes


def test_an_edited_question_is_read_back():
    code = export(f'attribute x: number ask "Old?"\n{PLAIN}', start=True)

    read = rb.parse(code.replace('(text "Old?")', '(text "New?")'), format="clips")

    assert read.model.attribute["x"].question == "New?"


@BOTH
def test_a_rule_added_by_hand_takes_part(engine):
    rules = rb.parse(COMMENTED)
    added = """(defrule score.new (declare (salience 15)) (deciding score) (known age ?age)
        (test (and (is-number ?age) (> ?age 60))) => (propose 1 score 7.0))"""
    rows = [{"born": "1950-01-01", "applied": "2026-01-01"}, {}]

    answers = engines.started(engine).run(rules.model, rules.export("clips") + added, rows)

    assert [answer.values["score"] for answer in answers] == [607, 600]
