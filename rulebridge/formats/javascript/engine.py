"""JavaScript in Node.js."""

import shutil

from rulebridge.formats.running.engine import ModuleEngine


class Node(ModuleEngine):
    title = "Node.js"
    install = "install it with `apt install nodejs` or `brew install node`, or from nodejs.org"
    module = "rules.mjs"
    driver = "driver.mjs"
    interpreter = ("node",)
    largest_integer = 2**53 - 1

    def lacks(self) -> str | None:
        return None if shutil.which("node") else "node"
