"""The clauses of a file, sorted into its rule base and the helpers that run it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from rulebridge._support.diagnostics import Span
from rulebridge.formats.checksums import Checksums
from rulebridge.formats.prolog.reader.terms import (
    LIST,
    Compound,
    Term,
    operands,
    read_clauses,
)
from rulebridge.formats.prolog.vocabulary import (
    CHECKSUMS,
    DECLARATIONS,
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
from rulebridge.formats.reading.source import Source
from rulebridge.model import CLOSEST, FIRST, VOTE, Policy

#: The test around the rules of a large file, which both Prologs load all the same.
_LARGE = normal_form(TOKEN.findall(r":- if(\+ current_prolog_flag(dialect, gprolog))."))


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
        self.spans = [span for _, span in clauses]
        self.entries: dict[str, list[Entry]] = defaultdict(list)
        self._helpers: list[Helper] = []
        #: The predicates that are declared dynamic or discontiguous.
        self.declared: set[str] = set()
        self._is_large = False
        #: The open `:- if` directives, as `helper_checksum` takes them.
        self._guards: list[str] = []
        self._last: str | None = None
        #: Clauses that stand apart from the earlier ones of their predicate.
        self._scattered: list[Entry] = []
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
        if name not in EDITABLE or term.name == "-->":
            self._add_helper(name, entry.span)
        elif self._guards not in ([], [_LARGE]):
            message = "whether this clause is loaded depends on an `:- if`"
            raise self.source.error(entry.span, message, "move it to the others of its kind")
        else:
            if self.entries[name] and self._last != name:
                self._scattered.append(entry)
            self.entries[name].append(entry)
        self._last = name

    def _directive(self, goal: Compound, span: Span) -> None:
        match goal.name, goal.args:
            case "if", (_,):
                self._guards.append(self._code(span))
                self._is_large |= self._guards[-1] == _LARGE
            case "else", () if self._guards and not self._guards[-1].endswith(self._code(span)):
                self._guards[-1] += self._code(span)
            case "endif", () if self._guards:
                self._guards.pop()
                self._last = None
            case "dynamic" | "discontiguous", names:
                self.declared |= {self._indicator(x, span) for own in names for x in _listed(own)}
            case "encoding", (Compound("utf8", ()),):
                pass
            case "use_module", (Compound("library", (Compound("lists" | "apply", ()),)),):
                pass
            case _:
                self._add_helper(f":- {goal.name}", span)

    def _code(self, span: Span) -> str:
        return normal_form(TOKEN.findall(self.source.text, span.start, span.end))

    def _add_helper(self, name: str, span: Span) -> None:
        self._helpers.append(Helper(name, helper_checksum(self._guards, self._code(span)), span))

    def checked(self) -> tuple[Policy, Checksums]:
        """The policy that the helpers carry out, once they have proved to be ours."""
        defined = {helper.name for helper in self._helpers}
        if not defined & {"classify/2", "classify/3"}:
            raise self.source.error(
                None,
                "this is not a whole Prolog export of rulebridge, as it lacks classify/2",
                "start from `rulebridge export --to prolog`, and edit the rules in that file",
            )
        marks = {"election/3": VOTE, "like/3": CLOSEST}
        policy = next((marks[name] for name in marks if name in defined), FIRST)
        checksums = self._checksums(policy, defined)
        check_helpers(self.source, checksums, self._helpers)
        check_policy(self.source, checksums, policy)
        used = {RULES[policy], *DECLARATIONS, *(VOTING if policy is VOTE else ())}
        for name, entries in self.entries.items():
            if entries and name not in used:
                message = f"this file decides by {RULES[policy]}, and never calls {name}"
                help = "write the clause like the other rules, or delete it"
                raise self.source.error(entries[0].span, message, help)
        undeclared = [e for e in self._scattered if e.head.indicator not in self.declared]
        if undeclared:
            entry = undeclared[0]
            self.source.caveat(
                entry.span,
                f"this clause stands apart from the others of {entry.head.indicator}. It is read "
                "as in SWI-Prolog; GNU Prolog may ignore it",
            )
        return policy, checksums

    def _checksums(self, policy: Policy, defined: set[str]) -> Checksums:
        if self.entries[CHECKSUMS]:
            (carried,) = self.entries[CHECKSUMS][0].head.args
            lines = [line.name for line in _listed(carried) if isinstance(line, Compound)]
            return Checksums.read(" ".join(lines))
        return checksums_of_0_3(
            "prolog",
            policy,
            interactive="consultation/0" in defined or bool(self.entries["target/1"]),
            large=self._is_large,
            listed=LISTED_IN_0_3 in self.source.text,
        )

    def _indicator(self, term: Term, span: Span) -> str:
        match term:
            case Compound("/", (Compound(name, ()), int(arity))):
                return f"{name}/{arity}"
        raise self.source.error(span, "this does not name a predicate", "write it like name/2")


def _listed(term: Term) -> Iterable[Term]:
    return term.args if isinstance(term, Compound) and term.name == LIST else operands(term, ",")
