import ast
import json
import math
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from dataclasses import fields, is_dataclass
from datetime import date
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings

import rulebridge as rb
from rulebridge.formats.sql.writer import DIALECTS
from rulebridge.formats.template import context, export_template, filters, records, sandbox
from rulebridge.model import PICKING_POLICIES, Domain
from tests.helpers import engines
from tests.helpers.paths import ROOT
from tests.helpers.strategies import AWKWARD, models_with_rows
from tests.language.test_text import RELEASED

TRICKY = [*AWKWARD, "??/", "???=", "/*/", "é1", "-->", "a--", "<&>", "%s"]


@pytest.fixture
def rendered(tmp_path):
    def render(template, rules="if x > 1 then a"):
        (tmp_path / "own.j2").write_bytes(template.encode())
        return export_template(rb.parse(rules).model, tmp_path / "own.j2")

    return render


def with_classes(texts):
    return f"target t: {{{', '.join(map(json.dumps, texts))}}}\notherwise {json.dumps(texts[0])}"


def test_a_template_sees_the_rules(rendered):
    template = """{{ target }} {{ classes }} {{ class_type }} {{ policy }} {{ header }}
{% for a in attributes %}
{{ a.name }}|{{ a.variable }} {{ a.type }} {{ a.kind }} {{ a.values }} {{ a.tested }}
{% endfor %}
{% for r in rules + (default,) %}
{{ r.name }} {{ r.label }} {{ r.comments }} {{ r.counts }} {{ r.probabilities }} <{{ r.text }}>
{% endfor %}
{{ rules[0].condition.parts | map(attribute="operator") | join(" ") }}"""
    rules = """# top

target y: {a, b}
attribute "my size": number
attribute int: low < high
locked mid: if 1 < "my size" <= 2 then b [b 1]  # why
otherwise a"""

    assert rendered(template, rules).splitlines() == [
        "y ('a', 'b') text first ('top',)",
        "my size|my_size number number () True",
        "int|int_value text ordered ('low', 'high') False",
        """mid b ('why',) (0, 1) (0.25, 0.75) <1 < "my size" <= 2>""",
        "otherwise a () (0, 0) (1.0, 0.0) <>",
        "> <=",
    ]


def test_the_manual_names_all_that_a_template_sees():
    model = rb.load(RELEASED).model
    page = (ROOT / "docs/reference/formats/templates.md").read_text("utf-8")
    names = [
        field.name
        for record in filter(is_dataclass, vars(records).values())
        for field in fields(record)
    ]
    names += [*context.context_of(model), *filters.filters_for(model)]

    assert [name for name in names if f"`{name}`" not in page and f"`{name}(" not in page] == []


def test_python_literals_and_comments_keep_any_text(rendered):
    template = """[{% for c in classes %}{{ c | literal("python") }}, {{ c | comment("python") }}
    {% endfor %}]"""

    assert ast.literal_eval(rendered(template, with_classes(TRICKY))) == TRICKY


def test_xml_literals_and_comments_keep_any_text(rendered):
    template = """<all>{% for c in classes %}{% set text = c | literal("xml") %}
    {{ c | comment("xml") }}<c a="{{ text }}" b='{{ text }}'>{{ text }}</c>{% endfor %}</all>"""

    root = ElementTree.fromstring(rendered(template, with_classes(TRICKY)))

    assert [(c.get("a"), c.get("b"), c.text) for c in root] == [(t, t, t) for t in TRICKY]


def test_sql_literals_names_and_comments_keep_any_text(rendered):
    template = """SELECT 0{% for c in classes %} {{ c | comment("sqlite") }}
    , {{ c | literal("sqlite") }} AS {{ c | sql_name("sqlite") }}{% endfor %}"""

    with closing(sqlite3.connect(":memory:")) as db:
        cursor = db.execute(rendered(template, with_classes(TRICKY)))

        assert list(cursor.fetchone()[1:]) == [c[0] for c in cursor.description[1:]] == TRICKY


@pytest.mark.parametrize(
    ("expression", "written"),
    [
        ("""'a"\\n' | literal("javascript")""", '"a\\"\\n"'),
        (""""It's" | literal("prolog")""", "'It\\'s'"),
        ("""true | literal("clips")""", "TRUE"),
        ("""true | literal("xml")""", "true"),
        ("""'é??!' | literal("c")""", '"\\303\\251?\\?!"'),
        ("""'a\\rb' | comment("prolog")""", "% a b"),
        ("""'a\\rb' | comment("clips")""", "; a b"),
        ("""'a\\u2028b' | one_line""", "a b"),
        ("""3 | double""", "3.0"),
        ("""(0.1 + 0.2) | double""", "0.30000000000000004"),
        ("""(["a b", "A B", "a b"] | identifiers("pascal")).values() | join(" ")""", "AB AB2"),
        ("""(["end"] | identifiers("camel", reserved=["end"])).end""", "endValue"),
        ("""'<&>'""", "<&>"),
    ],
)
def test_filters(rendered, expression, written):
    assert rendered(f"\ufeff{{{{ {expression} }}}}") == written


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_sql_dialect_has_filters(rendered, dialect):
    writer = DIALECTS[dialect](rb.parse("otherwise a").model)
    template = f"""{{{{ "a'b" | literal("{dialect}") }}}} {{{{ "a b" | sql_name("{dialect}") }}}}"""

    assert rendered(template).split(" ", 1) == [writer.literal("a'b"), writer.identifier("a b")]


