"""Rows a second of a whole rule base in Python and Node.js, beside the same logic written by hand.

    python benchmarks/exported_bases.py

Both sides take one row at a time and return every name. The hand-written code allows for missing
values, but trusts their types, which the export checks. The answers are compared first.
"""

import json
import random
import subprocess
import time
from datetime import date, timedelta

from harness import print_table

import rulebridge as rb

ROWS, REPEATS = 20_000, 15
RULES = """
let burden = debt / income
let age = years(born, applied)

target score: number
policy sum
start 600
if burden > 0.4 then -35
if age < 25 then -20

target flags: {young, stretched, throwaway}
policy all
if age < 21 then young
if debt > 3 * income then stretched
if email ends with "@example.org" then throwaway

target decision: {approve, refer, decline}
output reason: text
output limit: number
if flags has throwaway then decline with reason = "Throwaway address", limit = 0
if score < 560 then refer with reason = "Low score"
otherwise approve with limit = min(4 * income, 20000)
"""

NODE = """
function byHand({ income, debt, born, applied, email }) {
  const burden = debt !== null && income ? debt / income : null;
  const age = born && applied
    ? applied.slice(0, 4) - born.slice(0, 4) - (applied.slice(5) < born.slice(5))
    : null;
  let score = 600;
  if (burden !== null && burden > 0.4) score -= 35;
  if (age !== null && age < 25) score -= 20;
  const flags = [];
  if (age !== null && age < 21) flags.push("young");
  if (debt !== null && income !== null && debt > 3 * income) flags.push("stretched");
  if (email?.endsWith("@example.org")) flags.push("throwaway");
  let [decision, reason, limit] = ["approve", null, null];
  if (flags.includes("throwaway")) [decision, reason, limit] = ["decline", "Throwaway address", 0];
  else if (score < 560) [decision, reason] = ["refer", "Low score"];
  else if (income !== null) limit = Math.min(4 * income, 20000);
  return { burden, age, score, flags, decision, reason, limit };
}
if (JSON.stringify(rows.map(decide)) !== JSON.stringify(rows.map(byHand))) throw "they differ";
const best = [Infinity, Infinity];
for (let repeat = 0; repeat < REPEATS; repeat++) {
  [decide, byHand].forEach((run, index) => {
    const start = process.cpuUsage();
    for (const row of rows) globalThis.kept = run(row);
    const { user, system } = process.cpuUsage(start);
    best[index] = Math.min(best[index], (user + system) / 1e6);
  });
}
console.log(JSON.stringify(best));
"""


def by_hand(row):
    income, debt, email = row.get("income"), row.get("debt"), row.get("email")
    born, applied = row.get("born"), row.get("applied")
    burden = debt / income if debt is not None and income else None
    age = None
    if born and applied:
        age = applied.year - born.year - ((applied.month, applied.day) < (born.month, born.day))
    score = 600
    if burden is not None and burden > 0.4:
        score -= 35
    if age is not None and age < 25:
        score -= 20
    flags = []
    if age is not None and age < 21:
        flags.append("young")
    if debt is not None and income is not None and debt > 3 * income:
        flags.append("stretched")
    if email and email.endswith("@example.org"):
        flags.append("throwaway")
    if "throwaway" in flags:
        decision, reason, limit = "decline", "Throwaway address", 0
    elif score < 560:
        decision, reason, limit = "refer", "Low score", None
    else:
        decision, reason = "approve", None
        limit = None if income is None else min(4 * income, 20000)
    return {
        "burden": burden,
        "age": age,
        "score": score,
        "flags": flags,
        "decision": decision,
        "reason": reason,
        "limit": limit,
    }


def random_row(rng):
    """One cell in twenty is missing."""
    row = {
        "income": rng.uniform(500, 9000),
        "debt": rng.uniform(0, 5000),
        "born": date(1960, 1, 1) + timedelta(rng.randrange(17_000)),
        "applied": date(2026, 1, 1) + timedelta(rng.randrange(365)),
        "email": rng.choice(["a@example.org", *["b@example.com"] * 9]),
    }
    return {name: None if rng.random() < 0.05 else value for name, value in row.items()}


def seconds_in_python(rules, rows):
    """The best of several runs in CPU time. They take turns, so that noise meets them alike."""
    module = {}
    exec(rules.export("python"), module)
    functions = [module["decide"], by_hand]
    assert list(map(module["decide"], rows)) == list(map(by_hand, rows))
    best = [float("inf")] * 2
    for _ in range(REPEATS):
        for index, function in enumerate(functions):
            start = time.process_time()
            for row in rows:
                function(row)
            best[index] = min(best[index], time.process_time() - start)
    return best


def seconds_in_node(rules, rows):
    data = f"const REPEATS = {REPEATS}, rows = {json.dumps(rows, default=str)};"
    script = rules.export("javascript") + data + NODE
    command = ["node", "--input-type=module"]
    done = subprocess.run(command, input=script, stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout)


def main():
    rules, rng = rb.parse(RULES), random.Random(0)
    rows = [random_row(rng) for _ in range(ROWS)]
    lines = []
    for language, measure in (("Python", seconds_in_python), ("Node.js", seconds_in_node)):
        ours, theirs = (ROWS / seconds for seconds in measure(rules, rows))
        speeds = (f"{round(speed, -3):,.0f}" for speed in (ours, theirs))
        lines.append([language, *speeds, f"{ours / theirs:.2f}"])
    print_table(["Language", "Export rows/s", "By hand rows/s", "Ratio"], lines)


if __name__ == "__main__":
    main()
