"""The FEEL names and the XML ids of an export. Labels carry the user's own names."""

import re
import zlib
from collections.abc import Iterable

from rulebridge.formats.dmn.vocabulary import feel_name
from rulebridge.formats.writing.writer import claim
from rulebridge.model import Model


class Names:
    def __init__(self, model: Model) -> None:
        self._taken: set[str] = set()
        #: For each column, and for each key of `model.chain.results`. The columns choose first.
        self.word = self._chosen(model.attribute) | self._chosen(model.chain.results)

    def _chosen(self, names: Iterable[str]) -> dict[str, str]:
        """A name that FEEL can hold is never taken by one that had to change."""
        kept_first = sorted(names, key=lambda name: feel_name(name) != str(name))
        return {name: self.new(name) for name in kept_first}

    def new(self, wanted: str) -> str:
        return claim(feel_name(wanted), self._taken)


def key_of(name: str) -> str:
    """A name as a part of an id, by which an engine tells the decisions of several files apart.

    Camunda takes only ASCII there. A checksum parts names that differ in the other characters.
    """
    word = "_".join(re.findall("[A-Za-z0-9_]+", name))[:100]
    word = word if re.match("[A-Za-z_]", word) else f"_{word}"
    return word if word == str(name) else f"{word}-{zlib.crc32(name.encode()):08x}"
