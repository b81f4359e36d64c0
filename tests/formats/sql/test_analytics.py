"""Queries with joins, formulas, LIKE and several steps."""

import pandas as pd
import pytest

import rulebridge as rb
from tests.formats.sql.test_handwritten import read, rules_of
from tests.helpers import engines

MODEL = """\
{{ config(materialized='table', tags=['finance']) }}

with orders as (
    select * from {{ ref('orders') }}
),

enriched as (
    select
        o.id as order_id,
        regexp_replace(o.channel, '[0-9]', '') as tidy_channel,
        row_number() over (partition by o.channel order by o.id) as nth,
        o.channel,
        coalesce(o.refund, 0) / nullif(o.amount, 0) as refund_share,
        case
            when o.amount >= 2 * c.usual then 'large'  -- twice the usual order
            when o.amount is not null then 'normal'
        end as size
    from orders as o
    left join {{ source('shop', 'customers') }} as c on c.id = o.id
),

final as (
    select
        *,
        case when nth = 1 then 'first' else 'repeat' end as visit,
        case
            when size = 'large' and refund_share > 0.5 then 'audit'
            when channel like 'web%' or size is null then 'sample'
            else 'pass'
        end as review
    from enriched
)

select * from final order by order_id
"""


def test_a_dbt_model_answers_as_the_database_does():
    db = pytest.importorskip("duckdb").connect(":memory:")
    cells = [[0, 10, 40, None], [0, 30, None], [20, None], ["web1", "shop", None]]
    rows = pd.MultiIndex.from_product(cells, names=["amount", "refund", "usual", "channel"])
    db.register("facts", table := rows.to_frame(index=False).reset_index(names="id"))
    compiled = MODEL.split("\n", 1)[1].replace("{{ ref('orders') }}", "facts")
    compiled = compiled.replace("{{ source('shop', 'customers') }}", "facts")

    rules = read(MODEL, target="review")

    assert rules.predict(table).tolist() == db.execute(compiled).df()["review"].tolist()
    assert set(rules.model.inputs) == {"amount", "refund", "usual", "channel"}
    assert "let refund_share = if_missing(refund, 0) / amount" in str(rules)
    assert "# twice the usual order\nif amount >= 2 * usual then large" in str(rules)
    db.close()


def test_several_cases_are_listed_and_an_inner_one_can_be_chosen():
    with pytest.raises(rb.RulebridgeError, match=r"(?s)`visit`, `review`.*`size`.*--target"):
        read(MODEL)

    assert set(read(MODEL, target="size").model.inputs) == {"amount", "usual"}


def test_a_case_that_feeds_another_needs_no_target():
    code = """SELECT band, IF(band = 'high', 'stop', 'go') AS light
        FROM (SELECT IF(x > 1, 'high', 'low') AS band FROM t)"""

    assert [decision.name for decision in read(code).model.decisions] == ["band", "light"]


def test_a_name_that_two_ctes_define_is_chosen_with_its_cte():
    code = """WITH a AS (SELECT IF(x > 1, 1, 0) AS flag FROM t),
        b AS (SELECT IF(y > 1, 1, 0) AS flag FROM t) SELECT flag FROM a UNION SELECT flag FROM b"""

    assert list(read(code, target="b.flag").model.inputs) == ["y"]
    with pytest.raises(rb.RulebridgeError, match=r"`a\.flag`.*`b\.flag`"):
        read(code)


def test_the_target_may_be_in_a_cte_that_the_result_does_not_show():
    code = """WITH risky AS (SELECT id, IF(y > 1, 1, 0) AS flag FROM t)
        SELECT IF(x > 1, 'a', 'b') AS band FROM t WHERE id IN (SELECT id FROM risky)"""

    assert list(read(code, target="flag").model.inputs) == ["y"]


def test_columns_of_one_name_keep_their_tables():
    code = "SELECT IF(o.city = c.city AND o.total > 5, 1, 0) FROM orders o JOIN customers c ON 1=1"

    assert list(read(code).model.inputs) == ["o.city", "c.city", "total"]


