"""The constructs of a file, sorted into the export's helpers and the code that they run."""

from collections import Counter
from collections.abc import Iterator

from rulebridge._support.diagnostics import Span, listing, quote
from rulebridge.formats.checksums import Checksums
from rulebridge.formats.clips.reader.forms import (
    Form,
    Item,
    String,
    head_of,
    is_variable,
    read_forms,
    walk,
)
from rulebridge.formats.clips.vocabulary import (
    CHECK,
    CHECKSUMS,
    CLASSES,
    END,
    FOCUS,
    OPEN_CASE,
    PROMISE,
    QUESTIONS,
    TEMPLATE,
    WHOLE_BASE,
    helper_checksum,
)
from rulebridge.formats.reading.helpers import (
    LISTED_IN_0_3,
    Helper,
    check_helpers,
    check_policy,
    checksums_of_0_3,
)
from rulebridge.formats.reading.source import Misfit, Source
from rulebridge.model import CLOSEST, FIRST, VOTE, Policy

_KINDS = {
    *("defrule", "deffunction", "deftemplate", "deffacts", "defglobal", "defmodule"),
    *("defclass", "definstances", "defmessage-handler", "defgeneric", "defmethod"),
}
#: One name may have several of these.
_REPEATABLE = {"defmessage-handler", "defmethod"}
#: Commands that may end a batch file. They try the rules out, and leave them as they are.
_TRIALS = {
    *("reset", "run", "facts", "agenda", "rules", "watch", "unwatch", "printout", "exit"),
    *("assert", "set-strategy", "set-current-module", "main", "consultation"),
}
_STARTING = {"main", "set-current-module"}


