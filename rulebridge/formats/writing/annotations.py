"""The comment lines of a Prolog or CLIPS file: the user's, and tags for what the code lacks."""

from rulebridge.formats import tags
from rulebridge.model import Attribute, Model


class Annotations:
    def __init__(self, model: Model) -> None:
        self._model = model
        self.header, self.footer = tags.escaped(model.header), tags.escaped(model.footer)
        target, *lines = tags.declarations(model)
        rest = iter(lines)
        self._attribute = {
            a.name: [next(rest) for _ in range(len(list(a.comments)) + 1)] for a in model.attributes
        }
        #: The target, the costs, the checksum and the test cases.
        self.opening = [target, *rest]
        self._position = {name: position for position, name in enumerate(model.names)}

    def attribute(self, attribute: Attribute, typed: bool) -> list[str]:
        """`typed` says that the code holds its domain."""
        *comments, tag = self._attribute[attribute.name]
        is_plain = typed and not (attribute.values or attribute.range or attribute.scale)
        return comments if is_plain else [*comments, tag]

    def outcome(self, name: str) -> list[str]:
        return tags.remarks(self._model, self._position[name], named=True)
