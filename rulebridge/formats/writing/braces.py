"""What JavaScript, C and Java spell alike."""

from collections.abc import Sequence

from rulebridge.formats.writing.module import Group, ModuleWriter
from rulebridge.formats.writing.writer import Terms, pascal_case


class BraceWriter(ModuleWriter):
    @staticmethod
    def join_words(words: list[str]) -> str:
        first, *rest = words
        start = first.lower() if first.isupper() else first[0].lower() + first[1:]
        return start + pascal_case(rest)

    def at_least(self, needed: int, members: Sequence[tuple[int, Terms]]) -> str:
        points = [self.points(weight, terms) for weight, terms in members]
        return Group("", [self.count(points), str(needed)], ">=")

    def choice(self, cases: Sequence[tuple[Terms, str]], otherwise: str) -> str:
        parts: list[str] = []
        for terms, value in cases:
            parts += [self.all_of(terms, ": " if parts else ""), Group("? ", [value], "")]
        return Group("(", [*parts, f": {otherwise}"], "", ")")

    def count(self, points: Sequence[str]) -> str:
        """The sum of some whole numbers."""
        return Group("", points, "+")

    def if_block(self, terms: Terms, body: Sequence[str]) -> list[str]:
        """An `if` in a function, around lines that are indented already."""
        return [self.wrap(1, "if ", self.all_of(terms, "(", ")"), " {"), *body, f"{self.step}}}"]
