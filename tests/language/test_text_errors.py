import pytest

import rulebridge as rb

DECLARED = """target decision: {approve, decline}
attribute income: number
attribute debt: number
attribute home: {rent, own}
attribute doors: {"2", more}
attribute opened: date
"""


def mistakes(text):
    with pytest.raises(rb.RuleTextError) as caught:
        rb.parse(text)
    return caught.value.diagnostics


def test_a_mistake_shows_file_line_text_cause_and_suggestion(tmp_path):
    path = tmp_path / "loans.rules"
    path.write_text(DECLARED + "if debt >= 30 and incme < 2500 then decline\n")

    with pytest.raises(rb.RulebridgeError) as caught:
        rb.load(path)

    assert str(caught.value) == (
        "error[unknown-column]: there is no column `incme`\n"
        f" --> {path}:7:19\n"
        "  |\n"
        "7 | if debt >= 30 and incme < 2500 then decline\n"
        "  |                   ^^^^^\n"
        "help: did you mean `income`?"
    )


def test_all_mistakes_in_names_and_values_come_in_one_run():
    found = mistakes(
        DECLARED + "if incme > 5 then approve\nif home = rnet or debt > 9,000 then declin"
    )

    assert [m.code for m in found] == [
        "unknown-column",
        "unknown-value",
        "bad-value",
        "unknown-class",
    ]
    for mistake, meant in zip(found, ["`income`", "`rent`", "`9000`", "`decline`"], strict=True):
        assert meant in mistake.help


