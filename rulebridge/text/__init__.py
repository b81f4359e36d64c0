"""Rule text: `.rules` files to the AST and back."""

from rulebridge.text.binder import parse_model
from rulebridge.text.printer import print_condition, print_model
from rulebridge.text.syntax import MAX_SIZE

__all__ = ["MAX_SIZE", "parse_model", "print_condition", "print_model"]
