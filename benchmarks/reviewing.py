"""CPU seconds to read rules in each format, and to review them.

python benchmarks/reviewing.py
"""

import logging
import time

from generated_rules import rule_set

import rulebridge as rb

FORMATS = ["rules", "sql", "python", "prolog", "clips", "pmml", "dmn", "xlsx"]


def timed(work, *arguments):
    start = time.process_time()
    result = work(*arguments)
    return result, f"{time.process_time() - start:.2g}"


def reading(size):
    rules = rule_set(size)
    files = {name: str(rules) if name == "rules" else rules.export(name) for name in FORMATS}
    return {f"`{name}`": timed(rb.parse, code, name)[1] for name, code in files.items()}


def reviewing(size, policy):
    rules, middle = rule_set(size, policy), size // 2
    edited = rules.replace(middle, str(rule_set(size, seed=1)).splitlines()[-2])
    same = rules.add("if x0 > 1 and x0 < 0 then k1", before=middle).move(0, after=0)
    if policy == "first":  # each rule again, where it changes nothing but must be shown not to
        same = rb.parse(
            str(rules).replace(
                "otherwise",
                "".join(f"{line}\n" for line in str(rules).splitlines() if line.startswith("if "))
                + "otherwise",
            )
        )
    findings, checking = timed(rb.check, rules)
    difference, differing = timed(rb.diff, rules, edited)
    proof, proving = timed(rb.diff, rules, same)
    assert difference.equivalent is not True
    assert proof.equivalent is not False
    return {
        "`check`": checking + " (undecided)" * (not findings.decided),
        "`diff`, one rule replaced": differing + " (undecided)" * (difference.equivalent is None),
        "`diff`, a proof": proving + " (undecided)" * (not proof.equivalent),
        "`simplify`": timed(rb.simplify, rules)[1],
        "`graph`": timed(rules.graph)[1],
        "`verify` in SQLite": timed(rb.verify, rules, "sql")[1],
    }


def table(corner, columns):
    print(f"\n| {corner} |", " | ".join(columns), "|\n|---|" + "---:|" * len(columns))
    for name in next(iter(columns.values())):
        print(
            f"| {name} |", " | ".join(column[name] for column in columns.values()), "|", flush=True
        )


def main():
    logging.disable(logging.WARNING)
    reading(10), reviewing(10, "first")  # imports and grammars
    table("Reading", {f"{size:,} rules": reading(size) for size in (1000, 10_000)})
    cases = [(size, policy) for policy in ("first", "vote") for size in (200, 2000)]
    table("Reviewing", {f"{size:,} rules, `{p}`": reviewing(size, p) for size, p in cases})


if __name__ == "__main__":
    main()
