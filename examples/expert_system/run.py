"""Learn to diagnose pumps, and consult the resulting expert system in CLIPS and in Prolog."""

import argparse
import os
import shutil
import subprocess
from pathlib import Path

from workshop import inspections

import rulebridge as rb

HERE = Path(__file__).resolve().parent

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path, help="where to write the files")
folder = parser.parse_args().folder
folder.mkdir(parents=True, exist_ok=True)
os.chdir(folder)

print("== 1. Learn the diagnosis from the workshop's log, and add the actions")
inspections(1500, seed=1).to_csv("pumps.csv", index=False)
# Fewer and shorter rules mean fewer questions.
diagnosis = rb.learn("pumps.csv", "fault", base=rb.load(HERE / "readings.rules"), simplicity=4)
rules = rb.parse(str(diagnosis) + (HERE / "actions.rules").read_text(encoding="utf-8"))
rules.save("pumps.rules")
print(rules)
new = inspections(500, seed=2)
raw = rb.learn("pumps.csv", "fault", simplicity=4)
for title, own in (("with the formulas", diagnosis), ("without them", raw)):
    print(f"{title}: {len(own)} rules, {own.evaluate(new).accuracy:.1%} right on new inspections")
print(rb.check(rules))

print("\n== 2. Write the expert systems")
Path("pumps.clp").write_text(rules.export("clips", interactive=True), encoding="utf-8")
Path("pumps.pl").write_text(rules.export("prolog", interactive=True), encoding="utf-8")
print("wrote pumps.clp and pumps.pl")

# What a mechanic sees at one pump, as it would be typed. Nobody has measured the flow.
PUMP = {
    "duty": "normal",
    "dripping": "no",
    "bearing": "71",
    "ambient": "22",
    "suction": "1.4",
    "flow": "unknown",
    "rated_flow": "50",
}
# A dialogue puts a hint in brackets before the question mark.
REPLIES = {own.question.rstrip("?"): PUMP[own.name] for own in rules.model.attributes}


def consult(command, opening=""):
    """Stand in for the mechanic: ask `why` once, then answer each question from PUMP."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(command, **pipes) as system:
        print(opening, end="", file=system.stdin, flush=True)
        line, asked_why = "", False
        # A question has no line end, so the output is read one character at a time.
        while character := system.stdout.read(1):
            print(character, end="")
            line = "" if character == "\n" else line + character
            if line.endswith(")? "):
                reply = REPLIES[line.partition(" (")[0]] if asked_why else "why"
                print(reply)
                print(reply, file=system.stdin, flush=True)
                line, asked_why = "", True


print("\n== 3. Consult it in CLIPS")
if shutil.which("clips"):
    consult(["clips", "-f2", "pumps.clp"], opening="(main)\n")
    print(rb.verify(rules, "clips", file="pumps.clp", engine="clips"))
else:
    print("skipped: the program `clips` is not installed")

print("\n== 4. Consult it in Prolog")
if shutil.which("swipl"):
    consult(["swipl", "pumps.pl"])
    print(rb.verify(rules, "prolog", file="pumps.pl", engine="swipl"))
else:
    print("skipped: the program `swipl` is not installed")
