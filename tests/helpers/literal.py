"""ILA and Rulearner, read word for word from their papers. A row is a tuple, with None for missing.

A rule is ((column, value), ...) and a class.
"""

from collections import Counter
from itertools import combinations


def ila(rows, labels, penalty=None):
    rules = []
    for label in dict.fromkeys(labels):
        unmarked = [row for row, own in zip(rows, labels, strict=True) if own == label]
        others = [row for row, own in zip(rows, labels, strict=True) if own != label]
        size = 1
        while unmarked and size <= len(rows[0]):
            best, best_score = None, 0
            for columns in combinations(range(len(rows[0])), size):
                elsewhere = Counter(tuple(row[c] for c in columns) for row in others)
                for values, new in Counter(
                    tuple(row[c] for c in columns) for row in unmarked
                ).items():
                    score = new - (penalty or len(rows)) * elsewhere[values]
                    if None not in values and score > best_score:
                        best, best_score = tuple(zip(columns, values, strict=True)), score
            if best is None:
                size += 1
            else:
                rules.append((best, label))
                unmarked = [row for row in unmarked if any(row[c] != value for c, value in best)]

    def error(rule):
        covered = [
            own
            for row, own in zip(rows, labels, strict=True)
            if all(row[c] == v for c, v in rule[0])
        ]
        return sum(own != rule[1] for own in covered) / len(covered)

    return rules if penalty is None else sorted(rules, key=error)


def concepts(rows):
    """Each intent that some rows share, with those rows."""
    described = [frozenset((c, v) for c, v in enumerate(row) if v is not None) for row in rows]
    intents = set()
    for features in described:
        intents |= {features} | {features & intent for intent in intents}
    return {
        intent: frozenset(i for i, features in enumerate(described) if intent <= features)
        for intent in intents
    }


def rulearner(rows, labels, mode="list", noise=0, positive=None):
    """The top node, if it is taken, ends the rules: it is `otherwise`."""
    nodes = [(tuple(sorted(intent)), extent) for intent, extent in concepts(rows).items()]
    uncovered, rules = set(range(len(rows))), []
    while True:
        ranked = []
        for intent, extent in nodes:
            if new := extent & uncovered:
                judged = new if mode == "list" else extent
                label, agreeing = Counter(labels[i] for i in judged).most_common(1)[0]
                if len(judged) - agreeing <= noise * len(judged) + 1e-9 and positive in (
                    None,
                    label,
                ):
                    ranked.append(
                        (-len(new), len(intent), [c for c, _ in intent], intent, label, extent)
                    )
        if not ranked or len(min(ranked)[-1]) == len(rows):
            return rules
        *_, intent, label, extent = min(ranked)
        rules.append((intent, label))
        uncovered -= extent
