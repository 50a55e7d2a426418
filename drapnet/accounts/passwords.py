"""Argon2id password hashes."""

import threading
import unicodedata

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from drapnet.errors import Refused

SHORTEST, LONGEST = 8, 1024

_hasher = PasswordHasher()
# Each hash takes 64 MB, so a crowd of sign-ins waits its turn.
_turns = threading.Semaphore(2)


def hash_password(password: str) -> str:
    if not SHORTEST <= len(password) <= LONGEST:
        raise Refused(f"A password needs {SHORTEST} to {LONGEST} characters. Choose another.")
    with _turns:
        return _hasher.hash(_as_typed_anywhere(password))


def matches(password_hash: str | None, password: str) -> bool:
    """Takes as long without a hash, so that the time does not tell which names exist."""
    with _turns:
        if password_hash is None:
            _hasher.hash(_as_typed_anywhere(password))
            return False
        try:
            return _hasher.verify(password_hash, _as_typed_anywhere(password))
        except VerificationError:
            return False


def _as_typed_anywhere(password: str) -> bytes:
    return unicodedata.normalize("NFKC", password).encode(errors="replace")
