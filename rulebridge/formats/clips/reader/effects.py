"""What the code of a production can do, found without working any of it out.

This tells the rules that may change an answer from those that can be passed over.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from rulebridge._support.diagnostics import quote
from rulebridge.formats.clips.reader.forms import Form, Item, at, is_global, is_variable, slots_in
from rulebridge.formats.clips.reader.program import Program
from rulebridge.formats.clips.reader.slots import Slots
from rulebridge.formats.reading.source import Misfit, Refused

#: The helpers by which a rule gives its answer.
ANSWERS = {"vote", "consider", "try-rule", "try-like", "propose"}
#: The helpers by which the export runs its rules.
CONTROLS = {
    *("forget", "close-decision", "conclude", "conclude-sum", "conclude-lists", "note", "main"),
    *("consultation", "try-answers", "ask-what-is-needed", "find-out", "has-part", "part", "items"),
}
_PRINTING = {"printout", "print", "println", "format", "ppfact", "facts", "agenda"}
#: Each takes a list of variables with their templates, and then expressions.
_QUERIES = {
    *("any-factp", "find-fact", "find-all-facts"),
    *("do-for-fact", "do-for-all-facts", "delayed-do-for-all-facts"),
}
_LOOPS = {"progn$", "loop-for-count"}
#: The other functions of CLIPS that change no fact, no rule and no global.
_HARMLESS = {
    *"""+ - * / ** div mod abs min max float integer round sqrt exp log log10 pi sin cos tan
    = <> != < <= > >= eq neq and or not if switch case default while foreach progn break
    numberp integerp floatp lexemep stringp symbolp multifieldp evenp oddp type
    str-cat sym-cat sub-string str-index str-length str-compare str-replace upcase lowcase
    string-to-field create$ nth$ member$ subsetp delete$ delete-member$ explode$ implode$ subseq$
    replace$ replace-member$ insert$ first$ rest$ length$ length nth member expand$ gensym gensym*
    fact-index fact-slot-value fact-slot-names fact-relation fact-existp get-fact-list
    time local-time gm-time random read readline open close watch unwatch
    make-instance instance-name""".split(),  # noqa: SIM905
}
_STOPS = "stops the run, so that a case may get no answer"
_REFOCUSES = "moves the focus, which changes the rules that fire"
_HAZARDS = {
    **dict.fromkeys(["halt", "exit"], _STOPS),
    **dict.fromkeys(["focus", "pop-focus", "clear-focus-stack"], _REFOCUSES),
    **dict.fromkeys(["reset", "clear", "load-facts", "assert-string"], "may change any fact"),
    **dict.fromkeys(["eval", "build", "funcall", "load", "batch"], "may run any code"),
}


@dataclass
class Effects:
    """What some code can do. Each effect is kept with a call that has it."""

    #: By the name of the helper.
    answers: dict[str, Form] = field(default_factory=dict)
    controls: dict[str, Form] = field(default_factory=dict)
    #: By the slot of the case.
    sets: dict[str, Form] = field(default_factory=dict)
    #: By the relation of the fact.
    asserts: dict[str, Form] = field(default_factory=dict)
    #: The relations whose facts it retracts or modifies, and the globals that it binds.
    alters: dict[str, Form] = field(default_factory=dict)
    prints: bool = False
    #: These two end at the function that has them.
    binds: set[str] = field(default_factory=set)
    returns: Form | None = None

    def include(self, other: "Effects") -> None:
        self.answers |= other.answers
        self.controls |= other.controls
        self.sets |= other.sets
        self.asserts |= other.asserts
        self.alters |= other.alters
        self.prints |= other.prints

    @property
    def changes(self) -> list[Form]:
        kinds = (self.answers, self.controls, self.sets, self.asserts, self.alters)
        return [call for calls in kinds for call in calls.values()]


class Survey:
    def __init__(self, program: Program, slots: Slots) -> None:
        self._program, self._slots = program, slots
        self._functions: dict[str, Effects] = {}

    def relation(self, fact: Form) -> str:
        """The kind of a fact or a pattern. In a whole base, each known name is one of its own."""
        if self._program.is_whole_base and fact.head in ("known", "deciding") and fact[1:]:
            return f"{fact.head} {fact[1]}"
        return fact.head

    def of(self, code: Iterable[Item], construct: Form, addresses: Mapping[str, str]) -> Effects:
        """`addresses` has the relation of each variable that holds a fact."""
        effects, addresses = Effects(), dict(addresses)
        pending = [(item, construct) for item in code][::-1]
        while pending:
            item, around = pending.pop()
            try:
                if isinstance(item, Form):
                    around = item
                    inner = self._call(item, construct, addresses, effects)
                    pending += [(own, item) for own in reversed(inner)]
                elif is_global(item):
                    self._program.require(f"defglobal {str(item).lstrip('$')}", construct)
            except Misfit as error:
                raise Refused(around.span, *error.args) from None
        return effects

    def _call(
        self, form: Form, construct: Form, addresses: dict[str, str], effects: Effects
    ) -> list[Item]:
        """Record what a call does itself, and return the expressions in it."""
        name, arguments = form.head, form[1:]
        if f"defmethod {name}" in self._program.constructs:
            raise Misfit(f"{quote(name)} is a generic function", "write it as a deffunction")
        if name in _HARMLESS:
            return arguments
        match form:
            case ["assert", *facts]:
                return [own for fact in facts for own in self._asserted(fact, form, effects)]
            case ["modify" | "duplicate" | "retract", *_]:
                return self._changed(form, addresses, effects)
            case ["bind", str(variable), *_] if is_global(variable):
                effects.alters.setdefault(variable.lstrip("$"), form)
            case ["bind", str(variable), *_]:
                effects.binds.add(variable.lstrip("$"))
                addresses.pop(variable, None)
            case ["return", *_]:
                effects.returns = form
            case [_, Form(members), *rest] if name in _QUERIES:
                queried = (own for own in members if isinstance(own, Form) and len(own) == 2)
                addresses |= {own.head: str(own[1]) for own in queried}
                return rest
            case [_, Form([str(variable), *bounds]), *rest] if (
                name in _LOOPS and variable[0] == "?"
            ):
                return [*bounds, *rest]
            case _ if name in _PRINTING:
                effects.prints = True
            case _ if name not in _LOOPS:
                self._function(form, construct, effects)
        return arguments

    def _function(self, form: Form, construct: Form, effects: Effects) -> None:
        name, program = form.head, self._program
        key = f"deffunction {name}"
        if name in _HAZARDS:
            raise Misfit(f"{quote(name)} {_HAZARDS[name]}", "leave that to the caller")
        if key not in program.constructs and not program.is_helper(name):
            help = "the file does not define it, and it is not known to be harmless. Take it out"
            raise Misfit(f"cannot tell what this call of {quote(name)} does", help)
        program.require(key, construct)
        if not program.is_helper(name):
            if name not in self._functions:
                definition = program.constructs[key]
                # While its body is surveyed, a call of itself adds nothing.
                own = self._functions[name] = Effects()
                own.include(self.of(definition[3:], definition, {}))
            effects.include(self._functions[name])
        elif name in ANSWERS | CONTROLS:
            (effects.answers if name in ANSWERS else effects.controls).setdefault(name, form)

    def _asserted(self, fact: Item, call: Form, effects: Effects) -> list[Item]:
        if not isinstance(fact, Form) or not fact.head or "?" in self.relation(fact):
            raise Misfit("cannot tell which fact this asserts", "start it with a name")
        effects.asserts.setdefault(self.relation(fact), call)
        return self.fields(fact)

    def fields(self, fact: Form) -> list[Item]:
        """The expressions in a fact, without the names of its slots."""
        if f"deftemplate {fact.head}" not in self._program.constructs:
            return fact[1:]
        with at(fact):
            return [item for own in slots_in(fact[1:]).values() for item in own]

    def _changed(self, form: Form, addresses: Mapping[str, str], effects: Effects) -> list[Item]:
        slots = {} if form.head == "retract" else slots_in(form[2:])
        for fact in form[1:] if form.head == "retract" else form[1:2]:
            relation = addresses.get(fact) if isinstance(fact, str) and is_variable(fact) else None
            # A function is given the case, as far as anyone can tell.
            if relation is None and slots and slots.keys() <= self._slots.all.keys():
                relation = "case"
            if relation is None:
                help = "bind the fact in the rule itself, like ?fact <- (advice)"
                raise Misfit(f"cannot tell which fact this {quote(form.head)} is given", help)
            if relation != "case":
                # A `retract` may turn out to be harmless, so it hides no other change.
                if form.head != "retract" or relation not in effects.alters:
                    effects.alters[relation] = form
            elif form.head == "modify":
                for slot in slots:
                    if slot not in self._slots.all:
                        self._slots.attribute(slot)  # it refuses the name
                    effects.sets.setdefault(slot, form)
            else:
                message = f"this {form.head}s the case, from which the answer is read"
                raise Misfit(message, "leave that to the program that asserts the cases")
        return [item for own in slots.values() for item in own]
