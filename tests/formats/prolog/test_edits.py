"""What a Prolog engineer does to the export of a classifier. Each edit runs in SWI-Prolog too."""

import random
import re
from datetime import date

import pytest

import rulebridge as rb
from tests.formats.test_released import FILES
from tests.helpers import engines
from tests.helpers.expert import changed, exported, line_of

AGE, JOB = "value(Case, age, A)", "value(Case, job, J)"
INCOME, DEBT = "value(Case, 'monthly income', I)", "value(Case, debt, D)"
CELLS = {
    "age": [None, -7.5, 0, 17, 18, 20.5, 21, 30, 59.5, 60, 61, 70],
    "monthly income": [None, 0, 1000, 2500, 3000],
    "debt": [None, 0, 400, 1000, 5000],
    "job": [None, "clerk", "manager", "self employed", "pilot", "sales clerk"],
    "wish": [None, "clerk", "pilot"],
    "rating": [None, "poor", "fair", "good"],
    "guarantor": [None, True, False],
    "applied": [None, date(2023, 12, 31), date(2024, 1, 1), date(2024, 6, 1)],
}
_RANDOM = random.Random(0)
ROWS = [{name: _RANDOM.choice(own) for name, own in CELLS.items()} for _ in range(400)]
HEADS = {
    "first": "decision_rule(new, Case, refer)",
    "vote": "voting_rule(new, Case, decline, 1)",
    "closest": "graded_rule(new, Case, refer, 1)",
}


def edited(body, helpers="", policy="first", **options):
    """With two new attributes, a new first rule or whole clauses, and helpers at the end."""
    clause = body if body.endswith(".") else f"{HEADS[policy]} :- {body}."
    code = changed(exported("prolog", policy, **options), "% A legal", f"{clause}\n% A legal")
    last = "attribute_type(applied, date).\n"
    new = "attribute_type(debt, number).\nattribute_type(wish, text).\n"
    return f"{changed(code, last, last + new)}\n{helpers}\n"


def as_run(code, rows=ROWS):
    """The import, which must answer as the code does wherever that raises no error."""
    back = rb.parse(code, format="prolog")
    quiet = f":- style_check(-singleton).\n{code}" if ":- module" not in code else code
    answers = engines.started("swipl").run(back.model, quiet, rows)
    pairs = list(zip(answers, back.predict(rows).tolist(), rows, strict=True))
    assert [(a.label, own, row) for a, own, row in pairs if not a.error and a.label != own] == []
    errors = [answer.error for answer in answers if answer.error]
    assert bool(errors) <= bool(back.caveats), errors[0]
    assert len(errors) < len(rows) / 2
    return back


def refusal_of(code):
    with pytest.raises(rb.RulebridgeError) as refusal:
        rb.parse(code, format="prolog")
    return str(refusal.value)


def assert_says(back, expected):
    text = str(back)
    assert [line for line in expected.split(" | ") if line not in text] == [], text


