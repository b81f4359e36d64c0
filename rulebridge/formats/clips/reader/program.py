"""The constructs of a file, sorted into its rule base and the helpers that run it."""

from functools import lru_cache

from rulebridge._support.diagnostics import Span, listing, quote
from rulebridge.formats.clips.reader.forms import Form, String, is_variable, read_forms, shape, walk
from rulebridge.formats.clips.vocabulary import END, PROMISE, name_of
from rulebridge.formats.clips.writer import export_clips
from rulebridge.formats.reading.expert.helpers import Definition, Stock, sample
from rulebridge.formats.reading.expert.remarks import wording
from rulebridge.formats.reading.source import Source
from rulebridge.formats.writing.dialogue import LISTED_WORDS
from rulebridge.model import CLOSEST, FIRST, VOTE, Kind, Policy

#: What the user may edit besides the rules.
TEMPLATE, QUESTIONS = "deftemplate case", "deffacts questions"
CHECK, CLASSES = "defrule check-types", "defglobal ?*classes*"
_OUR_RULES = {"defrule open-case", "defrule close-case", CHECK}
_KINDS = {"defrule", "deffunction", "deftemplate", "deffacts", "defglobal"}


class Program:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.forms, self.comments = read_forms(source)
        if self.forms[-1:] == [["main"]]:
            del self.forms[-1]
        #: By kind and name, like "deffunction day".
        self.constructs: dict[str, Form] = {}
        #: The string that may follow a construct's name.
        self.descriptions: dict[str, str] = {}
        self._replaced: list[Form] = []
        #: Where each becomes known. `(save)` announces a function before it defines it.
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

    def _key(self, form: Form) -> str:
        """It also takes a construct's module and description out of `form`."""
        match form:
            case [str(kind), str(name), *rest] if kind in _KINDS:
                form[1] = name = name.removeprefix("MAIN::")
                self.descriptions.pop(key := f"{kind} {name}", None)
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
            if form.head == "defrule" and key not in _OUR_RULES
        ]

    @property
    def helpers(self) -> list[Definition]:
        return [
            Definition(key, shape(form), form.span)
            for key, form in self.constructs.items()
            if key not in (TEMPLATE, QUESTIONS, CHECK, CLASSES)
            and (form.head != "defrule" or key in _OUR_RULES)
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

    def checked(self, target: str) -> Stock:
        """What a fresh export holds, once the helpers here have proved to be the same."""
        said = {comment.text.strip() for comment in self.comments}
        if PROMISE in said and END not in said:
            raise self.source.error(
                Span(end := len(self.source.text.rstrip()), end),
                "the file ends without the comment that follows the rules, so some may be lost",
                f"check that it is whole, and then add the line `; {END}`",
            )
        marks = {"deffunction is-boolean": Kind.BOOLEAN, "deffunction is-date": Kind.DATE}
        stock = _stock(
            self.policy,
            "deftemplate question" in self.constructs,
            LISTED_WORDS in self.source.text,
            target,
            tuple(kind for key, kind in marks.items() if key in self.constructs),
        )
        stock.check(self.source, self.helpers)
        order = [TEMPLATE, *(definition.name for definition in stock.definitions)]
        for place, key in enumerate(order[1:], start=1):
            words = {item for item in walk(self.constructs[key]) if isinstance(item, str)}
            for used in (earlier for earlier in order[:place] if earlier.split()[1] in words):
                self.require(used, self.constructs[key])
        if self._replaced:
            names = listing((quote(form[1]) for form in self._replaced), 5)
            message = f"left out, as a later rule of its name replaces it ({names})"
            self.source.note(self._replaced[0].span, message)
        return stock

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


@lru_cache(maxsize=16)
def _stock(
    policy: Policy, interactive: bool, listed_words: bool, target: str, kinds: tuple[Kind, ...]
) -> Stock:
    """`target` is the symbol of the slot that the file fills."""
    name = name_of(target.removesuffix("%"))
    model = sample(policy, listed_words, name, kinds, is_input_too=target.endswith("%"))
    program = Program(Source("export", export_clips(model, interactive=interactive)))
    # A file that starts by itself differs in its opening comments, and may have lost its last line.
    opening = export_clips(model, start=interactive).partition("(deftemplate")[0]
    _, comments = read_forms(Source("export", opening))
    return Stock(tuple(program.helpers), wording([*program.comments, *comments]))
