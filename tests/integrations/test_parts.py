"""Every type of part that an SDK has is accounted for: its words are found, and its base64 is not.

Each table is compared with the SDK's own list, so a type that a new version adds fails a test.
"""

import json
from base64 import b64encode
from dataclasses import is_dataclass
from random import Random
from typing import Annotated, Literal, get_args, get_origin, get_type_hints

import pytest

from hemory import MemoryVault, import_file, message_text
from hemory.integrations import anthropic, gemini, openai
from tests.internals import providers

WORDS = 'the "jasmine" order'
BLOB = b64encode(Random(0).randbytes(900)).decode()
DATA_URL = f"data:image/png;base64,{BLOB}"
ASKED = {"q": "jasmine"}
SOURCE = {"type": "base64", "media_type": "image/png", "data": BLOB}
TEXT = [{"type": "text", "text": WORDS}]
DOCUMENT = {"source": {"type": "text", "media_type": "text/plain", "data": WORDS}}


def members(annotation):
    if hasattr(annotation, "__value__"):
        yield from members(annotation.__value__)
    elif get_origin(annotation) is Annotated:
        yield from members(get_args(annotation)[0])
    elif get_origin(annotation) not in (None, Literal):
        for each in get_args(annotation):
            yield from members(each)
    else:
        yield annotation


def tags_of(*unions, field="type"):
    """The values of that field in the classes of the SDK's unions."""
    tags = set()
    for kind in (each for union in unions for each in members(union)):
        if hasattr(kind, "model_fields"):
            hint = kind.model_fields[field].annotation
        elif is_dataclass(kind):
            tags.add(getattr(kind, field))
            continue
        else:
            hint = get_type_hints(kind).get(field) if kind not in (str, type(None)) else None
        tags.update(tag for literal in members(hint) for tag in get_args(literal))
    return tags


def check(record, history, found, phrase="jasmine"):
    record(vault := MemoryVault(), "c", history)
    stored = vault.conversations.get("c")
    assert [message_text(each).count(phrase) for each in stored if phrase in str(each)] == [
        1
    ] * found
    assert BLOB[:60] not in json.dumps(stored)


def spoken_and_silent(spoken, silent):
    cases = [(kind, fields, True) for kind, fields in spoken.items()]
    cases += [(kind, fields, False) for kind, fields in silent.items()]
    return pytest.mark.parametrize(("kind", "fields", "found"), cases, ids=[*spoken, *silent])


def result(kind, **fields):
    return {"tool_use_id": "1", "content": {"type": kind, **fields}}


