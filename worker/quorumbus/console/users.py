"""Who may sign in: a file of `NAME:HASH:GROUP,GROUP` lines."""

import asyncio
import hmac
import secrets
from dataclasses import dataclass
from pathlib import Path

from argon2 import PasswordHasher, extract_parameters
from argon2.exceptions import InvalidHashError, VerificationError

from quorumbus import limits
from quorumbus.errors import SetupError

_HASHER = PasswordHasher()


@dataclass(frozen=True)
class User:
    name: str
    groups: list[str]


def user_line(user: User, password: str) -> str:
    if not password:
        raise SetupError("the password is empty")
    return f"{user.name}:{_HASHER.hash(password)}:{','.join(user.groups)}"


def check_names(user: User) -> None:
    for name, separator in [(user.name, ":"), *((group, ",") for group in user.groups)]:
        is_plain = name.isprintable() and name == name.strip() and not name.startswith("#")
        if not is_plain or separator in name or not 0 < len(name) <= limits.KEY_CHARS:
            raise SetupError(
                f"{name[:80]!r} cannot be a {'user' if separator == ':' else 'group'}: give 1 to "
                f"{limits.KEY_CHARS:,} printable characters, with no {separator!r}, leading # or outer spaces"
            )


class Users:
    """The file is read again when it changes, so that removing a line shuts that user out at once."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._stamp: tuple[int, ...] = ()
        self._users: dict[str, tuple[User, str]] = {}
        self._secret = secrets.token_bytes(32)
        self._proven: dict[str, bytes] = {}
        """For a stored hash, a keyed digest of the password that fits it, which is quick to compare."""
        self._hashing = asyncio.Lock()  # each takes 64 MiB
        self._refresh()

    async def authenticate(self, name: str, password: bytes) -> User | None:
        """Raises SetupError if the file has become unusable."""
        self._refresh()
        user, stored = self._users.get(name) or (None, next(iter(self._users.values()))[1])
        digest = hmac.digest(self._secret, password, "sha256")

        def is_proven() -> bool:
            return user is not None and hmac.compare_digest(self._proven.get(stored, b""), digest)

        if not is_proven():
            async with self._hashing:
                # An unknown name takes as long as a wrong password.
                if not is_proven() and await asyncio.to_thread(_fits, stored, password) and user:
                    self._proven[stored] = digest
        return user if is_proven() else None

    def _refresh(self) -> None:
        try:
            status = self._path.stat()
            stamp = (status.st_ino, status.st_mtime_ns, status.st_size)
            if stamp != self._stamp:
                self._users = self._parse(self._path.read_text(encoding="utf-8-sig"))
                self._stamp, self._proven = stamp, {}
        except OSError as error:
            raise SetupError(f"cannot read the users file {self._path}: {error.strerror}") from None
        except UnicodeDecodeError:
            raise SetupError(f"the users file {self._path} is not UTF-8") from None

    def _parse(self, text: str) -> dict[str, tuple[User, str]]:
        users: dict[str, tuple[User, str]] = {}
        for number, line in enumerate(text.split("\n"), 1):
            if not line.strip() or line.lstrip().startswith("#"):
                continue
            name, stored, groups = (part.strip() for part in [*line.split(":", 2), "", ""][:3])
            user = User(name, [group.strip() for group in groups.split(",") if group.strip()])
            try:
                extract_parameters(stored)
                check_names(user)
            except (InvalidHashError, SetupError):
                raise SetupError(f"{self._path}:{number}: not a line from `quorumbus passwd NAME`") from None
            if name in users:
                raise SetupError(f"{self._path}:{number}: {name!r} is there twice; keep one line")
            users[name] = user, stored
        if not users:
            raise SetupError(f"{self._path} has no users; add one with `quorumbus passwd NAME`")
        return users


def _fits(stored: str, password: bytes) -> bool:
    try:
        return _HASHER.verify(stored, password)
    except (VerificationError, ValueError):
        return False
