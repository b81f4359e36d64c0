"""What the tests of whole rule bases share."""


def records(frame):
    """The rows of `decide`, with None for NaN."""
    rows = frame.to_dict("records")
    return [{name: None if own != own else own for name, own in row.items()} for row in rows]
