"""What the user's code can do to the rules without being called by them."""

from collections.abc import Container, Iterable, Iterator

from rulebridge._support.diagnostics import Span, quote
from rulebridge.formats.prolog.reader.terms import LIST, Compound, Term, operands, subterms
from rulebridge.formats.reading.source import Misfit, Source

_ASSERTING = {"assert", "asserta", "assertz", "retract", "retractall"}
_LOADING = {"consult", "include", "ensure_loaded", "use_module", "load_files", "reexport"}
_HOOKS = {"term_expansion", "goal_expansion"}
#: The flags that only say how Prolog talks, and how much room it has.
_HARMLESS_FLAGS = ("verbose", "toplevel_", "answer_write_", "debug", "color_term", "stack_limit")
#: What the helpers call, and what Prolog lets nobody define, besides the goals that rules may use.
_RESERVED = {
    *("append/3", "last/2", "reverse/2", "maplist/2", "maplist/3", "is_list/1", "sort/2"),
    *("arg/3", "functor/3", "=../2", "./2", "copy_term/2", "compare/3", "keysort/2"),
    *("atom_chars/2", "atom_length/2", "atom_codes/2", "char_code/2", "number_chars/2"),
    *("number_codes/2", "var/1", "atomic/1", "float/1", "integer/1", "compound/1", "callable/1"),
    *("ground/1", "clause/2", "retract/1", "abolish/1", "bagof/3", "setof/3"),
    *("open/3", "open/4", "close/1", "close/2", "read/1", "read/2", "repeat/0", "halt/0", "halt/1"),
    *("call/1", "call/2", "call/3", "catch/3", "setup_call_cleanup/3", "op/3"),
    *("current_prolog_flag/2", "set_prolog_flag/2", ":-/1", ":-/2", "-->/2"),
}


def refuse_redefinition(indicator: str, builtins: Container[str]) -> None:
    if indicator.partition("/")[0] in _HOOKS:
        message = f"{quote(indicator)} can rewrite the clauses as they are loaded"
        raise Misfit(message, "write the clauses out, and delete this")
    if indicator in builtins or indicator in _RESERVED:
        message = f"this redefines {quote(indicator)}, which is a part of Prolog"
        raise Misfit(message, "give it another name, or look for a stray full stop above it")


def refuse_directive(goal: Compound) -> None:
    """Refuse what does harm only as a directive. `changed_by` looks at all other goals."""
    if goal.name == LIST:
        raise _loading()
    if goal.name in ("halt", "else", "elif", "endif"):
        raise Misfit(f"{quote(goal.name)} cannot stand here", "delete it")
    if goal.name == "encoding" and [getattr(own, "name", "") for own in goal.args] != ["utf8"]:
        raise Misfit("this changes how the text after it is read", "save the file as UTF-8")


def changed_by(source: Source, goals: Iterable[Term]) -> Iterator[tuple[str, Span]]:
    """The predicates whose clauses these goals may change. Any wider change is refused."""
    for part in (part for goal in goals for part in subterms(goal)):
        if isinstance(part, Compound) and part.args:
            with source.at(part.span):
                for indicator in _changed(part):
                    if indicator.partition("/")[0] in _HOOKS:
                        refuse_redefinition(indicator, ())
                    yield indicator, part.span


def _changed(goal: Compound) -> Iterable[str]:
    match goal.name, goal.args:
        case name, (clause, *_) if name in _ASSERTING:
            return [_head_of(clause)]
        case "maplist" | "call" | "foldl", (Compound(name, ()), *_) if name in _ASSERTING:
            return [_head_of(0)]
        case "abolish", (name, int(arity)):
            return [f"{_head_of(name).rpartition('/')[0]}/{arity}"]
        case "table", (Compound("/" | ","),):
            raise Misfit(
                "tabling changes how often a goal succeeds, and in what order", "delete it"
            )
        case "abolish", (Compound("/") as names,):
            return indicators([names])
        case "op", (int(), _, _):
            message = "a new operator changes how the clauses after it are read"
            raise Misfit(message, "delete it, and write name(Left, Right)")
        case "set_prolog_flag", (Compound("double_quotes"), Compound("codes" | "chars" | "string")):
            pass
        case "set_prolog_flag", (flag, _):
            if not getattr(flag, "name", "").startswith(_HARMLESS_FLAGS):
                raise Misfit("this flag can change how the rules are read or run", "delete it")
        case name, (file, *_) if name in _LOADING and len(goal.args) < 3:
            files = file.args if isinstance(file, Compound) and file.name == LIST else [file]
            if not all(isinstance(own, Compound) and own.name == "library" for own in files):
                raise _loading()
    return ()


def _loading() -> Misfit:
    message = "this loads another file, whose clauses may change the answers"
    return Misfit(message, "copy what the rules need of it into this file, and delete this")


def _head_of(clause: Term) -> str:
    match clause:
        case Compound(":-", (head, _)) | Compound(":", (_, head)):
            return _head_of(head)
        case Compound():
            return clause.indicator
    message = "this can add or remove any clause while the program runs, and so change the rules"
    raise Misfit(message, "write out the name of the predicate, as in assertz(seen(X))")


def indicators(terms: Iterable[Term]) -> Iterator[str]:
    """The predicates that a declaration names."""
    for term in (own for each in terms for own in operands(each, ",")):
        match term:
            case Compound("/" | "//" as mark, (Compound(name, ()), int(arity))):
                yield f"{name}/{arity + 2 if mark == '//' else arity}"
            case Compound(":", (_, inner)) | Compound("as", (inner, _)):
                yield from indicators([inner])
            case Compound("/", (Compound(":", (_, name)), arity)):
                yield from indicators([term._replace(args=(name, arity))])
            case Compound(name, inner) if name == LIST:
                yield from indicators(inner)
            case _:
                raise Misfit("this does not name a predicate", "write it like name/2")