def test_a_sum_of_cases_is_a_scorecard():
    code = "SELECT 600 + IF(x > 1, 20, 0) - IF(y < 2, 35, 0) AS score FROM t"

    assert "policy sum\nstart 600\n\nif x > 1 then 20\nif y < 2 then -35" in str(read(code))


@pytest.mark.parametrize(
    ("sql", "dialect", "rule"),
    [
        ("url LIKE 'www.%'", None, 'url starts with "www."'),
        ("url NOT LIKE '%.org'", None, 'not url ends with ".org"'),
        ("url LIKE '%%shop%'", None, 'url contains "shop"'),
        ("url LIKE 'shop'", None, "url = shop"),
        (r"url LIKE '%utm\_%'", "postgres", 'url contains "utm_"'),
        ("url ILIKE '%/404'", None, 'url ends with "/404"'),
        ("url LIKE ANY ('a%', '%b')", "snowflake", 'url starts with "a" or url ends with "b"'),
        ("left(url, 3) = 'www'", None, 'url starts with "www"'),
        ("position('a' IN url) > 0", None, 'url contains "a"'),
        ("paid < 0.9 * due", None, "paid < 0.9 * due"),
        ("coalesce(paid, 0) >= due", None, "if_missing(paid, 0) >= due"),
        ("paid::numeric / nullif(due, 0) > 1", "postgres", "paid / due > 1"),
        ("safe_divide(paid, due) > 1", None, "paid / due > 1"),
        ("ceil(paid) = round(due, 2)", None, "-floor(-paid) = round(due, 2)"),
        ("greatest(paid, due) > 1", "bigquery", "max(paid, due) > 1"),
        ("datediff('day', sent, paid) > 30", None, "days(sent, paid) > 30"),
        ("date_diff(paid, sent, day) > 30", None, "days(sent, paid) > 30"),
        ("current_date - sent > 30", "postgres", "days(sent, current_date) > 30"),
        ("paid_date - due_date > 30", None, "days(due_date, paid_date) > 30"),
        ("sales_to_date - costs > 30", None, "sales_to_date - costs > 30"),
        ("paid > dateadd(day, 30, sent)", "snowflake", "days(sent, paid) > 30"),
    ],
)
def test_a_test_reads_as_a_person_would_write_it(sql, dialect, rule):
    assert rules_of(f"CASE WHEN {sql} THEN 'p' END", dialect=dialect) == [f"if {rule} then p"]


@pytest.mark.parametrize(
    ("sql", "name"),
    [
        ("lower(o.Job) = 'a' OR LOWER(JOB) LIKE 'b%' OR job ILIKE '%C'", "lower(Job)"),
        ("trim(job) IN ('a', 'b')", "trim(job)"),
        ("extract(year FROM day) + 1 > 2020", "EXTRACT(YEAR FROM day)"),
        ("id % 2 = 0", "id % 2"),
        ("CAST(x AS INT) > 1", "CAST(x AS INT)"),
        ("x::DECIMAL(5, 1) > 1", "CAST(x AS DECIMAL(5, 1))"),
        ("datediff('month', a, b) > 1", "date_diff('MONTH', a, b)"),
        ("count(*) > 1", "count(*)"),
        ("now() > '2024-01-31'", "current_timestamp"),
    ],
)
def test_a_value_that_rules_cannot_work_out_becomes_an_input(sql, name):
    rules = read(f"SELECT CASE WHEN {sql} THEN 'p' END FROM orders o")

    assert list(rules.model.inputs) == [name]
    assert any(f"`{name}` is an input column" in caveat for caveat in rules.caveats)