BANDS = f"""
band(Case, high) :- {AGE}, A >= 60, !.
band(Case, mid) :- {AGE}, A >= 30, !.
band(_, low).
"""
RATES = "rate(clerk, 0.3).\nrate(manager, 0.5).\nrate(pilot, 1)."
FACTORS = f"""
factor(Case, young, 2) :- {AGE}, A < 25.
factor(Case, poor, 3) :- value(Case, rating, poor).
factor(Case, alone, 1.5) :- \\+ value(Case, guarantor, true).
"""
EDITS = {
    "named threshold": (
        f"{AGE}, limit(L), A > L",
        "% Set by audit.\nlimit(60).",
        "# Set by audit.\nlet limit = 60 | if age > limit then",
    ),
    "table of thresholds": (
        f"threshold(age, T), {AGE}, A >= T",
        "threshold(income, 2500).\nthreshold(age, 21).",
        "let threshold_age = 21 | if age >= threshold_age then",
    ),
    "threshold with the target's name": (f"{AGE}, decision(L), A > L", "decision(60).", "_2 = 60"),
    "threshold with a setter that nothing calls": (
        f"{AGE}, limit(L), A > L",
        ":- dynamic limit/1.\nlimit(60).\nset(L) :- retractall(limit(_)), assertz(limit(L)).",
        "let limit = 60",
    ),
    "two thresholds in a fact": (
        f"ages(Low, High), {AGE}, A >= Low, A < High",
        "ages(21, 60).",
        "if 21 <= age < 60 then",
    ),
    "derived threshold": (
        f"{INCOME}, floor_pay(F), I < F",
        "wage(500).\nfloor_pay(F) :- wage(W), F is W * 5.",
        "let floor_pay = wage * 5",
    ),
    "named date": (
        "value(Case, applied, D), cutoff(C), D @>= C",
        "cutoff('2024-01-01').",
        "let cutoff = 2024-01-01 | if applied >= cutoff then",
    ),
    "named value": (f"odd_job(J), {JOB}", "odd_job(pilot).", "if job = pilot then"),
    "named list": (
        f"{JOB}, safe(Jobs), \\+ member(J, Jobs)",
        "safe([clerk, manager]).",
        "if job not in {clerk, manager} then",
    ),
    "facts as a set": (
        f"{JOB}, risky(J)",
        "risky(pilot).\nrisky('self employed').",
        'if job in {pilot, "self employed"} then',
    ),
    "facts before the look-up": (f"risky(J), {JOB}", "risky(pilot).\nrisky(clerk).", "job in {"),
    "facts as a look-up": (
        f"{JOB}, rate(J, R), {INCOME}, {DEBT}, D > R * I",
        RATES,
        "target rate: number | if job = manager then 0.5 | debt > rate * ",
    ),
    "look-up with a default": (
        f"{JOB}, ( rate(J, R) -> true ; R = 0.1 ), {INCOME}, {DEBT}, D > R * I",
        RATES,
        "debt > if_missing(rate, 0.1) * ",
    ),
    "look-up in pairs": (
        f"{JOB}, memberchk(J-L, [clerk-20, pilot-60]), {AGE}, A > L",
        "",
        "job = clerk and age > 20",
    ),
    "look-up with a catch-all": (
        f"{JOB}, oldest(J, L), {AGE}, A > L",
        "oldest(pilot, 20).\noldest(_, 60).",
        "job = pilot and age > 20",
    ),
    "facts about two attributes": (
        f"{JOB}, value(Case, rating, R), barred(J, R)",
        "barred(clerk, poor).\nbarred(pilot, _).\nbarred(clerk, fair).",
        "",
    ),
    "facts that name attributes": (
        "least_for(Name, Least), value(Case, Name, V), V < Least",
        "least_for(age, 21).\nleast_for('monthly income', 1000).",
        'if age < 21 or "monthly income" < 1000 then',
    ),
    "table of ranges": (
        f"{AGE}, group(Low, High, G), A >= Low, A < High, G \\== adult",
        "group(0, 21, young).\ngroup(21, 60, adult).\ngroup(60, 200, old).",
        "",
    ),
    "table of classes": (
        f"decision_rule(new, Case, Class) :- {JOB}, verdict(J, Class).",
        "verdict(pilot, decline).\nverdict(clerk, refer).",
        "target verdict: {decline, refer}",
    ),
    "facts as rules": (
        "decision_rule(Name, Case, Class) :- cap(Name, Job, Class), value(Case, job, Job).",
        "cap(pilots, pilot, decline).\ncap(clerks, clerk, refer).",
        "pilots: if job = pilot then decline | clerks: if job = clerk then refer",
    ),
    "condition": (
        "senior(Case)",
        f"% Of pension age.\nsenior(Case) :- {AGE}, A > 60.",
        "# Of pension age.\nlet senior = age > 60 | if senior = true then",
    ),
    "condition of several clauses, negated": (
        "\\+ stable(Case)",
        f"stable(Case) :- value(Case, job, clerk).\nstable(Case) :- {INCOME}, I > 2500.",
        "let stable = job = clerk or ",
    ),
    "conditions that call others": (
        "eligible(Case), not(senior(Case))",
        f"senior(Case) :- older(Case, 60).\nolder(Case, Years) :- {AGE}, A > Years.\n"
        "eligible(C) :- older(C, 18), \\+ value(C, rating, poor), !.",
        "let senior = age > 60",
    ),
    "condition on values": (
        f"{AGE}, in_range(A, 18, 30)",
        "in_range(X, Low, High) :- X >= Low, X =< High.",
        "if 18 <= age <= 30 then",
    ),
    "condition on any attribute": (
        "above(Case, age, 30), absent(Case, debt)",
        "above(C, Name, L) :- value(C, Name, V), V > L.\nabsent(C, N) :- \\+ value(C, N, _).",
        "let absent_debt = debt is missing | if age > 30 and absent_debt = true then",
    ),
    "cut and fail": (
        "allowed(Case)",
        f"allowed(Case) :- value(Case, job, pilot), !, fail.\nallowed(Case) :- {AGE}, A > 20.",
        "",
    ),
    "cut inside a disjunction": (
        "odd(Case)",
        f"odd(Case) :- ( {AGE}, !, A < 20 ; value(Case, job, clerk) ).\n"
        "odd(Case) :- value(Case, rating, good).",
        "",
    ),
    "cut in a rule": (f"{AGE}, A > 60, !", "", "if age > 60 then refer\n"),
    "cut that bars later rules": ("value(Case, job, pilot), !, " + f"{AGE}, A > 60", "", ""),
    "if-then-else": (f"{AGE}, ( value(Case, job, pilot) -> A > 20 ; A > 60 )", "", ""),
    "if-then-else for a threshold": (
        f"{JOB}, ( J == pilot -> L = 20 ; J == clerk -> L = 30 ; L = 60 ), {AGE}, A > L",
        "",
        "",
    ),
    "if-then-else for the class": (
        f"decision_rule(new, Case, C) :- {AGE}, A > 20, ( A > 60 -> C = decline ; C = refer ).",
        "",
        "new: if age > 60 then decline\nif age > 20 then refer",
    ),
    "default for a missing value": (
        f"( {DEBT} -> true ; D = 0 ), D < 500",
        "",
        "if if_missing(debt, 0) < 500 then",
    ),
    "ratio with a guard": (
        f"{DEBT}, {INCOME}, I > 0, R is D / I, R > 0.4",
        "",
        "debt / `monthly income` > 0.4",
    ),
    "ratio as a predicate": (
        "burden(Case, B), B >= 0.4",
        f"burden(Case, B) :- {DEBT}, {INCOME}, I =\\= 0, B is D / I.",
        "let burden = debt / `monthly income` | if burden >= 0.4 then",
    ),
    "arithmetic on both sides": (f"{DEBT}, {INCOME}, D + 100 > I * 2 - abs(-D)", "", ""),
    "constant arithmetic": (f"{INCOME}, I < 30000 / 12", "", "< 30000 / 12"),
    "min and max": (f"{DEBT}, {INCOME}, D / max(I, 1) > min(1, 2.5)", "", ""),
    "round": (f"{AGE}, round(A) =:= 21", "", "if round(age) = 21 then"),
    "truncate": (f"{AGE}, T is truncate(A), memberchk(T, [-7, 20, 59])", "", ""),
    "between": (f"{AGE}, Y is floor(A), between(18, 20, Y)", "", "if 18 <= floor(age) <= 20 then"),
    "sum of a list": (
        f"{DEBT}, {INCOME}, sum_list([D, I, 1], Sum), Sum > 3000",
        "",
        "if debt + `monthly income` + 1 > 3000 then",
    ),
    "length of a named list": (f"{AGE}, js(L), length(L, N), A > 10 * N", "js([a, b]).", ""),
    "hierarchy of values": (
        f"{JOB}, is_a(J, office)",
        "kind(clerk, admin).\nkind(admin, office).\nkind(manager, office).\n"
        "is_a(X, Y) :- kind(X, Y).\nis_a(X, Y) :- kind(X, Z), is_a(Z, Y).",
        "",
    ),
    "ceiling": (f"{AGE}, ceiling(A) =:= floor(A) + 1", "", ""),
    "exact division of integers": (f"{AGE}, round(A) / 2 =:= 10.5", "", ""),
    "two numbers": (f"{DEBT}, {INCOME}, D >= I", "", "if debt >= `monthly income` then"),
    "two texts": (f"{JOB}, value(Case, wish, W), J \\== W", "", "if job != "),
    "one variable for two texts": (f"{JOB}, value(Case, wish, J)", "", ""),
    "member as a generator": (f"{AGE}, member(N, [17, 30]), A =:= N", "", "age in {17, 30}"),
    "start of text": (f"{JOB}, sub_atom(J, 0, _, _, s)", "", 'if job starts with "s" then'),
    "end of text": (f"{JOB}, \\+ sub_atom(J, _, 5, 0, clerk)", "", 'job ends with "clerk"'),
    "middle of text": (f"{JOB}, sub_atom(J, _, _, _, 'l')", "", 'if job contains "l" then'),
    "atom_concat": (f"{JOB}, atom_concat(sales, _, J) ; {JOB}, atom_concat(_, ot, J)", "", ""),
    "sub_string": (f'{JOB}, sub_string(J, _, _, _, "ler")', "", 'job contains "ler"'),
    "table of prefixes": (
        f"{JOB}, prefix(P), atom_concat(P, _, J)",
        "prefix(cl).\nprefix(self).",
        "",
    ),
    "type tests": (f"{AGE}, nonvar(A), number(A), \\+ atom(A), A > 60", "", "if age > 60 then"),
    "class of a predicate": (
        "band(Case, B), B \\== mid",
        BANDS,
        "target band: {high, mid, low} | if age >= 30 then mid\notherwise low | if band != mid",
    ),
    "class given to a predicate": ("band(Case, high)", BANDS, "let band_high = age >= 60"),
    "class that slips past the cuts": ("band(Case, mid)", BANDS, "let band_mid = age >= 30"),
    "intermediate facts that build on each other": (
        "holds(Case, backed)",
        f"holds(Case, young) :- {AGE}, A < 25.\n"
        "holds(Case, backed) :- holds(Case, young), value(Case, guarantor, true).",
        "let holds_young = age < 25 | let holds_backed = holds_young = true and guarantor = true",
    ),
    "recursion on a list": (
        "has_all(Case, [age, debt])",
        "has_all(_, []).\nhas_all(Case, [N|Ns]) :- value(Case, N, _), has_all(Case, Ns).",
        "if age is not missing and debt is not missing then",
    ),
    "classes that overlap": (
        "band(Case, B), memberchk(B, [mid, low])",
        BANDS.replace(", !", "").replace("band(_, low).", ""),
        "new: if age >= 30 then",
    ),
    "class of a value": (
        f"{AGE}, stage(A, S), S == old",
        "stage(A, S) :- ( A < 21 -> S = young ; A < 60 -> S = adult ; S = old ).",
        "target stage: {young, adult, old}",
    ),
    "score of parts": (
        "score(Case, S), S >= 30",
        f"score(Case, S) :- by_age(Case, X), by_job(Case, Y), S is X + Y.\n"
        f"by_age(Case, 20) :- {AGE}, A > 20, !.\nby_age(_, 0).\n"
        "by_job(Case, P) :- ( value(Case, job, clerk) -> P = 15 ; P = 5 ).",
        "let score = by_age + by_job",
    ),
    "sum of points": (
        "findall(P, factor(Case, _, P), Ps), sum_list(Ps, Points), Points > 3",
        FACTORS,
        "target points: number\npolicy sum | if rating = poor then 3 | if points > 3 then",
    ),
    "count of factors": (
        "aggregate_all(count, factor(Case, _, _), N), N >= 2",
        FACTORS,
        "if count >= 2 then",
    ),
    "list of factors": (
        "findall(F, factor(Case, F, _), Fs), Fs \\== [], \\+ memberchk(poor, Fs), length(Fs, 1)",
        FACTORS,
        "",
    ),
    "any factor": ("factor(Case, _, P), P >= 2", FACTORS, "if age < 25 or rating = poor then"),
    "forall": ("forall(member(N, [age, debt]), value(Case, N, _))", "", ""),
    "call": (f"{AGE}, G = adult, call(G, A)", "adult(A) :- A >= 18.", "if age >= 18 then"),
    "another rule": ("decision_rule(minors, Case, _), value(Case, guarantor, true)", "", ""),
    "helpers in at_least": (
        "two(N), at_least(N, [1-senior(Case), 1-band(Case, high), 1-value(Case, job, clerk)])",
        f"two(2).\nsenior(Case) :- {AGE}, A > 60.{BANDS}",
        "at least 2 of (senior = true, band_high = true, job = clerk)",
    ),
    "printing": (
        f'{AGE}, format(user_error, "age ~w~n", [A]), A > 60, write(old), nl',
        "",
        "if age > 60 then",
    ),
    "keeping a log": (f"{AGE}, A > 60, assertz(seen(A))", ":- dynamic seen/1.", "if age > 60"),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_answers_as_prolog_does(edit):
    body, helpers, expected = EDITS[edit]

    back = as_run(edited(body, helpers))

    assert_says(back, expected)
    assert back.caveats == ()


@pytest.mark.parametrize(
    ("body", "helpers", "rules"),
    [
        ("factor(Case, _, _)", FACTORS, 3),
        ("once(factor(Case, _, _))", FACTORS, 1),
        ("band(Case, B), B \\== low", BANDS, 1),
        (f"{JOB}, risky(J)", "risky(pilot).\nrisky(clerk).\nrisky(pilot).", 3),
        ("weak(Case)", f"weak(Case) :- {AGE}, A < 30.\nweak(C) :- value(C, rating, poor).", 2),
        (f"{AGE}, A > 20, !", "", 1),
        ("voting_rule(new, Case, refer, W) :- heavy(W), value(Case, job, clerk).", "heavy(3).", 1),
    ],
)
def test_a_goal_votes_each_time_that_it_succeeds(body, helpers, rules):
    assert len(as_run(edited(body, helpers, "vote")).model.rules) == 3 + rules


def test_under_closest_the_helpers_are_written_out():
    clause = (
        f"graded_rule(new, Case, refer, S) :- weight(W), like([trait(W, risky(Case)),"
        f" trait(1, ({AGE}, limit(L), A > L))], 1/2, S)."
    )
    helpers = "weight(2).\nlimit(60).\nrisky(Case) :- value(Case, job, pilot)."

    back = as_run(edited(clause, helpers, "closest"))

    assert line_of(back, "new").startswith("if like (job = pilot: 2, age")
    assert back.model.is_classifier


@pytest.mark.parametrize("variant", ["dialogue", "0.3.0", "0.3.0 dialogue", "named"])
def test_each_kind_of_export_takes_edits(variant):
    prefix = "own_" if variant == "named" else ""
    code = exported("prolog", interactive=variant == "dialogue", name=prefix[:-1] or None)
    if variant.startswith("0.3.0"):
        code = FILES["first.interactive.pl" if "dialogue" in variant else "first.pl"].decode()
    start = code.index(f"\n{prefix}decision_rule(")
    clause = f"{prefix}decision_rule(new, Case, refer) :- senior(Case)."
    helpers = (
        f"limit(60).\nsenior(Case) :- {prefix}{AGE}, limit(L), A > L.\n:- initialization(true)."
    )

    back = as_run(f"{code[:start]}\n{clause}{code[start:]}\n{helpers}\n")

    assert_says(back, "let limit = 60 | let senior = age > limit")


@pytest.mark.parametrize(
    ("body", "says"),
    [
        (f"{DEBT}, {INCOME}, D / I > 0.4", "divides by zero"),
        (f"{DEBT}, {INCOME}, \\+ D / I > 0.4", "divides by zero"),
        (f"{AGE}, A ** 2 > 400", "last digit"),
        (f"{DEBT}, D == 0.0", "-0.0"),
        (f"{AGE}, A < 0, throw(negative_age)", "raises an error"),
        (f"{JOB}, blocked(J)", "dynamic and has no clause"),
    ],
)
def test_where_prolog_may_do_otherwise_there_is_a_caveat(body, says):
    (caveat,) = as_run(edited(body, ":- dynamic(blocked/1).")).caveats

    assert says in caveat


@pytest.mark.parametrize(
    ("top", "end", "says"),
    [
        (":- module(loans, [classify/2, classify/3, decide/3]).", "", "this directive"),
        (":- use_module(library(lists), [member/2]).", "", "this directive"),
        (":- discontiguous decision_rule/3, advice/2.", "", "this directive"),
        (":- set_prolog_flag(verbose, silent).", "", "this directive"),
        (":- set_prolog_flag(double_quotes, codes).", "", "this directive"),
        (
            "",
            "tip(R, T) :- classify(R, C), advice(C, T).\nadvice(refer, wait).",
            "`tip/2` is passed",
        ),
        ("", "learn(Clause) :- assertz(Clause).", "`learn/1` is passed"),
        ("", "advice(decline, \"Try\nagain\").\nadvice(refer, 'Wait').", "`advice/2` is passed"),
        ("", "main :- read(Row), classify(Row, C), print(C), nl, main.", "`main/0` is passed"),
        ("", "greeting --> [hello], name.\nname --> [].", "`greeting/0` is passed"),
        ("", "size(0, S), true => S = none.\nget(X) :- D = _{a: 1}, X = D.a.", "`size/2` is"),
        ("", ":- dynamic log/1.\nnote(X) :- assertz(log(X)).", "`note/1` is passed"),
        (
            "",
            ":- begin_tests(loans).\ntest(minor, [true(C == decline)]) :- classify([age=17], C).\n"
            "digit(1).\n:- end_tests(loans).",
            "these unit tests",
        ),
    ],
)
def test_code_that_changes_no_answer_is_passed_over(top, end, says, notes):
    code = f"{top}\n{exported('prolog')}{end}\n"

    back = as_run(code, ROWS[:20])

    assert back == rb.parse(exported("prolog"), "prolog")
    assert says in notes.text


def test_the_first_line_of_a_script_is_passed_over():
    code = exported("prolog")

    assert rb.parse(f"#!/usr/bin/env swipl\n{code}", "prolog") == rb.parse(code, "prolog")


def test_helpers_that_no_rule_needs_may_be_deleted():
    code = re.sub(r"(?ms)^(at_least|number_in|decide)\(.*?\.$", "", edited("true"))

    assert as_run(code, ROWS[:20]).model.names == ("otherwise",)
    assert "`at_least/2`" in refusal_of(code.replace(":- true.", ":- at_least(0, [])."))


def test_a_rule_that_only_prints_is_passed_over(notes):
    back = as_run(edited("decision_rule(trace, Case, _) :- print(Case), nl, fail."), ROWS[:20])

    assert back.model.names[0] == "minors"
    assert "never gives an answer" in notes.text


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("set(L) :- assertz(limit(L)).\n:- initialization(set(5)).", "can change `limit/1`"),
        ("limit(1) :- retractall(limit(_)).", "can change `limit/1`"),
        (":- begin_tests(t). test(a) :- retract(limit(_)). :- end_tests(t). :- run_tests.", "can "),
        (":- asserta(decision_rule(all, _, decline)).", "can change `decision_rule/3`"),
        (":- initialization(abolish(value/3)).", "can change `value/3`"),
        ("learn(Clause) :- assertz(Clause).\n:- learn(x).", "add or remove any clause"),
        (":- table limit/1.", "tabling changes"),
        (":- op(700, xfx, over).\nx :- 1 over 2.", "a new operator"),
        (":- set_prolog_flag(double_quotes, atom).", "this flag"),
        (":- consult(more_rules).", "loads another file"),
        (":- [more_rules].", "loads another file"),
        ("user:term_expansion(limit(_), limit(1)).", "rewrite the clauses"),
        ("member(X, [X]).", "redefines `member/2`"),
        ("user:value(_, age, 1.0).", "`value/3` is not as"),
        ("decison_rule(typo, _, refer).", "never calls decison_rule/3"),
        ("limit(L) :- limit(Other), L is Other + 1.", "recursive"),
        ("limit(L) :- nb_getval(limit, L).", "`nb_getval/2`"),
        ("limit(L) :- L is sqrt(2).", "the function `sqrt/1`"),
        ("limit(L) :- limits(L).", "did you mean `limit/1`"),
        ("limit(L) :- format(atom(L), '~w', [1]).", "more than print"),
    ],
)
def test_code_that_can_change_an_answer_is_refused_at_its_line(line, says):
    code = edited(f"{AGE}, limit(L), A > L", f"limit(60).\n{line}")
    message = refusal_of(code)

    assert says in message
    assert f":{code[: code.index(line)].count(chr(10)) + 1}:" in message


