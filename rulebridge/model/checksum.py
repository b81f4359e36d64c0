"""The checksum of what a file's counts were taken under: the policy and the conditions.

Rule files store it, so the way that it is worked out must never change. It is the same for all
spellings of a condition that differ in the order of tests or values, or in how a range is written.
"""

import json
import zlib
from collections.abc import Iterable, Sequence

from rulebridge.model.conditions import And, AtLeast, Between, Compare, Missing, OneOf, Or
from rulebridge.model.normal import Normal
from rulebridge.model.tidy import tidy


def checksum(policy: str, conditions: Iterable[Normal], *, ordered: bool) -> str:
    """Eight hexadecimal digits. `ordered` says whether the order of the conditions matters."""
    texts = list(map(stable_text, conditions))
    return _digits([policy, *(texts if ordered else sorted(texts))])


def checksum_of_votes(by_class: Iterable[Sequence[tuple[int, Normal]]]) -> str:
    """The same for each class's weights and conditions, which decide what rule a row counts for."""
    return _digits(
        [[(weight, stable_text(c)) for weight, c in votes] for votes in by_class if votes]
    )


def stable_text(condition: Normal) -> str:
    return _text(tidy(condition))


def _digits(data: object) -> str:
    return f"{zlib.crc32(json.dumps(data).encode()):08x}"


def _text(condition: Normal) -> str:
    match condition:
        case Compare(name, op, value):
            return json.dumps([name, op.value, str(value)])
        case OneOf(name, values, negated):
            return json.dumps([name, "not in" if negated else "in", *sorted(map(str, values))])
        case Missing(name, negated):
            return json.dumps([name, "is not missing" if negated else "is missing"])
        case Between():
            return _text(And(condition.sides))
        case And(parts):
            tests = (own for p in parts for own in (p.sides if isinstance(p, Between) else [p]))
            return _joined("and", map(_text, tests))
        case Or(parts):
            return _joined("or", map(_text, parts))
        case AtLeast(needed, members):
            weighed = (f"{_text(member.condition)}: {member.weight}" for member in members)
            return _joined(f"at least {needed}", weighed)
    raise AssertionError(f"not in normal form: {condition}")


def _joined(connective: str, parts: Iterable[str]) -> str:
    return f"{connective}({', '.join(sorted(parts))})"
