"""Our own part of an export: the helpers, which give the rules their meaning."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from rulebridge._support.diagnostics import Span, quote
from rulebridge.formats.reading.source import Source
from rulebridge.model import Attribute, Default, Kind, Missing, Model, Policy, Rule, Target

_RESTORE = "copy it from a fresh export: only the rules and declarations can be edited"


@dataclass(frozen=True)
class Definition:
    """A clause or a construct. Its `shape` is blind to layout and to the names of variables."""

    name: str
    shape: object
    span: Span


@dataclass(frozen=True)
class Stock:
    """What a fresh export of some form holds besides its rules and declarations."""

    definitions: tuple[Definition, ...]
    comments: frozenset[str]

    def check(self, source: Source, found: Iterable[Definition]) -> None:
        ours, theirs = _by_name(self.definitions), _by_name(found)
        for name, definitions in theirs.items():
            if name not in ours:
                message = f"{quote(name)} is neither a rule nor a part of rulebridge's export"
                help = "write its tests out in the rules that use it, and delete it"
                raise source.error(definitions[0].span, message, help)
            shapes = [definition.shape for definition in ours[name]]
            if shapes != [definition.shape for definition in definitions]:
                changed = (d for i, d in enumerate(definitions) if [d.shape] != shapes[i : i + 1])
                message = f"{quote(name)} is not as rulebridge wrote it, so answers may differ"
                raise source.error(next(changed, definitions[-1]).span, message, _RESTORE)
        if lost := [name for name in ours if name not in theirs]:
            raise source.error(
                Span(end := len(source.text.rstrip()), end),
                f"the file ends without {quote(lost[0])}, which is a part of rulebridge's export",
                f"check that the file is whole, or {_RESTORE}",
            )


def _by_name(definitions: Iterable[Definition]) -> Mapping[str, list[Definition]]:
    groups: dict[str, list[Definition]] = {}
    for definition in definitions:
        groups.setdefault(definition.name, []).append(definition)
    return groups


def sample(
    policy: Policy,
    listed_words: bool,
    target: str = "class",
    kinds: Iterable[Kind] = (),
    *,
    is_input_too: bool = False,
) -> Model:
    """A model that makes an exporter write the helpers for these choices.

    `is_input_too` says that an attribute has the target's name.
    """
    first = target if is_input_too else f"{target}_x"
    attributes = [Attribute(first, Kind.NOMINAL, ("why" if listed_words else "a",))]
    attributes += [Attribute(f"{target}_{kind.value}", kind) for kind in kinds]
    rules = tuple(Rule(Missing(attribute.name), "a") for attribute in attributes)
    return Model(Target(target, ("a",)), tuple(attributes), rules, Default("a"), policy)
