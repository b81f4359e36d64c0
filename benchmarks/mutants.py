"""How many slips in random whole rule bases the cases of `verify` catch.

python benchmarks/mutants.py [BASES]

A mutant that the cases let through is tried on 3,000 other rows, and on the cases that are built
from the mutant itself. If none of those shows a difference, it most likely has none.
"""

import sys
from collections import Counter
from pathlib import Path

import rulebridge as rb
from rulebridge.analysis.cases import cases_for

sys.path.append(str(Path(__file__).parent.parent))

from tests.helpers.base_mutants import Trial, base_mutants
from tests.helpers.bases import random_base, random_rows


def outcomes(model, observed, seed):
    def trial(source):
        return Trial(model, [case.row for case in cases_for(source, 20_000, observed).cases], names)

    names = observed or [model.chain.main.name]
    cases, others = trial(model), Trial(model, random_rows(model, seed, 3000), names)
    for _, mutant in base_mutants(model):
        if cases.shows(mutant):
            yield "caught"
        elif others.shows(mutant) or trial(mutant).shows(mutant):
            yield "missed"
        else:
            yield "no difference found"


if __name__ == "__main__":
    every_step, answer = Counter(), Counter()
    for seed in range(200, 200 + (int(sys.argv[1]) if len(sys.argv) > 1 else 20)):
        model = rb.parse(random_base(seed)).model
        every_step.update(outcomes(model, model.chain.results, seed))
        answer.update(outcomes(model.pruned, [], seed))
        print(f"{seed - 199} bases: every step {dict(every_step)}, answer alone {dict(answer)}")
