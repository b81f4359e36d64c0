"""A colour for each class, the same in every picture."""

import colorsys
import itertools
import math
from collections.abc import Hashable, Iterable, Iterator
from typing import TypeVar

#: Okabe and Ito's colours for colour-blind readers, less black; then five of Paul Tol's.
_SAFE = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442"),
    *("#332288", "#882255", "#999933", "#44aa99", "#117733"),
)

Label = TypeVar("Label", bound=Hashable)


def class_colours(classes: Iterable[Label]) -> dict[Label, str]:
    """`#rrggbb` by rank. They are for swatches and bars: some are too light for text."""
    return dict(zip(classes, itertools.chain(_SAFE, _further()), strict=False))


def _further() -> Iterator[str]:
    """No palette tells this many apart, so neighbours differ in lightness as well as in hue."""
    for step in itertools.count():
        hue, lightness = step * 0.618034 % 1, (0.3, 0.72, 0.5)[step % 3]
        rgb = colorsys.hls_to_rgb(hue, lightness, 0.45 + step * 0.0137 % 0.3)
        yield "#" + bytes(round(255 * part) for part in rgb).hex()


def is_dark(colour: str) -> bool:
    """Whether white text stands out on it more than black does."""
    red, green, blue = (math.pow(part / 255, 2.2) for part in bytes.fromhex(colour[1:]))
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue < 0.18
