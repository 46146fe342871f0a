class Error(Exception):
    """The library refused a call, or this build lacks a part. The text is its message."""

    __module__ = "lanewise"
