"""JavaScript in Node.js."""

import shutil

from rulebridge.formats.running.engine import ModuleEngine


class Node(ModuleEngine):
    title = "Node.js"
    install = "install it with `apt install nodejs` or `brew install node`, or from nodejs.org"
    module = "rules.mjs"
    driver = "driver.mjs"

    def lacks(self) -> str | None:
        return None if shutil.which("node") else "node"

    def interpreter(self) -> list[str]:
        return ["node"]

    def whole_number(self, digits: str) -> float:
        # A large double is written as its shortest digits padded with zeros, not as its value.
        return int(digits) if abs(float(digits)) < 2**53 else float(digits)
