"""CPU microseconds for one row through 50 rules, beside the exported module and GoRules' zen.

    python benchmarks/one_row.py

zen runs the same rules as a decision table that is loaded once, under the hit policy `first`.
"""

import json
import re

import zen
from generated_rules import NUMBERS, TEXTS, rows, rule_set
from harness import cpu_timed, print_table

RULES, ROWS, REPEATS = 50, 1000, 7
RULE = re.compile(r"if (\S+) < (\w+) <= (\S+) and (\w+) > (\S+) and (\w+) = (\w+) then (\w+)")


def zen_decision(rules):
    cells = [
        {x: f"({low}..{high}]", y: f"> {bound}", category: f'"{value}"', "y": f'"{label}"'}
        for low, x, high, y, bound, category, value, label in RULE.findall(str(rules))
    ]
    blank = dict.fromkeys(NUMBERS + TEXTS, "")
    table = {
        "hitPolicy": "first",
        "inputs": [{"id": name, "name": name, "field": name} for name in blank],
        "outputs": [{"id": "y", "name": "y", "field": "y"}],
        "rules": [{"_id": str(n), **blank, **own} for n, own in enumerate([*cells, {"y": '"k0"'}])],
    }
    nodes = [
        {"id": "in", "name": "in", "type": "inputNode"},
        {"id": "table", "name": "table", "type": "decisionTableNode", "content": table},
        {"id": "out", "name": "out", "type": "outputNode"},
    ]
    edges = [
        {"id": "first", "sourceId": "in", "targetId": "table"},
        {"id": "second", "sourceId": "table", "targetId": "out"},
    ]
    return zen.ZenEngine().create_decision(json.dumps({"nodes": nodes, "edges": edges}))


def main():
    rules, module = rule_set(RULES), {}
    requests = [json.loads(json.dumps(row)) for row in rows(ROWS)]
    exec(rules.export("python"), module)
    decision = zen_decision(rules)
    ways = {
        "`rules.answer(row)`": rules.answer,
        "the exported module's `predict(row)`": module["predict"],
        "`rules.predict(row)`": lambda row: rules.predict(row).iloc[0],
        "peer: `zen-engine`": lambda row: decision.evaluate(row)["result"]["y"],
    }
    expected = rules.predict(requests).tolist()
    seconds = {name: [] for name in ways}
    for _ in range(REPEATS):  # They take turns, so that noise meets them alike.
        for name, way in ways.items():
            answers, taken = cpu_timed(list, map(way, requests))
            assert answers == expected, name
            seconds[name].append(taken)
    best = {name: 1e6 * min(own) / ROWS for name, own in seconds.items()}
    ours = best["`rules.answer(row)`"]
    lines = ([name, f"{own:.1f}", f"{own / ours:.2f}"] for name, own in best.items())
    print_table(["One row", "Microseconds", "Times `answer`"], lines)


if __name__ == "__main__":
    main()
