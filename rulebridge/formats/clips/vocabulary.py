"""What the CLIPS writer and reader share."""

from urllib.parse import unquote

#: Salience runs from -10,000 to 10,000, and the type check takes the highest.
MAX_SALIENCE = 10_000
#: The rules stand last, so without these two comments a file that was cut off would look whole.
PROMISE = "Keep the comment that follows the rules: `rulebridge import` looks for it."
END = "End of the rules."


def name_of(symbol: str, target: str | None = None) -> str:
    """The name that a symbol stands for. For an attribute, give the target's symbol.

    In exports of 0.3, it was an attribute with the target's name that could end in a lone `%`.
    """
    try:
        return unquote(symbol[:-1] if symbol == f"{target}%" else symbol, errors="strict")
    except UnicodeDecodeError:
        return symbol
