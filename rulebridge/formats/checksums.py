"""The checksums that an export carries of its own code: its helpers, and their comments.

By them a reader tells an untouched helper from an edited one, without knowing either. They stand
in the code and not in a comment, since a file must still read after it has lost its comments.

    policy: vote; classify/2: 5d01c2; highest/2: 0be4a7 91c3f0; comments: 07a1d4 3c5e9b;

Exports store them, so the way that they are worked out must never change. That goes for the normal
form of the code too, which each format's `vocabulary` defines.
"""

import textwrap
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self


def checksum(normal_form: str) -> str:
    """Six hexadecimal digits. They guard against a slip, and not against forgery."""
    return f"{zlib.crc32(normal_form.encode(errors='replace')) >> 8:06x}"


def _comment_checksum(line: str) -> str:
    return checksum(" ".join(line.split()))


@dataclass(frozen=True)
class Checksums:
    #: The policy that the helpers carry out.
    policy: str
    #: By name: the checksum of each clause in Prolog, and of each permitted form in Python.
    helpers: Mapping[str, Sequence[str]]
    comments: frozenset[str]
    #: What Python's helpers import, such as `math.isnan`.
    imports: Sequence[str] = ()

    @classmethod
    def of(
        cls,
        policy: str,
        helpers: Iterable[tuple[str, str]],
        comments: Iterable[str],
        imports: Sequence[str] = (),
    ) -> Self:
        """From the name and the checksum of each helper, and comment lines without their marks."""
        by_name: dict[str, list[str]] = {}
        for name, own in helpers:
            by_name.setdefault(name, []).append(own)
        lines = (line for line in comments if not line.startswith("@"))
        return cls(policy, by_name, frozenset(map(_comment_checksum, lines)), imports)

    @classmethod
    def read(cls, text: str) -> Self:
        """The reverse of `lines`. Of two entries with one name, the later counts."""
        entries = {}
        for entry in " ".join(text.split()).split(";"):
            name, colon, values = entry.rpartition(": ")
            if colon:
                entries[name.strip()] = values.split()
        policy = " ".join(entries.pop("policy", ()))
        comments = frozenset(entries.pop("comments", ()))
        imports = entries.pop("imports", ())
        return cls(policy, entries, comments, imports)

    def lines(self) -> list[str]:
        entries = {
            "policy": [self.policy],
            **self.helpers,
            "imports": self.imports,
            "comments": sorted(self.comments),
        }
        text = " ".join(f"{name}: {' '.join(own)};" for name, own in entries.items() if own)
        return textwrap.wrap(text, 80, break_long_words=False, break_on_hyphens=False)

    def has_comment(self, line: str) -> bool:
        """Whether the exporter wrote this line, and not the user."""
        return _comment_checksum(line) in self.comments
