"""The clauses of a file, sorted into its rule base and the helpers that run it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from rulebridge._support.diagnostics import Span
from rulebridge.formats.prolog.reader.terms import (
    LIST,
    Compound,
    Term,
    operands,
    read_clauses,
    shape,
)
from rulebridge.formats.prolog.writer import render_prolog
from rulebridge.formats.reading.expert.helpers import Definition, Stock, sample
from rulebridge.formats.reading.expert.remarks import wording
from rulebridge.formats.reading.source import Source
from rulebridge.formats.writing.dialogue import LISTED_WORDS
from rulebridge.model import CLOSEST, FIRST, VOTE, Policy

RULES = {
    FIRST: "decision_rule/3",
    VOTE: "voting_rule/4",
    CLOSEST: "graded_rule/4",
}
_DECLARATIONS = {"attribute_type/2", "tested_attributes/1", "target/1", "listed_values/2"}
_VOTING = {"declared_class/1", "default_class/1"}
_EDITABLE = {*RULES.values(), *_DECLARATIONS, *_VOTING}
#: The test around the rules of a large file, which both Prologs load all the same.
_LARGE = (("\\+", 1), ("current_prolog_flag", 2), ("dialect", 0), ("gprolog", 0))


@dataclass(frozen=True)
class Entry:
    """A clause that the user may edit."""

    head: Compound
    goals: list[Term]
    span: Span


class Program:
    def __init__(self, source: Source) -> None:
        self.source = source
        clauses, self.comments = read_clauses(source)
        self.spans = [clause.span for clause in clauses]
        self.entries: dict[str, list[Entry]] = defaultdict(list)
        self.helpers: list[Definition] = []
        #: The predicates that are declared dynamic or discontiguous.
        self.declared: set[str] = set()
        self._is_large = False
        #: The open `:- if` directives, and whether each has reached its `:- else`.
        self._guards: list[tuple[object, bool]] = []
        self._last: str | None = None
        self._strays: list[Entry] = []
        for term, span in clauses:
            match term:
                case Compound(":-", (Compound() as goal,)):
                    self._directive(goal, span)
                case Compound(":-" | "-->", (Compound() as head, body)):
                    self._clause(term, Entry(head, list(operands(body, ",")), span))
                case Compound():
                    self._clause(term, Entry(term, [], span))
                case _:
                    raise source.error(span, "this is no clause", "delete it", "syntax")
        if self._guards:
            message = "the file ends inside an `:- if`"
            raise source.error(
                self.spans[-1], message, "check that it is whole, or add `:- endif.`"
            )

    def _clause(self, term: Compound, entry: Entry) -> None:
        name = entry.head.indicator
        if name not in _EDITABLE or term.name == "-->":
            self.helpers.append(Definition(name, (*self._guards, shape(term)), entry.span))
        elif self._guards not in ([], [(_LARGE, False)]):
            message = "whether this clause is loaded depends on an `:- if`"
            raise self.source.error(entry.span, message, "move it to the others of its kind")
        else:
            if self.entries[name] and self._last != name:
                self._strays.append(entry)
            self.entries[name].append(entry)
        self._last = name

    def _directive(self, goal: Compound, span: Span) -> None:
        match goal.name, goal.args:
            case "if", (test,):
                self._guards.append((shape(test), False))
                self._is_large |= shape(test) == _LARGE
            case "else", () if self._guards and not self._guards[-1][1]:
                self._guards[-1] = (self._guards[-1][0], True)
            case "endif", () if self._guards:
                self._guards.pop()
                self._last = None
            case "dynamic" | "discontiguous", names:
                self.declared |= {self._indicator(x, span) for own in names for x in _listed(own)}
            case ("encoding", (Compound("utf8", ()),)) | (
                "use_module",
                (Compound("library", (Compound("lists" | "apply", ()),)),),
            ):
                pass
            case _:
                own = (*self._guards, shape(goal))
                self.helpers.append(Definition(f":- {goal.name}", own, span))

    def checked(self) -> tuple[Policy, Stock]:
        """The policy that the helpers carry out, once they have proved to be ours."""
        defined = {helper.name for helper in self.helpers}
        if not defined & {"classify/2", "classify/3"}:
            raise self.source.error(
                None,
                "this is not a whole Prolog export of rulebridge, as it lacks classify/2",
                "start from `rulebridge export --to prolog`, and edit the rules in that file",
            )
        marks = {"election/3": VOTE, "like/3": CLOSEST}
        policy = next((marks[name] for name in marks if name in defined), FIRST)
        interactive = "consultation/0" in defined or bool(self.entries["target/1"])
        stock = _stock(policy, interactive, self._is_large, LISTED_WORDS in self.source.text)
        stock.check(self.source, self.helpers)
        used = {RULES[policy], *_DECLARATIONS, *(_VOTING if policy is VOTE else ())}
        for name in (name for name, entries in self.entries.items() if entries):
            if name not in used:
                message = f"this file decides by {RULES[policy]}, and never calls {name}"
                help = "write the clause like the other rules, or delete it"
                raise self.source.error(self.entries[name][0].span, message, help)
        for entry in [e for e in self._strays if e.head.indicator not in self.declared][:1]:
            self.source.caveat(
                entry.span,
                f"this clause stands apart from the others of {entry.head.indicator}. It is read "
                "as in SWI-Prolog; GNU Prolog may ignore it",
            )
        return policy, stock

    def _indicator(self, term: Term, span: Span) -> str:
        match term:
            case Compound("/", (Compound(name, ()), int(arity))):
                return f"{name}/{arity}"
        raise self.source.error(span, "this does not name a predicate", "write it like name/2")


def _listed(term: Term) -> Iterable[Term]:
    return term.args if isinstance(term, Compound) and term.name == LIST else operands(term, ",")


@cache
def _stock(policy: Policy, interactive: bool, large: bool, listed_words: bool) -> Stock:
    code = render_prolog(sample(policy, listed_words), interactive=interactive, large=large)
    program = Program(Source("export", code))
    return Stock(tuple(program.helpers), wording(program.comments))