class Program:
    """Making one checks that the file is a whole export, with its helpers as they were."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.forms, self.comments = read_forms(source)
        #: By kind and name, like "deffunction day".
        self.constructs: dict[str, Form] = {}
        #: The string that may follow a construct's name.
        self.descriptions: dict[str, str] = {}
        #: Where each construct becomes known. `(save)` announces a function before it defines it.
        self._starts: dict[str, int] = {}
        #: The module of each construct, by where it starts.
        self._modules: dict[int, str] = {}
        self._gather(self._without_commands())
        if TEMPLATE not in self.constructs:
            raise source.error(
                None,
                "this is not a whole CLIPS export of rulebridge, as it lacks the template `case`",
                "start from `rulebridge export --to clips`, and edit the rules in that file",
            )
        self.checksums = self._checksums()
        self.is_whole_base = self.checksums.policy == WHOLE_BASE
        #: The slot for the answer.
        self.target = self._target()
        self._check_helpers()

    def _without_commands(self) -> list[Form]:
        forms = self.forms[1:] if self.forms[:1] == [["clear"]] else self.forms[:]
        trials = []
        while forms and _is_trial(forms[-1]):
            trials.append(forms.pop())
        if any(form.head not in _STARTING for form in trials):
            self.source.note(trials[-1].span, "the commands at the end are left out")
        return forms

    def _gather(self, forms: list[Form]) -> None:
        module, replaced = "MAIN", []
        for whole in forms:
            module = self._modules[whole.start] = _take_module(whole) or module
            for form in _parts(whole):
                key = self._key(form)
                self._starts.setdefault(key, form.start)
                earlier = self.constructs.pop(key, None)
                if earlier and self._modules[earlier.start] != module:
                    message = f"{quote(key)} is defined in two modules"
                    raise self.source.error(form.span, message, "rename one, or split the file")
                if earlier and form.head == "defrule":
                    replaced.append(earlier)
                elif earlier and form.head not in _REPEATABLE and not _is_announcement(earlier):
                    message = f"{quote(key)} is defined twice"
                    raise self.source.error(form.span, message, "delete one")
                self.constructs[key] = form
        if replaced:
            names = listing((quote(form[1]) for form in replaced), 5)
            message = f"left out, as a later rule of its name replaces it ({names})"
            self.source.note(replaced[0].span, message)

    def _key(self, form: Form) -> str:
        """It also takes a construct's description out of `form`."""
        match form:
            case [str(kind), str(name), *rest] if kind in _KINDS:
                key = f"{kind} {name}"
                self.descriptions.pop(key, None)
                if rest and isinstance(rest[0], String):
                    self.descriptions[key] = rest[0].text
                    del form[2]
                if is_variable(name) == (kind == "defglobal"):
                    return key
        raise self.source.error(
            form.span,
            "this is neither a rule nor another construct",
            "check its brackets and its name. If it is a command, move it to a file of its own",
        )

    def own(self, *kinds: str) -> dict[str, Form]:
        """The constructs of these kinds, or of any, that are not a fixed part of the export."""
        fixed = {TEMPLATE, CHECK, CHECKSUMS, *self.checksums.helpers}
        fixed |= {CLASSES} if self.policy is VOTE else set()
        fixed |= {QUESTIONS} if self.is_interactive else set()
        return {
            key: form
            for key, form in self.constructs.items()
            if key not in fixed and form.head in (kinds or _KINDS)
        }

    def is_helper(self, function: str) -> bool:
        return f"deffunction {function}" in self.checksums.helpers

    @property
    def module(self) -> str:
        return self._modules[self.constructs[TEMPLATE].start]

    def is_elsewhere(self, form: Form) -> bool:
        return self._modules[form.start] != self.module

    @property
    def is_interactive(self) -> bool:
        return "deftemplate question" in self.checksums.helpers

    @property
    def policy(self) -> Policy:
        """That of a classifier."""
        marks = {"deffunction vote": VOTE, "deffunction relative-similarity": CLOSEST}
        is_scored = not self.is_whole_base and OPEN_CASE in self.checksums.helpers
        return next((marks[k] for k in marks if is_scored and k in self.checksums.helpers), FIRST)

    def _checksums(self) -> Checksums:
        if carried := self.constructs.get(CHECKSUMS):
            lines = [item.text for item in walk(carried) if isinstance(item, String)]
            return Checksums.read(" ".join(lines))
        has = self.constructs.__contains__
        is_scored = has("deffunction is-ahead") or has("deffunction consider")
        policy = (VOTE if has("deffunction no-votes") else CLOSEST) if is_scored else FIRST
        listed = LISTED_IN_0_3 in self.source.text
        interactive = has("deffunction try-rule")
        return checksums_of_0_3("clips", policy, interactive=interactive, listed=listed)

    def _target(self) -> str:
        """The export's own code names it. Without that, it is the slot that most rules set."""
        if self.is_whole_base:
            for item in walk(self.constructs.get(OPEN_CASE, Form())):
                match item:
                    case ["case", ["is-decided", _], [str(slot), *_], *_]:
                        return slot
        own = (CHECK, "defrule close-case", "deffunction try-rule")
        for forms in ([self.constructs[key] for key in own if key in self.constructs], self.forms):
            slots = Counter[str]()
            for item in (item for form in forms for item in walk(form)):
                match item:
                    case ["modify", _, [str(slot), _], *_]:
                        slots[slot] += 1
            if slots:
                return slots.most_common(1)[0][0]
        raise self.source.error(None, "there are no rules here", "check that the file is whole")

    def _check_helpers(self) -> None:
        source, checksums = self.source, self.checksums
        said = {comment.text.strip() for comment in self.comments}
        if PROMISE in said and END not in said:
            end = len(source.text.rstrip())
            raise source.error(
                Span(end, end),
                "the file ends without the comment that follows the rules, so some may be lost",
                f"check that it is whole, and then add the line `; {END}`",
            )
        forms = {key: form for key, form in self.constructs.items() if key in checksums.helpers}
        helpers = [
            Helper(key, helper_checksum(_tokens(form), self.target), form.span)
            for key, form in forms.items()
        ]
        # A function is missed only where it is called.
        functions = {key for key in checksums.helpers if key.startswith("deffunction ")}
        check_helpers(source, checksums, helpers, functions)
        if not self.is_whole_base:
            check_policy(source, checksums, self.policy)
        by_name = {key.partition(" ")[2]: key for key in (TEMPLATE, *checksums.helpers)}
        for form in forms.values():
            with source.at(form.span):
                for item in walk(form):
                    name = item if isinstance(item, str) and is_variable(item) else head_of(item)
                    if name in by_name and name != self.target:
                        self.require(by_name[name], form)
        if self.module != "MAIN" and FOCUS not in forms:
            message = f"the rules fire only once the module {quote(self.module)} has the focus"
            source.caveat(self.constructs[TEMPLATE].span, message)

    def require(self, key: str, user: Form) -> None:
        """CLIPS reads from the top, and drops a construct that uses what it has not yet read."""
        if key not in self.constructs:
            help = "define it above this, or copy it from an export that has it"
            raise Misfit(f"this needs {quote(key)}, which the file lacks", help)
        if self._starts[key] > user.start:
            raise Misfit(f"this stands above {quote(key)}", "move it down")
        if self.is_elsewhere(self.constructs[key]) and not self.is_elsewhere(user):
            raise Misfit(f"{quote(key)} is in another module", f"move it into {self.module}")


def _is_trial(form: Form) -> bool:
    if form.head == "assert":
        return all(head_of(fact) == "case" for fact in form[1:])
    return form.head in _TRIALS and not any(isinstance(item, Form) for item in form)


def _is_announcement(form: Form) -> bool:
    return form.head == "deffunction" and len(form) <= 3


def _take_module(form: Form) -> str | None:
    """The module that a construct names, which holds for those below it too."""
    match form:
        case ["defmodule", str(module), *_]:
            return module
        case ["defglobal", str(module), *_] if not is_variable(module):
            del form[1]
            return module
        case [_, str(name), *_] if "::" in name:
            module, _, form[1] = name.partition("::")
            return module
    return None


def _parts(form: Form) -> list[Form]:
    """A `defglobal` of several variables as one for each."""
    if form.head != "defglobal":
        return [form]
    parts = [Form(["defglobal", *form[first : first + 3]]) for first in range(1, len(form), 3)]
    for part in parts:
        part.start, part.end = form.start, form.end
    return parts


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