@pytest.mark.parametrize(
    ("test", "cause"),
    [
        ("job LIKE 'a_%'", "`_` is a wildcard"),
        ("job NOT LIKE '%a%b%'", "one part comes after another"),
        ("job LIKE other", "fixed text"),
        ("regexp_matches(job, 'a+')", "no regular expressions"),
        ("job BETWEEN 'a' AND 'b'", "alphabetical"),
        ("seen > '2024-01-01 12:00'", "time of day"),
        ("seen + INTERVAL '1' MONTH > '2024-02-01'", "work out no other date"),
        ("job IN (SELECT 'ab')", "no subquery"),
        ("(job, other) IN (('ab', 'a%'))", "cannot read"),
    ],
)
def test_a_test_that_rules_cannot_make_becomes_an_input(test, cause):
    code = f"CASE WHEN {test} THEN 'p' WHEN NOT ({test}) THEN 'q' WHEN x > 1 THEN 'r' END"
    rows = """(VALUES ('ab', 'a%', TIMESTAMP '2024-01-01 13:00', 0), (NULL, NULL, NULL, 2),
        ('', 'b', TIMESTAMP '2024-01-01', 2), ('c', 'c', NULL, 0)) t (job, other, seen, x)"""

    rules = read(code)

    (name,) = set(rules.model.inputs) - {"x"}
    _, found = engines.started("duckdb").query(f"SELECT {code}, {name}, x FROM {rows}")
    given = engines.library(rules, [{name: holds, "x": x} for _, holds, x in found])
    assert given == [answer for answer, _, _ in found]
    assert any("is an input column" in caveat and cause in caveat for caveat in rules.caveats)
    with pytest.raises(rb.RulebridgeError, match=cause):
        read(code, data=pd.DataFrame({"job": ["a"], "other": "b", "seen": "2024-01-01", "x": 1}))


@pytest.mark.parametrize("test", ["regexp_like(job, 'a')", "job RLIKE 'a'", "job SIMILAR TO 'a'"])
def test_such_an_input_is_not_named_after_the_function_of_another_database(test):
    assert list(read(f"CASE WHEN {test} THEN 1 END").model.inputs) == [test]


def test_a_when_that_tells_empty_text_from_null_becomes_an_input():
    rules = read(
        "CASE WHEN job = '' THEN 'p' WHEN job = 'a' OR job = '' OR job IS NULL THEN 'q' END"
    )

    assert list(rules.model.inputs) == ["job", "job = ''"]
    assert any("empty text from NULL" in caveat for caveat in rules.caveats)


def test_columns_that_only_meet_each_other_are_dates_if_their_names_say_so():
    rules = read("CASE WHEN sent_at > due OR sales_to_date > goal THEN 1 END")

    assert list(map(str, rules.model.inputs.values())) == ["date", "date", "number", "number"]


def test_one_subquery_in_two_selects_gives_two_inputs():
    flag = "IF(EXISTS (SELECT 1 FROM vips v WHERE v.id = o.id), 1, 0)"
    code = f"""WITH a AS (SELECT {flag} AS x FROM orders o), b AS (SELECT {flag} AS y FROM offers o)
        SELECT IF(x = 1 AND y = 0, 'p', 'q') AS k FROM a, b"""

    assert len(read(code).model.inputs) == 2


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_comments_stay_with_their_rules_under_any_line_end(line_end):
    code = "CASE\nWHEN x > 2 THEN 'p' -- it's big\n-- middling\nWHEN x > 1 THEN 'q'\nEND"

    rules = rules_of(code.replace("\n", line_end))

    assert list(filter(None, rules)) == [
        *("# it's big", "if x > 2 then p"),
        *("# middling", "if x > 1 then q"),
    ]


def test_ilike_answers_as_the_database_does_given_the_text_in_small_letters():
    code = "CASE WHEN job ILIKE 'Cl%' THEN 'a' WHEN job NOT ILIKE '%EF' THEN 'b' END"
    jobs = ["clerk", "CLERK", "Chef", "nurse"]
    listed = ", ".join(f"('{job}')" for job in jobs)
    _, found = engines.started("duckdb").query(f"SELECT {code} FROM (VALUES {listed}) t (job)")

    given = engines.library(read(code), [{"lower(job)": job.lower()} for job in jobs])

    assert given == [answer for (answer,) in found]


@pytest.mark.parametrize(
    ("column", "name"),
    [
        ("lower(title) AS job", "job"),
        ("lower(job) AS job", "lower(job)"),
        ("max(job) AS job", "job"),
        ("IF(my_function(job), 'a', 'b') AS job", "tidied.job"),
        ("job LIKE 'a_' AS job", "job LIKE 'a_'"),
    ],
)
def test_an_input_from_a_cte_is_not_named_like_the_column_that_it_changes(column, name):
    code = f"WITH tidied AS (SELECT {column} FROM t) SELECT IF(job = 'a', 1, 0) AS k FROM tidied"

    assert list(read(code, target="k").model.inputs) == [name]


