"""What the C and Java exports promise beyond the tests that all engines share."""

import json
import platform
import re
import shutil
import subprocess
from datetime import date
from pathlib import Path

import pytest

import rulebridge as rb
from tests.formats.test_module_steps import assert_agrees, decided
from tests.helpers import engines
from tests.helpers.bases import CREDIT, random_base, random_rows

both = pytest.mark.parametrize("engine", ["cc", "java"])
STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
BASES = [CREDIT, *map(random_base, range(12))]
TRICKY = [
    *("*/ /*", "??/", "??=", "ends in \\", "\\u000a", "\\\\u0022", "é\\u", 'a"b', "a\nb", "\x7f1"),
    *("é", "😀", "\u202e", "%s", "int", "class", "new", "linux", "NAN", "row", "out", "rule"),
    *("fired", "counts", "hashCode", "build", "builder", "value", "java", "Double", "and"),
]


def call(folder, *command):
    engines.require(shutil.which(command[0]), command[0])
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def tricky_rules():
    lines = [
        f"# {quoted[1:-1]}\n# ends in \\\n{quoted}: if {quoted} = {quoted} then {quoted}\n"
        for quoted in (json.dumps(text, ensure_ascii=False) for text in TRICKY)
    ]
    return rb.parse("".join(lines))


@both
def test_random_bases_agree_with_the_library(engine):
    for seed, text in enumerate(BASES):
        rules = rb.parse(text)
        assert_agrees(engine, rules, random_rows(rules.model, seed, 60))


@both
def test_users_text_stays_text(engine):
    assert engines.get(engine)(tricky_rules(), [{text: text} for text in TRICKY]) == TRICKY


@both
def test_steps_may_have_the_names_of_the_exports_own(engine):
    names = ["rule", "rule number", "fired", "counts", "t votes", "t winner", "row", "out", "new"]
    lets = "".join(f"let `{name}` = x / {n}\n" for n, name in enumerate(names, start=1))
    text = f"{lets}target t: {{a, b}}\npolicy vote\nif rule > 1 then a\notherwise b [a 1, b 3]"

    assert_agrees(engine, rb.parse(text), [{"x": 2}, {"x": 1}, {}])


@both
def test_arithmetic_and_days_at_their_edges(engine):
    formulas = ["round(x)", "floor(x)", "6 / x / 2", "min(1, x)", "max(x, 1)", "round(x, -1)"]
    formulas += ["days(p, q)", "years(p, q)", "max(p, q)", "if_missing(p, q)", "p >= p"]
    lets = "".join(f"let y{n} = {formula}\n" for n, formula in enumerate(formulas))
    numbers = [0.49999999999999994, 2.5, -2.5, 2.0**52 + 1, -1e-20, 0, float("inf"), None]
    days = [date(1, 1, 1), date(1900, 2, 28), date(2000, 2, 29), date(2023, 3, 1), None]
    rows = [{"x": x} for x in numbers] + [{"p": p, "q": q} for p in days for q in days]
    declared = "attribute x: number\nattribute p: date\nattribute q: date\n"

    assert_agrees(engine, rb.parse(f"{declared}{lets}otherwise a"), rows)


@both
def test_a_changed_threshold_in_a_whole_base_is_caught(engine, tmp_path):
    rules, to = rb.parse(CREDIT), engines.TARGET_OF[engine]
    engines.started(engine)
    file = tmp_path / {"c": "loans.h", "java": "Loans.java"}[to]
    code = rules.export(to, name={"c": "loans", "java": "com.example.Loans"}[to])
    file.write_text(code.replace("> 0.4", "> 0.41"), encoding="utf-8")

    assert {each.step for each in rb.verify(rules, file=file, cases=400).mismatches} == {"score"}


@both
def test_code_that_does_not_compile_is_an_error_and_the_engine_goes_on(engine):
    rules, running = rb.parse("if x > 1 then a"), engines.started(engine)
    code = engines.export(engine, rules)

    with pytest.raises(rb.RulebridgeError, match=r"(?is)failed:.*rules\.(h|java):\d+"):
        running.run(rules.model, code.replace("> 1.0", "> > 1.0"), [{}])
    assert running.run(rules.model, code, [{"x": 2}])[0].label == "a"


@pytest.mark.parametrize(
    ("to", "name"),
    [("c", "2x"), ("c", "a-b"), ("java", "my-rules"), ("java", "Row"), ("java", "int.Rules")],
)
def test_a_name_that_would_not_compile_is_refused(to, name):
    with pytest.raises(rb.RulebridgeError, match=re.escape(name)):
        rb.parse("otherwise a").export(to, name=name)


@pytest.mark.parametrize("to", ["c", "java"])
def test_text_that_is_too_long_for_a_literal_is_refused(to):
    with pytest.raises(rb.RulebridgeError, match="cannot hold text of"):
        rb.parse(f'if x = "{"é" * 22_000}" then a').export(to)


