"""What stands after `then` and `otherwise`: a class or a number, outputs and counts."""

from collections.abc import Sequence
from dataclasses import replace

from lark import Token

from rulebridge._support.diagnostics import Diagnostic, quote, suggest
from rulebridge.language.formulas import bind_amount, quietly_read
from rulebridge.language.hints import no_class
from rulebridge.language.scope import NOUNS, Scope
from rulebridge.language.spelling import CONTEXTUAL, spell, spell_reference
from rulebridge.language.tokens import Node, edge, on_one_line, whole_span
from rulebridge.model import (
    NO_NUMBER,
    SUM,
    Attribute,
    Counts,
    Domain,
    Inline,
    Kind,
    Output,
    Policy,
    Target,
    Value,
    domain_of,
)
from rulebridge.model.decision import Outputs
from rulebridge.model.formulas import Reference


def require_equals(scope: Scope, sign: Token, form: str) -> None:
    if sign != "=":
        scope.report("bad-operator", "`=` must stand here", f"write it like `{form}`", sign)


class Outcomes:
    """Of one decision. Unless its `target` line lists them, the classes follow from use."""

    def __init__(
        self, scope: Scope, target: Target, policy: Policy | None, outputs: Sequence[Output]
    ) -> None:
        self._scope, self._target, self.policy = scope, target, policy
        self._classes = {label: label for label in target.classes}
        self._outputs = {output.name: output.attribute for output in outputs}
        self.picks_a_class = not (target.is_number or (policy and policy.is_collecting))

    @property
    def target(self) -> Target:
        return replace(self._target, classes=tuple(self._classes))

    def label(self, keyword: Token, node: Node | Token) -> Value:
        """`keyword` is the one before it."""
        scope, first = self._scope, edge(node, 0)
        # After a forgotten class, a `locked` that opens the next line would pass for one.
        if first.lower() in CONTEXTUAL and not on_one_line(scope.text, keyword, first):
            scope.add(no_class(keyword))
        elif self._target.is_number:
            may_be_missing = self.policy is SUM and keyword.type == "OTHERWISE"
            if may_be_missing and node is first and first.type == "MISSING":
                return NO_NUMBER
            return bind_amount(node, scope, Domain.NUMBER)
        elif not isinstance(node, Token):
            message = f"{quote(self._target.name)} gives classes, and this is a formula"
            help = f"declare `target {spell(self._target.name)}: number`"
            scope.add(Diagnostic("wrong-type", message, whole_span(node), help))
        elif (label := self.constant(node)) is not None:
            return label
        return ""

    def constant(self, token: Token) -> Value | None:
        """A class, spelt as the target declares it, or a number."""
        scope, label = self._scope, self._scope.value(token)
        if label is None:
            return None
        if self._target.is_number:
            return scope.checked(Attribute(self._target.name, Kind.NUMBER), label, token)
        domain = domain_of(next(iter(self._classes), label))
        if domain_of(label) is not domain:
            scope.report_domain("each class is", domain, label, token)
        elif label in self._classes or not self._target.classes:
            return self._classes.setdefault(label, label)
        else:
            scope.report(
                "unknown-class",
                f"there is no class {quote(label)}",
                suggest(label, map(spell, self._classes), "classes")
                + " (a new class goes on the `target` line first)",
                token,
            )
        return None

    def outputs(self, node: Node | None) -> Outputs:
        if node is None:
            return ()
        scope, given = self._scope, dict[str, Value]()
        for token, sign, formula in (each.children for each in node.children[1:]):
            require_equals(scope, sign, 'with reason = "Low score"')
            if (name := scope.name(token)) is None:
                continue
            if name not in self._outputs:
                help = f"declare it below the `target` line, like `output {spell(name)}: text`"
                if self._outputs:
                    help = suggest(name, self._outputs, "outputs")
                scope.report(
                    "unknown-output", f"this decision has no output {quote(name)}", help, token
                )
            elif name in given:
                scope.report("duplicate", f"{quote(name)} is given twice", "delete one", token)
            elif (value := self._output(self._outputs[name], formula)) is not None:
                given[name] = value
        return tuple(given.items())

    def _output(self, output: Attribute, node: Node | Token) -> Value | None:
        scope = self._scope
        if output.kind in (Kind.NUMBER, Kind.DATE):
            return bind_amount(node, scope, output.domain)
        if not isinstance(node, Token):
            message = f"{quote(output.name)} does not hold a number, and this is a formula"
            scope.add(Diagnostic("wrong-type", message, whole_span(node), "give one of its values"))
            return None
        word = quietly_read(node)
        is_bare_name = node.type != "STRING" and isinstance(word, str) and scope.is_name(word)
        if not output.values and (node.type == "NAME" or is_bare_name):
            return self._copied(output, node)
        value = scope.value(node)
        return (
            None if value is None else scope.checked(output, value, node, unseen=not output.values)
        )

    def _copied(self, output: Attribute, token: Token) -> Inline | None:
        """An output that takes the value of another name."""
        scope = self._scope
        if (name := scope.attribute(token)) is None:
            return None
        source = scope.imply(name, output.domain)
        if source is not None and (source.is_list or source.domain is not output.domain):
            held = "a list" if source.is_list else NOUNS[source.domain]
            message = f"{quote(output.name)} holds {NOUNS[output.domain]}, but {quote(name)} {held}"
            scope.report("wrong-type", message, "give it a value of its own type", token)
        written = spell_reference(name, quoted=token.type == "NAME")
        return Inline(written, Reference(name), output.kind)

    def counts(self, node: Node | None) -> Counts:
        help = "write counts like `[approve 412, decline 3]`, or delete them"
        return () if node is None else self.by_class(node, "a count of rows", help)

    def by_class(self, node: Node, noun: str, help: str) -> Counts:
        """A number from 0 up for some of the classes."""
        scope = self._scope
        if node.children and not self.picks_a_class:
            message = f"only a decision that picks one class has {noun} for each"
            scope.report("misplaced", message, "delete these", edge(node, 0), edge(node, -1))
            return ()
        counts: dict[Value, float] = {}
        for name, number in zip(node.children[::2], node.children[1::2], strict=True):
            label, rows = self.constant(name), scope.value(number)
            if label is None or rows is None:
                continue
            if isinstance(rows, bool) or not isinstance(rows, int | float) or not 0 <= rows < 1e100:
                scope.report("bad-count", f"{quote(number)} is not {noun}", help, number)
            elif label in counts:
                scope.report("duplicate", f"{quote(name)} is counted twice", "delete one", name)
            else:
                counts[label] = rows
        return tuple(counts.items())