def test_the_data_must_have_such_an_input():
    code, data = "CASE WHEN lower(job) = 'a' THEN 1 END", pd.DataFrame({"job": ["A"]})

    assert len(read(code, data=data.assign(**{"lower(job)": "a"}))) == 1
    with pytest.raises(rb.RulebridgeError, match=r"(?s)no function `lower`.*column `lower\(job\)`"):
        read(code, data=data)


@pytest.mark.parametrize(
    ("sql", "dialect", "says"),
    [
        ("a / b > 1", "postgres", "which PostgreSQL drops"),
        ("a / b > 1", "duckdb", "may give infinity"),
        ("coalesce(a, 0) / 2 > 1", "sqlite", "which SQLite drops"),
        ("a * 0.1 > 1", None, "decimals"),
        ("a::float > 0.1", None, "32 bits"),
        ("round(a) > 1", "postgres", "halves"),
        ("job LIKE 'a%'", "sqlite", "SQLite's LIKE ignores"),
        ("job LIKE 'a%'", "mysql", "may ignore letter case"),
        ("job LIKE 'a%'", "postgres", None),
        ("job LIKE '1%'", "sqlite", None),
    ],
)
def test_a_known_difference_is_a_caveat(sql, dialect, says):
    caveats = "\n".join(read(f"CASE WHEN {sql} THEN 'p' END", dialect=dialect).caveats)

    assert says in caveats if says else not caveats


@pytest.mark.parametrize(
    ("when", "says"),
    [
        ("IF(a > 1, x, y) LIKE 'a_'", "`_` is a wildcard"),
        ("url ILIKE 'İ%'", "letter case"),
        ("a > 1 THEN d + interval '1 month' WHEN a > 0", "work out no other date"),
        ("CAST(IF(a > 1, x, 0) AS INT) > 1", "cast may change"),
        ("least(a, b) > 1", "pass over NULL"),
        ("IF(a > 1, 3, 0) / 2 > 1", "divides whole numbers"),
        ("lower(IF(a > 1, 'A', 'B')) = 'a'", "no function `lower`"),
    ],
)
def test_what_rules_cannot_say_is_refused_with_its_cause(when, says):
    with pytest.raises(rb.RulebridgeError, match=rf"(?s){says}.*<rules>:2:"):
        read(f"CASE\nWHEN {when} THEN 'b'\nEND")


def test_a_long_chain_of_ctes_is_read():
    step = ", c{1} AS (SELECT *, IF(v{0} > 1, 2, 0) AS v{1} FROM c{0})"
    steps = "".join(step.format(n, n + 1) for n in range(200))

    rules = read(f"WITH c0 AS (SELECT x AS v0 FROM t){steps} SELECT v200 FROM c200")

    assert len(rules.model.decisions) == 200
    assert engines.library(rules, [{"x": 5}, {"x": 1}]) == [2, 0]


@pytest.mark.parametrize(
    ("sql", "rule"),
    [
        ("IF(x > 1, 1, 0) * 2 * 3 + IF(y > 1, 1, 0) > 5", "at least 6 of (x > 1: 6, y > 1)"),
        ("coalesce(a, '') = coalesce(b, '')", "a = `b` or (a is missing and b is missing)"),
    ],
)
def test_a_wrapped_comparison_comes_to_a_plain_one(sql, rule):
    assert rules_of(f"CASE WHEN {sql} THEN 'p' END") == [f"if {rule} then p"]


def test_a_product_of_two_cases_is_no_sum_of_points():
    rules = read("CASE WHEN IF(x > 1, 2, 0) * IF(y > 1, 3, 1) * 2 > 5 THEN 'p' END")

    assert engines.library(rules, [{"x": 2, "y": 2}, {"x": 2, "y": 0}]) == ["p", None]


@pytest.mark.parametrize(
    "value", ["x" + " * 2" * 1000, "coalesce(" * 150 + "x" + ", y)" * 150], ids=["long", "deep"]
)
def test_a_huge_formula_is_refused(value):
    with pytest.raises(rb.RulebridgeError, match="too involved"):
        read(f"CASE WHEN {value} > 1 THEN 1 END")