@pytest.mark.parametrize(
    ("body", "policy", "says"),
    [
        (f"{AGE}, between(18, 30, A)", "first", "`between/3` takes only integers"),
        (f"{AGE}, A mod 2 =:= 0", "first", "the function `mod/2`"),
        (f"{JOB}, sub_atom(J, 0, 1, _, First)", "first", "take a part out of text"),
        (f"{AGE}, A > limit", "first", "the atom `limit`"),
        (f"{JOB}, sub_atom(J, 1, _, _, a)", "first", "only the start or the end"),
        (f"{JOB}, sub_atom(J, B, _, _, a), B > 1", "first", "a place in a text"),
        (f"{JOB}, sub_atom(J, _, _, _, e)", "vote", "once for each place"),
        ("decision_rule(new, _, refer(late)).", "first", "a rule's answer"),
    ],
)
def test_a_goal_that_rules_cannot_express_is_refused(body, policy, says):
    assert says in refusal_of(edited(body, policy=policy))


@pytest.mark.parametrize(
    "helpers",
    [
        "h0(A) :- A > 1.\n"
        + "".join(f"h{n + 1}(A) :- h{n}(A), A > {n} ; \\+ h{n}(A).\n" for n in range(40)),
        "h40(A) :- "
        + "".join(f"member(N{n}, [1, 2, 3, 4, 5, 6, 7, 8, 9]), " for n in range(12))
        + f"A > {' + '.join(f'N{n}' for n in range(12))}.",
        "h40(X0) :- " + "".join(f"X{n + 1} = f(X{n}, X{n}), " for n in range(40)) + "print(X40).",
    ],
    ids=["conditions", "ways", "terms"],
)
def test_what_doubles_at_each_level_is_refused(helpers):
    assert re.search("more than|too many ways", refusal_of(edited(f"{AGE}, h40(A)", helpers)))


