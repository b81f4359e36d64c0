"""A dbt model is read as it stands, and its Jinja is never run."""

import pytest

import rulebridge as rb

CASE = "case when amount > 100 then 'large' else 'small' end as size"
RULES = rb.parse("target size\nif amount > 100 then large\notherwise small")


@pytest.mark.parametrize(
    "model",
    [
        "select CASE from {{ ref('orders') }}",
        'select CASE from {{ref("package", "orders", v=2)}} as o',
        "select CASE from {{- source('shop', 'raw-orders') -}}",
        "select CASE from {{ ref(var('table')) }}",
        "{{ config(meta={'a': {'b': '}}'}}) }}\nselect CASE from {{ ref('o') }}",
        "{{\r\n  config(\r\n    tags=['it\\'s']\r\n  )\r\n}}\r\nselect CASE from {{ ref('o') }}",
        "{# it's {{ not run }} #}\nselect CASE from {{ ref('o') }}",
        "-- depends_on: {{ ref('other') }}\n-- it's fine\nselect CASE from {{ ref('o') }}",
        "with orders as (select * from {{ ref('orders') }}) select CASE from orders",
        "select orders.id, CASE from {{ ref('orders') }}",
    ],
)
def test_config_ref_source_and_comments_are_passed_over(model):
    back = rb.parse(model.replace("CASE", CASE), "sql")

    assert rb.diff(RULES, back).equivalent
    assert back.target == "size"


@pytest.mark.parametrize(
    ("jinja", "cause"),
    [
        ("{% if is_incremental() %} where a > 1 {% endif %}", "the Jinja statement `if`"),
        ("{%- set limit = 5 %}", "the Jinja statement `set`"),
        ("where a > {{ var('limit') }}", "the Jinja `{{ var('limit') }}` would have to be run"),
        ("where a = '{{ env_var(\"A\") }}'", "would have to be run"),
        ("join {{ ref('a').identifier }}", "would have to be run"),
        ("join {{ ref('a' }}", "this Jinja cannot be read"),
        ("{# never closed", "this comment is never closed"),
    ],
)
def test_other_jinja_is_named_at_its_line(jinja, cause):
    model = f"{{{{ config(\n  a=1) }}}}\nselect {CASE} from {{{{ ref('o') }}}}\n{jinja}"

    with pytest.raises(rb.RulebridgeError) as refusal:
        rb.parse(model, "sql")

    assert cause in str(refusal.value)
    assert "<rules>:4:" in str(refusal.value)


def test_a_later_mistake_keeps_its_line():
    model = "{{ config(\n  a=1\n) }}\nselect case when soundex(a) then 1 end from {{ ref('o') }}"

    with pytest.raises(rb.RulebridgeError, match="<rules>:4:"):
        rb.parse(model, "sql")


@pytest.mark.parametrize("table", ["t", "{{ ref('t') }}"])
@pytest.mark.parametrize("dialect", ["postgres", "spark", "mysql", "tsql"])
def test_braces_in_text_stay_text(dialect, table):
    rules = rb.parse('if "{%" = "it\'s {{ x }}" then "{# a"  # {{ b }}\notherwise "\\\\"')
    back = rb.parse(rules.export("sql", dialect=dialect, table=table), "sql")

    assert back.model == rules.model
