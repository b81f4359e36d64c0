"""Rule text: `.rules` files to the AST and back."""

from rulebridge.language.binder import parse_model
from rulebridge.language.printer import print_condition, print_model
from rulebridge.language.syntax import MAX_SIZE

__all__ = ["MAX_SIZE", "parse_model", "print_condition", "print_model"]
