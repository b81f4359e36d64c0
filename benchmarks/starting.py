"""CPU seconds of commands on a small file, beside the imports that they cannot do without.

python benchmarks/starting.py
"""

import compileall
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from harness import command, cpu_timed, print_table

import rulebridge as rb

DATA = Path(__file__).parents[1] / "examples" / "loans.csv"
REPEATS = 5


def python(code):
    subprocess.run([sys.executable, "-c", code], check=True)


def measure(rules):
    learn = partial(command, "learn", DATA, "--target", "decision")
    points = ["--learner", "points", "--positive", "decline"]
    work = {
        "`rulebridge learn`": partial(learn, "-o", rules),
        "`rulebridge learn --learner points`": partial(learn, *points),
        'peer: `python -c "import pandas, numba"`': partial(python, "import pandas, numba"),
        "`rulebridge predict`": partial(command, "predict", rules, DATA),
        'peer: `python -c "import pandas"`': partial(python, "import pandas"),
    }
    # They take turns, so that noise meets them alike. The first turn may have to compile.
    turns = [{name: cpu_timed(job)[1] for name, job in work.items()} for _ in range(REPEATS)]
    return [(name, f"{min(turn[name] for turn in turns):.2f}") for name in work]


def main():
    compileall.compile_dir(Path(rb.__file__).parent, quiet=2)  # as an installer does
    with tempfile.TemporaryDirectory() as folder:
        print_table(["Command", "CPU seconds"], measure(Path(folder) / "loans.rules"))


if __name__ == "__main__":
    main()