@pytest.mark.parametrize(
    "compiler",
    [
        "gcc -std=c99 -O2 -fkeep-inline-functions",
        "g++ -std=c++11 -xc++",
        "arm-none-eabi-gcc -std=c99 -mcpu=cortex-m4 -mthumb",
    ],
)
def test_headers_compile_side_by_side_without_a_warning(compiler, tmp_path):
    lines = []
    for number, rules in enumerate([tricky_rules(), *map(rb.parse, ["otherwise a", *BASES])]):
        own = f"base{number}"
        rules.export(output=tmp_path / f"{own}.h", name=own)
        lines += [f'#include "{own}.h"'] * 2
        lines.append(f"void use_{own}({own}_row *r, {own}_result *o) {{ {own}_decide(r, o); }}")
    (tmp_path / "all.c").write_text("\n".join([*lines, ""]))

    call(tmp_path, *compiler.split(), *STRICT, "-c", "all.c")


def test_fused_multiply_and_add_changes_no_answer(monkeypatch):
    cpu = Path("/proc/cpuinfo")
    if cpu.exists() and " fma " in cpu.read_text():
        monkeypatch.setenv("CFLAGS", "-O2 -mfma -ffp-contract=fast")
    elif platform.machine() in ("aarch64", "arm64"):
        monkeypatch.setenv("CFLAGS", "-O2 -ffp-contract=fast")
    else:
        pytest.skip("this processor does not fuse")
    rules = rb.parse(
        "let a = x * y - z\nlet b = round(x, -1) + y\n"
        "target s: number\npolicy sum\nstart z\nif x > 0 then 0.1 * x\nif y > 0 then y * z"
    )
    rows = [{"x": n / 7, "y": n / 3, "z": n * n / 21} for n in range(50)]
    assert_agrees("cc", rules, rows)

    # The flags do fuse what the header leaves unguarded.
    right = decided("cc", str(rules), rows)
    unguarded = rules.export("c").replace("volatile ", "")
    assert [own.values for own in engines.started("cc").run(rules.model, unguarded, rows)] != right


@pytest.mark.parametrize("flag", ["-ffast-math", "-ffinite-math-only"])
def test_flags_that_would_change_answers_stop_the_compiler(flag, monkeypatch):
    monkeypatch.setenv("CFLAGS", flag)

    with pytest.raises(rb.RulebridgeError, match="fast math would change the answers"):
        engines.answers("cc", rb.parse("if x > 1 then a"), [{}])


def long_base():
    """Each policy, a set, a count and the steps are all too long for one method."""
    parts = [f"let v{n} = x * {n}.5 + y\n" for n in range(300)]
    for policy in ("sum", "all", "vote", "closest", "first"):
        kind = "number" if policy == "sum" else "{0, 1, 2}"
        parts.append(f"target by_{policy}: {kind}\npolicy {policy}\n")
        parts += [f"if v{n} > {n * 7} and y <= {n} then {n % 3}\n" for n in range(250)]
    parts.append(f"if c in {{{', '.join(f'w{n}' for n in range(700))}}} then 1\n")
    parts.append(f"if at least 400 of ({', '.join(f'x > -{n}' for n in range(700))}) then 2\n")
    return rb.parse("".join(parts))


def test_java_keeps_long_lists_within_what_the_jit_compiles():
    rules = long_base()
    rows = [{"x": x, "y": y} for x in (-400, -200, 6.9, 8) for y in (0, 130, 248)]
    assert_agrees("java", rules, [*rows, {"c": "w0"}, {"c": "w699"}, {}])

    listing = call(engines.started("java").folder, "javap", "-p", "-c", "classes/Rules.class")
    offsets = re.findall(r"(?m)^ +(\d+): [a-z]", listing)
    assert 3000 < max(map(int, offsets)) < 7990


def test_java_compiles_without_a_warning_in_any_encoding(tmp_path):
    texts = [f"if {' or '.join(f'x{n} > 1' for n in range(size))} then a" for size in (125, 300)]
    for number, rules in enumerate([*map(rb.parse, [*texts, *BASES]), tricky_rules()]):
        rules.export(output=tmp_path / f"Base{number}.java")
    files = sorted(path.name for path in tmp_path.iterdir())

    call(tmp_path, "javac", "-encoding", "ascii", "-Xlint:all", "-Werror", *files)
    assert "record Row(" in (tmp_path / "Base0.java").read_text()
    assert "class Row {" in (tmp_path / "Base1.java").read_text()
    assert engines.get("java")(rb.parse(texts[1]), [{"x299": 2}, {}]) == ["a", None]


def test_java_refuses_more_constants_than_a_class_holds():
    def values(start):
        return ", ".join(f"w{n}" for n in range(start, start + 4000))

    rules = rb.parse("".join(f"if c in {{{values(4000 * n)}}} then a\n" for n in range(9)))

    with pytest.raises(rb.RulebridgeError, match="so many different names and constants"):
        rules.export("java")
