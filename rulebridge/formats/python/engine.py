"""Python: a child process of this interpreter that sees only the standard library."""

import sys

from rulebridge.formats.running.engine import ModuleEngine


class Python(ModuleEngine):
    title = "Python"
    install = "run rulebridge in an ordinary Python installation"
    module = "exported_rules.py"
    driver = "driver.py"
    # Without -B, code of the same size written in the same second would run from the cache.
    interpreter = (sys.executable, "-I", "-S", "-B", "-X", "utf8")

    def lacks(self) -> str | None:
        return None if sys.executable else "python"
