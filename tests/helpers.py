import re
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from functools import cache
from io import StringIO

from hemory import Line, Recording, add_recording, export_vault, message_text, parse, search_memory
from hemory.backend import RECORD_KINDS, Conversations

LEFT_BY_ERASING = ("GapRecord", "ErasedRecord", "MarkRecord", "SourceRecord")
START = "2026-06-05T09:00:00Z"


def main(arguments):
    """Run the installed `hemory` command in this process, and return its exit status."""
    return _entry_point()(arguments)


@cache
def _entry_point():
    # Imported late, since many short-lived processes import this module for other helpers.
    from importlib.metadata import entry_points

    return entry_points(group="console_scripts")["hemory"].load()


def recording(id, *said, started_at=START, timezone=None, **speakers):
    """Lines one second apart, from texts or (label, text) pairs. A Line is taken as it is."""
    pairs = (("s1", each) if isinstance(each, str) else each for each in said)
    lines = [
        each if isinstance(each, Line) else Line(i, i + 1, *each) for i, each in enumerate(pairs)
    ]
    return Recording(id, started_at, timezone, lines, **speakers)


def add(vault, id, *said, replace=False, **fields):
    return add_recording(vault, recording(id, *said, **fields), replace=replace)


def search(vault, *keywords, **options):
    return parse.search_memory(search_memory(vault, keywords, **options))


def texts(vault, *keywords, **options):
    return [line.text for line in search(vault, *keywords, **options).lines]


def names(vault, **options):
    return [line.name for line in search(vault, **options).lines]


def pages(tool, vault, *required, limit=None, host=None, **query):
    """Every page of a query, parsed. Pages after the first are asked for by cursor alone."""
    read = getattr(parse, tool.__name__)
    found = [read(tool(vault, *required, limit=limit, **query, **host or {}))]
    while found[-1].more:
        assert len(found) < 1000
        found.append(
            read(tool(vault, *required, limit=limit, after=found[-1].cursor, **host or {}))
        )
    return found


def code(answer):
    """`ok`, `confirm_required`, or an error's code."""
    outcome = parse.manage_speaker(answer)
    return outcome.code or outcome.status


def dump(vault):
    """The export, with one fixed time for every change in the journal, and no revisions."""
    export_vault(vault, stream := StringIO())
    rows = re.sub(r',"revision":\d+', "", stream.getvalue())
    return re.sub('"at":"[^"]*"', '"at":"2026-06-01T00:00:00Z"', rows)


class PlainStore:
    def __init__(self, conversations):
        self.conversations = conversations

    def list(self):
        return list(self.conversations)

    def get(self, id):
        return self.conversations.get(id)


def run_sql(path, *statements):
    """The rows of the last statement, run by another program than the vault."""
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        return [db.execute(statement).fetchall() for statement in statements][-1]


class CountingVault:
    """Wraps a vault, and notes the method, arguments and result of each call to its backend."""

    def __init__(self, vault):
        self.vault, self.calls, self.conversations = vault, [], Conversations(self)

    def read(self):
        return self._counted(self.vault.read())

    def write(self):
        return self._counted(self.vault.write())

    @contextmanager
    def _counted(self, opening):
        with opening as transaction:
            yield _CountingTransaction(transaction, self.calls)

    def calls_of(self, action):
        self.calls.clear()
        action()
        return list(self.calls)

    def rows_read_by(self, action):
        return sum(len(found) for _, _, found in self.calls_of(action) if isinstance(found, list))


class _CountingTransaction:
    def __init__(self, transaction, calls):
        self._transaction, self._calls = transaction, calls

    def __getattr__(self, name):
        method = getattr(self._transaction, name)

        def counted(*arguments):
            self._calls.append((name, arguments, found := method(*arguments)))
            return found

        return counted


def records_in(vault):
    """The kinds of record that the vault holds, with how many of each."""
    with vault.read() as reader:
        counts = {kind.__name__: len(reader.all(kind)) for kind in RECORD_KINDS}
    return {
        kind: count
        for kind, count in counts.items()
        if count and kind not in ("SettingsRecord", "ChangeRecord", *LEFT_BY_ERASING)
    }


def said_in(vault, id):
    """The text of each message of a conversation, without its gaps."""
    return list(filter(None, map(message_text, vault.conversations.get(id))))


def bytes_of(vault):
    """All that a vault's files hold. Another process reads them, so that no lock is dropped."""
    script = "import sys; [sys.stdout.buffer.write(open(f, 'rb').read()) for f in sys.argv[1:]]"
    files = vault.path.parent.glob(f"{vault.path.name}*")
    return subprocess.check_output([sys.executable, "-c", script, *files])


def is_required(tool, parameter):
    """A model must give a question, though a program may go on with the cursor alone."""
    return parameter.default is parameter.empty or (tool, parameter.name) == (
        "find_passages",
        "query",
    )
