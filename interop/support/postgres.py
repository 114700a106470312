"""A PostgreSQL for the registry's tests, one port above that of the catalogs' tests."""

import os
import subprocess
import tempfile
import uuid
from contextlib import closing
from typing import Any

import pg8000.native

from support.broker import INTEROP


class Postgres:
    def __init__(self) -> None:
        # It may run as another user, who cannot enter pytest's folders.
        self.folder = tempfile.TemporaryDirectory()
        os.chmod(self.folder.name, 0o755)
        offset = int(os.environ.get("FRAZIL_TEST_OFFSET", "200")) + 1
        self.port = 5432 + offset
        self.environment = os.environ | {"TESTBED_OFFSET": str(offset), "TESTBED_DIR": self.folder.name}
        self.testbed("up")

    def testbed(self, action: str) -> None:
        subprocess.run([INTEROP / "testbed" / "testbed", action, "postgres"], check=True, env=self.environment)

    def run(self, statement: str, url: str = "frazil") -> Any:
        where = {"host": "127.0.0.1", "port": self.port, "database": url.rsplit("/")[-1]}
        with closing(pg8000.native.Connection("frazil", password="frazil", **where)) as connection:
            return connection.run(statement)

    def new_database(self) -> str:
        """Gives its URL."""
        name = f"r{uuid.uuid4().hex[:12]}"
        self.run(f"CREATE DATABASE {name}")
        return f"postgresql://frazil:frazil@127.0.0.1:{self.port}/{name}"

    def close(self) -> None:
        self.testbed("reset")
        self.folder.cleanup()
