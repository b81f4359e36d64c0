"""What the readers of Prolog and CLIPS, the two expert-system languages, have in common."""

#: How deeply a condition may be nested in code. One level of rule text can take three.
MAX_DEPTH = 130
