"""Rows per second of each export in its engine, on a list of 50 rules.

python benchmarks/engines.py

A database is timed on the query alone, over a table that is already there. The others are timed
through `verify`'s drivers, which pass rows in and answers out; starting and loading are subtracted.
"""

import time

from generated_rules import rows, rule_set

from rulebridge.formats import ENGINES
from rulebridge.formats.running import find


def seconds(work):
    times = []
    for _ in range(3):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def in_database(engine, rules, cases):
    expression, query, taken = rules.export("sql", dialect=engine.dialect), engine.query, []

    def timed(sql):
        if "CASE" in sql:
            counting = f"SELECT a, count(*) FROM (SELECT {expression} AS a FROM cases) t GROUP BY a"
            taken.append(seconds(lambda: query(counting)))
        return query(sql)

    engine.query = timed
    engine.run(rules.model, expression, cases)
    return len(cases) / taken[0]


def through_driver(engine, rules, code, cases):
    few, many = (seconds(lambda c=c: engine.run(rules.model, code, c)) for c in (cases[:1], cases))
    return len(cases) / (many - few)


def main():
    rules, cases = rule_set(50), rows(200_000)
    print("| Engine | Rows per second | Timed |\n|---|---:|---|")
    for target, names in ENGINES.items():
        for name in names:
            if (engine := find(target, name)).lacks():
                continue
            with engine:
                if target == "sql":
                    rate, how = in_database(engine, rules, cases), "the query"
                else:
                    code = rules.export(target)
                    rate, how = (
                        through_driver(engine, rules, code, cases[:20_000]),
                        "with the driver",
                    )
            print(f"| {engine.title} | {float(f'{rate:.2g}'):,.0f} | {how} |", flush=True)


if __name__ == "__main__":
    main()
