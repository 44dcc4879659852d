"""The demo's throwaway server, made cheap to create, to connect to and to make databases in."""

import atexit
import hashlib
import hmac
import os
import secrets
import shutil
import tempfile
from base64 import b64encode
from functools import cache
from pathlib import Path

from scanner.demo import server

_MEMORY, _ROOM = Path("/dev/shm"), 4 * 2**30


def _quick_verifier(password):
    """What the server stores for SCRAM, with one round of hashing where it would use 4,096."""
    salt = secrets.token_bytes(16)
    salted = hashlib.pbkdf2_hmac("sha256", password.encode(), salt, 1)
    client_key, server_key = (
        hmac.digest(salted, name, "sha256") for name in (b"Client Key", b"Server Key")
    )
    parts = (salt, hashlib.sha256(client_key).digest(), server_key)
    return "SCRAM-SHA-256$1:{}${}:{}".format(*(b64encode(part).decode() for part in parts))


class Server(server.Server):
    """Its data is in memory if there is room, since each new database is hundreds of files."""

    _in_memory = None

    def create(self):
        if os.access(_MEMORY, os.W_OK) and shutil.disk_usage(_MEMORY).free > _ROOM:
            self._in_memory = tempfile.mkdtemp(prefix=f"{self.folder.name}-", dir=_MEMORY)
            owner = self.folder.stat()
            os.chown(self._in_memory, owner.st_uid, owner.st_gid)
            self.data.symlink_to(self._in_memory)
        self.fill()

    def fill(self):
        password = self.password
        self.password = _quick_verifier(password)  # which initdb stores as it is
        try:
            super().create()
        finally:
            self.password = password

    def __exit__(self, *failure):
        try:
            super().__exit__(*failure)
        finally:
            if self._in_memory:
                shutil.rmtree(self._in_memory, ignore_errors=True)


class CopiedServer(Server):
    """It needs no initdb. All such copies have one password and one system identifier."""

    def fill(self):
        original = _original()
        self.password, owner = original.password, self.folder.stat()
        shutil.copytree(original.data, self.data, dirs_exist_ok=True)
        for path in (self.data, *self.data.rglob("*")):
            os.chown(path, owner.st_uid, owner.st_gid)


class _NeverStarted(Server):
    def start(self):
        pass


@cache
def _original():
    original = _NeverStarted().__enter__()
    atexit.register(original.__exit__)
    return original
