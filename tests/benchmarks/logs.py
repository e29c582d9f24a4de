"""The rows about syncing agents' logs, on made-up logs in the layout of Claude Code."""

import json
import os
import random
import shutil
import sqlite3
import subprocess
import uuid
from base64 import b64encode
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from itertools import count
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from hemory import SQLiteVault, find_passages, message_text, sync, transcript_search
from tests.benchmarks import identifiers
from tests.benchmarks.speech import peak_memory
from tests.benchmarks.timing import Row, against, milliseconds, timed, typical

RARE = "quokkafy"


def measure(megabytes):
    with TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("spawn")) as process:
        logs = Path(folder, "logs")
        write_logs(logs, megabytes)
        return process.submit(_rows, logs).result()  # so that the peak of memory is its own


class Author:
    """Writes rows. Python's own library supplies the prose, the code and the tools' output."""

    def __init__(self):
        self.chance, self.seconds = random.Random(0), count(1_770_000_000, 7)
        files = sorted(Path(os.__file__).parent.glob("*.py"))
        self.text = "".join(file.read_text("utf-8", "replace") for file in files)

    def words(self, usual_length):
        length = 1 + int(self.chance.expovariate(1 / usual_length))
        start = self.chance.randrange(len(self.text))
        return self.text[start : start + length]

    def row(self, session, role, content, **more):
        time = datetime.fromtimestamp(next(self.seconds), UTC).isoformat()
        id = str(uuid.UUID(int=self.chance.getrandbits(128)))
        message = {"role": role, "content": content}
        if role == "assistant":
            counts = ("input", "output", "cache_creation_input", "cache_read_input")
            message |= {"id": f"msg_{id}", "usage": {f"{each}_tokens": 1234 for each in counts}}
        place = {"sessionId": session, "cwd": "/work/shop", "gitBranch": "main", "version": "2.1.0"}
        fields = {"parentUuid": id, "isSidechain": False, "type": role, "message": message}
        return json.dumps(fields | place | more | {"uuid": id, "timestamp": time}) + "\n"

    def exchange(self, session):
        rare = f" {RARE}" if self.chance.randrange(3_000) == 0 else ""
        yield self.row(session, "user", self.words(200) + rare)
        for call in range(4):
            signature, output = b64encode(self.chance.randbytes(900)).decode(), self.words(1_500)
            thought = {"type": "thinking", "thinking": self.words(400), "signature": signature}
            use = {"type": "tool_use", "id": f"t{call}", "name": "Bash"}
            result = {"type": "tool_result", "tool_use_id": f"t{call}", "content": output}
            yield self.row(session, "assistant", [thought])
            yield self.row(session, "assistant", [use | {"input": {"command": self.words(300)}}])
            yield self.row(session, "user", [result], toolUseResult={"stdout": output})
        yield self.row(session, "assistant", [{"type": "text", "text": self.words(600)}])


def write_logs(folder, megabytes):
    """Four logs for each megabyte. One of them takes two fifths of the whole."""
    author, logs = Author(), max(2, int(4 * megabytes))
    total = 0
    for number in range(logs):
        path = folder / f"project-{number % 40}" / f"{number}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", encoding="utf-8") as log:
            total += log.write(author.row(str(number), "user", "Hello" if number else RARE))
            while total < megabytes * 1e6 * (0.4 + 0.6 * number / (logs - 1)):
                total += log.write("".join(author.exchange(str(number))))


def _rows(logs):
    with SQLiteVault(logs.with_name("vault.db")) as vault:
        first, memory = timed(lambda: sync(vault, [logs])), peak_memory("its peak of memory")
        peer = timed(lambda: _into_stock_fts5(logs))
        rows = [against("the first sync", "stock FTS5", 1, first, peer, "{:.1f} s".format), memory]

        again, walk = typical(lambda: sync(vault, [logs])), typical(lambda: _stat_each(logs))
        result = f"{milliseconds(again)}, {again / walk:.1f}× as long"
        rows.append(Row("a sync with nothing new", "≤ 5× a walk", result, again > 5 * walk))

        author, by_size = Author(), sorted(logs.glob("*/*"), key=os.path.getsize)
        author.chance.seed(1)

        def after_one_row(log):
            def append():
                with log.open("a", encoding="utf-8") as stream:
                    stream.write(author.row(log.stem, "user", "One more thing."))

            return typical(lambda: sync(vault, [logs]), between=append)

        smallest, largest = after_one_row(by_size[0]), after_one_row(by_size[-1])
        result = f"{milliseconds(largest)} against {milliseconds(smallest)}"
        work = "one row added to the largest log"
        rows.append(Row(work, "as to the smallest", result, largest > 1.5 * smallest))

        def ripgrep():
            subprocess.run(["rg", "-iF", RARE, logs], capture_output=True, check=True)

        for tool in (transcript_search, find_passages):
            assert RARE in tool(vault, RARE)
            ours = typical(partial(tool, vault, RARE))
            peer = typical(ripgrep) if shutil.which("rg") else None
            rows.append(against(f"`{tool.__name__}`: a rare word", "`rg`", 5, ours, peer))
        return rows + identifiers.measure(vault)


def _stat_each(folder):
    for parent, _, names in os.walk(folder):
        for name in names:
            os.stat(os.path.join(parent, name))


def _into_stock_fts5(logs):
    with closing(sqlite3.connect(logs.with_name("stock.db"))) as db, db:
        db.execute("CREATE VIRTUAL TABLE messages USING fts5(text, tokenize=trigram)")
        for log in logs.glob("*/*"):
            with log.open("rb") as rows:
                texts = (message_text(json.loads(row)["message"]) for row in rows)
                db.executemany(
                    "INSERT INTO messages VALUES (?)", ([text] for text in texts if text)
                )
