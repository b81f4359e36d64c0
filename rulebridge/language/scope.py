"""The names and values that one file declares, and the mistakes made against them."""

from collections.abc import Sequence

from lark import Token

from rulebridge._support.diagnostics import Diagnostic, nearest, quote, suggest
from rulebridge.language.spelling import Misspelt, read, spell
from rulebridge.language.syntax import MAX_MISTAKES, failure
from rulebridge.language.tokens import Node, span_of
from rulebridge.model import Attribute, Comments, Domain, Kind, Scale, Target, Value, domain_of

_SIMPLE_KINDS = (Kind.NUMBER, Kind.TEXT, Kind.BOOLEAN, Kind.DATE)
_NOUNS = {
    Domain.NUMBER: "a number",
    Domain.TEXT: "text",
    Domain.BOOLEAN: "true or false",
    Domain.DATE: "a date",
}
_EXAMPLES = {
    Domain.NUMBER: "write a number without quotes, like `2500` or `0.5`",
    Domain.BOOLEAN: "write `true` or `false`, without quotes",
    Domain.DATE: "write a date without quotes, like `2024-01-31`",
}


class Scope:
    """Resolves tokens. A method that meets a mistake records it and returns None.

    Until a `target` or `attribute` line declares them, classes and types follow from use.
    """

    def __init__(self, text: str, filename: str) -> None:
        self.text = text
        self._filename = filename
        self._mistakes: list[Diagnostic] = []
        self._target = "class"
        self._classes: dict[Value, Value] = {}
        self._classes_declared = False
        #: None stands for a type that is not known yet, or whose declaration has a mistake.
        self._attributes: dict[str, Attribute | None] = {}
        self._listed: dict[str, dict[Value, None]] = {}
        self._attributes_declared = False
        self._bare_values: list[tuple[str, Token]] = []
        #: As `Model` has them.
        self.bare_words: dict[tuple[str, str], None] = {}
        self.quoted_words: set[str] = set()

    def report(
        self, code: str, message: str, help: str, at: Token, to: Token | None = None
    ) -> None:
        self.add(Diagnostic(code, message, span_of(at, to), help))

    def add(self, mistake: Diagnostic) -> None:
        self._mistakes.append(mistake)
        if len(self._mistakes) >= MAX_MISTAKES:
            raise failure(self._mistakes, self.text, self._filename)

    def close(self) -> tuple[Target, tuple[Attribute, ...]]:
        """Raise the mistakes, or return what the file has declared and implied."""
        for name, token in self._bare_values:
            if token in self._attributes:
                self._report_two_attributes(name, token)
        if self._mistakes:
            raise failure(self._mistakes, self.text, self._filename)
        attributes = (
            known or Attribute(name, Kind.TEXT) for name, known in self._attributes.items()
        )
        return Target(self._target, tuple(self._classes)), tuple(attributes)

    def name(self, token: Token) -> str | None:
        value = self._read(token)
        if value is None or isinstance(value, str):
            return value
        self.report(
            "bad-name",
            f"{quote(token)} is {_NOUNS[domain_of(value)]}, where a name should be",
            f'a test starts with its column, like `age >= 30`; write `"{token}"` if this is a name',
            token,
        )
        return None

    def value(self, token: Token) -> Value | None:
        if token.type != "MISSING":
            return self._read(token)
        self.report(
            "bad-value",
            f"{quote(token)} is not a value",
            f'test with `is missing` (in `expect`, leave the column out), or write `"{token}"`',
            token,
        )
        return None

    def declare_target(self, name: Token, classes: Node | None) -> None:
        self._target = self.name(name) or self._target
        if classes is not None:
            brace, *tokens = classes.children
            self._classes = {label: label for label in self._distinct(tokens, brace)}
            self._classes_declared = bool(self._classes)

    def declare_attribute(
        self, token: Token, spec: Node, limits: Token | None, comments: Comments
    ) -> None:
        self._attributes_declared = True
        name = self.name(token)
        kind, values = self._type(spec)
        word = spec.children[0].lower()
        scale = Scale(word) if kind is Kind.NUMBER and word in list(Scale) else None
        extent = None if limits is None else self._range(kind, limits)
        if name in self._attributes:
            self.report("duplicate", f"{quote(name)} is declared twice", "delete one line", token)
        elif name is not None:
            self._attributes[name] = (
                Attribute(name, kind, values, comments, extent, scale) if kind else None
            )
            self._listed[name] = dict.fromkeys(values)

    def attribute(self, token: Token) -> str | None:
        """The name of the attribute that `token` refers to."""
        name = self.name(token)
        if name is None or name in self._attributes:
            return name
        if not self._attributes_declared:
            self._attributes[name] = None
            return name
        close = nearest(name, self._attributes)
        declare = f"declare it, like `attribute {spell(name)}: number`"
        help = declare if close is None else f"did you mean {quote(spell(close))}?"
        self.report("unknown-column", f"there is no column {quote(name)}", help, token)
        return None

    def value_of(self, name: str | None, token: Token, *, unseen: bool = False) -> Value | None:
        """A value of the attribute `name`. With `unseen`, it need not be a declared one."""
        value = self.value(token)
        if name is None or value is None:
            return None
        attribute, listed = self._attributes[name], self._listed.get(name)
        if attribute is None:
            if self._attributes_declared:
                return None
            attribute = self._attributes[name] = Attribute(name, Kind(domain_of(value).value))
        is_word = isinstance(value, str) and token.type != "STRING"
        if listed and value in listed and domain_of(value) is attribute.domain:
            return value
        if is_word and value in self._attributes:
            self._report_two_attributes(name, token)
        elif domain_of(value) is not attribute.domain:
            self._report_domain(f"{quote(name)} holds", attribute.domain, value, token)
        elif listed and not unseen:
            self.report(
                "unknown-value",
                f"{quote(name)} has no value {quote(value)}",
                suggest(value, map(spell, listed), "values")
                + f" (a new value goes on the line `attribute {spell(name)}` first)",
                token,
            )
        else:
            if is_word:
                self._bare_values.append((name, token))
            if isinstance(value, str) and not unseen:
                if is_word:
                    self.bare_words[name, value] = None
                else:
                    self.quoted_words.add(value)
            return value
        return None

    def require_order(self, name: str, op: Token, value: Token) -> None:
        attribute = self._attributes[name]
        if attribute is not None and not attribute.has_order:
            self.report(
                "no-order",
                f"{quote(name)} has no order, so it cannot be {quote(op)} {quote(value)}",
                f"use `=` or `in`, or declare an order, like `attribute {spell(name)}: low < high`",
                op,
            )

    def require_range(self, name: str, at: Token) -> None:
        attribute = self._attributes.get(name)
        if attribute is not None and attribute.kind is Kind.NUMBER and attribute.range is None:
            self.report(
                "no-range",
                f"{quote(name)} has no range to measure a distance against",
                f"declare one, like `attribute {spell(name)}: number 0..100`",
                at,
            )

    def label(self, token: Token) -> Value | None:
        """A class, spelt as the target declares it."""
        label = self.value(token)
        if label is None:
            return None
        domain = domain_of(next(iter(self._classes), label))
        if domain_of(label) is not domain:
            self._report_domain("each class is", domain, label, token)
        elif label in self._classes or not self._classes_declared:
            return self._classes.setdefault(label, label)
        else:
            self.report(
                "unknown-class",
                f"there is no class {quote(label)}",
                suggest(label, map(spell, self._classes), "classes")
                + " (a new class goes on the `target` line first)",
                token,
            )
        return None

    def _read(self, token: Token) -> Value | None:
        try:
            return read(token)
        except Misspelt as error:
            self.report("bad-value", error.args[0], error.args[1], token)
            return None

    def _type(self, spec: Node) -> tuple[Kind | None, tuple[Value, ...]]:
        first, *rest = spec.children
        if spec.data == "values":
            values = self._distinct(rest, first)
            return (Kind.NOMINAL if values else None), values
        if rest:
            for op in rest[::2]:
                if op != "<":
                    self.report("bad-operator", "levels are joined by `<`", "lowest first", op)
            values = self._distinct([first, *rest[1::2]], first)
            return (Kind.ORDERED if values else None), values
        if first.lower() in _SIMPLE_KINDS:
            return Kind(first.lower()), ()
        if first.lower() in list(Scale):
            return Kind.NUMBER, ()
        self.report(
            "unknown-type",
            f"there is no type {quote(first)}",
            "write `number`, `percent`, `fraction`, `text`, `boolean`, `date`, "
            "a set like `{clerk, nurse}` or an order like `low < high`",
            first,
        )
        return None, ()

    def _range(self, kind: Kind | None, token: Token) -> tuple[float, float]:
        try:
            low, high = (read(end.strip()) for end in token.split("..", 1))
        except Misspelt:
            low, high = 1, 0
        if isinstance(low, int | float) and isinstance(high, int | float) and low <= high:
            if kind in (Kind.NUMBER, None):
                return low, high
            self.report("bad-range", "only a number takes a range", "delete it", token)
        else:
            help = "write two numbers, the lower first, like `0..40`"
            self.report("bad-range", f"{quote(token)} is not a range", help, token)
        return 0, 0

    def _distinct(self, tokens: Sequence[Token], start: Token) -> tuple[Value, ...]:
        """The values that a declaration lists, or none if it has a mistake."""
        if not tokens:
            self.report("empty-set", "this set is empty", "list at least one value", start)
        values: dict[Value, None] = {}
        for token in tokens:
            if (value := self.value(token)) is None:
                continue
            if domain_of(value) is not (domain := domain_of(next(iter(values), value))):
                self.report(
                    "mixed-set",
                    f"this set mixes {_NOUNS[domain]} and {_NOUNS[domain_of(value)]}",
                    'put every value in quotes to make them all text, like `{"1", "2", more}`',
                    token,
                )
            elif value in values:
                self.report("duplicate", f"{quote(token)} is listed twice", "delete one", token)
            else:
                values[value] = None
        return tuple(values) if len(values) == len(tokens) else ()

    def _report_domain(self, subject: str, domain: Domain, value: Value, token: Token) -> None:
        self.report(
            "wrong-type",
            f"{subject} {_NOUNS[domain]}, but {quote(token)} is {_NOUNS[domain_of(value)]}",
            _EXAMPLES.get(domain, f'write `"{token}"` to make it text'),
            token,
        )

    def _report_two_attributes(self, name: str, token: Token) -> None:
        self.report(
            "two-columns",
            f"{quote(name)} cannot be compared with the column {quote(token)}",
            f'add a column that holds the comparison to your table, or write `"{token}"` for text',
            token,
        )