@pytest.mark.parametrize(
    ("text", "underlined", "says"),
    [
        ("if x > 9,000 then a", "9,000", "`9000`"),
        ("if x in {1, 9,000} then a", "9,000", "space after each comma"),
        ("if x > 2,5 then a", "2,", "with a point"),
        ("if age >> 60 then a", ">>", "use one of"),
        ("if age == 60 then a", "==", "write `=`"),
        ("if zip = 01234 then a", "01234", '"01234"'),
        ("if x = missing then a", "missing", "is missing"),
        ('if x = "" then a', '""', "is missing"),
        ("if x is null then a", "null", "is missing"),
        ("if d > 2024-1-1 then a", "2024-1-1", "YYYY-MM-DD"),
        ("if d > 2023-02-29 then a", "2023-02-29", "calendar"),
        ("if x > 1e999 then a", "1e999", "too large"),
        ("if x > 5 then grade#1", "grade#1", "space before it"),
        ("if x > 5% then a", "5%", "digits alone"),
        ("if x = 'a' then b", "'a'", "double quotes"),
        ('if x = "a then b', '"a then b', "never closed"),
        ('if x = "c:\\dir" then b', '"c:\\dir"', "backslash"),
        ("if x in {1, a} then b", "a", "holds a number"),
        ("if x in {} then b", "{", "at least one"),
        ("if x in (a, b) then c", "(", "curly"),
        ("attribute x: {1, a}\notherwise b", "a", "mixes"),
        ("attribute x: integer\notherwise b", "integer", "`number`"),
        ("attribute x number\notherwise b", "number", "attribute age: number"),
        ("attribute x: text\nattribute x: date\notherwise b", "x", "twice"),
        ("if a = b and b > 1 then c", "b", "a = `b`"),
        ("if 9 > x > 1 then a", "9 > x > 1", "low to high"),
        ("if x > 1 then\notherwise b", "then", "needs a class"),
        ("if x > 1 then\nnext: if x > 0 then b", "then", "needs a class"),
        ("if x > 1 then\nlocked if x > 0 then b", "then", "needs a class"),
        ("if x > 1 then", "then", "needs a class"),
        ("if x > 1 thn a", "thn", "did you mean `then`"),
        ("if x > 1 thenx", "thenx", "did you mean `then`"),
        ("iff x > 1 then a", "iff", "did you mean `if`"),
        ("if x > 1\nif x > 2 then b", "1", "`then`"),
        ("if (x > 1 then a", "then", "`)`"),
        ("if x > 1, y > 2 then a", ",", "`and`"),
        ("if not > 3 then a", "not >", '"not"'),
        ("if monthly income > 3 then a", "monthly income", '"monthly income"'),
        ("if x > 1 then very good", "very good", '"very good"'),
        ("if x > 1 then a\nelse b", "else", "`otherwise`"),
        ("otherwise b\nif x > 1 then a", "if", "move it"),
        ("otherwise a\notherwise b", "otherwise", "second"),
        ("n: if x > 1 then a\nn: if x > 0 then b", "n", "taken"),
        ("if x > 1 then 1\notherwise none", "none", "each class is a number"),
        ("if at least 3 of (x > 1, y > 1) then a", "3", "never be reached"),
        ("if at least 1 of (x > 1: 0.5) then a", "0.5", "whole number"),
        ("if x > 1 then a [a -1]", "-1", "count of rows"),
        ("if x > 1 then a weight 2", "weight", "set `policy vote`"),
        ("policy vote\nif x > 1 then a weight 0.5", "0.5", "whole number"),
        ("policy vote\nif x > 1 then a weight 2147483648", "if", "add up to more"),
        ("if like (c = a) then b", "like", "set `policy closest`"),
        ("policy closest\nif like (x > 1) then b", "x", "number 0..100"),
        ("policy closest\nif like (c = a or d = a) then b", "c", "one column"),
        ("policy closest\nif like (c = a, c != e) then b", "c", "two members"),
        ("policy closest\nif like (c = a) by 3/2 then b", "3/2", "from 0 to 1"),
        ("policy closest\nif like (c = a) by 1/0 then b", "1/0", "from 0 to 1"),
        ("policy closest\nexemplar (c != a) then b", "!=", "with `=`"),
        ("attribute x: number 9..1\notherwise b", "9..1", "lower first"),
        ("attribute x: text 1..9\notherwise b", "1..9", "only a number"),
        ("if x in {1..9} then a", "1..9", "18 <= age"),
        ("policy best\notherwise a", "best", "`first`"),
        ("otherwise a\nexpect a when x > 1", ">", "with `=`"),
        ("# nothing\n", "\n", "no rules"),
        (DECLARED + 'if income > "5" then approve', '"5"', "without quotes"),
        (DECLARED + "if doors = 2 then approve", "2", '`"2"`'),
        (DECLARED + "if opened > 2024 then approve", "2024", "2024-01-31"),
        (DECLARED + "if home = Rent then approve", "Rent", "did you mean `rent`"),
    ],
)
def test_what_could_be_misread_is_refused_with_a_hint(text, underlined, says):
    (mistake,) = mistakes(text)

    assert text[mistake.span.start : mistake.span.end] == underlined
    assert says in f"{mistake.message} {mistake.help}"


@pytest.mark.parametrize("opening", ["not ", "(y > 1 and ", "at least 1 of ("])
def test_deep_nesting_is_refused_without_recursing(opening):
    closing = ")" * 5000 * ("(" in opening)

    assert mistakes(f"if {opening * 5000}x > 1{closing} then a")[0].code == "too-deep"


def test_a_run_stops_after_a_hundred_mistakes():
    assert len(mistakes("if x > 9,000 then a\n" * 5000)) == 100


def test_a_file_that_is_too_large_or_not_utf_8_is_refused(tmp_path):
    with (tmp_path / "huge.rules").open("wb") as file:
        file.truncate(30_000_000)
    (tmp_path / "latin.rules").write_bytes("otherwise a\n# café".encode("cp1252"))

    with pytest.raises(rb.RulebridgeError, match="limit of 20 MB"):
        rb.load(tmp_path / "huge.rules")
    with pytest.raises(rb.RulebridgeError, match="line 2: this is not UTF-8"):
        rb.load(tmp_path / "latin.rules")
