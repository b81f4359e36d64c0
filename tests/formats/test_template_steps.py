"""Whole rule bases in a user's template."""

import pytest

import rulebridge as rb
from rulebridge.formats.sql.writer import DIALECTS
from rulebridge.formats.template.context import context_of
from rulebridge.runtime.decisions import Decisions
from tests.formats.test_template import c_value, run_c
from tests.helpers.bases import CREDIT, random_base, random_rows

OLD = "{% for rule in rules %}{{ rule.text }}{% endfor %}"


def export(tmp_path, template, rules):
    (tmp_path / "own.j2").write_text(template)
    return rb.parse(rules).export(template=tmp_path / "own.j2")


def test_a_template_sees_the_steps(tmp_path):
    template = """{{ attributes[0].question }}
{{ results | map(attribute="name") | join(" ") }}
{{ lets | rejectattr("is_inline") | map(attribute="text") | join("; ") }}
{{ decisions | map(attribute="policy") | join(" ") }} {{ decisions[0].start.value }}
{{ outputs | map(attribute="type") | join(" ") }}
{{ default.gives | map(attribute="kind") | join(" ") }} {{ default.gives[2].attribute.name }}"""

    assert export(tmp_path, template, CREDIT).splitlines() == [
        "What is the monthly income?",
        "burden age score flags decision reason limit",
        "debt / income; years(born, applied)",
        "sum all first 600",
        "text number",
        "constant missing name min(4 * income, 20000)",
    ]


@pytest.mark.parametrize(
    ("rules", "part", "name"),
    [
        ("if x > y + 1 then a", "formulas", "lets"),
        ("output why: text\nif x > 1 then a with why = big", "outputs", "outputs"),
        ("policy all\nif x > 1 then a", "a number or a list", "decisions"),
        ("target n: number\nif x > 1 then 2", "a number or a list", "decisions"),
        ("target s\nif x > 1 then a\ntarget t\nif s = a then b", "several decisions", "decisions"),
        ("target t: {a, b}\nprobability a = logistic(x)\notherwise a", "a `probability`", "steps"),
    ],
)
def test_a_template_that_would_overlook_a_part_is_refused(tmp_path, rules, part, name):
    own_name = f"{{% if rules %}}{{% set {name} = 1 %}}{{% endif %}}{{{{ {name} }}}}"

    for template in (OLD, OLD + f"{{# {name} #}}", OLD + own_name):
        with pytest.raises(rb.RulebridgeError, match=f"own.j2: these rules have {part}"):
            export(tmp_path, template, rules)
    assert export(tmp_path, f"{{{{ {name} | length > 0 }}}}", rules) == "True"


def test_a_formula_is_not_taken_for_a_label(tmp_path):
    with pytest.raises(rb.RulebridgeError, match="gives a formula and no constant"):
        export(tmp_path, "{{ steps[-1].default.label }}", "target n: number\notherwise 2 * x")


@pytest.mark.parametrize("language", ["python", "javascript", "prolog", "clips", "xml", *DIALECTS])
def test_the_filters_work_on_a_whole_base(tmp_path, language):
    template = f"{{{{ steps[0].name | literal('{language}') }}}}"

    assert "burden" in export(tmp_path, template, CREDIT)


def same_in_c(place, value, type):
    if value is None:
        return f"!has_{type}({place})"
    return f"is({place}, {c_value(value)})" if type == "text" else f"{place} == {c_value(value)}"


@pytest.mark.parametrize("seed", [None, *range(12)])
def test_a_template_for_c_gives_every_value(seed):
    model = rb.parse(CREDIT if seed is None else random_base(seed)).model
    rows, seen = random_rows(model, seed or 0, 20), context_of(model)
    values = Decisions.of_rows(model, rows).values()
    lines = ["#include <stdio.h>", "int main(void) { struct row row; struct values got;"]
    for number, row in enumerate(rows):
        lines.append("row = EMPTY_ROW;")
        for column in seen["attributes"]:
            if column.tested and row.get(column.name) is not None:
                lines.append(f"row.{column.variable} = {c_value(row[column.name])};")
        lines.append("decide(&row, &got);")
        for result, column in zip(seen["results"], values.values(), strict=True):
            place, value = f"got.{result.variable}", column[number]
            if result.is_list:
                checks = [f"{place}.count == {len(value)}"]
                checks += [
                    same_in_c(f"{place}.items[{n}]", v, result.type) for n, v in enumerate(value)
                ]
            else:
                checks = [same_in_c(place, value, result.type)]
            lines.append(f'if (!({" && ".join(checks)})) puts("row {number}: {place}");')

    assert run_c(model, "\n".join([*lines, 'puts("done"); }'])) == "done\n"
