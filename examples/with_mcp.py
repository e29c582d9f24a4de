"""An MCP client that starts `hemory mcp`, searches, and is asked before someone is renamed.

A real host, with its model, takes this client's place: docs/agents.md has its configuration.
"""

import asyncio
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult

from hemory import SQLiteVault
from hemory.testing import sample_vault

RENAME = {"action": "update", "speaker_id": "spk_3", "name": "Lena Haas", "confirm": True}


async def ask_the_person(context, question):
    print("Approve?", question.message)
    return ElicitResult(action="accept", content={"approve": True})  # or action="decline"


async def main(path):
    command = ["-m", "hemory", "mcp", "--vault", str(path)]
    server = StdioServerParameters(command=sys.executable, args=command)
    async with Client(server, elicitation_callback=ask_the_person) as client:
        for name, arguments in [
            ("search_memory", {"keywords": ["first customer"]}),
            ("manage_speaker", RENAME),
        ]:
            print((await client.call_tool(name, arguments)).content[0].text)


with TemporaryDirectory() as folder, SQLiteVault(Path(folder, "life.db")) as vault:
    asyncio.run(main(sample_vault(vault).path))
