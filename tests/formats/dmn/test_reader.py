import random
from datetime import date
from xml.sax.saxutils import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

import rulebridge as rb
from rulebridge.model import POLICIES
from tests.helpers.imports import assert_came_back, assert_same_answers
from tests.helpers.strategies import models_with_rows
from tests.helpers.xml_checks import (
    assert_answers_as,
    assert_cuts_are_refused,
    assert_damage_is_survived,
    edited,
    lines,
    saved_again,
)

NAMESPACES = [
    "http://www.omg.org/spec/DMN/20151101/dmn.xsd",
    "http://www.omg.org/spec/DMN/20180521/MODEL/",
    *(f"https://www.omg.org/spec/DMN/{day}/MODEL/" for day in (20191111, 20211108, 20230324)),
]
FIRST = """# Agreed in March.

target "the decision": {no, yes}

attribute "age (years)": number  # at the start
attribute job: chef < clerk
attribute unused: number 0..1

# The law.
locked minors: if "age (years)" < 18 then no [no 12]
steady: if job != chef then yes
if at least 2 of ("age (years)" > 30, job = chef) then yes
otherwise no

expect no when job = chef

# The end.
"""
VOTE = """policy vote
old: if age > 30 then yes weight 3
chef: if job = chef then no weight 3
young: if age < 40 and job is missing then yes
otherwise ask
"""
TYPES = {"x": "number", "t": "string", "b": "boolean", "d": "date"}
cases = models_with_rows(POLICIES["first"]) | models_with_rows(POLICIES["vote"])


def exported(text):
    return rb.parse(text).export("dmn")


def read(code, **options):
    return rb.parse(code, "dmn", **options)


def text(tag, feel, attributes=""):
    return f"<{tag}{attributes}><text>{escape(feel)}</text></{tag}>"


def row(*cells, attributes=""):
    entries = "".join(text("inputEntry", cell) for cell in cells[:-1])
    return f"<rule{attributes}>{entries}{text('outputEntry', cells[-1])}</rule>\n"


def document(columns, *rows, policy="FIRST", output="", inputs=TYPES):
    declared = "".join(
        f'<inputData id="{n}" name="{n}"><variable name="{n}" typeRef="{type}"/></inputData>'
        for n, type in inputs.items()
    )
    needs = "".join(
        f'<informationRequirement><requiredInput href="#{name}"/></informationRequirement>'
        for name in inputs
    )
    heads = "".join(f"<input>{text('inputExpression', column)}</input>" for column in columns)
    return (
        f'<definitions xmlns="{NAMESPACES[2]}">{declared}\n<decision id="y" name="y">{needs}\n'
        f'<decisionTable hitPolicy="{policy}">{heads}<output>{output}</output>\n'
        f"{''.join(rows)}</decisionTable></decision></definitions>"
    )


@given(cases)
def test_an_export_comes_back(case):
    rules = rb.RuleSet(case[0])

    assert_came_back(read(rules.export("dmn")), rules, case[1])


