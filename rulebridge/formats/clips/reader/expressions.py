"""Working out an expression, with the variables, branches and calls of functions in it."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf
from typing import cast

from rulebridge._support.diagnostics import quote
from rulebridge.formats.clips.reader import arithmetic, comparisons, dialogues, forms, values
from rulebridge.formats.clips.reader.comparisons import OPERATORS, all_true, any_true, same, truthy
from rulebridge.formats.clips.reader.effects import ANSWERS, CONTROLS
from rulebridge.formats.clips.reader.forms import Atom, Form, Item, at, calls, is_variable
from rulebridge.formats.clips.reader.scope import Functions, Scope, Visit
from rulebridge.formats.clips.reader.values import Cases, Datum, Held, Token, merged, spread
from rulebridge.formats.reading.lowering import MOST_TESTS, Truth, count_tests
from rulebridge.formats.reading.source import Misfit, Refused
from rulebridge.model import Condition
from rulebridge.model.formulas import Reference
from rulebridge.model.tidy import ALWAYS, NEVER, both

_BRANCHING = ("if", "switch", "progn")
_KNOWN = (
    "rules have comparisons, and, or, not, + - * /, div, abs, min, max, round, integer, "
    "member$, str-index, sub-string, str-compare, if, switch, bind and your own deffunctions"
)


def evaluate(scope: Scope, item: Item) -> Datum:
    if not isinstance(item, Form):
        return _variable(scope, str(item).lstrip("$")) if is_variable(item) else item
    with at(item), scope.reading.budget.inside(item.span):
        return _call(scope, item)


def truth_of(scope: Scope, item: Item) -> Truth:
    """Find where a test is true and where it is false. Elsewhere, CLIPS raises an error."""
    return truthy(scope, evaluate(scope, item))


def fixed(scope: Scope, item: Item, wanted: str) -> Atom:
    """Evaluate what must be a constant, or a name for one."""
    return values.atom(evaluate(scope.folding(), item), wanted)


def attempt(scope: Scope, item: Item) -> Datum:
    """Evaluate what no answer may turn out to need, and so keep a refusal for later."""
    try:
        with at(scope.visit.construct):
            return evaluate(scope, item)
    except Refused as refusal:
        return refusal


def _variable(scope: Scope, variable: str) -> Datum:
    if variable in scope.variables:
        return scope.variables[variable]
    if not forms.is_global(variable):
        help = f"bind it in the pattern before this test, like (SLOT {variable})"
        raise Misfit(f"{quote(variable)} is not bound to a slot", help)
    reading, key = scope.reading, f"defglobal {variable}"
    if key in reading.program.checksums.helpers or variable in reading.altered:
        message = f"the rules change {quote(variable)}, on which an answer depends"
        raise Misfit(message, "keep it constant, and put what varies in a slot")
    reading.program.require(key, scope.visit.construct)
    reading.needed.add(key)
    if (variable, scope.folds) not in reading.globals:
        form = reading.program.constructs[key]
        value = evaluate(Scope(reading, Visit(form), folds=scope.folds), form[-1])
        reading.globals[variable, scope.folds] = named_constant(scope, variable[2:-1], value, form)
    return reading.globals[variable, scope.folds]


def named_constant(scope: Scope, name: str, value: Datum, origin: Form) -> Datum:
    """A number becomes a `let`. Rule text has no names for other constants."""
    if scope.folds or not isinstance(value, Held | int | float):
        return value
    return scope.named(name, arithmetic.operand(scope, value), origin)


def _call(scope: Scope, form: Form) -> Datum:
    name, arguments, program = form.head, form[1:], scope.reading.program
    if f"deffunction {name}" in program.constructs and not program.is_helper(name):
        return _applied(scope, name, [evaluate(scope, item) for item in arguments])
    if name in ("and", "or"):
        return _connected(scope, form)
    if name in _BRANCHING and not calls(form, "return"):
        return _branched(scope, form, ())
    if counted := _counted(scope, form):
        return counted
    if name == "bind" and len(form) == 3 and (scope.actions is not None or scope.calls):
        value = _limited(attempt(scope, form[2]))
        if not forms.is_global(form[1]):
            scope.variables[str(form[1]).lstrip("$")] = value
        return value
    if name in ("assert", "modify", "retract", *ANSWERS, *CONTROLS) and scope.actions is not None:
        scope.actions.append((form, replace(scope, variables=dict(scope.variables))))
        return Token.OTHER
    if entry := _ON_EACH_VALUE.get(name) or _ON_THE_WHOLE.get(name):
        function, least, most = entry
        data = [evaluate(scope, item) for item in arguments]
        if not least <= len(data) <= most:
            raise Misfit(f"{quote(name)} cannot take {len(data)} arguments", "check its brackets")
        return scope.across(data, function) if name in _ON_EACH_VALUE else function(scope, *data)
    # The call may be passed over, but an error in one of its arguments would still stop the run.
    for argument in arguments:
        attempt(replace(scope.folding(), variables=dict(scope.variables), actions=[]), argument)
    raise Misfit(f"rules cannot express this call of {quote(name)}", _KNOWN)


def _connected(scope: Scope, form: Form) -> Truth:
    """It stops once it is decided, so each part guards the next."""
    if len(form) < 3:
        raise Misfit(f"{quote(form.head)} needs two parts or more", "write its one part alone")
    if scope.actions is None and not scope.calls and any(map(is_variable, form[1:])):
        # There, versions 6.30 and 6.40 give different answers.
        raise Misfit("a value stands in place of a test", "write it like (eq ?variable TRUE)")
    if calls(form, "bind"):
        raise Misfit("a `bind` here is not always reached", "make it an action of its own")
    truths = []
    for item in form[1:]:
        truths.append(truth_of(scope, item))
        scope = scope.assuming(truths[-1].where(form.head == "and"))
    return all_true(truths) if form.head == "and" else any_true(truths)


def _counted(scope: Scope, form: Form) -> Truth | None:
    """`(>= (+ (if TEST then 2 else 0) ...) 3)` as `at least`."""
    match form:
        case [">=" | ">", Form() as total, int(needed)] if needed >= 0:
            members = []
            for term in total[1:] if total.head == "+" and len(total) > 2 else [total]:
                match term:
                    case ["if", test, "then", int(weight), "else", 0] if weight >= 0:
                        members.append((test, weight))
                    case _:
                        return None
            truths = [(truth_of(scope, test), weight) for test, weight in members]
            return Truth.of_sum(truths, OPERATORS[form.head], needed)
    return None


def _condition_value(scope: Scope, true: Datum, false: Datum) -> Cases:
    yes, no = (same(scope, own, "TRUE") for own in (true, false))
    rest = ((both([yes.false, no.true]), "FALSE"), (both([yes.false, no.false]), "nil"))
    return Cases(((yes.true, "TRUE"), *rest))


def _limited(datum: Datum) -> Datum:
    """A value that is used twice could double with each `bind` and each call."""
    if isinstance(datum, Truth | Cases):
        size = sum(count_tests(when) for when, _ in values.parts_of(datum))
    else:
        size = len(datum) if isinstance(datum, list) else 0
    if size > MOST_TESTS:
        raise Misfit(f"written out, this has over {MOST_TESTS:,} parts", "simplify it")
    return datum


def _applied(scope: Scope, name: str, data: Sequence[Datum]) -> Datum:
    """Call one of the user's own functions."""
    definition = scope.reading.program.constructs[f"deffunction {name}"]
    scope.reading.needed.add(f"deffunction {name}")
    if name in scope.calls:
        raise Misfit(f"{quote(name)} calls itself", "write out what it works out")
    names = list(map(str, cast(Form, definition[2])))
    if names and names[-1].startswith("$"):
        data = [*data[: len(names) - 1], spread(data[len(names) - 1 :])]
    if len(names) != len(data):
        raise Misfit(f"{quote(name)} takes {len(names)} arguments", "check its brackets")
    variables = {own.lstrip("$"): _limited(datum) for own, datum in zip(names, data, strict=True)}
    result = run(replace(scope, variables=variables, calls=(*scope.calls, name)), definition[3:])
    # A formula of attributes alone is the same in each rule that has it, and so gets the name.
    is_general = all(isinstance(d, Held) and isinstance(d.formula, Reference) for d in data)
    is_formula = is_general and isinstance(result, Held)
    return named_constant(scope, name, result, definition) if is_formula else result


