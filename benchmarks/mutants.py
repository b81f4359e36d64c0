"""How many slips in random whole rule bases the cases of `verify` catch.

    python -m benchmarks.mutants [BASES]

A mutant that the cases let through is tried on 5,000 further rows and on its own cases. If none of
those shows a difference either, it is most likely the same rule base in other words.
"""

import sys
from collections import Counter

import rulebridge as rb
from rulebridge.analysis.cases import cases_for
from tests.helpers.base_mutants import Trial, base_mutants
from tests.helpers.bases import random_base, random_rows


def main(bases: int) -> None:
    tallies: dict[str, Counter[str]] = {"every step": Counter(), "the answer": Counter()}
    for seed in range(bases):
        model = rb.parse(random_base(seed)).model
        further = random_rows(model, seed, 5000)
        for compared, tally in tallies.items():
            names = model.chain.results if compared == "every step" else [model.chain.main.name]
            whole = model if compared == "every step" else model.pruned
            observed = names if compared == "every step" else []
            cases = Trial(model, [c.row for c in cases_for(model, 20_000, observed).cases], names)
            others = Trial(model, further, names)
            for kind, mutant in base_mutants(whole):
                if cases.shows(mutant):
                    tally["caught"] += 1
                    continue
                own = Trial(model, [c.row for c in cases_for(mutant, 4000, observed).cases], names)
                if others.shows(mutant) or own.shows(mutant):
                    tally["missed"] += 1
                    print(f"seed {seed}, comparing {compared}: missed a slip in the {kind}")
                else:
                    tally["no difference found"] += 1
    for compared, tally in tallies.items():
        print(f"comparing {compared}: {dict(tally)}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 30)
