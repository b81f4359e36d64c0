"""The folders that tests read."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
#: Files that released versions have saved.
RELEASED = ROOT / "tests" / "formats" / "released"
#: Other people's data, beside the checkout. Tests that need it are skipped without it.
SHARED = ROOT.parent / "shared"
