"""What the Python writer and reader share."""

from rulebridge.model import Domain

#: Starts each further line of a long tag, and stands for one space.
CONTINUED = "@   "
TYPES = {Domain.NUMBER: "float", Domain.TEXT: "str", Domain.BOOLEAN: "bool", Domain.DATE: "date"}
