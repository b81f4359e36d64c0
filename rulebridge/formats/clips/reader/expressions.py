"""Working out an expression, with the variables, branches and calls of functions in it."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf

from rulebridge._support.diagnostics import quote
from rulebridge.formats.clips.reader import arithmetic, comparisons, dialogues, texts
from rulebridge.formats.clips.reader.comparisons import OPERATORS, all_true, any_true, same, truthy
from rulebridge.formats.clips.reader.effects import ANSWERS, CONTROLS
from rulebridge.formats.clips.reader.forms import (
    Atom,
    Form,
    Item,
    at,
    head_of,
    is_global,
    is_variable,
    walk,
)
from rulebridge.formats.clips.reader.scope import Functions, Scope, Visit
from rulebridge.formats.clips.reader.values import (
    Cases,
    Datum,
    Held,
    Multifield,
    Token,
    Unread,
    atom,
    merged,
    spread,
)
from rulebridge.formats.reading.expert import MAX_DEPTH
from rulebridge.formats.reading.lowering import MOST_TESTS, Truth, count_tests
from rulebridge.formats.reading.source import Misfit, Refused
from rulebridge.model import Condition, Op
from rulebridge.model.formulas import Number, Reference
from rulebridge.model.tidy import ALWAYS, NEVER, both

_BRANCHING = ("if", "switch", "progn")
_KNOWN = (
    "rules have comparisons, and, or, not, + - * /, div, mod, abs, min, max, round, integer, "
    "member$, str-index, sub-string, str-compare, if, switch, bind and your own deffunctions"
)


def evaluate(scope: Scope, item: Item) -> Datum:
    if not isinstance(item, Form):
        return _variable(scope, str(item)) if is_variable(item) else item
    reading = scope.reading
    reading.budget.spend(item)
    reading.depth += 1
    try:
        if reading.depth > MAX_DEPTH:
            raise Misfit(f"this is nested more than {MAX_DEPTH} deep", "split the rule")
        return _call(scope, item)
    except Misfit as error:
        raise Refused(item.span, *error.args) from None
    finally:
        reading.depth -= 1


def truth_of(scope: Scope, item: Item) -> Truth:
    """Find where a test is true and where it is false. Elsewhere, CLIPS raises an error."""
    return truthy(scope, evaluate(scope, item))


def fixed(scope: Scope, item: Item, wanted: str) -> Atom:
    """Evaluate what must be a constant, or a name for one."""
    return atom(evaluate(scope.folding(), item), wanted)


def attempt(scope: Scope, item: Item) -> Datum:
    """Evaluate what no answer may turn out to need, and so keep a refusal for later."""
    try:
        return evaluate(scope, item)
    except Refused as refusal:
        return Unread(refusal)
    except Misfit as error:
        return Unread(Refused(scope.visit.construct.span, *error.args))


def _variable(scope: Scope, variable: str) -> Datum:
    variable = variable.lstrip("$")
    if is_global(variable):
        return _global(scope, variable)
    if variable not in scope.variables:
        help = f"bind it in the pattern before this test, like (SLOT {variable})"
        raise Misfit(f"{quote(variable)} is not bound to a slot", help)
    return scope.variables[variable]


def _global(scope: Scope, variable: str) -> Datum:
    reading, key = scope.reading, f"defglobal {variable}"
    if change := reading.altered.get(variable):
        message = f"this changes {quote(variable)}, on which an answer depends"
        raise Refused(change.span, message, "keep it constant, and put what varies in a slot")
    if key in reading.program.checksums.helpers:
        raise Misfit(f"{quote(variable)} changes while the rules run", "test the case instead")
    reading.program.require(key, scope.visit.construct)
    scope.need(key)
    if (variable, scope.folds) not in reading.globals:
        form = reading.program.constructs[key]
        if len(form) != 4 or form[2] != "=":
            raise Refused(form.span, "cannot read this global", f"write it like {variable} = 18")
        inner = Scope(reading, Visit(form), folds=scope.folds, is_aside=scope.is_aside)
        value = named_constant(inner, variable[2:-1], evaluate(inner, form[3]), form)
        reading.globals[variable, scope.folds] = value
    return reading.globals[variable, scope.folds]


def named_constant(scope: Scope, name: str, value: Datum, origin: Form) -> Datum:
    """A number becomes a `let`. Rule text has no names for other constants."""
    if scope.folds or not isinstance(value, Held | int | float):
        return value
    return scope.named(name, arithmetic.number(scope, value), origin)


def _call(scope: Scope, form: Form) -> Datum:
    name, arguments, program = form.head, form[1:], scope.reading.program
    if name in ("and", "or"):
        return _connected(scope, form)
    if name in _BRANCHING:
        if scope.calls and _returns(form):
            raise Misfit("`return` stands inside an expression", "make it an action of its own")
        return _branched(scope, form, ())
    if name in OPERATORS and (counted := _counted(scope, OPERATORS[name], arguments)):
        return counted
    if name == "bind" and arguments and is_variable(arguments[0]):
        return _bound(scope, str(arguments[0]).lstrip("$"), arguments[1:])
    is_helper = program.is_helper(name)
    if name in ("assert", "modify", "retract") or (is_helper and name in ANSWERS | CONTROLS):
        if scope.actions is None:
            raise Misfit(f"{quote(name)} stands in a test", "move it after the `=>`")
        scope.actions.append((form, replace(scope, variables=dict(scope.variables))))
        return Token.NOTHING
    if entry := (_HELPERS if is_helper else _FUNCTIONS).get(name):
        function, least, most = entry
        data = [evaluate(scope, item) for item in arguments]
        if not least <= len(data) <= most:
            raise Misfit(f"{quote(name)} cannot take {len(data)} arguments", "check its brackets")
        return function(scope, *data)
    if not is_helper and f"deffunction {name}" in program.constructs:
        return _applied(scope, name, [evaluate(scope, item) for item in arguments])
    # The call may be passed over, but an error in one of its arguments would still stop the run.
    for argument in arguments:
        attempt(replace(scope.aside(), variables=dict(scope.variables), actions=[]), argument)
    raise Misfit(f"rules cannot express this call of {quote(name)}", _KNOWN)


def _connected(scope: Scope, form: Form) -> Truth:
    """It stops once it is decided, so each part guards the next."""
    if len(form) < 3:
        raise Misfit(f"{quote(form.head)} needs two parts or more", "write its one part alone")
    is_and, truths = form.head == "and", list[Truth]()
    for item in form[1:]:
        if is_variable(item) and scope.actions is None and not scope.calls:
            # There, versions 6.30 and 6.40 give different answers.
            raise Misfit("a value stands in place of a test", "write it like (eq ?variable TRUE)")
        if truths and any(head_of(own) == "bind" for own in walk(Form([item]))):
            raise Misfit("a `bind` here is not always reached", "make it an action of its own")
        if truths:
            scope = scope.assuming(truths[-1].where(is_and))
        truths.append(truth_of(scope, item))
    return all_true(truths) if is_and else any_true(truths)


def _counted(scope: Scope, op: Op, operands: Sequence[Item]) -> Truth | None:
    """`(>= (+ (if TEST then 2 else 0) ...) 3)` as `at least`."""
    match operands:
        case [Form() as total, int(needed)] if op.is_lower_bound and needed >= 0:
            members = []
            for term in total[1:] if total.head == "+" and len(total) > 2 else [total]:
                match term:
                    case ["if", test, "then", int(weight), "else", 0] if weight >= 0:
                        members.append((test, weight))
                    case _:
                        return None
            return Truth.of_sum([(truth_of(scope, t), weight) for t, weight in members], op, needed)
    return None


def _bound(scope: Scope, variable: str, items: Sequence[Item]) -> Datum:
    data = [attempt(scope, item) for item in items]
    value = _limited(data[0] if len(data) == 1 else Multifield(tuple(spread(data))))
    if is_global(variable):
        return value
    if scope.actions is None and not scope.calls:
        raise Misfit("`bind` stands on the left side of a rule", "move it into a deffunction")
    scope.variables[variable] = value
    return value


def _limited(datum: Datum) -> Datum:
    """A value that is used twice could double with each `bind` and each call."""
    match datum:
        case Truth(true, false):
            size = max(count_tests(true), count_tests(false))
        case Cases(parts):
            size = sum(count_tests(when) for when, _ in parts)
        case _:
            size = len(datum.items) if isinstance(datum, Multifield) else 0
    if size > MOST_TESTS:
        raise Misfit(f"written out, this has over {MOST_TESTS:,} parts", "simplify it")
    return datum


def _applied(scope: Scope, name: str, data: Sequence[Datum]) -> Datum:
    """Call one of the user's own functions."""
    key = f"deffunction {name}"
    definition = scope.reading.program.constructs[key]
    if name in scope.calls:
        raise Misfit(f"{quote(name)} calls itself", "write out what it works out")
    match definition[2:]:
        case [Form(listed), *body] if all(map(is_variable, listed)):
            parameters = list(map(str, listed))
        case _:
            raise Refused(definition.span, "this function has no list of parameters", "add ()")
    if parameters and parameters[-1].startswith("$") and len(data) >= (last := len(parameters) - 1):
        data = [*data[:last], Multifield(tuple(spread(data[last:])))]
    if len(data) != len(parameters):
        raise Misfit(f"{quote(name)} takes {len(parameters)} arguments", "check its brackets")
    scope.need(key)
    variables = {own.lstrip("$"): _limited(d) for own, d in zip(parameters, data, strict=True)}
    result = run(replace(scope, variables=variables, calls=(*scope.calls, name)), body)
    # A formula of attributes alone is the same in each rule that has it, and so gets the name.
    is_general = all(isinstance(d, Held) and isinstance(d.formula, Reference) for d in data)
    if is_general and isinstance(result, Held) and not isinstance(result.formula, Number):
        return scope.named(name, result, definition)
    return result