@pytest.mark.parametrize(
    ("mistake", "says"),
    [
        ("{% for x in %}", "Expected an expression"),
        ("{% if true %}", "Unexpected end of template"),
        ("{{ rule }}", "(?s)there is no name `rule`.*did you mean `rules`"),
        ("{{ rules[0].lable | literal('c') }}", "(?s)rule has no field `lable`.*mean `label`"),
        ("{{ rules[5].label }}", "no element 5"),
        ("{{ 1 | litteral }}", "(?s)no filter `litteral`.*did you mean `literal`"),
        ("{% if true %}{{ 1 | litteral }}{% endif %}", "no filter `litteral`"),
        ("{{ 1 | literal('cobol') }}", "(?s)no language `cobol`.*choose from `c`"),
        ("{{ 1 | literal }}", "missing 1 required positional argument: 'language'"),
        ("{{ default | literal('c') }}", "no literal for `None`"),
        ("{{ '\\x00' | literal('c') }}", "C cannot hold the NUL"),
        ("{{ 'a' | double }}", "`a` is not a number"),
        ("{{ 9007199254740993 | double }}", "would round"),
        ("{{ target | identifiers }}", "takes a list of names"),
        ("{{ 1 // (rules | length - 1) }}", "by zero"),
        ("{{ target ~ '\\ud800' }}", "surrogates not allowed"),
        ("{{ rules.__class__ }}", "the sandbox forbids"),
        ("{{ refuse.__globals__ }}", "the sandbox forbids"),
        ("{{ [].append(1) }}", "the sandbox forbids"),
        ("{% include 'own.j2' %}", "cannot read another file"),
        ("{% import 'own.j2' as own %}", "cannot read another file"),
        ("{% extends 'own.j2' %}", "cannot read another file"),
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "calls itself too deeply"),
        ("{% for _ in range(9999) %}{{ target * 99 }}{% endfor %}", "output is larger"),
    ],
)
def test_a_mistake_is_reported_with_its_line(rendered, monkeypatch, mistake, says):
    monkeypatch.setattr(sandbox, "MAX_OUTPUT", 10**6)

    with pytest.raises(rb.RulebridgeError, match=says) as caught:
        rendered(f"first line\r\n{mistake}")

    place, line, help = str(caught.value).splitlines()
    assert "own.j2, line 2: " in place
    assert line == f"  {mistake}"
    assert help.startswith("help: ")


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (b"x" * (10**6 + 1), "larger than the limit of 1 MB"),
        (b"\n\xe9", "line 2: this is not UTF-8"),
        (b"{{" + b"(" * 5000, "nests or calls itself too deeply"),
        (None, "cannot read"),
    ],
    ids=["large", "latin-1", "deep", "absent"],
)
def test_a_file_that_is_no_template_is_refused(tmp_path, content, says):
    if content is not None:
        (tmp_path / "own.j2").write_bytes(content)

    with pytest.raises(rb.RulebridgeError, match=says):
        export_template(rb.parse("otherwise a").model, tmp_path / "own.j2")


def test_a_template_can_refuse_a_model(rendered):
    template = "{{ refuse('Lua has no votes', 'use `first`') if policy == 'vote' }}fine"

    assert rendered(template) == "fine"
    with pytest.raises(
        rb.RulebridgeError, match="these rules: Lua has no votes\nhelp: use `first`"
    ):
        rendered(template, "policy vote\nif x > 1 then a")


def c_value(value):
    """Spelled without the filters, which are under test."""
    if isinstance(value, str):
        return '"' + "".join(f"\\x{byte:02x}" for byte in value.encode()) + '"'
    if isinstance(value, date):
        return value.isoformat().replace("-", "").lstrip("0")
    if isinstance(value, bool):
        return str(int(value))
    if not math.isfinite(value):
        return str(value).upper().replace("INF", "INFINITY")
    return float(value).hex()


