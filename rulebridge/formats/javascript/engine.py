"""JavaScript in Node.js."""

from rulebridge.formats.running.engine import ModuleEngine, absent_program


class Node(ModuleEngine):
    title = "Node.js"
    install = "install it with `apt install nodejs` or `brew install node`, or from nodejs.org"
    module = "rules.mjs"
    driver = "driver.mjs"
    interpreter = ("node",)
    largest_integer = 2**53 - 1

    def lacks(self) -> str | None:
        return absent_program("node")