ANTHROPIC = {
    "text": {"text": WORDS},
    "document": DOCUMENT,
    "search_result": {"source": "u", "title": "t", "content": TEXT},
    "compaction": {"content": WORDS, "encrypted_content": BLOB},
    **{
        kind: {"id": "1", "name": "f", "input": ASKED | {"picture": BLOB}}
        for kind in ("tool_use", "server_tool_use", "mcp_tool_use")
    },
    "tool_result": {"tool_use_id": "1", "content": [*TEXT, {"type": "image", "source": SOURCE}]},
    "mcp_tool_result": {"tool_use_id": "1", "content": TEXT},
    "web_search_tool_result": result("web_search_result", title=WORDS, encrypted_content=BLOB[:99]),
    "web_fetch_tool_result": result("web_fetch_result", content={"type": "document", **DOCUMENT}),
    "advisor_tool_result": result("advisor_result", text=WORDS),
    "code_execution_tool_result": result("code_execution_result", stdout=WORDS),
    "bash_code_execution_tool_result": result("bash_code_execution_result", stderr=WORDS),
    "text_editor_code_execution_tool_result": result("text_editor_view_result", content=WORDS),
    "tool_search_tool_result": result("tool_search_tool_result_error", error_message=WORDS),
}
ANTHROPIC_SILENT = {
    "image": {"source": SOURCE},
    "thinking": {"thinking": WORDS, "signature": BLOB},
    "redacted_thinking": {"data": BLOB},
    "container_upload": {"file_id": "jasmine"},
    "tool_addition": {"tool": {"name": "jasmine"}},
    "tool_removal": {"tool": {"name": "jasmine"}},
    "mcp_tool_listing": {"tools": [{"description": WORDS}]},
    "fallback": {"to": {"model": "jasmine"}},
}
OPENAI_PARTS = {
    **{kind: {"text": WORDS} for kind in ("text", "input_text", "output_text")},
    "refusal": {"refusal": WORDS},
}
OPENAI_PARTS_SILENT = {
    "image_url": {"image_url": {"url": DATA_URL}},
    "input_image": {"image_url": DATA_URL},
    "input_audio": {"input_audio": {"data": BLOB}},
    "file": {"file": {"file_data": BLOB}},
    "input_file": {"file_data": BLOB},
}
OPENAI_ITEMS = {
    "message": {"role": "user", "content": WORDS},
    **{
        kind: {"name": "f", "arguments": json.dumps(ASKED)}
        for kind in ("function_call", "tool_search_call", "mcp_approval_request")
    },
    **{
        kind: {"action": ASKED}
        for kind in ("computer_call", "web_search_call", "local_shell_call", "shell_call")
    },
    **{
        kind: {"output": WORDS}
        for kind in (
            *("function_call_output", "custom_tool_call_output", "local_shell_call_output"),
            *(
                "apply_patch_call_output",
                "clock_call_output",
                "video_metadata_call_output",
                "mcp_call",
            ),
        )
    },
    "video_read_call_output": {
        "output": [
            {"type": "input_text", "text": WORDS},
            {"type": "input_image", "image_url": DATA_URL},
        ]
    },
    "shell_call_output": {"output": [{"stdout": WORDS, "outcome": {"type": "exit"}}]},
    "custom_tool_call": {"name": "f", "input": "jasmine"},
    "file_search_call": {"queries": ["q"], "results": [{"text": WORDS, "score": 1}]},
    "code_interpreter_call": {"code": "1", "outputs": [{"type": "logs", "logs": WORDS}]},
    "image_generation_call": {"revised_prompt": "jasmine", "result": BLOB},
    "apply_patch_call": {"operation": {"diff": "+jasmine"}},
    "mcp_approval_response": {"approve": False, "reason": WORDS},
    "program": {"code": "jasmine()"},
    "program_output": {"result": WORDS},
}
OPENAI_ITEMS_SILENT = {
    "computer_call_output": {"output": {"type": "computer_screenshot", "image_url": DATA_URL}},
    "reasoning": {"summary": [{"type": "summary_text", "text": WORDS}], "encrypted_content": BLOB},
    "compaction": {"encrypted_content": BLOB},
    **{
        kind: {"tools": [{"description": WORDS}]}
        for kind in (
            "tool_search_output",
            "additional_tools",
            "configuration_update",
            "mcp_list_tools",
        )
    },
    **{
        kind: {"id": "1"}
        for kind in (
            *(
                "item_reference",
                "compaction_trigger",
                "reasoning_deadline",
                "current_time_reminder",
            ),
            *("clock_call", "video_metadata_call", "video_read_call"),
        )
    },
}
OPENAI_FIELDS = {
    "content": WORDS,
    "refusal": WORDS,
    "audio": {"id": "a", "data": BLOB, "transcript": WORDS},
    "function_call": {"name": "f", "arguments": json.dumps(ASKED)},
    "tool_calls": [{"id": "1", "type": "custom", "custom": {"name": "f", "input": "jasmine"}}],
}
GEMINI = {
    "text": WORDS,
    "executable_code": {"code": "jasmine()", "language": "PYTHON"},
    "code_execution_result": {"output": WORDS},
    "function_call": {"name": "f", "args": ASKED},
    "function_response": {"name": "f", "response": ASKED | {"picture": BLOB}},
    "tool_call": {"args": ASKED},
    "tool_response": {"response": ASKED},
    "audio_transcription": {"text": WORDS},
}
GEMINI_SILENT = {
    "inline_data": {"data": BLOB, "mime_type": "image/png"},
    "file_data": {"file_uri": "jasmine"},
    "thought": True,
    "thought_signature": BLOB,
    **{name: {} for name in ("media_resolution", "media_processing", "part_metadata")},
    **{f"{name}_metadata": {} for name in "video speech document spreadsheet audio image".split()},
}
CALL = {"tool_name": "f", "tool_call_id": "1"}
PYDANTIC_AI = {
    **{
        kind: {"content": WORDS}
        for kind in (
            "system-prompt",
            "user-prompt",
            "retry-prompt",
            "retry-feedback",
            "text",
            "instruction-delta",
            "compaction",
        )
    },
    "speech": {"speaker": "user", "transcript": WORDS, "audio": {"kind": "binary", "data": BLOB}},
    **{kind: CALL | {"args": ASKED} for kind in ("tool-call", "builtin-tool-call")},
    **{
        kind: CALL | {"content": {"type": "ticket", "text": "hi", "owner": "jasmine"}}
        for kind in ("tool-return", "builtin-tool-return")
    },
}
PYDANTIC_AI_SILENT = {
    "thinking": {"content": WORDS},
    "file": {"content": {"kind": "binary", "data": BLOB, "media_type": "image/png"}},
    **{
        kind: {"metadata": ASKED}
        for kind in (
            *("tool-availability-delta", "capability-load-delta", "model-settings-delta"),
            *("instruction-baseline", "capability"),
        )
    },
}
LANGCHAIN = {
    "text": {"text": WORDS},
    "refusal": {"refusal": WORDS},
    "text-plain": {"text": WORDS, "mime_type": "text/plain"},
    "non_standard": {"value": {"type": "new", "note": "jasmine"}},
    **{kind: {"id": "1", "name": "f", "args": ASKED} for kind in ("tool_call", "server_tool_call")},
    **{
        kind: {"id": "1", "name": "f", "args": '{"q": "jasmine', "error": None}
        for kind in ("invalid_tool_call", "tool_call_chunk", "server_tool_call_chunk")
    },
    "server_tool_result": {"tool_call_id": "1", "status": "success", "output": [{"title": WORDS}]},
}
LANGCHAIN_SILENT = {
    "reasoning": {"reasoning": WORDS},
    **{kind: {"base64": BLOB, "mime_type": "a/b"} for kind in ("image", "video", "audio", "file")},
}


