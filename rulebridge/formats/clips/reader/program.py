"""The constructs of a file, sorted into the export's helpers and the code that they run."""

from collections import Counter
from collections.abc import Iterator

from rulebridge._support.diagnostics import Span, quote
from rulebridge.formats.checksums import Checksums
from rulebridge.formats.clips import vocabulary
from rulebridge.formats.clips.reader import forms
from rulebridge.formats.clips.reader.forms import Form, Item, String, at, is_variable, walk
from rulebridge.formats.clips.vocabulary import CHECK, CHECKSUMS, END, OPEN_CASE, TEMPLATE
from rulebridge.formats.reading import helpers
from rulebridge.formats.reading.source import Misfit, Refused, Source
from rulebridge.model import CLOSEST, FIRST, VOTE, Policy

_KINDS = {"defrule", "deffunction", "deftemplate", "deffacts", "defglobal", "defmodule"}
#: Commands that may end a batch file. They try the rules out, and leave them as they are.
_STARTING = {"main", "set-current-module"}
_TRIALS = {"reset", "run", "facts", "agenda", "watch", "printout", "exit", "assert", *_STARTING}


class Program:
    """Making one checks that the file is a whole export, with its helpers as they were."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.forms, self.comments = forms.read_forms(source)
        #: By kind and name, like "deffunction day".
        self.constructs: dict[str, Form] = {}
        #: The string that may follow a construct's name, and its module, by where it starts.
        self.descriptions: dict[int, str] = {}
        self.modules: dict[int, str] = {}
        #: Where each construct becomes known. `(save)` announces a function before it defines it.
        self._starts: dict[str, int] = {}
        module = "MAIN"
        for form in self._without_commands():
            module = self.modules[form.start] = _take_module(form) or module
            for part in _parts(form):
                self._add(part)
        if TEMPLATE not in self.constructs:
            message = "this is not a whole CLIPS export of rulebridge: it lacks the template `case`"
            raise Refused(None, message, "start from `rulebridge export --to clips`, and edit that")
        self.module = self.modules[self.constructs[TEMPLATE].start]
        self.checksums = self._checksums()
        self.is_whole_base = self.checksums.policy == vocabulary.WHOLE_BASE
        self.is_interactive = "deftemplate question" in self.checksums.helpers
        #: That of a classifier.
        self.policy: Policy = FIRST
        if not self.is_whole_base and OPEN_CASE in self.checksums.helpers:
            self.policy = CLOSEST if self.is_helper("relative-similarity") else VOTE
        #: The slot for the answer.
        self.target = self._target()
        self._check_ending()
        self._check_helpers()

    def _without_commands(self) -> list[Form]:
        kept = self.forms[1:] if self.forms[:1] == [["clear"]] else self.forms[:]
        trials = []
        while kept and _is_trial(kept[-1]):
            trials.append(kept.pop())
        if any(form.head not in _STARTING for form in trials):
            self.source.note(trials[-1].span, "the commands at the end are left out")
        return kept

    def _add(self, form: Form) -> None:
        is_named = form[1:] and is_variable(form[1]) == (form.head == "defglobal")
        if form.head not in _KINDS or not is_named or not isinstance(form[1], str):
            message = "this is neither a rule nor a function, template, global, module or deffacts"
            raise Refused(form.span, message, "check its brackets, or move it to another file")
        key = f"{form.head} {form[1]}"
        if form[2:] and isinstance(form[2], String):
            self.descriptions[form.start] = form[2].text
            del form[2]
        if form.head == "deffunction" and not (form[2:] and isinstance(form[2], Form)):
            raise Refused(form.span, "this function has no list of parameters", "add ()")
        self._starts.setdefault(key, form.start)
        if earlier := self.constructs.pop(key, None):
            if form.head == "defrule" and self.modules[earlier.start] == self.modules[form.start]:
                message = f"{quote(form[1])} is left out, as a later rule of its name replaces it"
                self.source.note(earlier.span, message)
            elif form.head != "deffunction" or len(earlier) > 3:
                raise Refused(form.span, f"{quote(key)} is defined twice", "delete or rename one")
        self.constructs[key] = form

    def own(self, *kinds: str) -> dict[str, Form]:
        """The constructs of these kinds, or of any, that are not a fixed part of the export."""
        fixed = {TEMPLATE, CHECK, CHECKSUMS, *self.checksums.helpers}
        fixed |= {vocabulary.CLASSES} if self.policy is VOTE else set()
        fixed |= {vocabulary.QUESTIONS} if self.is_interactive else set()
        constructs = ((key, form) for key, form in self.constructs.items() if key not in fixed)
        return {key: form for key, form in constructs if form.head in (kinds or _KINDS)}

    def is_helper(self, function: str) -> bool:
        return f"deffunction {function}" in self.checksums.helpers

    def relation(self, fact: Form) -> str:
        """The kind of a fact or a pattern. In a whole base, each known name is one of its own."""
        if self.is_whole_base and fact.head in ("known", "deciding") and fact[1:]:
            return f"{fact.head} {fact[1]}"
        return fact.head

    def slots_of(self, fact: Form) -> dict[str, list[Item]]:
        """An ordered fact or pattern has all its fields under ""."""
        if f"deftemplate {fact.head}" in self.constructs:
            return forms.slots_in(fact[1:])
        return {"": fact[len(self.relation(fact).split(" ")) :]}

    def require(self, key: str, user: Form) -> None:
        """CLIPS reads from the top, and drops a construct that uses what it has not yet read."""
        if key not in self.constructs:
            help = "define it above this, or copy it from an export that has it"
            raise Misfit(f"this needs {quote(key)}, which the file lacks", help)
        if self._starts[key] > user.start:
            raise Misfit(f"this stands above {quote(key)}", "move it down")
        if self.modules[self.constructs[key].start] != self.module == self.modules[user.start]:
            raise Misfit(f"{quote(key)} is in another module", f"move it into {self.module}")

    def _checksums(self) -> Checksums:
        if carried := self.constructs.get(CHECKSUMS):
            return Checksums.read(" ".join(o.text for o in walk(carried) if isinstance(o, String)))
        has = self.constructs.__contains__
        is_scored = has("deffunction is-ahead") or has("deffunction consider")
        policy = (VOTE if has("deffunction no-votes") else CLOSEST) if is_scored else FIRST
        listed, interactive = helpers.LISTED_IN_0_3 in self.source.text, has("deffunction try-rule")
        return helpers.checksums_of_0_3("clips", policy, interactive=interactive, listed=listed)

    def _target(self) -> str:
        """The export's own code names it. Without that, it is the slot that most rules set."""
        for item in walk(self.constructs.get(OPEN_CASE, Form())):
            match item:
                case ["case", ["is-decided", _], [str(slot), *_], *_] if self.is_whole_base:
                    return slot
        keys = (CHECK, vocabulary.CLOSE_CASE, "deffunction try-rule")
        for code in ([self.constructs[key] for key in keys if key in self.constructs], self.forms):
            set_first = (own for call in forms.calls(Form(code), "modify") for own in call[2:3])
            if slots := Counter(own.head for own in set_first if isinstance(own, Form)):
                return slots.most_common(1)[0][0]
        raise Refused(None, "there are no rules here", "check that the file is whole")

    def _check_ending(self) -> None:
        said = {comment.text.strip() for comment in self.comments}
        if vocabulary.PROMISE in said and END not in said:
            end = len(self.source.text.rstrip())
            message = "the file ends without the comment that follows the rules: some may be lost"
            raise Refused(Span(end, end), message, f"check that it is whole, then add `; {END}`")

    def _check_helpers(self) -> None:
        source, checksums = self.source, self.checksums
        found = {key: form for key, form in self.constructs.items() if key in checksums.helpers}
        summed = [
            helpers.Helper(key, vocabulary.helper_checksum(_tokens(form), self.target), form.span)
            for key, form in found.items()
        ]
        # A function is missed only where it is called.
        functions = {key for key in checksums.helpers if key.startswith("deffunction ")}
        helpers.check_helpers(source, checksums, summed, functions)
        if not self.is_whole_base:
            helpers.check_policy(source, checksums, self.policy)
        by_name = {key.partition(" ")[2]: key for key in (TEMPLATE, *checksums.helpers)}
        for form in found.values():
            with at(form):
                for item in walk(form):
                    name = str(item) if forms.is_global(item) else getattr(item, "head", "")
                    if name in by_name and name != self.target:
                        self.require(by_name[name], form)
        if self.module != "MAIN" and vocabulary.FOCUS not in found:
            message = f"the rules fire only once the module {quote(self.module)} has the focus"
            source.caveat(self.constructs[TEMPLATE].span, message)


