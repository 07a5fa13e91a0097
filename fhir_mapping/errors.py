"""The root of Chartgate's errors, which each front turns into an ACK, a status or an exit code."""


class ChartgateError(Exception):
    """A failure that names its place, its cause and, where there is one, the remedy."""

    def __init__(self, where: str, cause: str, remedy: str = "") -> None:
        super().__init__(where, cause, remedy)
        self.where = where
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.where}: {self.cause}" + (f"; {self.remedy}" if self.remedy else "")


class NotFound(ChartgateError):
    """Something that was asked for by name is not there."""
