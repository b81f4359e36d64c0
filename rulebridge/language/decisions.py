"""One decision: from the lark trees of its statements to the AST."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from lark import Token

from rulebridge._support.diagnostics import Diagnostic, quote, suggest
from rulebridge.language.aims import AimBinder
from rulebridge.language.conditions import (
    MAX_TOTAL_WEIGHT,
    bind_condition,
    bind_exemplar,
    bind_like,
    bind_whole,
)
from rulebridge.language.declarations import bind_type
from rulebridge.language.expectations import bind_expectation
from rulebridge.language.formulas import bind_amount, bind_formula, inline_of, quietly_read
from rulebridge.language.outcomes import Outcomes, require_equals
from rulebridge.language.scope import Scope
from rulebridge.language.sections import SETTINGS
from rulebridge.language.tokens import Node, edge, items_in, whole_span
from rulebridge.model import (
    ALL,
    CLOSEST,
    DEFAULT_NAME,
    FIRST,
    POLICIES,
    SUM,
    VOTE,
    Aim,
    Attribute,
    Comments,
    Condition,
    Costs,
    Counted,
    Decision,
    Default,
    Domain,
    Kind,
    Like,
    Output,
    Policy,
    Probability,
    Rule,
    Start,
    Target,
)

_OUTCOMES = ("rule", "default")


class DecisionBinder:
    """Making one declares the decision's names, so that any step can use them."""

    def __init__(self, scope: Scope, statements: Sequence[tuple[Node, Comments]]) -> None:
        self._scope, self._statements = scope, statements
        self._once: dict[str, Node] = {}
        for node, _ in statements:
            if node.data in self._once:
                keyword = node.children[0]
                scope.report(
                    "duplicate", f"this is a second {quote(keyword)}", "delete one", keyword
                )
            elif node.data in (*SETTINGS, "default"):
                self._once[node.data] = node
        #: None if it is misspelt.
        self._policy = self._bind_policy()
        target = self._bind_target()
        self._outputs = tuple(self._bind_outputs())
        self._outcomes = Outcomes(scope, target, self._policy, self._outputs)
        self._rule_names: set[str] = set()
        self._declare(target)

    def bind(self) -> Decision:
        scope, outcomes = self._scope, self._outcomes
        scope.own_target = outcomes.target.name
        rules: list[Rule] = []
        default: Default | None = None
        expectations = []
        votes = 0
        for node, own in self._statements:
            if node.data == "rule":
                rules.append(self._rule(node, own))
                votes += rules[-1].weight
                if votes > MAX_TOTAL_WEIGHT >= votes - rules[-1].weight:
                    message = f"the weights up to here add up to more than {MAX_TOTAL_WEIGHT:,}"
                    scope.report("bad-weight", message, "use smaller weights", edge(node, 0))
                if default is not None:
                    message = "this rule stands below `otherwise`, which comes last"
                    scope.report("misplaced", message, "move it above that line", edge(node, 0))
            elif node.data == "default":
                keyword, label, given, counts = node.children
                answer = outcomes.label(keyword, label)
                default = Default(answer, outcomes.counts(counts), own, outcomes.outputs(given))
            elif node.data == "expectation":
                expectations.append(bind_expectation(scope, outcomes, node, own))
        # Classes that are not declared rank by first appearance, in which these play no part.
        costs, probability = self._costs(), self._probability()
        aim = self._aim()
        counted = self._once.get("counted")
        remarks = (line for node, own in self._statements if node.data in SETTINGS for line in own)
        return Decision(
            outcomes.target,
            tuple(rules),
            default,
            self._policy or FIRST,
            tuple(expectations),
            costs,
            None if counted is None else Counted.read(scope.name(counted.children[1]) or ""),
            self._start(),
            self._outputs,
            probability,
            tuple(remarks),
            aim,
        )

    def _bind_policy(self) -> Policy | None:
        if "policy" not in self._once:
            return FIRST
        name = self._once["policy"].children[1]
        if name.lower() not in POLICIES:
            help = suggest(name, POLICIES, "policies")
            self._scope.report("unknown-policy", f"there is no policy {quote(name)}", help, name)
        return POLICIES.get(name.lower())

    def _bind_target(self) -> Target:
        scope, policy = self._scope, self._policy
        _, token, spec = self._once["target"].children if "target" in self._once else (None,) * 3
        name = (token and scope.name(token)) or "class"
        if spec is None:
            return Target(name, (), Kind.NUMBER if policy is SUM else Kind.NOMINAL)
        kind, classes = bind_type(scope, spec)
        if kind is None:
            return Target(name, ())
        if not classes and kind is not Kind.NUMBER:
            help = "list them, like `{approve, decline}` or `{true, false}`, or write `number`"
            scope.report("unknown-type", "a target gives classes or a number", help, edge(spec, 0))
            return Target(name, ())
        if policy and not (policy.takes_classes if classes else policy.takes_numbers):
            message = f"a target under `policy {policy}` cannot give "
            message += "classes" if classes else "a number"
            help = "write `number` here" if classes else "list its classes, or set another policy"
            scope.report("wrong-policy", message, help, edge(spec, 0))
        return Target(name, classes, kind)

    def _bind_outputs(self) -> Iterator[Output]:
        scope = self._scope
        for node, comments in self._statements:
            if node.data != "output":
                continue
            keyword, token, spec = node.children
            name, (kind, values) = scope.name(token), bind_type(scope, spec)
            if self._policy is SUM:
                self._refuse(keyword, FIRST)
            if name is not None:
                attribute = Attribute(name, kind or Kind.TEXT, values, comments)
                given = replace(attribute, is_list=self._policy is ALL)
                scope.declare_result(name, given if kind else None, token)
                yield Output(attribute)

    def _declare(self, target: Target) -> None:
        """Other steps are checked against the classes that the rules give, if none are listed."""
        if not self._statements:
            return
        labels = (
            node.children[4 if node.data == "rule" else 1]
            for node, _ in self._statements
            if node.data in _OUTCOMES
        )
        tokens = dict.fromkeys(label for label in labels if isinstance(label, Token))
        values = (value for value in map(quietly_read, tokens) if value is not None)
        classes = target.classes or (() if target.is_number else tuple(dict.fromkeys(values)))
        given = Attribute(target.name, target.kind, classes, is_list=self._policy is ALL)
        at = edge(self._once.get("target", self._statements[0][0]), 0)
        self._scope.declare_target(target.name, given if classes or target.is_number else None, at)

    def _rule(self, node: Node, comments: Comments) -> Rule:
        scope, policy = self._scope, self._policy
        locked, title, head, then, label, keyword, weight, given, counts = node.children
        name = None if title is None else scope.name(title)
        if name in self._rule_names or name == DEFAULT_NAME:
            scope.report("duplicate", f"the name {quote(name)} is taken", "choose another", title)
        elif name is not None:
            self._rule_names.add(name)

        condition: Condition | Like
        if head.data == "plain":
            condition = bind_condition(head.children[1], scope)
        else:
            if policy is not None and not policy.is_graded:
                self._refuse(head.children[head.data == "like"], CLOSEST)
            condition = (bind_like if head.data == "like" else bind_exemplar)(head, scope)
        if keyword is not None and policy is not None and not policy.is_weighted:
            self._refuse(keyword, VOTE)
        return Rule(
            condition,
            self._outcomes.label(then, label),
            name,
            locked is not None,
            self._outcomes.counts(counts),
            comments,
            1 if weight is None else bind_whole(scope, weight),
            self._outcomes.outputs(given),
        )

    def _refuse(self, token: Token, needed: Policy) -> None:
        message = f"{quote(token)} has no meaning under `policy {self._policy}`"
        help = f"set `policy {needed}`, or take it out"
        self._scope.report("wrong-policy", message, help, token)

    def _start(self) -> Start | None:
        if "base" not in self._once:
            return None
        keyword, formula = self._once["base"].children
        if self._policy not in (SUM, None):
            self._refuse(keyword, SUM)
        return Start(bind_amount(formula, self._scope, Domain.NUMBER))

    def _aim(self) -> Aim | None:
        if "aim" not in self._once:
            return None
        binder = AimBinder(self._scope, self._outcomes, self._once["aim"])
        return binder.bind(has_probability="probability" in self._once)

    def _costs(self) -> Costs | None:
        if "costs" not in self._once:
            return None
        help = "write what an error on each class costs, like `costs [fraud 5]`"
        return Costs(self._outcomes.by_class(self._once["costs"].children[1], "a cost", help))

    def _probability(self) -> Probability | None:
        if "probability" not in self._once:
            return None
        scope, form = self._scope, "probability bad = logistic(score / 20)"
        keyword, token, sign, call = self._once["probability"].children
        require_equals(scope, sign, form)
        label = self._outcomes.label(keyword, token)
        if not self._outcomes.picks_a_class or len(self._outcomes.target.classes) != 2:
            message = "a `probability` line needs a decision that picks one of two classes"
            scope.report(
                "misplaced", message, "list both on the `target` line, or delete it", keyword
            )
        is_call = not isinstance(call, Token) and call.data == "call"
        if not is_call or call.children[0].lower() != "logistic" or len(items_in(call)) != 1:
            message = "a probability is the `logistic` of one formula"
            scope.add(Diagnostic("bad-call", message, whole_span(call), f"write it like `{form}`"))
            return None
        argument = bind_formula(items_in(call)[0], scope, Domain.NUMBER)
        return Probability(label, inline_of(argument, Domain.NUMBER))