def run(scope: Scope, actions: Sequence[Item]) -> Datum:
    """Carry out some actions, which may bind the scope's variables. Gives the last one's value."""
    value: Datum = "FALSE"
    for position, action in enumerate(actions):
        if isinstance(action, Form) and action.head == "return":
            return attempt(scope, action[1]) if action[1:] else Token.NOTHING
        if isinstance(action, Form) and action.head in _BRANCHING and _returns(action):
            with at(action):
                return _branched(scope, action, actions[position + 1 :])
        value = attempt(scope, action)
        if isinstance(value, Unread) and isinstance(action, Form):
            _pass_over(scope, action, value)
    return value


def _pass_over(scope: Scope, action: Form, unread: Unread) -> None:
    """An action that cannot be read does no harm, unless an answer depends on what it does."""
    construct = scope.visit.construct
    if scope.calls:
        construct = scope.reading.program.constructs[f"deffunction {scope.calls[-1]}"]
    effects = scope.reading.survey.of([action], construct, scope.visit.addresses)
    if effects.returns or scope.visit.wants(effects):
        raise unread.refusal
    scope.variables.update(dict.fromkeys(effects.binds, unread))


def _returns(form: Form) -> bool:
    return any(head_of(item) == "return" for item in walk(form))


def _branched(scope: Scope, form: Form, rest: Sequence[Item]) -> Datum:
    """Each branch goes on with the `rest` of the actions, unless it returns."""
    taken = []
    for when, actions in _branches(scope, form):
        if when != NEVER:
            inner = replace(scope.assuming(when), variables=dict(scope.variables))
            taken.append((when, run(inner, [*actions, *rest]), inner.variables))
    for variable in dict.fromkeys(name for _, _, own in taken for name in own if not rest):
        old = scope.variables.get(variable, Token.NOTHING)
        parts = [(when, own.get(variable, old)) for when, _, own in taken]
        changed = [(when, value) for when, value in parts if value is not old]
        if changed:
            total = arithmetic.accumulated(scope, *changed[0], old) if len(changed) == 1 else None
            scope.variables[variable] = total or _limited(merged(parts))
    return merged((when, value) for when, value, _ in taken)


