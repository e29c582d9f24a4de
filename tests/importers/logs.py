"""One short chat, as each program would save it, with that program's noise around it."""

import json

ASKED, ANSWER = "Why does checkout fail?", "The coupon had expired."
COMMAND, OUTPUT = "grep coupon shop.log", "coupon KIWI expired"
CHAT = [("user", ASKED), ("assistant", COMMAND), ("tool", OUTPUT), ("assistant", ANSWER)]
PROJECT, TITLE, NOISE = "/work/shop", "Checkout bug", "zzz"


def at(minute):
    return f"2026-06-05T{9 + minute // 60:02}:{minute % 60:02}:00.000Z"


def jsonl(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def claude(id, role, content, minute=0, session="s1", **more):
    place = {"sessionId": session, "cwd": PROJECT, "timestamp": at(minute), "parentUuid": None}
    return {"type": role, "uuid": id, "message": {"role": role, "content": content}} | place | more


def codex(kind, minute=0, **payload):
    return {"timestamp": at(minute), "type": kind, "payload": payload}


def codex_says(role, *texts, minute=0):
    parts = [{"type": "input_text", "text": text} for text in texts]
    return codex("response_item", minute, type="message", role=role, content=parts)


def pi(id, minute, **message):
    return {
        "type": "message",
        "id": id,
        "parentId": None,
        "timestamp": at(minute),
        "message": message,
    }


def copilot(id, kind, minute=0, **data):
    return {"type": kind, "id": id, "timestamp": at(minute), "data": data}


def gemini(id, kind, content, minute=0, **more):
    return {"id": id, "type": kind, "content": content, "timestamp": at(minute)} | more


def text(words):
    return {"type": "text", "text": words}


THOUGHT = {"type": "thinking", "thinking": NOISE, "signature": NOISE}
CALL = {"type": "tool_use", "id": "t1", "name": "Bash", "input": {"command": COMMAND}}
RESULT = {"type": "tool_result", "tool_use_id": "t1", "content": f"\x1b[31m{OUTPUT}\x1b[0m"}
PICTURE = {"type": "image", "source": {"type": "base64", "data": NOISE * 200}}

_GEMINI_CALL = {"id": "t1", "name": "shell", "args": {"command": COMMAND}}
_GEMINI_RESULT = {"functionResponse": {"id": "t1", "response": {"output": OUTPUT}}}
_GEMINI_DONE = _GEMINI_CALL | {"result": [_GEMINI_RESULT], "resultDisplay": NOISE}

ROWS = {
    "claude-code": [
        {"type": "file-history-snapshot", "snapshot": NOISE},
        claude("m", "user", NOISE, isMeta=True),
        claude("c", "user", f"<local-command-stdout>{NOISE}</local-command-stdout>"),
        claude("1", "user", [text(f"<ide_selection>{NOISE}</ide_selection>{ASKED}"), PICTURE]),
        {"type": "custom-title", "customTitle": TITLE},
        claude("2", "assistant", [THOUGHT], 1),
        claude("3", "assistant", [CALL], 1),
        claude("3", "assistant", [CALL], 1),
        claude("4", "user", [RESULT], 2, toolUseResult={"stdout": OUTPUT}),
        {"type": "ai-title", "aiTitle": NOISE},
        {"type": "system", "subtype": "compact_boundary", "content": NOISE},
        claude("s", "user", f"Earlier: {ASKED}", 2, isCompactSummary=True),
        {"type": "last-prompt", "lastPrompt": ASKED},
        claude("5", "assistant", [text(ANSWER)], 3),
    ],
    "codex": [
        codex("session_meta", id="s1", cwd=PROJECT, instructions=NOISE),
        codex_says("developer", NOISE),
        codex_says("user", f"<environment_context>{NOISE}</environment_context>"),
        codex_says("user", f"# AGENTS.md instructions {NOISE}"),
        codex_says("user", f"# Context {NOISE}\n## My request for Codex:\n{ASKED}"),
        codex("event_msg", type="user_message", message=ASKED),
        codex("event_msg", type="thread_name_updated", thread_name=TITLE),
        codex(
            "response_item", 1, type="reasoning", summary=[{"type": "summary_text", "text": NOISE}]
        ),
        codex(
            "response_item",
            1,
            type="function_call",
            call_id="t1",
            name="shell",
            arguments=json.dumps({"cmd": COMMAND}),
        ),
        codex(
            "response_item",
            2,
            type="function_call_output",
            call_id="t1",
            output=json.dumps({"output": OUTPUT, "metadata": {"took": NOISE}}),
        ),
        codex("compacted", 2, replacement_history=[codex_says("user", ASKED)["payload"]]),
        codex_says("assistant", ANSWER, minute=3),
    ],
    "gemini-cli": [
        {"sessionId": "s1", "projectHash": "ab12", "startTime": at(0)},
        gemini("i", "info", NOISE),
        gemini("1", "user", [{"text": f"<session_context>{NOISE}</session_context>{ASKED}"}]),
        gemini("2", "gemini", "", 1, toolCalls=[_GEMINI_CALL], thoughts=[{"subject": NOISE}]),
        gemini("2", "gemini", "", 1, toolCalls=[_GEMINI_DONE]),
        gemini("3", "user", [_GEMINI_RESULT], 2),
        {"$set": {"summary": TITLE}},
        gemini("4", "gemini", ANSWER, 3),
        {"$rewindTo": "2"},
    ],
    "pi": [
        {"type": "session", "id": "s1", "cwd": PROJECT, "timestamp": at(0)},
        pi("1", 0, role="user", content=[text(ASKED)]),
        {"type": "session_info", "name": TITLE},
        pi(
            "2",
            1,
            role="assistant",
            content=[
                THOUGHT,
                {"type": "toolCall", "id": "t1", "name": "bash", "arguments": {"command": COMMAND}},
            ],
        ),
        pi("3", 2, role="toolResult", toolCallId="t1", content=[text(OUTPUT)]),
        {"type": "compaction", "summary": NOISE},
        pi("4", 3, role="assistant", content=[text(ANSWER)]),
    ],
    "copilot-cli": [
        copilot("0", "session.start", sessionId="s1", context={"cwd": PROJECT}),
        copilot("s", "system.message", content=NOISE),
        copilot("1", "user.message", content=ASKED, transformedContent=NOISE),
        copilot("t", "session.title_changed", title=TITLE),
        copilot(
            "2",
            "assistant.message",
            1,
            content="",
            reasoningText=NOISE,
            toolRequests=[{"toolCallId": "t1", "name": "bash", "arguments": {"command": COMMAND}}],
        ),
        copilot("r", "tool.execution_start", 1, arguments={"command": COMMAND}),
        copilot(
            "3",
            "tool.execution_complete",
            2,
            toolCallId="t1",
            result={"content": OUTPUT, "detailedContent": NOISE},
        ),
        copilot("4", "assistant.message", 3, content=ANSWER),
    ],
}


def claude_ai(id, *messages, name=TITLE):
    """A conversation of an export, from triples of a sender, a minute and some blocks."""
    rows = [
        {"uuid": f"{id}-{index}", "sender": sender, "created_at": at(minute), "content": blocks}
        for index, (sender, minute, blocks) in enumerate(messages)
    ]
    return {"uuid": id, "name": name, "created_at": at(0), "chat_messages": rows}


def chatgpt(id, *texts):
    mapping = {
        str(index): {
            "parent": str(index - 1) if index else None,
            "message": {
                "author": {"role": "assistant" if index % 2 else "user"},
                "create_time": 1_780_650_000 + 60 * index,
                "content": {"parts": [words]},
            },
        }
        for index, words in enumerate(texts)
    }
    return {"id": id, "title": TITLE, "mapping": mapping, "current_node": str(len(texts) - 1)}
