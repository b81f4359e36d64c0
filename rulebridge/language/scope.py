"""The names and values that one file declares, and the mistakes made against them."""

from functools import cached_property

from lark import Token

from rulebridge._support.diagnostics import Diagnostic, nearest, quote, suggest
from rulebridge.language.dates import words_used_as_dates
from rulebridge.language.spelling import Misspelt, read, spell, with_spaces
from rulebridge.language.syntax import MAX_MISTAKES, failure, parse_statements
from rulebridge.language.tokens import span_of
from rulebridge.model import Attribute, Domain, Inline, Kind, Value, domain_of

NOUNS = {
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

    In a file without `attribute` lines, the columns and their types follow from use.
    """

    def __init__(self, text: str, filename: str) -> None:
        self.text = text
        self._filename = filename
        self._mistakes: list[Diagnostic] = []
        #: The decision that is being read. Inside it, its name means a column.
        self.own_target: str | None = None
        #: None stands for a type that is not known yet, or whose declaration has a mistake.
        self._attributes: dict[str, Attribute | None] = {}
        #: What the steps give, and the formulas that rules test.
        self.results: dict[str, Attribute | None] = {}
        self._listed: dict[int, tuple[Attribute, dict[Value, None]]] = {}
        self.columns_are_declared = False
        self._bare_values: list[tuple[str, Token]] = []
        self._directed: list[tuple[str, Token]] = []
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

    def close(self) -> tuple[Attribute, ...]:
        """Raise the mistakes, or return the columns that the file has declared or implied."""
        for name, token in self._bare_values:
            if token in self._attributes:
                self._report_two_attributes(name, token)
        for name, token in self._directed:
            self._check_direction(name, token)
        if self._mistakes:
            raise failure(self._mistakes, self.text, self._filename)
        return tuple(
            known or Attribute(name, Kind.TEXT) for name, known in self._attributes.items()
        )

    def declare_column(self, name: str | None, attribute: Attribute | None, at: Token) -> None:
        self.columns_are_declared = True
        if name in self._attributes:
            self.report("duplicate", f"{quote(name)} is declared twice", "delete one line", at)
        elif name is not None:
            self._attributes[name] = attribute

    def declare_result(self, name: str, attribute: Attribute | None, at: Token) -> None:
        """For a let or an output, which may not have the name of a column, as a target may."""
        if name in self._attributes:
            message = f"{quote(name)} is the name of an attribute too"
            self.report("duplicate", message, "rename one, or delete the `attribute` line", at)
        self.declare_target(name, attribute, at)

    def declare_target(self, name: str, attribute: Attribute | None, at: Token) -> None:
        if name in self.results:
            self.report("duplicate", f"{quote(name)} is defined twice", "rename one", at)
        else:
            self.results[name] = attribute

    def declare_inline(self, inline: Inline) -> Inline:
        self.results[inline] = Attribute(inline, inline.kind)
        return inline

    def is_result(self, name: str) -> bool:
        return name in self.results and name != self.own_target

    def is_name(self, word: str) -> bool:
        """Whether a bare word is a name, where text could stand too."""
        is_declared = self.columns_are_declared and word in self._attributes
        return word != self.own_target and (is_declared or word in self.results)

    def type_of(self, name: str) -> Attribute | None:
        return self.results[name] if self.is_result(name) else self._attributes.get(name)

    def imply(self, name: str, domain: Domain) -> Attribute | None:
        """The type of a name. A column whose type is still open gets this one."""
        if not (self.columns_are_declared or self.is_result(name) or self._attributes[name]):
            self._attributes[name] = Attribute(name, Kind(domain.value))
        return self.type_of(name)

    def lists(self, attribute: Attribute, value: Value) -> bool:
        if id(attribute) not in self._listed:
            self._listed[id(attribute)] = attribute, dict.fromkeys(attribute.values)
        return value in self._listed[id(attribute)][1] and domain_of(value) is attribute.domain

    @cached_property
    def dates(self) -> set[str]:
        """The words that the file uses as dates somewhere, for columns that it does not declare."""
        return words_used_as_dates(parse_statements(self.text, self._filename))

    def name(self, token: Token) -> str | None:
        value = self._read(token)
        if value is None or isinstance(value, str):
            return value
        self.report(
            "bad-name",
            f"{quote(token)} is {NOUNS[domain_of(value)]}, where a name should be",
            f'a test starts with its column, like `age >= 30`; write `"{token}"` if this is a name',
            token,
        )
        return None

    def value(self, token: Token) -> Value | None:
        if token.type == "NAME":
            message = f"{token} is a name, where a value should be"
            self.report("bad-value", message, "write text in double quotes", token)
            return None
        if token.type != "MISSING":
            return self._read(token)
        self.report(
            "bad-value",
            f"{quote(token)} is not a value",
            f'test with `is missing` (in `expect`, leave the column out), or write `"{token}"`',
            token,
        )
        return None

    def attribute(self, token: Token) -> str | None:
        """The name of the column or the result that `token` refers to."""
        name = self.name(token)
        if name is None or name in self._attributes or self.is_result(name):
            return name
        if not self.columns_are_declared and not self._is_difference(name, token):
            self._attributes[name] = None
            return name
        self.report(
            "unknown-column", f"there is no column {quote(name)}", self._help(name, token), token
        )
        return None

    def _is_difference(self, name: str, token: Token) -> bool:
        """Whether a word such as `limit-1` joins the name of a step to other names or numbers."""
        parts = name.split("-")
        is_word = token.type == "BARE" and len(parts) > 1
        is_known = (
            own in self._attributes or self.is_result(own) or own.isdigit() for own in parts
        )
        return (
            is_word
            and all(is_known)
            and (self.columns_are_declared or any(map(self.is_result, parts)))
        )

    def _help(self, name: str, token: Token) -> str:
        if self._is_difference(name, token):
            return f"a minus needs spaces around it: {quote(with_spaces(name))}"
        if name == self.own_target:
            return "inside its own decision, a target's name means a column; declare that column"
        close = self.close_name(name)
        declare = f"declare it, like `attribute {spell(name)}: number`"
        return declare if close is None else f"did you mean {quote(spell(close))}?"

    def close_name(self, word: str) -> str | None:
        results = (name for name in self.results if not isinstance(name, Inline))
        return nearest(word, [*self._attributes, *filter(self.is_result, results)])

    def value_of(self, name: str | None, token: Token, *, unseen: bool = False) -> Value | None:
        """A value of the attribute `name`. With `unseen`, it need not be a declared one."""
        value = self.value(token)
        if name is None or value is None:
            return None
        attribute = self.imply(name, domain_of(value))
        return None if attribute is None else self.checked(attribute, value, token, unseen=unseen)

    def cell(self, column: Token, token: Token) -> tuple[str | None, Value | None]:
        """A column and its value, in an `expect` line."""
        name = self.attribute(column)
        if name is None or not self.is_result(name):
            return name, self.value_of(name, token, unseen=True)
        if (hidden := self._attributes.get(name)) is None:
            message = f"{quote(name)} is worked out by the rules, so a case cannot give it"
            self.report("misplaced", message, "give the columns that it comes from", column)
            return None, None
        value = self.value(token)
        return name, None if value is None else self.checked(hidden, value, token, unseen=True)

    def checked(
        self, attribute: Attribute, value: Value, token: Token, *, unseen: bool = False
    ) -> Value | None:
        name, is_word = attribute.name, isinstance(value, str) and token.type != "STRING"
        if attribute.values and self.lists(attribute, value):
            return value
        if is_word and self.is_name(token):
            self._report_two_attributes(name, token)
        elif domain_of(value) is not attribute.domain:
            self.report_domain(f"{quote(name)} holds", attribute.domain, value, token)
        elif attribute.values and not unseen:
            line = "its own line" if name in self.results else f"the line `attribute {spell(name)}`"
            self.report(
                "unknown-value",
                f"{quote(name)} has no value {quote(value)}",
                suggest(value, map(spell, attribute.values), "values")
                + f" (a new value goes on {line} first)",
                token,
            )
        else:
            if is_word and not (self.columns_are_declared or self.is_result(name)):
                self._bare_values.append((name, token))
            if isinstance(value, str) and not unseen:
                if is_word:
                    self.bare_words[name, value] = None
                else:
                    self.quoted_words.add(value)
            return value
        return None

    def require_order(self, name: str, op: Token, value: Token) -> None:
        attribute = self.type_of(name)
        if attribute is not None and not attribute.has_order:
            self.report(
                "no-order",
                f"{quote(name)} has no order, so it cannot be {quote(op)} {quote(value)}",
                f"use `=` or `in`, or declare an order, like `attribute {spell(name)}: low < high`",
                op,
            )

    def require_direction(self, name: str, at: Token) -> None:
        """An aim gives `name` a direction. That is checked at the close, when types are known."""
        self._directed.append((name, at))

    def _check_direction(self, name: str, at: Token) -> None:
        if name in self._attributes or not (self.columns_are_declared or name in self.results):
            if not self.columns_are_declared and self._attributes.get(name) is None:
                self._attributes[name] = Attribute(name, Kind.NUMBER)
            attribute = self._attributes[name]
            if attribute is not None and not attribute.takes_direction:
                message = f"{quote(name)} has no order, so it has no direction"
                help = f"take it out, or declare one, like `attribute {spell(name)}: low < high`"
                self.report("no-order", message, help, at)
        elif name in self.results:
            message = f"{quote(name)} is worked out by the rules, and a direction needs a column"
            self.report("misplaced", message, "name the columns that it comes from", at)
        else:
            message = f"there is no column {quote(name)}"
            self.report("unknown-column", message, self._help(name, at), at)

    def require_range(self, name: str, at: Token) -> None:
        attribute = self.type_of(name)
        if attribute is not None and attribute.kind is Kind.NUMBER and attribute.range is None:
            self.report(
                "no-range",
                f"{quote(name)} has no range to measure a distance against",
                "only a column can have one; test this in a `required` member"
                if self.is_result(name)
                else f"declare one, like `attribute {spell(name)}: number 0..100`",
                at,
            )

    def _read(self, token: Token) -> Value | None:
        try:
            return read(token)
        except Misspelt as error:
            self.report("bad-value", error.args[0], error.args[1], token)
            return None

    def report_domain(self, subject: str, domain: Domain, value: Value, token: Token) -> None:
        self.report(
            "wrong-type",
            f"{subject} {NOUNS[domain]}, but {quote(token)} is {NOUNS[domain_of(value)]}",
            _EXAMPLES.get(domain, f'write `"{token}"` to make it text'),
            token,
        )

    def _report_two_attributes(self, name: str, token: Token) -> None:
        self.report(
            "two-columns",
            f"{quote(token)} is a name in this file, and stands here as a value of {quote(name)}",
            f'write "{token}" for text; to compare the two, write {spell(name)} = `{token}`',
            token,
        )
