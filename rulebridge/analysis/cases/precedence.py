"""Cases for how each policy turns the rules that fire into one answer."""

from collections.abc import Callable
from itertools import combinations

from rulebridge.analysis.cases.case import rule_name
from rulebridge.analysis.cases.probes import Found, Probes
from rulebridge.analysis.logic import ListLogic, Lit, Space, VoteLogic
from rulebridge.language.spelling import spell
from rulebridge.model import Model


class ListProbes(Probes):
    def __init__(self, space: Space, model: Model) -> None:
        super().__init__(space, model)
        self.rules: ListLogic = ListLogic(space, model)

    def outcomes(self) -> Found:
        rules = self.rules
        yield self.find([rules.reaches[-1]], "no rule fires")
        for position, fires in enumerate(rules.fires):
            purpose = f"{rule_name(self.model, position)} decides"
            needed = self.find(rules.matters(position, True), purpose)
            if case := needed or self.find([rules.reaches[position], fires], purpose):
                self.decided[position] = case.row
            yield case

    def precedence(self) -> Found:
        """For each rule, the shortest move up, and down, that would change an answer."""
        for position in range(len(self.model.rules)):
            yield from self._moves(position)

    def _moves(self, position: int) -> Found:
        rules, name = self.rules, rule_name(self.model, position)
        up, down = position, len(rules.fires) - 1 - position
        yield self.nearest(
            up, lambda n: rules.moved_up(position, n + 1), f"an earlier rule overrules {name}"
        )
        yield self.nearest(
            down, lambda n: rules.moved_down(position, n + 1), f"{name} overrules a later one"
        )


class VoteProbes(Probes):
    def __init__(self, space: Space, model: Model) -> None:
        super().__init__(space, model)
        self.rules: VoteLogic = VoteLogic(space, model)

    def outcomes(self) -> Found:
        rules = self.rules
        yield self.find([-fires for fires in rules.fires], "no rule fires")
        for position, rule in enumerate(self.model.rules):
            purpose, fires = f"{rule_name(self.model, position)} votes", [rules.fires[position]]
            if case := self.find(rules.matters(position, True), f"{purpose}, and tips the count"):
                self.decided[position] = case.row
                yield case
                continue
            yield self.find(fires, purpose)
            for other in rules.code:
                if other != rule.label:
                    moved = {rule.label: -rule.weight, other: rule.weight}
                    yield self.find(fires + rules.swings(moved), f"{purpose} in a close count")

    def precedence(self) -> Found:
        for first, second in combinations(self.model.target.classes, 2):
            tied = [self.rules.leads(first), self.rules.leads(second)]
            yield self.find(tied, f"a tie between {spell(first)} and {spell(second)}")
        for position in range(len(self.model.rules)):
            yield from self._weights(position)

    def _weights(self, position: int) -> Found:
        """The least loss, and the least gain, of weight that would change an answer."""
        rule, fires = self.model.rules[position], self.rules.fires[position]
        purpose = f"the weight of {rule_name(self.model, position)} counts"

        def shifted(sign: int) -> Callable[[int], list[Lit]]:
            return lambda n: [fires, *self.rules.swings({rule.label: sign * (n + 1)})]

        yield self.nearest(rule.weight - 1, shifted(-1), purpose)
        yield self.nearest(sum(each.weight for each in self.model.rules), shifted(1), purpose)
