"""The clauses of a file, sorted into the helpers of the export and what the user may write."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import TypeVar

from rulebridge._support.diagnostics import RulebridgeError, Span, quote
from rulebridge.formats.checksums import Checksums
from rulebridge.formats.prolog.reader import effects
from rulebridge.formats.prolog.reader.terms import (
    LIST,
    Compound,
    Term,
    Variable,
    operands,
    read_clauses,
    subterms,
)
from rulebridge.formats.prolog.reader.values import is_atom
from rulebridge.formats.prolog.vocabulary import (
    CHAIN,
    CHECKSUMS,
    EDITABLE,
    RULES,
    TOKEN,
    VOTING,
    helper_checksum,
    normal_form,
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

T = TypeVar("T")

#: The test around the rules of a large file, which both Prologs load all the same.
_LARGE = normal_form(TOKEN.findall(r":- if(\+ current_prolog_flag(dialect, gprolog))."))
#: The directives that name predicates without calling them.
_DECLARING = {"module", "dynamic", "discontiguous", "multifile"}
_ENTRY_POINTS = ("classify/3", "classify/2")
_FURTHER_RESULT = (
    "a further result of decide/3 is left out. It changes no class; to keep it, give the rules an "
    "`output` line"
)
#: The facts of the export that no answer depends on.
_INFORMATIVE = {CHECKSUMS, "output/2", "source_text/2"}


@dataclass(frozen=True, eq=False)
class Entry:
    """A clause, or a directive, whose head is its goal."""

    head: Compound
    goals: list[Term]
    span: Span
    #: `:-`, `-->` or `=>`, or `:` if the head names a module.
    neck: str
    #: The open `:- if` directives, as `helper_checksum` takes them.
    guards: tuple[str, ...]
    #: Whether another predicate stands between it and an earlier clause of its own.
    is_apart: bool = False


class Program:
    def __init__(self, source: Source) -> None:
        self.source = source
        clauses, self.comments = read_clauses(source)
        self.spans = [span for _, span in clauses]
        #: The clauses of each predicate that is no helper.
        self.entries: dict[str, list[Entry]] = {}
        #: The predicates that are declared dynamic or discontiguous.
        self.declared: set[str] = set()
        #: The predicates that the reader has come to.
        self.used: set[str] = set()
        self._directives: list[Entry] = []
        #: The clauses of unit tests, which no rule can call.
        self._tests: list[Entry] = []
        #: The goals of `:- if` and `:- elif`.
        self._guard_goals: list[Term] = []
        self._is_large = False
        self._helpers: set[str] = set()
        self._sort(clauses)
        prefixes = [
            own.removesuffix("row_case/2") for own in self.entries if own.endswith("row_case/2")
        ]
        #: What `--name` has put before each predicate of the export.
        self.prefix = min(prefixes, key=len, default="")
        #: The policy of a classifier. A whole rule base has none.
        self.policy, self.checksums = self._recognised()
        #: The predicate that holds the rules of a classifier.
        self.rules = self._rule_predicate(self.policy) if self.policy else ""
        #: A clause of classify/2 or /3, if those must be read like the user's own code.
        self.edited_entry = self._edited_entry() if self.policy is FIRST else None
        self._take_helpers()
        self._changed = self._changes()
        self._indexes: dict[str, dict[str, list[Entry]] | None] = {}

    def _sort(self, clauses: Iterable[tuple[Term, Span]]) -> None:
        guards: list[str] = []
        last, in_tests = None, False
        neck: str
        for term, span in clauses:
            match term:
                case Compound(":-" | "?-", (Compound() as goal,)):
                    if self._is_guard(goal, span, guards):
                        last = None if goal.name == "endif" else last
                    elif goal.name == "end_tests":
                        in_tests = False
                    else:
                        self._directives.append(Entry(goal, [goal], span, ":-", tuple(guards)))
                        in_tests |= goal.name == "begin_tests"
                    continue
                case Compound(":-" | "-->" | "=>" as neck, (Compound() as head, body)):
                    goals = list(operands(body, ","))
                case Compound():
                    neck, head, goals = ":-", term, []
                case _:
                    raise self.source.error(span, "this is no clause", "delete it", "syntax")
            match head:
                case Compound(",", (Compound() as head, _)) if neck != ":-":
                    pass
                case Compound(":", (_, Compound() as head)):
                    neck = ":"
            name = head.indicator
            is_apart = name in self.entries and name != last
            entry = Entry(head, goals, span, neck, tuple(guards), is_apart)
            (self._tests if in_tests else self.entries.setdefault(name, [])).append(entry)
            last = name
        if guards:
            help = "check that it is whole, or add `:- endif.`"
            raise self.source.error(self.spans[-1], "the file ends inside an `:- if`", help)

    def _is_guard(self, goal: Compound, span: Span, guards: list[str]) -> bool:
        """Follow a directive of conditional compilation, if this is one."""
        if goal.indicator == "if/1":
            guards.append(self._code(span))
            self._is_large |= guards[-1] == _LARGE
        elif goal.indicator in ("else/0", "elif/1") and guards:
            guards[-1] += self._code(span)
        elif goal.indicator == "endif/0" and guards:
            guards.pop()
        else:
            return False
        self._guard_goals += goal.args
        return True

    def _code(self, span: Span) -> str:
        return normal_form(TOKEN.findall(self.source.text, span.start, span.end))

    def _recognised(self) -> tuple[Policy | None, Checksums]:
        defined = {own.removeprefix(self.prefix) for own in self.entries}
        carried = self.entries.get(self.prefix + CHECKSUMS)
        if not defined & {"classify/2", "classify/3"} or ("run_steps/3" in defined and not carried):
            lacking = CHECKSUMS if "run_steps/3" in defined else "classify/2"
            raise self.source.error(
                None,
                f"this is not a whole Prolog export of rulebridge, as it lacks {lacking}",
                "start from `rulebridge export --to prolog`, and edit the rules in that file",
            )
        marks = {"election/3": VOTE, "like/3": CLOSEST}
        if not carried:
            policy = next((marks[name] for name in marks if name in defined), FIRST)
            return policy, checksums_of_0_3(
                "prolog",
                policy,
                interactive="consultation/0" in defined
                or ("target/1" in defined and "decide/3" not in defined),
                large=self._is_large,
                listed=LISTED_IN_0_3 in self.source.text,
            )
        (lines,) = carried[0].head.args
        words = [line.name for line in getattr(lines, "args", ()) if isinstance(line, Compound)]
        checksums = Checksums.read(" ".join(words))
        if checksums.policy == CHAIN and "run_steps/3" in defined:
            return None, checksums
        policy = next(
            (marks[own] for own in marks if self.prefix + own in checksums.helpers), FIRST
        )
        check_policy(self.source, checksums, policy)
        return policy, checksums

    def _rule_predicate(self, policy: Policy) -> str:
        """Under `first`, the user may have given every rule further arguments."""
        usual = self.prefix + RULES[policy]
        functor = usual.removesuffix("/3")
        wider = [own for arity in range(4, 10) if (own := f"{functor}/{arity}") in self.entries]
        if policy is not FIRST or len(wider) != 1:
            return usual
        match self.entries.get(usual, []):
            case []:
                return wider[0]
            case [Entry(head, [Compound() as goal])] if goal.indicator == wider[0]:
                # One clause may stay, which only passes a call on.
                is_general = all(isinstance(own, Variable) for own in goal.args)
                return wider[0] if is_general and goal.args[:3] == head.args else usual
        return usual

    def _edited_entry(self) -> Helper | None:
        for name in (self.prefix + own for own in _ENTRY_POINTS):
            entries = self.entries.get(name, [])
            found = [self._as_helper(name, entry).checksum for entry in entries]
            is_edited = found != list(self.checksums.helpers.get(name, ()))
            if entries and (is_edited or self.rules != self.prefix + RULES[FIRST]):
                return self._as_helper(name, entries[0])
        return None

    def _as_helper(self, name: str, entry: Entry) -> Helper:
        return Helper(name, helper_checksum(entry.guards, self._code(entry.span)), entry.span)

    def _take_helpers(self) -> None:
        """Set the helpers aside, once they have proved to be ours."""
        expected, found = self.checksums.helpers, []
        edited = {self.prefix + own for own in _ENTRY_POINTS if self.edited_entry}
        for name in [name for name in self.entries if name in expected and name not in edited]:
            entries = self.entries.pop(name)
            if self.policy and name == self.prefix + "decide/3":
                for further in [own for own in entries if is_atom(own.head.args[1])]:
                    entries.remove(further)
                    self.source.caveat(further.span, _FURTHER_RESULT)
            found += [self._as_helper(name, entry) for entry in entries]
        for entry in list(self._directives):
            name = f":- {entry.head.name}"
            if (
                name in expected
                and (own := self._as_helper(name, entry)).checksum in expected[name]
            ):
                self._directives.remove(entry)
                found.append(own)
        spare = ["number_in/2", "at_least/2", *(["decide/3"] if self.policy else [])]
        optional = {self.prefix + own for own in spare} | edited
        check_helpers(self.source, self.checksums, found, optional)
        self._helpers = {own.name for own in found}

    def _changes(self) -> dict[str, Span]:
        """The predicates whose clauses the user's code may change, each with such a place."""
        changed: dict[str, Span] = {}
        for entry in self._directives:
            with self.source.at(entry.span):
                effects.refuse_directive(entry.head)
                if entry.head.name in ("dynamic", "discontiguous"):
                    self.declared.update(effects.indicators(entry.head.args))
        for name, place in effects.changed_by(self.source, self._running()):
            changed.setdefault(name, place)
            if name in self._helpers:
                raise self._changing(name, place)
        return changed

    def _running(self) -> list[Term]:
        """The goals that may run as the file loads or as the rules are tried.

        Any mention of a predicate's name counts as a call.
        """
        bodies: dict[str, list[Term]] = defaultdict(list)
        for entry in (entry for entries in self.entries.values() for entry in entries):
            bodies[entry.head.name] += [*entry.head.args, *entry.goals]
        for entry in self._tests:
            bodies["run_tests"] += [*entry.head.args, *entry.goals]
        running = [*self._guard_goals]
        running += (own.head for own in self._directives if own.head.name not in _DECLARING)
        for indicator in sorted({*EDITABLE, *_ENTRY_POINTS}):
            running += bodies.pop(self.prefix + indicator.partition("/")[0], ())
        for goal in running:
            for part in subterms(goal):
                if isinstance(part, Compound):
                    running += bodies.pop(part.name, ())
        return running

    def helper(self, indicator: str) -> str | None:
        """The name without its prefix, if this is a helper of the export."""
        return indicator.removeprefix(self.prefix) if indicator in self._helpers else None

    def facts(self, indicator: str, read: Callable[..., T]) -> Iterator[tuple[T, Span]]:
        """What `read` makes of the arguments of each fact of one of the export's declarations."""
        for entry in self.loaded(self.prefix + indicator):
            with self.source.at(entry.span):
                if entry.goals:
                    help = "take away the `:-` and its goals"
                    raise Misfit(f"{indicator} must be a plain fact", help)
                yield read(*entry.head.args), entry.span

    def clauses(self, indicator: str, arguments: Sequence[Term] = ()) -> Sequence[Entry]:
        """Those that a goal may match."""
        if indicator not in self.entries:
            if indicator not in self.declared:
                raise self._undefined(indicator)
            message = f"{quote(indicator)} is dynamic and has no clause, so it is read as failing"
            self.source.caveat(None, message)
        if indicator not in self._indexes:
            self._indexes[indicator] = _by_first_atom(self.loaded(indicator))
        index = self._indexes[indicator]
        if index and isinstance(first := arguments[0] if arguments else 0, Compound):
            return index.get(first.name, ())
        return self.entries.get(indicator, ())

    def loaded(self, indicator: str) -> Sequence[Entry]:
        """The clauses of a predicate, which must be the same whenever it is called."""
        self.used.add(indicator)
        if indicator in self._changed:
            raise self._changing(indicator, self._changed[indicator])
        for entry in (entries := self.entries.get(indicator, ())):
            if entry.guards not in ((), (_LARGE,)):
                message = "whether this clause is loaded depends on an `:- if`"
                raise self.source.error(entry.span, message, "move it to the others of its kind")
            if entry.neck != ":-":
                message = f"cannot read a clause with {quote(entry.neck)} that the rules use"
                raise self.source.error(entry.span, message, "write it as Head :- Goals")
        return entries

    def _changing(self, indicator: str, place: Span) -> RulebridgeError:
        message = f"this can change {quote(indicator)} while the program runs, and rules use that"
        return self.source.error(place, message, "write the clauses into the file, and delete this")

    def _undefined(self, indicator: str) -> Misfit:
        name = quote(indicator.lstrip(LIST[0]))
        if self.helper(indicator):
            return Misfit(f"a rule cannot call the helper {name}", "use value/3")
        close = get_close_matches(indicator, [*self.entries, *self._helpers], 1, cutoff=0.8)
        return Misfit(
            f"cannot read the goal {name}: it is not defined here, and rules have nothing like it",
            f"did you mean {quote(close[0])}?" if close else "write it with tests and arithmetic",
        )

    def refuse_redefinitions(self, builtins: Container[str]) -> None:
        for name in self.entries:
            with self.source.at(self.entries[name][0].span):
                effects.refuse_redefinition(name, builtins)

    def report_unused(self) -> None:
        """Tell of the code that the rules do not come to, and of what engines may leave out."""
        source = self.source
        for name, entries in self.entries.items():
            own = name.removeprefix(self.prefix)
            apart = next((entry for entry in entries if entry.is_apart), None)
            if name in self.used and apart and name not in self.declared:
                source.caveat(
                    apart.span,
                    f"this clause stands apart from the others of {name}. It is read as in "
                    "SWI-Prolog; GNU Prolog may ignore it",
                )
            if name in self.used:
                continue
            if self.policy and _looks_like_rule(own):
                message = f"this file decides by {self.rules}, and never calls {name}"
                help = "write the clause like the other rules, or delete it"
                raise source.error(entries[0].span, message, help)
            if self.prefix + own != name or own not in _INFORMATIVE:
                source.note(entries[0].span, f"{quote(name)} is passed over, as no rule uses it")
        for entry in self._directives:
            if entry.head.name == "begin_tests":
                source.note(entry.span, "these unit tests are passed over")
            elif not self._is_ours(entry):
                source.note(entry.span, "this directive is passed over, as it changes no answer")

    def _is_ours(self, directive: Entry) -> bool:
        """A dialogue, or a large file, declares the predicates that it reads or asserts."""
        if directive.head.name != "dynamic":
            return directive.head.name == "encoding"
        names = {own.removeprefix(self.prefix) for own in effects.indicators(directive.head.args)}
        return names <= EDITABLE or (
            not self.policy and bool(self.helper(self.prefix + "consultation/0"))
        )


def _looks_like_rule(indicator: str) -> bool:
    """Whether it was meant to take part in the decision, and is misspelt or misplaced."""
    name, _, arity = indicator.rpartition("/")
    if int(arity) < 3:
        return indicator in VOTING
    rules = [own.rpartition("/")[0] for own in RULES.values()]
    return not name[:1].isalpha() or bool(get_close_matches(name, rules, cutoff=0.9))


def _by_first_atom(entries: Sequence[Entry]) -> dict[str, list[Entry]] | None:
    """An index for a table whose first column has atoms."""
    index: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        first = entry.head.args[0] if entry.head.args else 0
        if not isinstance(first, Compound) or first.args:
            return None
        index[first.name].append(entry)
    return index