@pytest.fixture
def imported(tmp_path):
    def record(vault, _, messages):
        (tmp_path / "chat.json").write_text(json.dumps(messages))
        (id,) = import_file(vault, tmp_path / "chat.json").conversations
        texts = list(map(message_text, vault.conversations.get(id)))
        vault.conversations.save("c", [{"content": text} for text in texts])

    return record


def test_anthropics_list():
    beta = pytest.importorskip("anthropic.types.beta")
    listed = tags_of(beta.BetaContentBlockParam, beta.BetaContentBlock)
    assert listed == {*ANTHROPIC, *ANTHROPIC_SILENT}


@spoken_and_silent(ANTHROPIC, ANTHROPIC_SILENT)
def test_anthropics_blocks(kind, fields, found, imported):
    for record in (anthropic.record, imported):
        check(record, [{"role": "assistant", "content": [{"type": kind, **fields}]}], found)


def test_openais_lists():
    responses = pytest.importorskip("openai.types.responses")
    chat = pytest.importorskip("openai.types.chat")
    items = tags_of(responses.ResponseInputItemParam, responses.ResponseOutputItem)
    assert items == {*OPENAI_ITEMS, *OPENAI_ITEMS_SILENT}
    output = responses.ResponseOutputMessage.model_fields["content"].annotation
    parts = tags_of(
        responses.ResponseInputContentParam, chat.ChatCompletionContentPartParam, output
    )
    assert parts == {*OPENAI_PARTS, *OPENAI_PARTS_SILENT}
    assert set(chat.ChatCompletionMessage.model_fields) == {*OPENAI_FIELDS, "role", "annotations"}


@spoken_and_silent(OPENAI_ITEMS, OPENAI_ITEMS_SILENT)
def test_openais_items(kind, fields, found, imported):
    for record in (openai.record, imported):
        check(record, [{"role": "user", "content": "Hi."}, {"type": kind, **fields}], found)


@spoken_and_silent(OPENAI_PARTS, OPENAI_PARTS_SILENT)
def test_openais_parts(kind, fields, found, imported):
    for record in (openai.record, imported):
        for role in ("user", "tool"):
            check(record, [{"role": role, "content": [{"type": kind, **fields}]}], found)


@pytest.mark.parametrize("field", OPENAI_FIELDS)
def test_openais_fields(field, imported):
    for record in (openai.record, imported):
        check(record, [{"role": "assistant", "content": None, field: OPENAI_FIELDS[field]}], True)


