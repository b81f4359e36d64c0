"""Making a report in CPU seconds, and using it in Chromium in milliseconds.

python benchmarks/reporting.py
"""

import logging
import statistics
import sys
import tempfile
from pathlib import Path

import pandas as pd
from generated_rules import rows, rule_set
from harness import command, cpu_cell, print_columns

import rulebridge as rb

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.helpers import browser

#: From the start of the navigation until the scripts have run and the page is laid out.
LOADED = "() => (document.body.offsetHeight, performance.getEntries()[0].loadEventEnd)"
#: The time from each input until the page is laid out again.
TYPING = """([selector, texts]) => texts.map((text) => {
  const control = document.querySelector(selector), start = performance.now();
  control.value = text;
  control.dispatchEvent(new Event("input", { bubbles: true }));
  document.body.offsetHeight;
  return performance.now() - start;
})"""


def measure(size, policy, chromium, folder):
    rules, data = rule_set(size, policy), pd.DataFrame(rows(10_000))
    data["y"] = rules.predict(data).mask(data.index % 10 == 0, "k1")
    edited = rules.replace(size // 2, "if x0 > 99 and c0 = u then k2")
    text, csv, page = (folder / name for name in ("r.rules", "t.csv", "r.html"))
    rules.save(text)
    data.to_csv(csv, index=False)
    figures = {
        "`rb.report`, s": cpu_cell(rb.report, rules),
        "`rb.report` on 10,000 rows, s": cpu_cell(rb.report, rules, data),
        "The same with 3 samples, s": cpu_cell(rb.report, rules, data, samples=3),
        "`rb.diff_report` on 10,000 rows, s": cpu_cell(rb.diff_report, rules, edited, data),
        "`rulebridge report`, s": cpu_cell(command, "report", text, "-o", page),
        "`rulebridge report --data`, s": cpu_cell(
            command, "report", text, "--data", csv, "-o", page
        ),
        "That page, kB": f"{page.stat().st_size // 1000:,}",
    }
    with browser.visiting(chromium) as tab:
        loads = []
        for _ in range(3):
            tab.goto(page.as_uri())
            loads.append(tab.evaluate(LOADED))
        searches = tab.evaluate(TYPING, ["#search", ["x", "x1", "x1 k", "x1 k2", ""] * 3])
        cases = tab.evaluate(TYPING, ["#case input", [str(7 * step) for step in range(15)]])
    return figures | {
        "Loading it, median ms": f"{statistics.median(loads):.0f}",
        "A key in the search, median ms": f"{statistics.median(searches):.1f}",
        "A key in the search, slowest ms": f"{max(searches):.0f}",
        "A key in the form, median ms": f"{statistics.median(cases):.1f}",
    }


def main():
    logging.disable(logging.WARNING)
    rb.diff_report(rule_set(2), rule_set(3))  # imports and templates
    rb.report(rule_set(2))
    with browser.chromium() as chromium, tempfile.TemporaryDirectory() as folder:
        cases = [(10, "first"), (1000, "first"), (1000, "vote")]
        columns = {f"{n:,} rules, `{p}`": measure(n, p, chromium, Path(folder)) for n, p in cases}
    print_columns("Reporting", columns)


if __name__ == "__main__":
    main()
