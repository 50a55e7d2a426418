"""Tell an outage of the database, the storage or the disk from a fault in the work, and put it in words."""

import errno

from sqlalchemy import exc

from drapnet.errors import Unavailable

DATABASE_AWAY = (exc.OperationalError, exc.InterfaceError, exc.TimeoutError)
DISK_FULL = "The server's disk is full. Try again later, or ask an admin to free space."

_POSTGRES_DISK_FULL = "53100"
_POSTGRES_READ_ONLY = "25006"


def outage_of(error: BaseException) -> Unavailable | None:
    """What to tell a user, if `error` is likely to pass. A missing file in working storage is no outage."""
    if isinstance(error, Unavailable):
        return error
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return Unavailable(DISK_FULL, 30)
    cause = getattr(error, "orig", None)
    code = getattr(cause, "sqlstate", None) or getattr(cause, "sqlite_errorname", None)
    if code in (_POSTGRES_DISK_FULL, "SQLITE_FULL", "SQLITE_IOERR_SHMSIZE"):
        return Unavailable("The database's disk is full. Try again later, or ask an admin to free space.", 30)
    if code in (_POSTGRES_READ_ONLY, "SQLITE_READONLY"):
        return Unavailable("The database is read-only. Try again later, or tell an admin.", 30)
    if isinstance(error, DATABASE_AWAY):
        return Unavailable("The database is not answering. Try again shortly.", 3)
    if isinstance(error, PermissionError):
        return Unavailable("The server's storage refused access. Ask an admin to check its permissions.", 30)
    if isinstance(error, OSError) and not isinstance(error, FileNotFoundError):
        return Unavailable("The server's storage is not answering. Try again later, or tell an admin.", 30)
    return None
