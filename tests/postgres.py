"""A real PostgreSQL server of the tests' own, on a Unix socket in a scratch folder."""

import os
import shutil
import subprocess
import tempfile
from contextlib import suppress
from glob import glob
from importlib.util import find_spec
from pathlib import Path


def programs():
    """The folder of the server's programs, or None if they or psycopg are missing."""
    found = sorted(glob("/usr/lib/postgresql/*/bin/initdb")) or [shutil.which("initdb")]
    return Path(found[-1]).parent if found[-1] and find_spec("psycopg_pool") else None


class Server:
    def __init__(self, *settings):
        self.folder = Path(tempfile.mkdtemp(prefix="hemory-"))  # a socket's path must be short
        self._user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
        if self._user:
            shutil.chown(self.folder, self._user)
        self._run(
            "initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync"
        )
        settings = ["listen_addresses=''", f"unix_socket_directories='{self.folder}'", *settings]
        with (self.folder / "data/postgresql.conf").open("a") as conf:
            conf.write("\n".join(settings) + "\n")
        self.start()

    def url(self, database="postgres", user="postgres"):
        return f"postgresql://{user}@/{database}?host={self.folder}"

    def run_sql(self, *statements, database="postgres"):
        import psycopg

        with psycopg.connect(self.url(database), autocommit=True) as db:
            cursors = [db.execute(statement) for statement in statements]
            return cursors[-1].fetchall() if cursors[-1].description else None

    def start(self):
        self._run("pg_ctl", "-w", "-l", self.folder / "log", "start")

    def kill(self):
        """Stop every process at once, with no checkpoint, so that the next start has to recover."""
        self._run("pg_ctl", "-w", "-m", "immediate", "stop")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        with suppress(subprocess.CalledProcessError):
            self.kill()
        shutil.rmtree(self.folder)

    def _run(self, program, *arguments):
        command = [programs() / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=self._user, cwd=self.folder, check=True, capture_output=True)