def test_a_long_chain_of_calls_is_refused_at_a_call():
    helpers = "".join(f"h{n} :- h{n + 1}.\n" for n in range(200))

    assert "calls are nested more than 50 deep" in refusal_of(edited("h0", helpers))


def test_a_further_result_of_a_classifier_is_left_out_with_a_caveat():
    clause = "decide(Row, fee, 10) :- classify(Row, approve)."
    code = changed(exported("prolog"), "%!  attribute_type", f"{clause}\n%!  attribute_type")

    (caveat,) = as_run(code, ROWS[:20]).caveats

    assert "a further result of decide/3 is left out" in caveat


CALL = "decision_rule(Fired, Case, Answer)"


def with_further_argument(*values):
    """The export with one more argument in each rule, and a `decide/3` that gives it."""
    text = "if age < 18 then decline\nif debt > 400 then refer\notherwise approve"
    code, rest = rb.parse(text).export("prolog"), iter(values)
    code = re.sub(r"(?m)^(decision_rule\(.*)\)", lambda head: f"{head[1]}, {next(rest)})", code)
    further = "row_case(Row, C), once(decision_rule(_, C, _, Fee)), nonvar(Fee), V = Fee"
    return changed(code, "%!  attribute_type", f"decide(Row, fee, V) :- {further}.\n%!  attribute")


