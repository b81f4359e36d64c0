"""What the DMN writer and reader share: names in FEEL, an idiom, and our own descriptions."""

import re
import unicodedata

#: FEEL's keywords, its one-word types and functions, and what JavaScript engines cannot look up.
_RESERVED = re.compile(
    "and|between|else|every|external|false|for|function|if|in|instance|not|null|of|or|return"
    "|satisfies|some|then|true|Any|Null|boolean|context|date|duration|list|number|range|string|time"
    "|abs|after|all|any|append|before|ceiling|coincides|concatenate|contains|count|decimal|during"
    "|even|exp|finishes|flatten|floor|includes|is|log|matches|max|mean|median|meets|min|mode|modulo"
    "|now|odd|overlaps|product|remove|replace|reverse|sort|split|sqrt|starts|stddev|sublist"
    "|substring|sum|today|union|__proto__"
)
#: The characters that may start a FEEL name, and those that may only follow.
_START = (
    r"A-Z_a-z\xc0-\xd6\xd8-\xf6\xf8-\u02ff\u0370-\u037d\u037f-\u1fff\u2070-\u218f\u2c00-\u2fef"
    r"\u3001-\ud7ff\uf900-\ufdcf\ufdf0-\ufffd"
)
_FOLLOW = r"0-9\u0300-\u036f"
#: `years(start, end)`. FEEL's own durations round towards zero, where an age rounds down.
YEARS = (
    "({end}.year - {start}.year - "
    "(if {end}.month * 100 + {end}.day < {start}.month * 100 + {start}.day then 1 else 0))"
)
#: What the header says, where it applies.
NOTES = {
    "decimals": "DMN computes in decimals, and the source rules in binary floating point. A result "
    "can differ in its last digits. Right at a threshold, or where it is rounded, that can "
    "change the answer.",
    "rounding": "The function `round half up` is from DMN 1.4. Drools and Camunda have it.",
    "lists": "A RULE ORDER table in which no row matches gives null. That is the empty list.",
    "paths": "Camunda 7 passes each output on by its own name. There, write `output` in place of "
    "`decision.output`, which it takes for null.",
}
#: What the rows that stand for no rule say about themselves.
EXPLANATIONS = {
    "start": "A sum of no rows would be null.",
    "base": "The sum starts from this.",
    "none": "No rule fired.",
    "tie": "A tie goes to the upper row.",
}


def feel_name(name: str) -> str:
    """One word, since only some engines take names with spaces."""
    letters = "".join(c if unicodedata.category(c)[0] in "LMN" or c == "_" else " " for c in name)
    word = "_".join(re.findall(f"[{_START}{_FOLLOW}]+", letters)) or "column"
    if not re.match(f"[{_START}]", word):
        return f"_{word}"
    return f"{word}_" if _RESERVED.fullmatch(word) else word
