"""The constructs of a file, sorted into its rule base and the helpers that run it."""

from collections.abc import Iterator

from rulebridge._support.diagnostics import Span, listing, quote
from rulebridge.formats.checksums import Checksums
from rulebridge.formats.clips.reader.forms import (
    Form,
    Item,
    String,
    is_variable,
    read_forms,
    walk,
)
from rulebridge.formats.clips.vocabulary import (
    CHECK,
    CHECKSUMS,
    END,
    PROMISE,
    TEMPLATE,
    helper_checksum,
    is_helper,
)
from rulebridge.formats.reading.helpers import (
    LISTED_IN_0_3,
    Helper,
    check_helpers,
    check_policy,
    checksums_of_0_3,
)
from rulebridge.formats.reading.source import Source
from rulebridge.model import CLOSEST, FIRST, VOTE, Policy

_KINDS = {"defrule", "deffunction", "deftemplate", "deffacts", "defglobal"}
#: An export has these only if some attribute has their type.
_OPTIONAL = {
    f"deffunction {name}"
    for name in ("is-boolean", "is-date", "day", "consists-of", "is-calendar-day")
}


class Program:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.forms, self.comments = read_forms(source)
        self._refuse_unreadable_exports()
        if self.forms[-1:] == [["main"]]:
            del self.forms[-1]
        #: By kind and name, like "deffunction day".
        self.constructs: dict[str, Form] = {}
        #: The string that may follow a construct's name.
        self.descriptions: dict[str, str] = {}
        #: Rules that a later one of the same name replaces.
        self._replaced: list[Form] = []
        #: Where each construct becomes known. `(save)` announces a function before it defines it.
        self._starts: dict[str, int] = {}
        for form in (part for whole in self.forms for part in _parts(whole)):
            key = self._key(form)
            self._starts.setdefault(key, form.start)
            earlier = self.constructs.pop(key, None)
            if earlier and form.head == "defrule":
                self._replaced.append(earlier)
            elif earlier and (form.head != "deffunction" or len(earlier) > 3):
                raise source.error(form.span, f"{quote(key)} is defined twice", "delete one")
            self.constructs[key] = form

    def _refuse_unreadable_exports(self) -> None:
        for form in self.forms:
            if form[:2] == ["deffunction", "close-decision"]:
                raise self.source.error(
                    None,
                    "this is the export of a whole rule base, which cannot be imported",
                    "make the change in the `.rules` file and export it again; "
                    "`verify --file` can check this one",
                )
        for form in self.forms:
            if form.head == "defmodule":
                raise self.source.error(
                    form.span,
                    "a file with a module, such as an export with `--name`, cannot be imported",
                    "export without `--name` to edit the rules in CLIPS",
                )

    def _key(self, form: Form) -> str:
        """It also takes a construct's module and description out of `form`."""
        match form:
            case [str(kind), str(name), *rest] if kind in _KINDS:
                form[1] = name = name.removeprefix("MAIN::")
                key = f"{kind} {name}"
                self.descriptions.pop(key, None)
                if rest and isinstance(rest[0], String):
                    self.descriptions[key] = rest[0].text
                    del form[2]
                if "::" not in name and is_variable(name) == (kind == "defglobal"):
                    return key
        raise self.source.error(
            form.span,
            "this is neither a rule nor a part of rulebridge's export",
            "check its brackets and its name, or move it to a file of its own",
        )

    @property
    def rules(self) -> list[Form]:
        return [
            form
            for key, form in self.constructs.items()
            if form.head == "defrule" and key != CHECK and not is_helper(key)
        ]

    @property
    def policy(self) -> Policy:
        marks = {"deffunction vote": VOTE, "deffunction relative-similarity": CLOSEST}
        return next((marks[key] for key in marks if key in self.constructs), FIRST)

    def target(self) -> str:
        """The slot that the file fills."""
        if TEMPLATE not in self.constructs:
            raise self.source.error(
                None,
                "this is not a whole CLIPS export of rulebridge, as it lacks the template `case`",
                "start from `rulebridge export --to clips`, and edit the rules in that file",
            )
        for item in (item for form in self.constructs.values() for item in walk(form)):
            match item:
                case ["modify", _, [str(slot), _]]:
                    return slot
        raise self.source.error(None, "there are no rules here", "check that the file is whole")

    def checked(self, target: str) -> Checksums:
        """The checksums of the export's own code, once the helpers have proved to have them."""
        said = {comment.text.strip() for comment in self.comments}
        if PROMISE in said and END not in said:
            end = len(self.source.text.rstrip())
            raise self.source.error(
                Span(end, end),
                "the file ends without the comment that follows the rules, so some may be lost",
                f"check that it is whole, and then add the line `; {END}`",
            )
        checksums = self._checksums()
        forms = {key: form for key, form in self.constructs.items() if is_helper(key)}
        helpers = [
            Helper(key, helper_checksum(_tokens(form), target), form.span)
            for key, form in forms.items()
        ]
        check_helpers(self.source, checksums, helpers, _OPTIONAL)
        check_policy(self.source, checksums, self.policy)
        by_name = {key.partition(" ")[2]: key for key in (TEMPLATE, *checksums.helpers)}
        for form in forms.values():
            for item in walk(form):
                if isinstance(item, str) and item in by_name and item != target:
                    self.require(by_name[item], form)
        if self._replaced:
            names = listing((quote(form[1]) for form in self._replaced), 5)
            message = f"left out, as a later rule of its name replaces it ({names})"
            self.source.note(self._replaced[0].span, message)
        return checksums

    def _checksums(self) -> Checksums:
        if carried := self.constructs.get(CHECKSUMS):
            lines = [item.text for item in walk(carried) if isinstance(item, String)]
            return Checksums.read(" ".join(lines))
        interactive = "deftemplate question" in self.constructs
        listed = LISTED_IN_0_3 in self.source.text
        return checksums_of_0_3("clips", self.policy, interactive=interactive, listed=listed)

    def require(self, key: str, user: Form) -> None:
        """CLIPS reads from the top, and drops a construct that uses what it has not yet read."""
        if key not in self.constructs:
            message = f"this needs {quote(key)}, which the file lacks"
            raise self.source.error(user.span, message, "copy it from an export that has it")
        if self._starts[key] > user.start:
            raise self.source.error(user.span, f"this stands above {quote(key)}", "move it down")


def _parts(form: Form) -> list[Form]:
    """A `defglobal` of several variables as one for each."""
    items = form[2 if form[1:2] == ["MAIN"] else 1 :]
    if form.head != "defglobal" or not items:
        return [form]
    parts = [Form(["defglobal", *items[first : first + 3]]) for first in range(0, len(items), 3)]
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
