"""Refusals whose message is meant for the user: it names the cause and the remedy.

The API answers with the class's status, and the command line prints the message.
"""


class Refused(Exception):
    """A request that can't be carried out as it stands."""

    status = 422


class NotSignedIn(Refused):
    status = 401


class Forbidden(Refused):
    status = 403


class NotFound(Refused):
    status = 404


class Conflict(Refused):
    status = 409


class TooLarge(Refused):
    status = 413


class Unavailable(Refused):
    """The same request may work after `retry_after` seconds."""

    status = 503

    def __init__(self, message: str, retry_after: int = 10) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Throttled(Unavailable):
    status = 429


class StorageAway(ConnectionError):
    """The file storage can't be reached. The message is for an operator, and names no patient."""
