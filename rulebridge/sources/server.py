"""What database servers share."""

from collections.abc import Sequence
from importlib import import_module
from typing import ClassVar

from rulebridge._support.diagnostics import RulebridgeError
from rulebridge.formats.running.engine import absent
from rulebridge.sources.address import Address
from rulebridge.sources.database import Database

#: Drivers leave a bad certificate file, a lacking package and bad text to these.
_OTHER_ERRORS = (OSError, RuntimeError, UnicodeError)


class Server(Database):
    """Its driver is an extra, which has the dialect's name."""

    #: The driver's package, and what pip calls it.
    driver: ClassVar[tuple[str, str]]

    def __init__(self, address: Address, missing: Sequence[str]) -> None:
        super().__init__(address, missing)
        package, requirement = self.driver
        if lacking := absent(package):
            raise RulebridgeError(
                f"reading {self.path} needs {lacking}",
                f"run `pip install {requirement}`, "
                f'or `pip install ".[{self.dialect}]"` in a checkout',
            )
        self.errors = (import_module(package).Error, *_OTHER_ERRORS)