def _is_trial(form: Form) -> bool:
    inner = [item.head for item in form if isinstance(item, Form)]
    return form.head in _TRIALS and set(inner) <= ({"case"} if form.head == "assert" else set())


def _take_module(form: Form) -> str | None:
    """The module that a construct names, which holds for those below it too."""
    match form:
        case ["defmodule", str(module), *_]:
            return module
        case ["defglobal", str(module), *_] if not is_variable(module):
            return str(form.pop(1))
        case [_, str(name), *_] if "::" in name:
            module, _, form[1] = name.partition("::")
            return module
    return None


def _parts(form: Form) -> list[Form]:
    """A `defglobal` of several variables as one for each."""
    if form.head != "defglobal":
        return [form]
    if len(form) % 3 != 1 or any(sign != "=" for sign in form[2::3]):
        raise Refused(form.span, "cannot read these globals", "write each like ?*limit* = 18")
    return [form.holding("defglobal", *form[at : at + 3]) for at in range(1, len(form), 3)]


def _tokens(form: Form) -> Iterator[str]:
    """As `helper_checksum` takes them. A form may be too deep for recursion."""
    pending: list[Item] = [form]
    while pending:
        item = pending.pop()
        if isinstance(item, Form):
            yield "("
            pending += [")", *reversed(item)]
        else:
            yield f'"{item.text}' if isinstance(item, String) else str(item)