@pytest.mark.parametrize("values", [("0", "7.5", "4"), ("young", "'In debt'", "_")])
def test_a_further_argument_of_the_rules_becomes_an_output(values):
    code = changed(with_further_argument(*values), CALL, "decision_rule(Fired, Case, Answer, Fee)")
    code = changed(code, "Rule = Fired.", "Rule = Fired,\n    debug(loans, '~w', [Fee]).")

    back = as_run(code, ROWS[:60])

    given = engines.started("swipl").run(back.model, code, ROWS[:60])
    fees = back.decide(ROWS[:60])["fee"]
    assert [own.values.get("fee") for own in given] == list(
        fees.astype(object).where(fees.notna(), None)
    )


def test_a_further_argument_may_be_a_formula_behind_a_clause_that_passes_calls_on():
    code = changed(with_further_argument("0", "Half", "1"), "> 400.", "> 400, Half is Debt / 2.")
    code += "decision_rule(Rule, Case, Class) :- decision_rule(Rule, Case, Class, _Fee).\n"

    assert_says(as_run(code), "then refer with fee = debt / 2")


def test_a_further_argument_that_is_no_value_is_left_out(notes):
    code = with_further_argument("low(1)", '"text"', "2")

    back = as_run(changed(code, CALL, "decision_rule(Fired, Case, Answer, _)"))

    assert back.model.outputs == ()
    assert "`result` is left out" in notes.text


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (CALL, f"{CALL}, Answer \\== refer"),
        (CALL, f"{CALL}, nonvar(Fired)"),
        (CALL, f"( {CALL} ; Answer = refer )"),
        (CALL, f"value(Case, age, _), {CALL}"),
        (CALL, "decision_rule(Fired, Case, decline), Answer = decline"),
        (CALL, "decision_rule(Answer, Case, Fired)"),
        (CALL, f"assertz(decision_rule(a, _, b)), {CALL}"),
        ("Class = Answer", "Class = refer"),
        ("row_case(Row, Case),", "row_case([age=1|Row], Case),"),
        ("classify(Row, Class, _).", "classify(Row, _, Class)."),
        ("classify(Row, Class) :-", "classify([], refer) :- !.\nclassify(Row, Class) :-"),
    ],
)
def test_an_entry_point_that_may_give_another_class_is_refused(old, new):
    refusal = refusal_of(changed(exported("prolog"), old, new))

    assert "is not as rulebridge wrote it" in refusal or "this can change" in refusal