def test_geminis_list():
    assert set(pytest.importorskip("google.genai.types").Part.model_fields) == {
        *GEMINI,
        *GEMINI_SILENT,
    }


@spoken_and_silent(GEMINI, GEMINI_SILENT)
def test_geminis_parts(kind, fields, found):
    in_json = kind.split("_")[0] + kind.title().replace("_", "")[len(kind.split("_")[0]) :]
    for part in ({kind: fields}, {in_json: fields}):
        for contents in ([{"role": "model", "parts": [part]}], [part], [[part]]):
            check(gemini.record, contents, found)


def test_pydantic_ais_lists():
    messages = pytest.importorskip("pydantic_ai.messages")
    parts = tags_of(messages.ModelRequestPart, messages.ModelResponsePart, field="part_kind")
    assert parts == {*PYDANTIC_AI, *PYDANTIC_AI_SILENT}
    from hemory.integrations import pydantic_ai

    picture = messages.BinaryContent(Random(0).randbytes(900), media_type="image/png")
    spoken = [messages.TextContent(WORDS), messages.StructuredContent(ASKED)]
    silent = [picture, messages.CachePoint(), messages.UploadedFile("jasmine", "openai")]
    silent += [
        getattr(messages, f"{kind}Url")("https://example.com/jasmine.png")
        for kind in ("Image", "Audio", "Video", "Document")
    ]
    kinds = tags_of(messages.UserContent, field="kind")
    assert kinds == {each.kind for each in (*spoken, *silent)}
    for each in (*spoken, *silent):
        prompt = messages.ModelRequest([messages.UserPromptPart([each])])
        check(pydantic_ai.record, [prompt], any(each is one for one in spoken))
    returned = messages.ToolReturnPart("f", {"shown": [picture], "note": "jasmine"}, "1")
    check(pydantic_ai.record, [messages.ModelRequest([returned])], True)


@spoken_and_silent(PYDANTIC_AI, PYDANTIC_AI_SILENT)
def test_pydantic_ais_parts(kind, fields, found):
    def record(vault, id, part):
        vault.conversations.save(
            id, providers.from_pydantic_ai({"kind": "request", "parts": [part]})
        )

    check(record, {"part_kind": kind, **fields}, found)


def test_langchains_list():
    content = pytest.importorskip("langchain_core.messages.content")
    assert tags_of(content.ContentBlock) == {*LANGCHAIN, *LANGCHAIN_SILENT}


@spoken_and_silent(LANGCHAIN, LANGCHAIN_SILENT)
def test_langchains_blocks(kind, fields, found):
    messages = pytest.importorskip("langchain_core.messages")
    from hemory.integrations import langchain

    check(langchain.record, [messages.AIMessage(content_blocks=[{"type": kind, **fields}])], found)


def test_text_that_was_streamed_or_cut_at_a_citation_is_whole_again(imported):
    pieces = ['the "jas', 'mine" order']
    check(
        gemini.record,
        [{"role": "model", "parts": [{"text": each}]} for each in pieces],
        True,
        WORDS,
    )
    cited = [
        {"type": "text", "text": pieces[0], "citations": []},
        {"type": "text", "text": pieces[1]},
    ]
    for record in (anthropic.record, imported):
        check(record, [{"role": "assistant", "content": cited}], True, WORDS)
    messages = pytest.importorskip("langchain_core.messages")
    from hemory.integrations import langchain

    check(langchain.record, list(map(messages.AIMessageChunk, pieces)), True, WORDS)
    check(langchain.record, [messages.AIMessage("", additional_kwargs={"refusal": WORDS})], True)


def test_base64_is_left_out_of_text_and_long_words_are_not(vault):
    wrapped = "\n".join(BLOB[at : at + 76] for at in range(0, len(BLOB), 76))
    kept = ["0123456789abcdef" * 40, "ACGT" * 200, "-" * 300]
    texts = [f"a {DATA_URL} b", f"a {BLOB} b", f"a {wrapped} b", *kept]
    openai.record(vault, "c", [{"role": "user", "content": text} for text in texts])
    assert list(map(message_text, vault.conversations.get("c"))) == ["a [base64] b"] * 3 + kept