def _branches(scope: Scope, form: Form) -> list[tuple[Condition, Sequence[Item]]]:
    match form:
        case ["progn", *actions]:
            return [(ALWAYS, actions)]
        case ["if", test, "then", *actions]:
            truth = truth_of(scope, test)
            end = actions.index("else") if "else" in actions else len(actions)
            return [(truth.true, actions[:end]), (truth.false, actions[end + 1 :])]
        case ["switch", subject, *cases]:
            return _switched(scope, evaluate(scope, subject), cases)
    raise Misfit(f"cannot read this {quote(form.head)}", "check its brackets, and its `then`")


def _switched(
    scope: Scope, subject: Datum, cases: Sequence[Item]
) -> list[tuple[Condition, Sequence[Item]]]:
    branches: list[tuple[Condition, Sequence[Item]]] = []
    failed: list[Condition] = []
    labels: set[Datum] = set()
    for position, case in enumerate(cases, start=1):
        match case:
            case ["case", label, "then", *actions]:
                value = fixed(scope, label, "a case of `switch`")
                if value in labels:
                    raise Misfit("this `switch` has a case twice", "delete one")
                labels.add(value)
                truth = same(scope, subject, value)
                branches.append((truth.true, actions))
                failed.append(truth.false)
            case ["default", *actions] if position == len(cases):
                return [*branches, (both(failed), actions)]
            case _:
                raise Misfit("cannot read this `switch`", "write each case like (case 1 then ...)")
    return [*branches, (both(failed), ())]


_FUNCTIONS: Functions = {
    **arithmetic.FUNCTIONS,
    **comparisons.FUNCTIONS,
    **texts.FUNCTIONS,
    "create$": (lambda scope, *data: Multifield(tuple(spread(data))), 0, inf),
    "fact-slot-value": (dialogues.slot_value, 2, 2),
}
_HELPERS = arithmetic.HELPERS | comparisons.HELPERS | dialogues.HELPERS
