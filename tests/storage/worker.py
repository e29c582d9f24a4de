"""What the other processes in test_processes.py do."""

import itertools
import sys

import hemory
from tests.helpers import add

LINES = 300


def load(vault, prefix, count=None):
    for number in itertools.islice(itertools.count(), count and int(count)):
        id = f"{prefix}-{number}"
        add(
            vault,
            id,
            *(f"{id} line {n}" for n in range(LINES)),
            names={"s1": f"Person {number % 3}"},
        )
        print(id, flush=True)


def create(vault, name):
    print(hemory.manage_speaker(vault, "create", name=name))


def flip(vault):
    """Replace a recording for ever. All lines of one version agree, and their number is in them."""
    for size in itertools.cycle([10, 200]):
        add(vault, "r", *[str(size)] * size, names={"s1": str(size)}, replace=True)
        print(size, flush=True)


def fill_the_disk(vault):
    import resource
    import signal

    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    _, most = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (3_000_000, most))
    try:
        load(vault, "full")
    except hemory.VaultError:
        resource.setrlimit(resource.RLIMIT_FSIZE, (most, most))
    load(vault, "room-again", 1)


if __name__ == "__main__":
    path, work, *arguments = sys.argv[1:]
    print("ready", flush=True)
    sys.stdin.readline()
    with hemory.SQLiteVault(path) as opened:
        globals()[work](opened, *arguments)
