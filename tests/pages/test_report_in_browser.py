"""The pages in Chromium. Any console message or request fails a test."""

import math

import pytest
from hypothesis import given, settings

import rulebridge as rb
from rulebridge.model import CLOSEST, PICKING_POLICIES, canonical
from rulebridge.pages.report.wording import plain, shown
from rulebridge.runtime import Decisions
from tests.helpers import bases, browser, engines, strategies

LOANS = rb.parse("""
target decision: {approve, refer, decline}
attribute age: number
attribute income: number
attribute job: {clerk, manager, nurse, "self employed", student}
attribute home: rent < family < own
attribute guarantor: boolean
attribute applied: date
locked minors: if age < 25 and guarantor = false then decline  # A legal requirement.
if income is missing or applied < 2025-03-01 then refer [approve 1, refer 9]
if job in {"self employed", student} and home < own then refer
if income > 2500 then approve
expect refer when age = 30, job = clerk
""")

#: Chooses options by their text, as a reader does. It gives what the page then shows.
TRY_ALL = """(rows) => rows.map((row) => {
  const form = document.getElementById("case");
  form.querySelectorAll("label").forEach(({ control }, index) => {
    if (!control.options) return (control.value = row[index] ?? "");
    const listed = [...control.options].findIndex((o, at) => at && o.textContent === row[index]);
    control.selectedIndex = row[index] === null ? 0 : listed < 0 ? control.length - 1 : listed;
  });
  form.dispatchEvent(new Event("input"));
  const text = (selector) => document.querySelector(selector)?.textContent ?? null;
  return ["#answer .class", "[aria-current] h3 .name", ".typicality b"].map(text);
})"""


@pytest.fixture(scope="module")
def chromium():
    engines.require(not browser.lacks(), browser.lacks())
    with browser.chromium() as running:
        yield running


@pytest.fixture(scope="module")
def one_tab(chromium):
    """Opening a tab takes longer than most tests."""
    return browser.new_tab(chromium)


@pytest.fixture
def tab(one_tab):
    with browser.watching(one_tab):
        yield one_tab
    one_tab.emulate_media(media="screen", color_scheme="light")


@pytest.fixture
def visit(tmp_path):
    def visit(tab, page):
        (tmp_path / "page.html").write_text(page, "utf-8")
        tab.goto((tmp_path / "page.html").as_uri())

    return visit


def lit(tab):
    return tab.locator("[aria-current] h3 .name").all_text_contents()


def listed(tab):
    return tab.locator(".rules > li:visible h3 .name").all_text_contents()


def test_the_form_answers_as_predict_does(tab, visit, loans):
    visit(tab, rb.report(LOANS, loans))
    fired = LOANS.fired(loans).fillna("none")
    table = loans.loc[fired.drop_duplicates().index, list(LOANS.model.inputs)]
    assert len(table) == 5

    for row in engines.rows_of(table):
        for name, value in row.items():
            control, text = (
                tab.get_by_label(name, exact=True),
                "" if value is None else plain(value),
            )
            (control.select_option if name in ("job", "home", "guarantor") else control.fill)(text)
        assert tab.inner_text("#answer .class") == (LOANS.predict(row)[0] or "no answer")
        assert lit(tab) == LOANS.fired(row).dropna().tolist()


