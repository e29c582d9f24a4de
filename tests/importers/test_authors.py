"""Who wrote a message: the user, the program, or someone else."""

import json

import pytest

from hemory import find_passages, forget, import_data, message_text
from tests.importers.logs import at, claude, codex, codex_says, copilot, gemini, jsonl, pi

REJECTED = (
    "The user doesn't want to proceed with this tool use. The tool use was rejected. "
    "To tell you how to proceed, the user said:\n"
)
DENIED = "Permission for this tool use was denied. The tool use was rejected. The user said:\n"
NOTE = "\n\nNote: The user's next message may contain a correction or preference."


def imported(vault, content):
    """Import twice, and give the role and the words of each message, without tools' results."""
    for _ in range(2):
        import_data(vault, content, name="s1.jsonl")
    (id,) = vault.conversations.list()
    messages = vault.conversations.get(id)
    for each in messages:
        if isinstance(each["content"], list):
            each["content"] = [block for block in each["content"] if block["type"] == "text"]
    return [(each["role"], message_text(each)) for each in messages]


def rejection(content, is_error=True):
    result = {"type": "tool_result", "tool_use_id": "t", "is_error": is_error, "content": content}
    return jsonl(claude("1", "user", [result]))


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        (rejection(REJECTED + "Keep it.\n\nZip it."), ("user", "Keep it. Zip it.")),
        (rejection(REJECTED + "Keep it." + NOTE), ("user", "Keep it.")),
        (rejection([{"type": "text", "text": DENIED + "Keep it."}]), ("user", "Keep it.")),
        (rejection(REJECTED + "Keep it.", is_error=False), ("tool", "")),
        (rejection(REJECTED + "The user wants to clarify these questions."), ("tool", "")),
        (rejection(REJECTED), ("tool", "")),
    ],
    ids=["words", "a note", "a subagent", "a quotation", "the program's words", "no words"],
)
def test_the_words_with_which_a_call_is_rejected_are_the_users(vault, log, expected):
    assert imported(vault, log) == [expected]


def test_a_rejection_is_found_as_the_users_and_stays_forgotten(vault):
    error = {"message": "The user rejected this tool call. User feedback: Use the attic."}
    log = jsonl(
        copilot("0", "session.start", sessionId="s"),
        copilot("1", "tool.execution_complete", toolCallId="t", error=error),
    )
    assert imported(vault, log) == [("user", "Use the attic.")]
    assert "Use the attic." in find_passages(vault, "attic", speaker="me")
    forget(vault, containing="attic")
    import_data(vault, log, name="s1.jsonl")
    assert "Use the attic." not in find_passages(vault, "attic")


@pytest.mark.parametrize(
    ("tool", "opening", "expected"),
    [
        ("exit_plan_mode", "User feedback: Keep it.\n\nZip it.", ("user", "Keep it. Zip it.")),
        ("exit_plan_mode", "No feedback provided.", ("tool", "")),
        ("read_file", "User feedback: Keep it.", ("tool", "")),
    ],
)
def test_the_words_with_which_geminis_plan_is_rejected_are_the_users(
    vault, tool, opening, expected
):
    output = f"Plan rejected. {opening}\n\nThe plan is stored at: /p/plan.md\nRevise the plan."
    answer = {"functionResponse": {"id": "c", "name": tool, "response": {"output": output}}}
    log = jsonl({"sessionId": "g", "startTime": at(0)}, gemini("1", "user", [answer]))
    assert imported(vault, log) == [expected]


@pytest.mark.parametrize(("role", "warnings"), [("narrator", 1), ("branchSummary", 0)])
def test_a_row_of_pi_with_an_unknown_role_is_reported(vault, role, warnings):
    log = jsonl(pi("1", 0, role="user", content="Hi"), pi("2", 1, role=role, content="Once"))
    assert len(import_data(vault, log, name="s1.jsonl").warnings) == warnings
    assert imported(vault, log) == [("user", "Hi")]


def test_what_codex_sends_itself_is_left_out_and_attached_files_are_named(vault):
    nudge = '<codex_internal_context source="goal">\nGo on.\n</codex_internal_context>'
    files = "# Files mentioned by the user:\n\n## a b.pdf: /x/a b.pdf\n\n## My request for Codex:\n"
    rows = codex_says("user", nudge), codex_says("user", files + "Sum it.")
    log = jsonl(codex("session_meta", id="c"), *rows)
    assert imported(vault, log) == [("user", "Sum it. [file: a b.pdf]")]


