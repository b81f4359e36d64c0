"""What the CLIPS writer and reader share: names, and the normal form of helpers."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

from rulebridge.formats.checksums import checksum

#: Salience runs from -10,000 to 10,000, and the type check takes the highest.
MAX_SALIENCE = 10_000
#: The rules stand last, so without these two comments a file that was cut off would look whole.
PROMISE = "Keep the comment that follows the rules: `rulebridge import` looks for it."
END = "End of the rules."

# A construct is known by its kind and its name.
TEMPLATE = "deftemplate case"
QUESTIONS = "deffacts questions"
CHECK = "defrule check-types"
CLASSES = "defglobal ?*classes*"
CHECKSUMS = "defglobal ?*checksums*"
_DECLARATIONS = {TEMPLATE, QUESTIONS, CHECK, CLASSES, CHECKSUMS}
OPEN_CASE, CLOSE_CASE, FOCUS = "defrule open-case", "defrule close-case", "defrule %focus"

#: What the checksums of a whole rule base give as the policy, since each decision has its own.
WHOLE_BASE = "by decision"
#: `(known %probability TARGET CLASS SHARE)`. No name is spelt like this.
PROBABILITY = "%probability"
#: The operator of `calc` for a leading minus.
NEGATIVE = "negative"

#: A local variable, and what a loop or a query adds to it: `?slot-index`, `?open:rank`.
_LOCAL = re.compile(r"(\$?)\?([^*:][^:]*?)(-index|:.*)?")
_FLOAT = re.compile(r"-?[0-9]+\.[0-9]+(e[-+]?[0-9]+)?")
#: In normal form, what stands before a symbol that names the target's slot.
_BEFORE_TARGET = (
    r"\( case \(|\( (?:modify|duplicate) \?\d+ \(|\( readable"
    r"|TRUE \( bind \?\d+ \( fact-slot-value \?\d+"
)


def is_helper(construct: str, policy: str) -> bool:
    """Whether this construct of a fresh export has a checksum."""
    if construct in (OPEN_CASE, CLOSE_CASE):
        # In a whole base these two list the inputs and the results, so they may be edited.
        return policy != WHOLE_BASE
    if construct.startswith(("defrule ", "defmodule ")):
        return construct == FOCUS
    return construct not in _DECLARATIONS and construct != "defglobal MAIN"


def helper_checksum(tokens: Iterable[str], target: str) -> str:
    """It is blind to the names of variables, and to that of the target's slot.

    A token is a bracket, a symbol, a number, or `"` and the text of a string.
    """
    numbers: dict[str, int] = {}
    words = []
    for token in tokens:
        if local := _LOCAL.fullmatch(token):
            number = numbers.setdefault(local[2], len(numbers))
            words.append(f"{local[1]}?{number}{local[3] or ''}")
        elif token.startswith('"'):
            words.append(f'"{len(token)}{token}')
        else:
            words.append(repr(float(token)) if _FLOAT.fullmatch(token) else token)
    named = rf"({_BEFORE_TARGET}) {re.escape(target)} "
    return checksum(re.sub(named, r"\1 <the target> ", " ".join(words)))


def name_of(symbol: str, target: str | None = None) -> str:
    """The name that a symbol stands for. For an attribute, give the target's symbol.

    In an export of 0.3.0, the slot of an attribute with the target's name ends in a lone `%`.
    """
    try:
        return unquote(symbol[:-1] if symbol == f"{target}%" else symbol, errors="strict")
    except UnicodeDecodeError:
        return symbol