@pytest.mark.parametrize("policy", PICKING_POLICIES.values())
def test_the_form_answers_as_predict_does_for_any_rules(tab, visit, policy):
    def typed(cell):
        return None if cell in (None, "") or cell != cell else shown(canonical(cell))

    @settings(max_examples=settings().max_examples // 8)
    @given(strategies.models_with_rows(policy))
    def agrees(drawn):
        model, rows = drawn
        rules = rb.RuleSet(model)
        visit(tab, rb.report(rules, exemplars=True))
        seen = tab.evaluate(TRY_ALL, [[typed(row[name]) for name in model.inputs] for row in rows])
        labels, names, scores = zip(*seen, strict=True)

        answers, fired = rules.predict(rows).tolist(), rules.fired(rows).tolist()
        assert list(labels) == ["no answer" if a is None else shown(a) for a in answers]
        assert list(names) == [name and shown(name) for name in fired]
        if policy is CLOSEST:
            pairs = zip(scores, rules.typicality(rows), strict=True)
            assert all(math.isclose(float(a), b, abs_tol=0.00051) for a, b in pairs)

    agrees()


def test_the_tally_and_the_rules_that_vote(tab, visit):
    votes = "if x > 1 then a weight 2\nif x > 2 then b weight 7\nif x > 3 then a\nif x > 9 then c"
    visit(tab, rb.report(rb.parse(f"policy vote\n{votes}")))
    tab.get_by_label("x").fill("4")

    assert tab.locator(".shares li").all_text_contents() == ["b7", "a3"]
    assert tab.locator(".votes h3 .name").all_text_contents() == ["r1", "r2", "r3"]
    assert lit(tab) == ["r2"]


@pytest.mark.parametrize(("name", "text"), [("income", "2,500"), ("applied", "2025-02-30")])
def test_a_value_of_the_wrong_type_is_not_taken_for_missing(tab, visit, name, text):
    visit(tab, rb.report(LOANS))
    control = tab.get_by_label(name, exact=True)
    tab.get_by_role("button", name="Decide").click()
    assert lit(tab) == ["r2"]

    control.fill(text)
    assert tab.inner_text("#answer").startswith(f'"{name}" must be a')
    assert (lit(tab), control.get_attribute("aria-invalid")) == ([], "true")

    tab.get_by_role("button", name="Clear").click()
    assert (control.input_value(), control.get_attribute("aria-invalid")) == ("", None)


def test_each_sample_can_be_tried(tab, visit, loans):
    loans.loc[0, ["job", "age", "income", "decision"]] = "pilot", 40, 9000, "decline"
    visit(tab, rb.report(LOANS, loans, samples=1))
    for rule in tab.locator(".rules > li[id]").all():
        rule.locator("summary").click()
        rule.get_by_role("button").click()
        assert rule.get_attribute("aria-current") == "true"

    assert tab.get_by_label("job").input_value() == "(any other value)"


def test_search_and_a_link_to_a_rule_that_it_hides(tab, visit):
    visit(tab, rb.report(LOANS))
    for words, names in [("LEGAL", ["minors"]), ("refer income", ["r2"]), ("zebra", [])]:
        tab.get_by_label("Search the rules").fill(words)
        assert listed(tab) == names
    assert tab.inner_text("#found") == "0 rules match “zebra”."

    tab.locator("#tests a").click()
    assert len(listed(tab)) == 4


def test_a_case_by_keyboard_lights_up_the_last_of_many_rules(tab, visit):
    visit(tab, rb.report(rb.parse("".join(f"if x = {n} then k{n % 3}\n" for n in range(200)))))
    for key in [*["Tab"] * 4, "Enter", "Tab", "1", "9", "9", "Enter"]:
        tab.keyboard.press(key)

    assert lit(tab) == ["r200"]
    tab.wait_for_selector("#rule-199 code:visible")
    assert 0 < tab.locator("#rule-199").bounding_box()["y"] < 800


@pytest.mark.parametrize("text", ["<b>x</b></script><img src=x>", "<!--<script>'\"`&lt;`_a"])
def test_markup_stays_text(tab, visit, text):
    word = '"' + text.replace('"', '\\"') + '"'
    old = rb.parse(
        f"# {text}\ntarget y: {{{word}, b}}\nattribute {word}: {{{word}, q}}  # {text}\n"
        f"{word}: if {word} = {word} then {word}  # {text}\nif {word} = {word} then b\n"
        f"otherwise b\nexpect b when {word} = {word}\n"
    )
    table = {text: [text, text + "!"], "y": [text + "?", text]}
    pages = [
        rb.report(old, table, samples=2, title=text),
        rb.diff_report(old.remove(0), old, table, samples=2, title=text),
    ]
    for scripts, page in enumerate(pages, start=4):
        visit(tab, page)
        tab.get_by_label(text).select_option(label=text)

        assert [tab.title(), tab.inner_text("h1"), *lit(tab)] == [text] * 3
        assert tab.locator("#answer .class").last.inner_text() == text
        assert tab.locator(".text .comment").all_inner_texts() == [text]
        assert (tab.locator("script").count(), tab.locator("img, b:text-is('x')").count()) == (
            scripts,
            0,
        )


def test_the_form_of_a_change_runs_both_sides_in_common_types(tab, visit):
    old = rb.parse("if ok = true and day < 2025-01-01 then a\notherwise b")
    new = rb.parse(
        "CASE WHEN ok = 1 AND day < '2024-01-01' THEN 'a' WHEN z > 1 THEN 'c' END", "sql"
    )
    visit(tab, rb.diff_report(old, new, {"ok": [True], "day": ["2024-06-01"], "z": [2]}))
    regions = rb.diff(old, new).regions
    assert len(regions) > 2

    for region, button in zip(regions, tab.locator("#answers .try").all(), strict=True):
        button.click()
        answers = tab.locator("#answer .class").all_inner_texts()
        assert answers == [region.old, region.new or "no answer"]


def test_without_javascript_on_a_phone(chromium, visit, loans):
    phone = {"java_script_enabled": False, "viewport": {"width": 360, "height": 700}}
    with browser.visiting(chromium, **phone) as tab:
        visit(tab, rb.diff_report(LOANS.remove(0), LOANS, loans, samples=1))

        assert listed(tab) == ["minors", "r2", "r3", "r4"]
        assert tab.locator("input:visible, button:visible").count() == 0
        assert "needs JavaScript" in tab.inner_text("aside")
        assert tab.evaluate("document.documentElement.scrollWidth") == 360


def test_print_has_the_samples_and_no_controls(tab, visit, loans):
    visit(tab, rb.report(LOANS, loans, samples=1))
    showing = (
        "(selector) => [...document.querySelectorAll(selector)].map((e) => e.checkVisibility())"
    )
    assert not any(tab.evaluate(showing, ".samples table"))

    tab.emulate_media(media="print", color_scheme="dark")
    assert tab.evaluate(showing, ".samples table") == [True] * 5
    assert not any(tab.evaluate(showing, "input, button, nav"))
    assert tab.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"


def test_the_page_may_load_nothing(chromium, visit, tmp_path):
    """Even markup that got into the page could neither run nor fetch, here a file beside it."""
    (tmp_path / "beside.css").write_text("h1 { display: none }")
    added = '<link rel="stylesheet" href="beside.css"><script>document.title = "ran"</script>'
    with chromium.new_page() as tab:
        visit(tab, rb.report(LOANS, title="Loans").replace("<body>", f"<body>{added}"))

        assert (tab.title(), tab.is_visible("h1")) == ("Loans", True)


def test_the_form_of_a_rule_base_asks_for_inputs_and_shows_each_step(tab, visit):
    visit(tab, rb.report(rb.parse(bases.CREDIT)))
    labels = ["What is the monthly income?", "debt", "born", "applied", "email"]
    assert tab.locator("#case label").all_text_contents() == labels

    tab.locator("#tests .try").click()
    assert tab.locator(".values dt").all_text_contents()[:3] == ["burden", "age", "score"]
    shown = ["0.5", "21", "545", "[]", "Low score", "missing"]
    assert tab.locator(".values dd").all_text_contents() == shown
    assert tab.locator("#rules [aria-current] h3 .name").all_text_contents() == ["r2"]

    tab.get_by_label("email", exact=True).fill("ann@example.org")
    assert tab.locator("#answer .class").text_content() == "decline"
    assert tab.locator(".values dd").nth(3).text_content() == "[throwaway]"

    tab.locator("svg a", has_text="score").click()
    assert tab.locator(":target h2").text_content() == "Rules for “score”"


def test_the_form_of_a_sum_lights_every_rule_that_fires(tab, visit):
    visit(tab, rb.report(rb.parse(bases.CREDIT).decision("score")))
    for name, value in {
        "income": 1,
        "debt": 1,
        "born": "2020-01-01",
        "applied": "2026-01-01",
    }.items():
        tab.locator("#case").get_by_label(name).fill(str(value))

    assert tab.locator("#answer .class").text_content() == "545"
    assert lit(tab) == ["r1", "r2"]


#: Puts each case into the form, as a button does, and gives the texts of the steps' values.
TRY_CASES = """(cases) => cases.map((cells) => {
  const button = document.body.appendChild(document.createElement("button"));
  button.dataset.case = JSON.stringify(cells);
  button.click();
  return [...document.querySelectorAll(".values dd")].map((value) => value.textContent);
})"""


@pytest.mark.parametrize("seed", range(8))
def test_the_form_gives_the_steps_of_random_bases(tab, visit, seed):
    rules = rb.parse(bases.random_base(seed))
    model, rows = rules.model, bases.random_rows(rules.model, seed, 20)
    visit(tab, rb.report(rules, effort=0.02))
    cases = [
        ["" if r.get(n) is None else plain(canonical(r[n])) for n in model.inputs] for r in rows
    ]
    found = Decisions.of_rows(model, rows).values()
    steps = [own for name, own in found.items() if str(name) != model.name]

    def is_shown(value, text):
        if isinstance(value, tuple):
            return text.startswith("[") and (text == "[]") == (not value)
        if isinstance(value, float):
            return float(text) == value
        return text == ("missing" if value is None else plain(value))

    for row, texts in enumerate(tab.evaluate(TRY_CASES, cases)):
        assert all(is_shown(own[row], text) for own, text in zip(steps, texts, strict=True))


def test_the_form_of_a_change_shows_the_steps_of_both_sides(tab, visit):
    new = rb.parse(bases.CREDIT.replace("debt / income", "debt / income / 2"))
    visit(tab, rb.diff_report(rb.parse(bases.CREDIT), new))
    tab.locator("#tests .try").click()

    assert tab.locator("#answer .class").all_text_contents() == ["refer", "approve"]
    assert tab.locator(".values dd:first-of-type").all_text_contents() == ["0.5", "0.25"]
