"""Where compiled grammars and templates are kept between runs."""

import sys
from contextlib import suppress
from importlib.util import cache_from_source
from pathlib import Path


def cache_path(name: str) -> Path:
    """A file beside the package's bytecode: whoever can change it can change the code anyway.

    It may be impossible to read or to write, and its content must say what it was made from.
    """
    folder = Path(cache_from_source(__file__)).parent
    with suppress(OSError):
        folder.mkdir(exist_ok=True)
    return folder / f"{name}.{sys.implementation.cache_tag}.cache"