@pytest.mark.parametrize(
    ("prompt", "more"), [("Hi", {}), ("Expanded", {"systemPayload": {"displayText": "Hi"}})]
)
def test_what_qwen_adds_to_a_prompt_is_left_out(vault, prompt, more):
    hook = "<qwen:user-prompt-submit-context>\nRules\n</qwen:user-prompt-submit-context>"
    message = {"parts": [{"text": prompt}, {"text": hook}]}
    row = {"type": "user", "sessionId": "q", "uuid": "1", "message": message} | more
    assert imported(vault, jsonl(row)) == [("user", "Hi")]


def envelope(is_group):
    sections = {"Conversation info": {"is_group_chat": is_group}, "Sender": {"name": "Ines"}}
    return "".join(
        f"{name} (untrusted metadata):\n```json\n{json.dumps(fields)}\n```\n\n"
        for name, fields in sections.items()
    )


@pytest.mark.parametrize(
    ("before", "sender", "expected"),
    [
        ("", {"senderIsOwner": False, "senderName": "Ines"}, ("agent", "Ines: Hi")),
        ("", {"senderIsOwner": False, "senderId": 7}, ("agent", "7: Hi")),
        (envelope(True), {"senderIsOwner": True, "senderName": "Ines"}, ("user", "Hi")),
        (envelope(True), {}, ("user", "Ines: Hi")),
        (envelope(False), {}, ("user", "Hi")),
    ],
)
def test_another_person_in_a_channel_keeps_their_name(vault, before, sender, expected):
    row = pi("1", 0, role="user", content=before + "Hi", __openclaw=sender)
    assert imported(vault, jsonl(row)) == [expected]


def chatgpt(text):
    message = {"author": {"role": "user"}, "content": {"parts": [text]}}
    message["metadata"] = {"attachments": [{"name": "lease.pdf"}]}
    return json.dumps([{"id": "c", "current_node": "1", "mapping": {"1": {"message": message}}}])


def claude_ai(text):
    files = [{"file_name": "lease.pdf"}]
    message = {"sender": "human", "text": text, "files": files, "files_v2": files}
    return json.dumps([{"uuid": "c", "created_at": at(0), "chat_messages": [message]}])


def copilot_cli(text):
    files = [{"type": "file", "displayName": "lease.pdf"}]
    return jsonl(copilot("1", "user.message", content=text, attachments=files))


@pytest.mark.parametrize("text", ["Read it.", ""])
@pytest.mark.parametrize("saved", [chatgpt, claude_ai, copilot_cli])
def test_an_uploads_name_stays_with_its_turn(vault, saved, text):
    assert imported(vault, saved(text)) == [("user", f"{text} [file: lease.pdf]".strip())]


def test_an_upload_that_was_once_left_out_does_not_revive_a_forgotten_chat(vault):
    def export(files):
        upload = {"uuid": "1", "sender": "human", "text": "", "files": files}
        answer = {"uuid": "2", "sender": "assistant", "text": "It ends in May."}
        return json.dumps([{"uuid": "c", "created_at": at(0), "chat_messages": [upload, answer]}])

    assert imported(vault, export([])) == [("assistant", "It ends in May.")]
    forget(vault, conversation_id=next(iter(vault.conversations.list())))
    import_data(vault, export([{"file_name": "lease.pdf"}]), name="s1.jsonl")
    assert not list(vault.conversations.list())


def test_codex_names_each_attachment_and_leaves_out_a_hooks_prompt(vault):
    hook = '<hook_prompt hook_run_id="stop:1">Check again.</hook_prompt>'
    files = "## a.png: /x/a.png\nImage attachment: true\n\n## b.pdf: /x/b.pdf\n"
    prompt = f"# Files mentioned by the user:\n\n{files}\n## My request:\nSum it."
    log = jsonl(codex("session_meta", id="c"), codex_says("user", hook), codex_says("user", prompt))
    assert imported(vault, log) == [("user", "Sum it. [file: a.png] [file: b.pdf]")]
