"""The readers of the chats that coding agents keep on disk.

Each agent has a module with a `Program`, which says where its files are and how to recognise and
read them. There are three kinds of file:

- A *log* is JSON Lines that grow at the end. `logs.py` reads on from where it last stopped.
- A *document* is rewritten whole, so it is read whole.
- A *database* is SQLite, changed in place. `programs.Database` helps to find the new rows.

A reader of a log or a database periodically yields a `Bookmark`, which records how far it has read.
The next sync (an incremental import) passes the bookmark's state back in `source.bookmark`, so the
reader can resume there. Yielding a message again is safe: every message has an id (`Turn.key`), so
none is stored twice, and a message that was still streaming is replaced by its final text.

Agents add much to a user's message, such as reminders, attached files and the editor's state. Each
reader removes those additions, so that a search for what the user said finds what they typed.

Read `logs.py` first, and then `droid.py`, which is a short example.
"""

from hemory._importers.agents import (
    claude_code,
    cline,
    codex,
    copilot_cli,
    cursor,
    droid,
    gemini_cli,
    openclaw,
    opencode,
    pi,
    qwen_code,
    vscode_copilot,
)

# In the order in which they are tried. A program whose files would also pass for another's comes
# first, as OpenClaw does before Pi.
PROGRAMS = {
    program.format: program
    for program in [
        vscode_copilot.PROGRAM,
        codex.PROGRAM,
        gemini_cli.PROGRAM,
        openclaw.PROGRAM,
        pi.PROGRAM,
        copilot_cli.PROGRAM,
        droid.PROGRAM,
        qwen_code.PROGRAM,
        claude_code.PROGRAM,
        cursor.PROGRAM,
        opencode.PROGRAM,
        cline.ROO_CODE,
        cline.PROGRAM,
    ]
}
