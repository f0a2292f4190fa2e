"""The one error that a caller can cause."""


class RefusalError(Exception):
    """A request that will not be carried out. The message names the cause and the fix."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


def excerpt(value: object) -> str:
    """A caller's value, made short and printable enough to quote back."""
    text = ascii(value)
    return text if len(text) <= 60 else text[:57] + "..."
