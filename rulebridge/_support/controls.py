"""Control characters in users' text, which a terminal would obey and XML cannot hold."""

import re

#: Also the marks that turn the direction of text. Tabs and line ends are layout.
_CONTROL = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
    r"|\r(?!\n)"
)


def visible(text: object) -> str:
    """With each control character as the escape that rule text has for it."""
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", str(text))


def one_line(text: object) -> str:
    """A name or value for a label, with tabs and line ends escaped too."""
    return visible(text).translate({9: "\\t", 10: "\\n", 13: "\\r"})
