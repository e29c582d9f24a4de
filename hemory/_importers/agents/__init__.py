"""The chats that coding agents keep. Each program is one module, with one `PROGRAM` in it.

That says where the program's files are, and how to recognise and read each kind of them. There are
three kinds. A *log* grows at its end, and `logs` reads on from where it stopped. A *document* is
rewritten whole, so it is read whole. A *database* is changed in place, and `databases` helps to
find the rows that are new. In all three a message has a key, so reading it again stores nothing
twice, and one that was still streaming is replaced by its final text.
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

# In the order in which they are tried: one whose files look like another's comes before that.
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
