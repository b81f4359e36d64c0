"""Rows per second of each export in its engine, on a list of 50 rules.

python benchmarks/engines.py

A database is timed on the query alone, over a table that is already there. The others are timed
through `verify`'s drivers, which pass rows in and answers out; starting and loading are subtracted.
"""

from generated_rules import rows, rule_set
from harness import best_wall_seconds, print_table

from rulebridge.formats import ENGINES
from rulebridge.formats.running import find


def in_database(engine, rules, cases):
    expression, query, taken = rules.export("sql", dialect=engine.dialect), engine.query, []

    def timed(sql):
        if "CASE" in sql:
            counting = f"SELECT a, count(*) FROM (SELECT {expression} AS a FROM cases) t GROUP BY a"
            taken.append(best_wall_seconds(query, counting))
        return query(sql)

    engine.query = timed
    engine.run(rules.model, expression, cases)
    return len(cases) / taken[0]


def through_driver(engine, rules, target, cases):
    code = rules.export(target)
    few = best_wall_seconds(engine.run, rules.model, code, cases[:1])
    many = best_wall_seconds(engine.run, rules.model, code, cases)
    return len(cases) / (many - few)


def rates():
    rules, cases = rule_set(50), rows(200_000)
    for target, names in ENGINES.items():
        for name in names:
            # ZetaSQL's speed says nothing of BigQuery's.
            if name == "bigquery" or (engine := find(target, name)).lacks():
                continue
            with engine:
                if target == "sql":
                    rate, how = in_database(engine, rules, cases), "the query"
                else:
                    rate = through_driver(engine, rules, target, cases[:20_000])
                    how = "with the driver"
            yield engine.title, f"{float(f'{rate:.2g}'):,.0f}", how


if __name__ == "__main__":
    print_table(["Engine", "Rows per second", "Timed"], rates())