@settings(max_examples=settings().max_examples // 3)
@given(cases, st.sampled_from(NAMESPACES))
def test_it_does_so_after_a_tool_has_saved_it(case, namespace):
    rules = rb.RuleSet(case[0])

    assert_came_back(read(saved_again(rules.export("dmn"), namespace)), rules, case[1])


@pytest.mark.parametrize("text", [FIRST, VOTE])
def test_nothing_is_lost_or_piles_up_and_there_is_nothing_to_note(text, notes):
    code = exported(text)

    assert read(code).export("dmn") == code
    assert notes.messages == []


@pytest.mark.parametrize("text", [FIRST, VOTE])
def test_ids_and_descriptions_hold_no_logic(text):
    root = etree.fromstring(exported(text).encode())
    etree.strip_elements(root, "{*}description")
    for number, element in enumerate(root.iter("*")):
        for key in {"id", "href"} & {*element.attrib}:
            old = element.get(key)
            element.set(key, f"{old}_x" if element.tag[-4:] != "rule" else f"Rule_{number}")

    back = read(etree.tostring(root).decode())

    assert_same_answers(back, rb.parse(text))
    assert sorted(back.model.names) == sorted(rb.parse(text).model.names)


def test_edits_come_back(notes):
    root = etree.fromstring(exported(FIRST).encode())
    minors, steady, third, _ = root.iterfind(".//{*}rule")
    steady.addnext(minors)
    third.getparent().remove(third)
    added = "<!-- Rare. -->" + row("> 90", 'not("chef")', "-", '"ask"', attributes=' label="old"')
    code = edited(
        etree.tostring(root).decode(),
        ("&lt; 18", "[0..21)"),
        ("<description>steady", "<description>steady\nSeen in May."),
        ('<text>"yes"</text>', '<text>"no"</text>'),
        ('<rule id="rule4"', added + '<rule id="rule4"'),
    )

    assert lines(read(code))[:7] == [
        "# Seen in May.",
        "steady: if job != chef then no",
        "# The law.",
        'locked minors: if 0 <= "age (years)" < 21 then no [no 12]',
        "# Rare.",
        'old: if "age (years)" > 90 and (job != chef or job is missing) then ask',
        "otherwise no",
    ]
    assert "may fail to answer `ask`" in notes.text


def with_the_tie_turned(code):
    root = etree.fromstring(code.encode())
    root.find(".//{*}rule[@id='winner2']").addnext(root.find(".//{*}rule[@id='winner1']"))
    return etree.tostring(root).decode()


@pytest.mark.parametrize(
    "edit",
    [
        with_the_tie_turned,
        lambda code: edited(code, ("<text>3<", "<text>2<"), ("&gt; 30", "&gt; 20")),
        lambda code: edited(code, ("max([", "min([")),
        lambda code: edited(code, (", votes_for_no]", "]")),
        lambda code: edited(code, ("<text>3<", "<text>0.5<")),
        lambda code: edited(code, ("<text>3<", "<text>-3<")),
        lambda code: edited(code, ('<rule id="rule2"', row('not("chef")', "9") + '<rule id="new"')),
    ],
)
def test_an_edited_vote_answers_as_in_feelin(edit):
    code = edit(exported(VOTE))
    rows = [{"age": age, "job": job} for age in (25, 35, None) for job in ("chef", "clerk", None)]

    assert_answers_as("feelin", code, read(code), rows)
    assert read(code).predict(rows).tolist() != rb.parse(VOTE).predict(rows).tolist()


@pytest.mark.parametrize(
    ("text", "old", "new", "says"),
    [
        (FIRST, "&lt; 18", "&lt; &lt; 18", "cannot read the FEEL `< < 18`"),
        (FIRST, "&lt; 18", '"18"', "of the type number"),
        (FIRST, "&lt; 18", "[18..1]", "runs backwards"),
        (FIRST, "&lt; 18", "&lt; limit", "`limit` is not a constant"),
        (FIRST, "&lt; 18", "age_years &lt; 18", "write `\\?`"),
        (FIRST, "&lt; 18", "sqrt(?) > 2", "the function `sqrt`"),
        (FIRST, 'not("chef", null, "")', "chef", "double quotes"),
        (FIRST, 'not("chef", null, "")', '""', "cannot tell from null"),
        (FIRST, 'not("chef", null, "")', '&gt; "chef"', "have an order"),
        (FIRST, "if job =", "if jbo =", "did you mean `job`"),
        (FIRST, '"FIRST"', '"LAST"', "no hit policy `LAST`"),
        (FIRST, '"FIRST"', '"UNIQUE"', "against the hit policy UNIQUE"),
        (FIRST, "hitPolicy=", "hitpolicy=", "did you mean `hitPolicy`"),
        (FIRST, "<output ", "<output/><output ", "1 output cells"),
        (FIRST, "<outputEntry ", "<inputEntry/><outputEntry ", "4 input cells"),
        (FIRST, "<outputEntry ", '<outputEntry expressionLanguage="juel" ', "language `juel`"),
        (FIRST, '_value" typeRef="number"', '_value" typeRef="time"', "type `time`"),
        (FIRST, "<decisionTable ", "<knowledge/><decisionTable ", "not supported"),
        (FIRST, "<definitions ", "<!DOCTYPE d><definitions ", "DOCTYPE"),
    ],
)
def test_an_edit_that_rules_cannot_follow_is_refused_at_its_line(text, old, new, says):
    with pytest.raises(rb.RulebridgeError, match=rf"(?s)(?=.*<rules>:\d+).*{says}"):
        read(edited(exported(text), (old, new)))


TESTS = {
    "x": ["< 2", ">= 1", "[1..2]", "]1..3[", "(0..2]", "1", "1, 3", "< 1, > 2", "!= 2", "null, 2"],
    "t": ['"p"', '"p", "q"', '["q", "r"]', '"\\u0070"', "null", '!= "p"'],
    "b": ["true", "false", "null"],
    "d": ['< date("2024-01-02")', '[date("2024-01-01")..@"2024-01-02"]', 'date("2024-01-03")'],
    "x > 1": ["true", "false"],
    "true": [
        *["x > 1 or b", 'x between 1 and 2 and t != "p"', "2 > x", 't in ("p", "q") or x = null'],
        *["not(x > 1) or not(b)", "sum([if x > 1 then 2 else 0, if b then 1 else 0]) < 2"],
    ],
}
CELLS = {
    "x": [0, 1, 1.5, 2, 3, None],
    "t": ["p", "q", "r", "unseen", None],
    "b": [True, False, None],
    "d": [*(date(2024, 1, day) for day in (1, 2, 3)), None],
}


def random_row(rng):
    def cell(column):
        test = rng.choice(TESTS[column])
        asked = ["? != null and ? > 1 and ? != 2", "not(? > 1)"] * (column == "x")
        return rng.choice(["-"] * 5 + ["", test, test, f"not({test})", *asked])

    return row(*map(cell, TESTS), rng.choice(['"a"', '"b"', '"c"']))


@pytest.mark.parametrize("policy", ["FIRST", "PRIORITY"])
def test_random_tables_answer_as_in_feelin(policy):
    rng = random.Random(policy)
    output = text("outputValues", '"b", "c", "a"')
    for number in range(settings().max_examples // 15):
        default = text("defaultOutputEntry", '"c"') * (number % 2)
        body = [random_row(rng) for _ in range(8)]
        code = document(TESTS, *body, policy=policy, output=output + default)
        rows = [{name: rng.choice(cells) for name, cells in CELLS.items()} for _ in range(150)]

        assert_answers_as("feelin", code, read(code), rows)


@pytest.mark.parametrize(
    ("cell", "condition", "note"),
    [
        ("not(1, 2)", "x not in {1, 2} or x is missing", ""),
        ("not(1, null)", "x != 1", ""),
        ("not(< 5, null)", "x >= 5", ""),
        ("not(< 5)", "x >= 5", "in some engines it does"),
        ("not([1..2))", "x < 1 or x >= 2", "in some engines it does"),
    ],
)
def test_null_is_unequal_to_a_value_and_has_no_order(cell, condition, note, notes):
    assert lines(read(document(["x"], row(cell, '"a"')))) == [f"if {condition} then a"]
    assert [note in message for message in notes.messages] == [True] * bool(note)


def test_a_function_of_a_null_column_does_not_fit_and_has_a_caveat():
    rules = read(document(["t"], row('starts with(?, "A")', '"a"')))

    assert rules.predict([{"t": "AB"}, {"t": None}]).tolist() == ["a", None]
    assert "in some engines it does" in rules.caveats[0]


def test_a_row_that_gives_null_keeps_later_rows_from_answering():
    rules = read(document(["x"], row("> 5", "null"), row("-", '"a"')))

    assert rules.predict([{"x": x} for x in (6, 5, None)]).tolist() == [None, "a", "a"]


@pytest.mark.parametrize("policy", ["UNIQUE", "ANY"])
def test_rows_may_overlap_only_on_values_that_are_not_allowed(policy):
    code = document(["t"], row('not("p", null)', "1"), row('not("q")', "2"), policy=policy)
    limited = edited(code, ("</input>", text("inputValues", '"p","q"') + "</input>"))

    assert read(limited).predict([{"t": t} for t in ("q", "p", None)]).tolist() == [1, 2, 2]
    with pytest.raises(rb.RulebridgeError, match="the one on line 4 give different answers"):
        read(code)


def test_a_large_table_is_checked_for_overlap_down_to_its_boundaries(notes):
    bands = [row(f"[{n // 2}..{n // 2 + 1})", f'"{"pq"[n % 2]}"', str(n % 3)) for n in range(1000)]
    code = document(["x", "t"], *bands, policy="UNIQUE")

    assert len(read(code)) == 1000
    assert notes.messages == []
    with pytest.raises(rb.RulebridgeError, match="where `x` is `301`, `t` is `p`"):
        read(edited(code, ("[300..301)", "[300..301]")))


def test_a_table_without_input_data_has_the_variables_of_its_columns():
    code = document(["Applicant Age", "loan.amount"], row("< 18", "> 0.5", "false"), inputs={})
    note = text("annotationEntry", "Too young.")
    code = edited(code, ("<output>", '<output name="ok">'), ("</rule>", f"{note}</rule>"))

    rules = read(saved_again(code, NAMESPACES[0]))

    assert lines(rules) == [
        "# Too young.",
        'if "Applicant Age" < 18 and loan.amount > 0.5 then false',
    ]
    assert rules.target == "ok"


def test_the_target_picks_one_of_several_decisions():
    code = edited(document(["x"], row("1", "2")), ("<decision ", '<decision name="z"/><decision '))

    assert lines(read(code, target="y")) == ["if x = 1 then 2"]
    with pytest.raises(rb.RulebridgeError, match="name one as the target: `z`, `y`"):
        read(code)


@pytest.mark.parametrize(
    "code",
    [
        exported(FIRST),
        exported(VOTE),
        document(TESTS, *(random_row(random.Random(n)) for n in range(3)), policy="ANY"),
    ],
    ids=["first", "vote", "other"],
)
def test_a_damaged_file_gives_an_error_and_no_traceback(code):
    assert_cuts_are_refused(code, "dmn")
    assert_damage_is_survived(code, "dmn", settings().max_examples * 2)


@pytest.mark.parametrize("name", ["col\u00b7lecte", "a\u203fb", "a\u200cb", "\U00020bb7"])
def test_every_character_that_feel_allows_in_a_name(name):
    rules = read(document([f"{name} > 1"], row("true", '"a"'), inputs={}))

    assert rules.predict([{name: 2}, {name: 1}]).tolist() == ["a", None]
