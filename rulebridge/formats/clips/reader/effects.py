"""What the code of a production can do, found without working any of it out.

This tells the rules that may change an answer from those that can be passed over.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

from rulebridge._support.diagnostics import quote
from rulebridge.formats.clips.reader.forms import Form, Item, at, is_global, slots_in, walk
from rulebridge.formats.clips.reader.program import Program
from rulebridge.formats.reading.source import Misfit

#: The helpers by which a rule gives its answer.
ANSWERS = ("vote", "consider", "try-rule", "try-like", "propose")
#: The helpers by which the export runs its rules.
CONTROLS = (
    *("forget", "close-decision", "conclude", "conclude-sum", "conclude-lists", "note", "main"),
    *("consultation", "try-answers", "ask-what-is-needed", "find-out", "has-part", "part", "items"),
)
_PRINTING = {"printout", "print", "println", "format", "ppfact", "facts", "agenda"}
#: Each starts with a list that declares its variables.
_QUERIES = {"any-factp", "find-fact", "find-all-facts", "do-for-fact", "do-for-all-facts"}
_LOOPS = {"progn$", "loop-for-count", *_QUERIES}
#: The other functions of CLIPS that change no fact, no rule and no global.
_HARMLESS = {
    *"""+ - * / ** div mod abs min max float integer round sqrt exp log log10 bind return
    = <> != < <= > >= eq neq and or not if switch case default while foreach progn break
    numberp integerp floatp lexemep stringp symbolp multifieldp evenp oddp type
    str-cat sym-cat sub-string str-index str-length str-compare str-replace upcase lowcase
    string-to-field create$ nth$ member$ subsetp delete$ explode$ implode$ subseq$ insert$
    first$ rest$ length$ length expand$ gensym gensym* fact-index fact-slot-value
    time random read readline open close watch unwatch""".split(),  # noqa: SIM905
}


class Does(Enum):
    ANSWER = auto()
    CONTROL = auto()
    #: A slot of the case.
    SET = auto()
    ASSERT = auto()
    #: It retracts or modifies a fact, or binds a global.
    ALTER = auto()
    PRINT = auto()


class Effect(NamedTuple):
    does: Does
    #: That of the helper, the slot, the relation or the global.
    name: str
    call: Form


class Survey:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._functions: dict[str, list[Effect]] = {}

    def reaches(self, action: Form, wanted: Sequence[Form]) -> bool:
        """Whether an action has one of some calls in it, or in a function that it calls."""
        inner = [item for item in walk(action) if isinstance(item, Form)]
        inner += [own.call for form in inner for own in self._functions.get(form.head, ())]
        return any(form is call for form in inner for call in wanted)

    def of(self, code: Iterable[Item], user: Form, addresses: Mapping[str, str]) -> list[Effect]:
        """`addresses` has the relation of each variable that holds a fact."""
        effects: dict[tuple[Does, str, int], Effect] = {}
        pending = list(code)[::-1]
        while pending:
            item = pending.pop()
            if isinstance(item, Form):
                with at(item):
                    for own in self._of_call(item, user, addresses):
                        effects[own.does, own.name, own.call.start] = own
                    pending += self._expressions(item)[::-1]
            elif is_global(item):
                with at(user):
                    self._program.require(f"defglobal {str(item).lstrip('$')}", user)
        return list(effects.values())

    def _of_call(self, call: Form, user: Form, addresses: Mapping[str, str]) -> Iterator[Effect]:
        name, program = call.head, self._program
        key = f"deffunction {name}"
        if name == "assert":
            for fact in call[1:]:
                if not isinstance(fact, Form) or "?" in (program.relation(fact) or "?"):
                    raise Misfit("cannot tell which fact this asserts", "start it with a name")
                yield Effect(Does.ASSERT, program.relation(fact), call)
        elif name in ("modify", "retract"):
            yield from _changes(call, addresses)
        elif name == "bind" and call[1:] and is_global(call[1]):
            yield Effect(Does.ALTER, str(call[1]).lstrip("$"), call)
        elif name in _PRINTING:
            yield Effect(Does.PRINT, name, call)
        elif program.is_helper(name):
            program.require(key, user)
            if name in ANSWERS + CONTROLS:
                yield Effect(Does.ANSWER if name in ANSWERS else Does.CONTROL, name, call)
        elif key in program.constructs:
            program.require(key, user)
            if name not in self._functions:
                # While its body is surveyed, a call of itself adds nothing.
                self._functions[name] = []
                definition = program.constructs[key]
                self._functions[name] = self.of(definition[3:], definition, {})
            yield from self._functions[name]
        elif name in ("halt", "exit"):
            raise Misfit(f"{quote(name)} stops the run, so a case may get no answer", "take it out")
        elif name not in _HARMLESS and name not in _LOOPS:
            help = "it may change the facts or the rules that fire. Take it out"
            raise Misfit(f"cannot tell what this call of {quote(name)} does", help)

    def _expressions(self, call: Form) -> list[Item]:
        """Those among the arguments of a call, without the names of facts, slots and variables."""
        match call:
            case ["assert", *facts]:
                return [own for f in facts if isinstance(f, Form) for own in self.fields(f)]
            case ["modify", _, *slots]:
                return [item for own in slots_in(slots).values() for item in own]
            case [_, Form(declared), *body] if call.head in _LOOPS:
                return body if call.head in _QUERIES else [*declared[1:], *body]
        return call[1:]

    def fields(self, fact: Form) -> list[Item]:
        """The expressions in a fact or a pattern, without the names of its slots."""
        return [item for own in self._program.slots_of(fact).values() for item in own]


def _changes(call: Form, addresses: Mapping[str, str]) -> Iterator[Effect]:
    for fact in call[1:] if call.head == "retract" else call[1:2]:
        # A `modify` in a function is given the case, unless its slots turn out to say otherwise.
        relation = addresses.get(str(fact), "case" if call.head == "modify" else None)
        if relation is None:
            help = "bind the fact in the rule itself, like ?fact <- (advice)"
            raise Misfit("cannot tell which fact this retracts", help)
        if relation != "case":
            yield Effect(Does.ALTER, relation, call)
        elif call.head == "modify":
            yield from (Effect(Does.SET, slot, call) for slot in slots_in(call[2:]))
        else:
            raise Misfit("this retracts the case, which holds the answer", "leave it to the caller")
