"""Makes the pictures in the README. It needs Playwright and Chromium, and uses the font Inter.

python docs/pictures/make.py
"""

import subprocess
import sys
from pathlib import Path

import rulebridge as rb

HERE = Path(__file__).parent.resolve()
ROOT = HERE.parents[1]
sys.path.insert(0, str(ROOT))

from tests.helpers import browser  # noqa: E402

CASE = {
    "income": "1850",
    "job": "nurse",
    "home": "rent",
    "late payments": "1",
    "guarantor": "false",
}


def report():
    """The rules that are learned from the example table, with an expert's names and comments."""
    table = rb.read_table(ROOT / "examples" / "loans.csv")
    rules = rb.learn(table, "decision")
    for position, name in enumerate(["arrears", "low-income", "unsteady", "incomplete"]):
        rules = rules.rename(position, name)
    lines = str(rules.lock("arrears"))
    rules = rb.parse(lines.replace("locked", "# Three late payments rule out a loan.\nlocked"))
    screen = {"viewport": {"width": 1200, "height": 1100}, "device_scale_factor": 1.5}
    with browser.chromium() as chromium, browser.visiting(chromium, **screen) as tab:
        tab.set_content(rb.report(rules, table, title="Consumer loans"))
        for name, value in CASE.items():
            control = tab.get_by_label(name, exact=True)
            (control.fill if value.isdigit() else control.select_option)(value)
        tab.evaluate("document.activeElement.blur()")
        box = tab.locator("#rules").bounding_box()
        clip = {"x": 0, "y": 0, "width": 1200, "height": box["y"] + box["height"] + 24}
        tab.screenshot(path=HERE / "report.png", clip=clip)


def lattice():
    command = ["lattice", "examples/animals.csv", "--target", "class", "--names", "animal"]
    command += ["-o", HERE / "lattice.svg"]
    subprocess.run([sys.executable, "-m", "rulebridge", *command], cwd=ROOT, check=True)


if __name__ == "__main__":
    report()
    lattice()
