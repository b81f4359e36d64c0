"""Exports and reports hold no list of private values, even if the rule file does."""

import io
import json
import zipfile

import pytest

import rulebridge as rb
from rulebridge.formats import WRITABLE
from rulebridge.model.privacy import is_plain_category
from tests.helpers.engines import python_module

MAILS = [f"user{n}@example.com" for n in range(4)]
CODES = [f"code{n}x" for n in range(30)]
RULES = rb.parse(f"""
attribute email: {{{", ".join(map(json.dumps, MAILS))}}}
attribute code: {{{", ".join(CODES)}}}
attribute home: {{own, rented}}
attribute income: number
if code = code0x then no [no 3]
if income > 1000 and home = own then yes [yes 9]
otherwise no [no 5]
""")


def text_of(export):
    if isinstance(export, str):
        return export
    with zipfile.ZipFile(io.BytesIO(export)) as book:
        return "".join(book.read(name).decode() for name in book.namelist())


def shipped(tmp_path):
    template = tmp_path / "all.j2"
    template.write_text("{{ attributes }}")
    changed = RULES.replace(0, "if code != code0x then no [no 3]")
    yield from (text_of(RULES.export(target)) for target in WRITABLE)
    yield from (RULES.export(target, interactive=True) for target in ("prolog", "clips"))
    yield from (RULES.export(template=template), rb.report(RULES), rb.diff_report(RULES, changed))


def test_only_named_values_and_plain_categories_are_shipped(tmp_path):
    for text in shipped(tmp_path):
        assert [value for value in (*MAILS, *CODES[1:]) if value in text] == []
    assert "rented" in RULES.export("sql")


@pytest.mark.parametrize("target", [None, "y"])
def test_a_lattice_shows_such_values_only_if_it_is_told_to(target):
    table = {"email": MAILS * 5, "home": ["own", "rented"] * 10, "y": ["a", "b"] * 10}

    assert MAILS[0] not in rb.lattice(table, target=target).to_dot()
    assert MAILS[0] in rb.lattice(table, target=target, nominal=["email"]).to_dot()


def test_such_an_export_is_proven_equivalent():
    assert rb.diff(RULES, rb.parse(RULES.export("sql"), "sql")).equivalent


def test_a_list_that_somebody_typed_stays():
    typed = rb.parse(f"attribute code: {{{', '.join(CODES)}}}\nif code = code0x then no")

    assert rb.parse(typed.export("sql"), "sql") == typed


def test_a_list_that_a_distance_depends_on_stays():
    rules = rb.parse(
        f"attribute code: {{{', '.join(CODES)}}}\nattribute x: boolean\npolicy closest\n"
        f"if like (code in {{{', '.join(CODES)}}}, x = true) then a [a 1]\notherwise b"
    )

    assert rb.verify(rules, "python").ok


@pytest.mark.parametrize(
    "form",
    ["u{}@example.org", "000-00-11{:02}", "+49 30 1234 {:02}", "C00012{:02}", "Name{} Surname"],
)
def test_what_identifies_people_is_no_category(form):
    assert not is_plain_category([form.format(n) for n in range(8)])


@pytest.mark.parametrize(
    "values",
    [
        ["self employed", "clerk"],
        ["North East", "North West", "South East", "South West"],
        ["0-49999", "50000-99999", "100000-200000"],
        ["00420", "00815"],
        [1, 2, 3],
        ["2024-01-31", "2024-02-29"],
    ],
)
def test_ordinary_categories_are_plain(values):
    assert is_plain_category(values)


def test_a_whole_base_ships_no_private_list_and_keeps_its_probabilities(tmp_path):
    text = f"""attribute email: {{{", ".join(map(json.dumps, MAILS))}}}
        attribute code: {{{", ".join(CODES)}}}
        let known = code = code0x
        target flags: {{odd}}
        policy all
        if email ends with ".com" and known = true then odd
        target y: {{no, yes}}
        output contact: text
        if flags has odd then no with contact = email
        otherwise yes"""
    table = {"email": MAILS[:2], "code": CODES[:2], "y": ["no", "yes"]}
    rules = rb.parse(text).recount(table)
    (tmp_path / "all.j2").write_text("{{ attributes }} {{ steps }}")

    exports = [rules.export(target) for target in ("python", "javascript")]
    for code in (*exports, rules.export(template=tmp_path / "all.j2")):
        assert [value for value in (*MAILS, *CODES[1:]) if value in code] == []
    module = python_module(rules)
    assert module["predict_proba"]({}) == {"no": 0.25, "yes": 0.75}
    assert module["decide"]({"email": MAILS[0], "code": CODES[0]})["contact"] == MAILS[0]