def assert_c_agrees(rules, rows):
    """The C template's output compiles without a warning, and gives each row's rule and class."""
    model, checks = rules.model, []
    tested = [a for a in context.context_of(model)["attributes"] if a.tested]
    same = "!strcmp(got.label, {})" if model.target.domain is Domain.TEXT else "got.label == {}"
    for row, name, label in zip(rows, rules.fired(rows), rules.predict(rows).tolist(), strict=True):
        cells = [(a.variable, row[a.name]) for a in tested if row.get(a.name) is not None]
        right = "!got.rule"
        if name is not None:
            right = (
                f"got.rule && !strcmp(got.rule, {c_value(name)}) && {same.format(c_value(label))}"
            )
        checks += ["row = EMPTY_ROW;", *(f"row.{v} = {c_value(cell)};" for v, cell in cells)]
        checks += ["got = predict(&row);", f'puts({right} ? "same" : "other");']
    main = "#include <stdio.h>\nint main(void) { struct row row; struct answer got;\n"
    verdicts = zip(rows, run_c(model, main + "\n".join(checks) + "}").split(), strict=True)
    assert [row for row, verdict in verdicts if verdict != "same"] == []


def run_c(model, main):
    """What the C template's output prints, with this code after it."""
    engines.require(shutil.which("gcc"), "gcc")
    code = export_template(model, ROOT / "tests/formats/every_field.c.j2") + main
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "rules.c").write_bytes(code.encode())
        flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
        built = subprocess.run(["gcc", *flags, "rules.c", "-lm"], cwd=folder, capture_output=True)
        assert built.returncode == 0, built.stderr.decode(errors="replace")
        said = subprocess.run(Path(folder, "a.out"), capture_output=True, text=True, check=True)
    return said.stdout


@pytest.mark.parametrize("policy", PICKING_POLICIES.values())
def test_a_template_for_c_equals_predict(policy):
    @settings(max_examples=settings().max_examples // 3)
    @given(models_with_rows(policy))
    def agrees(case):
        assert_c_agrees(rb.RuleSet(case[0]), case[1])

    agrees()


def test_a_template_for_c_runs_learned_rules(loans):
    assert_c_agrees(rb.learn(loans, "decision"), engines.rows_of(loans[:200]))


def test_a_template_for_c_keeps_names_values_and_comments_as_text():
    texts = [*TRICKY, "int", "linux", "errno", "unused"]
    rules = rb.parse(
        "".join(
            f"# */ /* ??/\n# ends in \\\n{q}: if {q} = {q} then {q}\n"
            for q in map(json.dumps, texts)
        )
    )

    assert_c_agrees(rules, [{text: text} for text in texts])


@pytest.mark.parametrize("policy", PICKING_POLICIES.values())
def test_a_template_for_c_takes_no_rules_or_deep_ones(policy):
    condition = "x = 1"
    for _ in range(13):
        condition = f"at least 1 of (x < 0, x > 0 and (x > 9 or {condition}))"

    assert_c_agrees(rb.parse(f"policy {policy}\notherwise a"), [{"x": 1}])
    with_depth = rb.parse(f"policy {policy}\nif {condition} then a\notherwise b")
    assert_c_agrees(with_depth, [{"x": 1}, {"x": 2}])


def test_a_template_for_c_takes_2000_rules():
    rules = rb.parse("".join(f"if x = {n} then {n}\n" for n in range(2000)))

    assert_c_agrees(rules, [{"x": 1999}, {"x": 2000}])


def lua_value(value):
    if isinstance(value, str | date):
        return '"' + "".join(f"\\{byte}" for byte in str(value).encode()) + '"'
    if isinstance(value, float):
        return {"nan": "0/0", "inf": "1/0", "-inf": "-1/0"}.get(str(value), value.hex())
    return "nil" if value is None else str(value).lower()


@settings(max_examples=settings().max_examples // 3)
@given(models_with_rows(PICKING_POLICIES["first"]))
def test_the_lua_example_equals_predict(case):
    engines.require(shutil.which("lua5.4"), "lua5.4")
    rules, rows = rb.RuleSet(case[0]), case[1]
    code = rules.export(template=ROOT / "examples/templates/lua.j2")
    lines = [f"local rules = (function() {code} end)()", "local label, rule"]
    for row, name, label in zip(rows, rules.fired(rows), rules.predict(rows).tolist(), strict=True):
        cells = ", ".join(f"[{lua_value(key)}] = {lua_value(cell)}" for key, cell in row.items())
        lines.append(f"label, rule = rules.predict({{{cells}}})")
        lines.append(f"print(label == {lua_value(label)} and rule == {lua_value(name)})")

    done = subprocess.run(["lua5.4", "-"], input="\n".join(lines).encode(), capture_output=True)

    assert done.stdout.split() == [b"true"] * len(rows), done.stderr
