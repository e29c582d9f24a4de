"""Logs of Claude Code in a scratch home folder, and a small client of `hemory mcp`."""

import json
import subprocess
import sys

from tests.importers.logs import claude, jsonl

SHOP = "/src/shop"


def write_chat(folder, id, *said, project=SHOP, minute=0):
    rows = [
        claude(f"{id}-{at}", "assistant" if at % 2 else "user", words, minute, id, cwd=project)
        for at, words in enumerate(said)
    ]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{id}.jsonl").write_text(jsonl(*rows))


def logs_in(home):
    return home / ".claude" / "projects" / "shop"


class Server:
    """A process of `hemory mcp --sync`, which has answered the opening of the protocol."""

    def __init__(self, *arguments, **options):
        command = [sys.executable, "-m", "hemory", "mcp", "--sync", *arguments]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        self.process = subprocess.Popen(command, encoding="utf-8", **pipes, **options)
        about = {"capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
        self._ask("initialize", protocolVersion="2025-11-25", **about)
        self._send(method="notifications/initialized")

    def call(self, name, /, **arguments):
        return self._ask("tools/call", name=name, arguments=arguments)["content"][0]["text"]

    def _ask(self, method, **params):
        self._send(id=1, method=method, params=params)
        return json.loads(self.process.stdout.readline())["result"]

    def _send(self, **message):
        print(json.dumps({"jsonrpc": "2.0"} | message), file=self.process.stdin, flush=True)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        try:
            self.remarks = self.process.communicate(timeout=30)[1]
        finally:
            self.process.kill()