def run(scope: Scope, actions: Sequence[Item]) -> Datum:
    """Carry out some actions, which may bind the scope's variables. Gives the last one's value."""
    value: Datum = "FALSE"
    for position, action in enumerate(actions):
        form = action if isinstance(action, Form) else Form()
        if form.head == "return":
            return attempt(scope, form[1]) if form[1:] else Token.OTHER
        if form.head in _BRANCHING and calls(form, "return"):
            with at(form):
                return _branched(scope, form, actions[position + 1 :])
        value = attempt(scope, action)
        if isinstance(value, Refused) and form:
            # An action that cannot be read does no harm, unless an answer depends on what it does.
            if calls(form, "return") or scope.reading.survey.reaches(form, scope.visit.wanted):
                raise value
            bound = [str(own[1]).lstrip("$") for own in calls(form, "bind") if own[1:]]
            scope.variables.update(dict.fromkeys(bound, value))
    return value


def _branched(scope: Scope, form: Form, rest: Sequence[Item]) -> Datum:
    """Each branch goes on with the `rest` of the actions, unless it returns."""
    taken = []
    for when, actions in _branches(scope, form):
        if when != NEVER:
            scope.reading.budget.spend(form.span)
            inner = replace(scope.assuming(when), variables=dict(scope.variables))
            taken.append((when, run(inner, [*actions, *rest]), inner.variables))
    for variable in dict.fromkeys(name for _, _, own in taken for name in own if not rest):
        old = scope.variables.get(variable, Token.OTHER)
        parts = [(when, own.get(variable, old)) for when, _, own in taken]
        if any(value is not old for _, value in parts):
            scope.variables[variable] = _limited(merged(parts))
    return merged((when, value) for when, value, _ in taken)


