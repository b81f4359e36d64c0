"""Finding the exact place of a threshold, between the cuts that the search had to choose from."""

from collections.abc import Iterator

import numpy as np

from rulebridge.learning.learners.rule_list.search import RuleList, Search
from rulebridge.learning.training.candidates import Family, Form, ranks
from rulebridge.learning.training.kernels import cover


def better_cuts(search: Search, rules: RuleList) -> list[Family]:
    """New candidate tests, each of which would save errors in the place of one that `rules` use."""
    found = {(family.attribute, cut): None for family, cut in _moves(search, rules)}
    return [Family(attribute, Form.AT_MOST, np.array([cut])) for attribute, cut in found]


def _moves(search: Search, rules: RuleList) -> Iterator[tuple[Family, float]]:
    candidates, layout = search.candidates, search.candidates.layout
    right = search.right(rules)
    worthwhile = search.price(search.errors(right[0])) / 2
    for (entry, reach), below in zip(search.reaching(rules), right[1:], strict=True):
        in_play = reach & (below ^ search.members[entry.label])
        for literal in entry.literals.tolist():
            family, cut = candidates.tests[literal >> 1]
            if family.form is not Form.AT_MOST or family.complete:
                continue
            others = entry.literals[entry.literals != literal]
            near = in_play & candidates.around(family.attribute.name, cut)
            rows = layout.members(cover(candidates.space, near, others))
            values = ranks(candidates.data.columns[family.attribute.name][rows])
            order = np.argsort(values)[: np.count_nonzero(values == values)]
            values, words = values[order], layout.word[rows[order]]
            # `<=` wants the gains below its cut, and `>` wants the losses there.
            wanted = (layout.word_class[words] == entry.label) != bool(literal & 1)
            earned = np.append(0, np.cumsum(np.where(wanted, 1, -1) * layout.word_weight[words]))
            ends = np.flatnonzero(values[:-1] != values[1:])
            if len(ends):
                best = ends[np.argmax(np.round(earned[ends + 1], 6))]
                if earned[best + 1] > earned[np.searchsorted(values, cut, "right")] + worthwhile:
                    yield family, float(values[best])
