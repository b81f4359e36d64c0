"""Random sums with their formulas, as rule text."""

import random

from tests.helpers.bases import _Base


class _Sum(_Base):
    def text(self):
        rng = self.rng
        kinds = ["number", "number", "date", "text"]
        kinds += rng.sample(["number", "date", "text", "boolean", "nominal", "ordered"], 4)
        self.names = [self.new(kind) for kind in kinds]
        self.columns = list(self.names)
        lines = [f"attribute {column.declared}" for column in self.columns]
        lines += [self.let() for _ in range(rng.randrange(4))]
        target = self.new("number")
        lines += [f"target {target.declared}", "policy sum"]
        if self.chance(0.7):
            lines.append(f"start {self.amount()}")
        for position in range(rng.randint(1, 5)):
            lines.append(self.rule(position, "sum", target, []))
            if self.chance(0.4):
                name = self.pick(lambda name: True)
                lines += [f"if {self.plain_test(name)} then {self.amount()}" for _ in range(3)]
        if self.chance(0.4):
            lines.append(f"otherwise {rng.choice(['missing', self.amount(), self.amount()])}")
        return "\n".join(lines) + "\n"


def random_sum(seed):
    return _Sum(random.Random(seed)).text()
