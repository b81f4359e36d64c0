"""What sqlglot needs before it can parse an export."""

from sqlglot.tokenizer_core import Token


def without_character_sets(tokens: list[Token]) -> list[Token]:
    """sqlglot cannot parse `CHARACTER SET utf8mb4` in a column of JSON_TABLE."""
    kept: list[Token] = []
    for token in tokens:
        if token.text == "PATH" and [own.text for own in kept[-3:-1]] == ["CHARACTER", "SET"]:
            del kept[-3:]
        kept.append(token)
    return kept
