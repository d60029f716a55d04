"""Failures that are told to the operator as a message, never as a traceback."""


class LychdError(Exception):
    """What failed, and a hint that names what to type next."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint


class Unfit(LychdError):
    """The code under trial is at fault, not the host: the same inputs would fail again."""

    def __init__(self, message: str, hint: str = "", trace: str = "") -> None:
        super().__init__(message, hint)
        self.trace = trace
