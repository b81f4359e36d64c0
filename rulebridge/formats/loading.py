"""`parse` and `load`: rule text, or any format that can be imported, as a `RuleSet`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from rulebridge._support import files
from rulebridge._support.diagnostics import (
    RulebridgeError,
    RuleTextError,
    choose,
    listing,
    require_text,
)
from rulebridge.formats import READABLE, RULE_TEXT, format_of, reading
from rulebridge.formats.reading import Source
from rulebridge.language import MAX_SIZE, parse_model
from rulebridge.model import Attribute
from rulebridge.ruleset import RuleSet

if TYPE_CHECKING:
    from rulebridge.tables.frames import Table

#: An export is several times the size of its rules.
_LARGEST_IMPORT = 5 * MAX_SIZE
_FORMATS = {RULE_TEXT: None, **READABLE}
_SAVE_AS_XLSX = "open it in a spreadsheet program, and save it as `.xlsx`"
_COPY_OUT = "copy its table of rules into a workbook, and save that as `.xlsx`"
_RULES_FIRST = "name the rules first; a table follows them, or is given with --data"
#: Files that people bring as rules, and that are no text: what each is, and the way on.
_OTHER_FILES = {
    ".xls": ("a workbook in the format of Excel 97 to 2003", _SAVE_AS_XLSX),
    ".xlsb": ("a binary Excel workbook", _SAVE_AS_XLSX),
    ".ods": ("an OpenDocument spreadsheet", _SAVE_AS_XLSX),
    ".numbers": ("a spreadsheet of Apple's Numbers", _SAVE_AS_XLSX),
    **dict.fromkeys([".doc", ".docx", ".odt", ".pdf"], ("a document", _COPY_OUT)),
    **dict.fromkeys([".parquet", ".feather"], ("a table of data", _RULES_FIRST)),
    **dict.fromkeys(
        [".pkl", ".pickle", ".joblib"],
        ("a pickle", "loading one runs it; if you trust it, load it and call `rb.from_sklearn`"),
    ),
}


def parse(
    text: str | bytes,
    format: str = RULE_TEXT,
    *,
    filename: str = "<rules>",
    data: Table | None = None,
    target: str | None = None,
    dialect: str | None = None,
    sheet: str | int | None = None,
) -> RuleSet:
    """Read rule text, or import another format, which is never run.

    `filename` is what error messages call it. For an import, the table `data` tells the columns'
    names and types, and gives counts if it has the classes; `target` names their column, or one of
    several decisions; `dialect` is that of SQL; and `sheet` is a workbook's sheet of rules.
    """
    require_text(target=target, dialect=dialect)
    known = choose(format, _FORMATS, "format")
    if not isinstance(text, bytes if known and known.binary else str):
        what = "rule text" if known is None else f"the content of a {format} file"
        raise RulebridgeError(f"a {type(text).__name__} is not {what}", "`load` reads a file")
    if dialect is not None and format != "sql":
        raise RulebridgeError(f"{filename} is not SQL, so it has no dialect", "leave that out")
    if sheet is not None and format != "xlsx":
        raise RulebridgeError(f"{filename} is no workbook, so it has no sheets", "leave that out")
    if known is None:
        model = parse_model(str(text), filename)
        if data is not None or target is not None:
            message = f"{filename} is rule text, which needs no data or target"
            raise RulebridgeError(message, "leave them out; `evaluate --update` renews its counts")
        return RuleSet(model, str(text))
    if len(text) > _LARGEST_IMPORT:
        message = f"{filename} is larger than the limit of {_LARGEST_IMPORT // 10**6} MB"
        raise RulebridgeError(message, "check that it is the right file")
    source = _with_columns(Source(filename, target=target, dialect=dialect, sheet=sheet), data)
    if isinstance(text, bytes):
        source = replace(source, data=text)
    else:
        source = replace(source, text=text.removeprefix("\ufeff"))
    model = reading.read(source, format)
    rules = RuleSet(model, caveats=source.caveats.values())
    needs_counts = model.has_stale_counts or not any(outcome.counts for outcome in model.outcomes)
    if data is not None and needs_counts and model.picks_a_class and model.name in source.columns:
        return rules.recount(data)
    return rules


def load(
    path: files.PathLike,
    format: str | None = None,
    *,
    data: Table | None = None,
    target: str | None = None,
    dialect: str | None = None,
    sheet: str | int | None = None,
) -> RuleSet:
    """Read a `.rules` file, or import another. Its suffix or its text tells the format."""
    filename = str(path)
    content: str | bytes
    named = format_of(filename) if format is None else format
    known = choose(named, _FORMATS, "format")
    suffix = PurePath(filename).suffix.lower()
    if format is None and suffix in _OTHER_FILES:
        kind, help = _OTHER_FILES[suffix]
        raise RulebridgeError(f"{filename} is {kind}, which cannot be imported", help)
    limit = _LARGEST_IMPORT if known else MAX_SIZE
    if known and known.binary:
        content = files.read_bytes(path, limit=limit)
    else:
        content = files.read_text(path, limit=limit, advice="save it with the encoding UTF-8")
        named = format or format_of(filename, content.removeprefix("\ufeff"))
    try:
        return parse(
            content,
            named,
            filename=filename,
            data=data,
            target=target,
            dialect=dialect,
            sheet=sheet,
        )
    except RuleTextError as error:
        # Where rule text was only a guess, the file may be something else altogether.
        if format or named != RULE_TEXT or filename.lower().endswith(".rules"):
            raise
        from rulebridge.tables.readers import SUFFIXES

        if filename.lower().rpartition(".")[2] in SUFFIXES:
            raise RuleTextError(
                f"error: {filename} is a table, where rules should be\nhelp: {_RULES_FIRST}",
                error.diagnostics,
            ) from None
        known_ones = listing(READABLE)
        note = f"note: it was read as rule text; the formats that can be imported are {known_ones}"
        raise RuleTextError(f"{error}\n{note}", error.diagnostics) from None


def from_sklearn(
    model: Any,
    *,
    feature_names: Sequence[str] | None = None,
    target: str = "class",
    data: Table | None = None,
) -> RuleSet:
    """A fitted decision tree, alone or at the end of a pipeline, as rules on the original columns.

    `feature_names` names the columns if the model was fitted without names. The table `data`
    tells which columns are boolean, which a tree does not record.
    """
    from rulebridge.formats.sklearn.fitted import read_fitted

    require_text(target=target)
    source = _with_columns(Source("the scikit-learn model", target=target), data)
    return RuleSet(read_fitted(source, model, feature_names), caveats=source.caveats.values())


def _with_columns(source: Source, data: Table | None) -> Source:
    if data is None:
        return source
    from rulebridge.tables.attributes import declaration, infer_attribute
    from rulebridge.tables.frames import as_frame, names_of, series_of

    frame = as_frame(data)
    series = series_of(frame, names_of(frame))
    columns = {
        name: infer_attribute(name, cells, nominal=False)[0] for name, cells in series.items()
    }

    def declared(name: str) -> Attribute:
        return declaration(columns[name], series[name])

    return replace(source, columns=columns, declaration=declared)
