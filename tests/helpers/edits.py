"""Small edits to the text of a rule base, such as an expert makes between two versions."""

import re

import rulebridge as rb

_NUMBER = re.compile(r"(?<= )-?\d+(\.\d+)?(?=[ ,)]|$)")
_SIGN = re.compile(r"(?<= )(<=|>=|<|>|!=|[-+*]|and|or)(?= )")
_OTHER_SIGN = {"<": "<=", "<=": "<", ">": ">=", ">=": ">", "!=": "=", "+": "-", "-": "+", "*": "+"}
_OTHER_SIGN |= {"and": "or", "or": "and"}


def edited(text, rng):
    """The rules with a number or a sign changed, or a rule deleted or moved; or None."""
    for _ in range(50):
        lines = text.split("\n")
        rules = [at for at, line in enumerate(lines) if " then " in line]
        lets = [at for at, line in enumerate(lines) if line.startswith("let ")]
        if not rules:
            return None
        kind = rng.choice([_NUMBER, _NUMBER, _SIGN, _SIGN, "delete", "move"])
        at = rng.choice(rules if isinstance(kind, str) else rules + lets)
        if kind == "delete":
            del lines[at]
        elif kind == "move" and at + 1 in rules:
            lines[at : at + 2] = lines[at + 1], lines[at]
        elif kind != "move" and (places := list(kind.finditer(lines[at]))):
            found = rng.choice(places)
            other = _OTHER_SIGN.get(found[0]) or f"{float(found[0]) + rng.choice([-1, 1, 0.5]):g}"
            lines[at] = lines[at][: found.start()] + other + lines[at][found.end() :]
        try:
            if (new := rb.parse("\n".join(lines))) != rb.parse(text):
                return new
        except rb.RulebridgeError:
            continue
    return None
