"""`rulebridge explain` and `rulebridge consult`."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from rulebridge._support.diagnostics import RulebridgeError, count, log, quote
from rulebridge.cli.streams import (
    decision_option,
    json_option,
    load_decision,
    show,
    stacked,
    write,
    write_json,
)
from rulebridge.cli.tables import open_table, table_options
from rulebridge.cli.terminal import Paint, paint_question, paint_report, paint_rules, readable
from rulebridge.formats.writing.dialogue import instructions
from rulebridge.language.printer import print_bare, print_statement
from rulebridge.language.spelling import spell
from rulebridge.model import Attribute, Inline, Let, Model, Value

if TYPE_CHECKING:
    from rulebridge.analysis.explain import Explanation
    from rulebridge.analysis.explain.trace import Link

case_options = stacked(
    click.argument("rules"),
    click.argument("values", metavar="[NAME=VALUE]...", nargs=-1),
    click.option(
        "--fixed", metavar="NAME", multiple=True, help="Suggest no change to this. Repeatable."
    ),
    click.option("--all-rules", is_flag=True, help="Do not cut long lists of rules."),
    decision_option,
    json_option,
)


@click.command()
@case_options
@click.option("--data", metavar="FILE", help="Take the values from a row of this table.")
@click.option("--row", type=click.IntRange(1), metavar="N", help="That row. The first is 1.")
@click.option(
    "--reasons", type=click.IntRange(1), metavar="N", help="Of a score: only N leading reasons."
)
@table_options
def explain(
    rules: str,
    values: tuple[str, ...],
    fixed: tuple[str, ...],
    all_rules: bool,
    decision: str | None,
    as_json: bool,
    data: str | None,
    row: int | None,
    reasons: int | None,
    **options: Any,
) -> None:
    """Say why one case gets its answer, and what would change it.

    Attributes that are left out are missing. With --data, NAME=VALUE replaces the row's value.

    \b
    rulebridge explain loans.rules age=34 income=1900 "late payments=0" --fixed age
    rulebridge explain loans.rules --data applicants.csv --row 17 --json
    """
    if (data is None) != (row is None):
        raise RulebridgeError("`--data` and `--row` go together", "give `--data FILE --row N`")
    model = load_decision(rules, decision).model.pruned

    from rulebridge.analysis.explain.explaining import explain_values
    from rulebridge.analysis.explain.typed import read_arguments

    given = read_arguments(model, values)
    if model.inputs and not values and data is None:
        log.warning("every value is missing: give NAME=VALUE, or let `rulebridge consult` ask")
    if data is not None and row is not None:
        given = _file_row(model, data, row, given, options) | given
    deliver(explain_values(model, given, fixed=fixed, reasons=reasons), all_rules, as_json)


def deliver(found: "Explanation", all_rules: bool, as_json: bool) -> None:
    if as_json:
        write_json(found.to_dict())
    else:
        show(found.render(all_rules=all_rules))


def _file_row(
    model: Model, path: str, number: int, given: dict[str, Value | None], options: dict[str, Any]
) -> dict[str, Value | None]:
    import numpy as np

    from rulebridge.analysis.explain.rows import read_row
    from rulebridge.sources.files import as_source
    from rulebridge.tables.table_file import TableFile

    wanted = {name: domain for name, domain in model.inputs.items() if name not in given}
    table, rows = open_table(path, options), 0
    if any(word in table.names for name, word in model.bare_words if name in wanted):
        as_source(table).check_inputs(model)
    if not isinstance(table, TableFile):
        return read_row(model, table.row(number, wanted))[0]
    for part in table.all_parts():
        if number <= rows + len(part.rows):
            case = np.flatnonzero(part.cells.lines == part.rows.lines[number - rows - 1])
            if not len(case):
                raise RulebridgeError(
                    f"row {number} of {path} is a total or repeats the header",
                    "give another `--row`, or pass `--skip-rows 0` if it is a case",
                )
            return read_row(model, part.take(case).frame(wanted, model=model).iloc[0])[0]
        rows += len(part.rows)
    raise RulebridgeError(f"{path} has {count(rows, 'row')}", f"give a `--row` from 1 to {rows}")


#: A pipe that never gives a usable answer is given up after so many lines.
_MOST_TRIES = 100
_LONGEST_LINE = 1 << 16


@click.command()
@case_options
def consult(
    rules: str,
    values: tuple[str, ...],
    fixed: tuple[str, ...],
    all_rules: bool,
    decision: str | None,
    as_json: bool,
) -> None:
    """Ask only what can still change the answer, then explain it.

    Type `unknown` for a missing value, and `why` to see the rule being tried. NAME=VALUE answers
    in advance. Answers may be piped in, one on each line.

    \b
    rulebridge consult loans.rules
    rulebridge consult loans.rules age=34 < answers.txt
    """
    model = load_decision(rules, decision).model.pruned

    from rulebridge.analysis.explain.explaining import explain_values
    from rulebridge.analysis.explain.trace import Consultation
    from rulebridge.analysis.explain.typed import attribute_named, read_arguments

    answers = read_arguments(model, values)
    for name in fixed:
        attribute_named(model, name)
    consultation, known, dialogue = (
        Consultation(model),
        model.known_values,
        _Dialogue(model, as_json),
    )
    try:
        while links := consultation.next(answers):
            name = links[-1].needs
            answers[name] = dialogue.ask(model.attribute[name], known[name], links)
    except KeyboardInterrupt:
        dialogue.say("\nStopped before a conclusion was reached.")
        sys.exit(130)
    dialogue.close()
    found = explain_values(model, answers, fixed=fixed, unasked=model.inputs.keys() - answers)
    deliver(found, all_rules, as_json)


class _Dialogue:
    def __init__(self, model: Model, as_json: bool) -> None:
        self._model, self._started = model, False
        self._typing = sys.stdin is not None and sys.stdin.isatty()
        # The questions stay out of JSON, and in sight when the result goes to a file.
        self._aside = as_json or (self._typing and not sys.stdout.isatty())

    def say(self, text: str, end: str = "\n", paint: Paint = str) -> None:
        shown = readable(text, sys.stderr if self._aside else sys.stdout, paint)
        if self._aside:
            click.echo((shown + end).encode(), nl=False, err=True)
        else:
            write((shown + end).encode())

    def close(self) -> None:
        if self._started:
            self.say("")

    def ask(
        self, attribute: Attribute, known: Sequence[Value], links: "Sequence[Link]"
    ) -> Value | None:
        from rulebridge.analysis.explain.typed import Typo, Unlisted, hint, read_typed

        if not self._started:
            self._started = True
            self.say(f"Answer the questions to decide {self._model.target.name}.")
            self.say("\n".join(instructions(self._model)))
        for _ in range(sys.maxsize if self._typing else _MOST_TRIES):
            self.say("")
            offer = f" ({hint(attribute, known)}){'' if attribute.question else '?'}"
            self.say(attribute.question or attribute.name, end="", paint=paint_question)
            self.say(offer, end=" ")
            reply = self._reply(attribute.name)
            if reply.strip().lower() in ("why", "why?") and reply.strip() not in known:
                self._why(links)
                continue
            try:
                return read_typed(reply, attribute, known)
            except Typo as typo:
                advice = f"; {typo.advice}" if typo.advice else ""
                force = ""
                if isinstance(typo, Unlisted):
                    force = " Put it in double quotes if you mean it."
                stop = "" if advice.endswith("?") else "."
                self.say(f"{typo.cause}{advice}{stop}{force}", paint=paint_report)
        raise RulebridgeError(
            f"{_MOST_TRIES} lines in a row gave no value for {quote(attribute.name)}",
            "give one answer on each line",
        )

    def _reply(self, name: str) -> str:
        line = b"" if sys.stdin is None else sys.stdin.buffer.readline(_LONGEST_LINE)
        if not line:
            self.say("")
            raise RulebridgeError(
                "the input ended before a conclusion was reached",
                f"give an answer for {quote(name)}, or `unknown`",
            )
        reply = line.decode(sys.stdin.encoding if self._typing else "utf-8-sig", "surrogateescape")
        reply = reply.rstrip("\r\n")
        if not self._typing:
            self.say(reply)
        return reply

    def _why(self, links: "Sequence[Link]") -> None:
        """Each step from the main decision down to the question."""
        for link in links:
            step, comments = link.step, list[str]()
            if isinstance(step.name, Inline):
                continue
            if isinstance(step, Let):
                title, text = "Working out", print_statement(step, self._model)
                comments += step.comments
            elif link.rule is None:
                title, text = f"Working out {spell(step.name)}", f"start {step.start_value}"
            else:
                owner = f" of {spell(step.name)}" if len(self._model.decisions) > 1 else ""
                title = f"Trying rule {spell(step.names[link.rule])}{owner}"
                text = print_bare(step.outcomes[link.rule], step)
                comments += step.outcomes[link.rule].comments
            self.say(f"{title}:", end=" ")
            self.say(text, paint=paint_rules)
            for comment in comments:
                self.say(f"  # {comment}", paint=paint_rules)