def _branches(scope: Scope, form: Form) -> list[tuple[Condition, Sequence[Item]]]:
    match form:
        case ["progn", *actions] | ["switch", _, ["default", *actions]]:
            return [(ALWAYS, actions)]
        case ["switch", _]:
            return [(ALWAYS, [])]
        case ["if", test, "then", *actions]:
            truth = truth_of(scope, test)
            end = actions.index("else") if "else" in actions else len(actions)
            return [(truth.true, actions[:end]), (truth.false, actions[end + 1 :])]
        case ["switch", subject, ["case", label, "then", *actions], *others]:
            truth = same(scope, evaluate(scope, subject), evaluate(scope, label))
            later = form.holding("switch", subject, *others)
            return [(truth.true, actions), (truth.false, [later])]
    raise Misfit(f"cannot read this {quote(form.head)}", "check its brackets, and its `then`")


#: Where an argument depends on a test, these are applied to each of its values.
_ON_EACH_VALUE = arithmetic.FUNCTIONS | comparisons.FUNCTIONS
_ON_THE_WHOLE: Functions = {
    **dialogues.FUNCTIONS,
    "not": (lambda scope, datum: ~truthy(scope, datum), 1, 1),
    "create$": (lambda scope, *data: spread(data), 0, inf),
    "fact-slot-value": (dialogues.slot_value, 2, 2),
    "or-nil": (lambda scope, datum: datum, 1, 1),
    "truth": (_condition_value, 2, 2),
}
