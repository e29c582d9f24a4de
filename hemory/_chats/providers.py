"""Converting each provider's and framework's messages to the one shape in which they are recorded.

That shape is a role and a list of *blocks*. A block is text, a tool's call or a tool's result, as
Anthropic's API formats them, because `message_text`, which extracts the text to search, reads all
three kinds in that format. A *part* is one element of a message's content as the provider gives it.

Whatever was said goes into the blocks. Pictures, sound, hidden reasoning and base64 do not. A part
of an unknown type is stored as JSON, so that a provider's new type loses no words.

The first half of this module builds blocks. Then comes one `from_…` function for each source. None
imports an SDK.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, groupby
from string import ascii_letters, digits
from typing import Any

from hemory._chats.messages import (
    JSON_OBJECT,
    compact_json,
    decoded_if_json,
    message_text,
    objects_in,
)
from hemory._core.errors import InvalidInputError
from hemory._core.text import lazy_pattern

Block = dict[str, Any]
Message = dict[str, Any]

# For each type of part that only carries words, the fields that hold them.
_WORDS_IN = {
    **dict.fromkeys(["text", "input_text", "output_text", "summary_text"], ("text",)),
    "refusal": ("refusal",),
    "text-plain": ("title", "context", "text"),
    "document": ("title", "context", "source"),
    "search_result": ("title", "source", "content"),
    "compaction": ("content",),
    **dict.fromkeys(["audio", "input_audio", "output_audio"], ("transcript",)),
}
_WORDLESS = {
    *("image", "image_url", "input_image", "computer_screenshot", "video", "input_video"),
    *("file", "input_file", "container_upload", "base64", "url"),
    *("thinking", "redacted_thinking", "reasoning", "reasoning_text"),
    *("tool_addition", "tool_removal", "tool_reference", "mcp_tool_listing", "fallback"),
}
# All the fields of the providers' parts. An object with any other field is a tool's own data, even
# if its `type` is `text` or `image`, and is stored whole.
_PART_FIELDS = {
    *chain(*_WORDS_IN.values()),
    *_WORDLESS,
    *("type", "id", "index", "annotations", "citations", "logprobs", "cache_control", "extras"),
    *("data", "detail", "format", "file_id", "file_data", "file_url", "filename", "input_audio"),
    *("mime_type", "mimeType", "source_type", "signature", "tool_name", "transformations", "_meta"),
}
_BOOKKEEPING = set("type id file_id media_type score status cache_control citations".split())

_BASE64 = lazy_pattern(
    r"data:[\w/+.-]{1,100};base64,[A-Za-z0-9+/=_-]+"
    r"|(?<![A-Za-z0-9+/_-])(?P<bare>[A-Za-z0-9+/_-]{256,}"
    r"|(?:[A-Za-z0-9+/]{60,80}\r?\n){4,}[A-Za-z0-9+/]*)=*"
)
_BASE64_AS_A = bytes.maketrans(f"{ascii_letters}{digits}+/_-".encode(), b"a" * 66)
# What bare Base64 has at the least, after that translation: one very long run, or two rows.
_BASE64_RUNS = re.compile(b"a" * 60 + rb"(?:a{196}|\r?\na{60})")


def plain(value: Any) -> Any:
    """Turn a pydantic model of some SDK into JSON values. Leave anything else as it is."""
    dump = getattr(value, "model_dump", None)
    return dump(mode="json", exclude_none=True) if dump else value


def converted(messages: Iterable[Message]) -> list[Message]:
    """Collect a lazy conversion of messages. If one fails, raise an error that gives its index."""
    done: list[Message] = []
    try:
        for each in messages:
            done.append(each)
    except RecursionError:
        raise InvalidInputError(f"message {len(done)} is nested too deeply") from None
    except (AttributeError, LookupError, NotImplementedError, TypeError, ValueError) as error:
        raise InvalidInputError(f"message {len(done)} cannot be read: {error!r:.300}") from error
    return done


def without_base64(text: str) -> str:
    """Replace encoded data with `[base64]`. A long run in one letter case, like hex, is kept."""
    # The pattern is slow, and most text has no run that is long enough for it.
    classes = text.encode("ascii", "replace").translate(_BASE64_AS_A)
    has_long_run = b"a" * 60 in classes and bool(_BASE64_RUNS.search(classes))
    return _BASE64.sub(_marker_for, text) if has_long_run or ";base64," in text else text


def _marker_for(encoded: re.Match[str]) -> str:
    bare = encoded["bare"]
    return encoded[0] if bare and bare in (bare.lower(), bare.upper()) else "[base64]"


def without_binary(value: Any) -> Any:
    """Copy any value as JSON with sorted keys, without its bytes, base64 and encrypted fields."""
    if type(value) is str:
        return without_base64(value)
    value = plain(value)
    if isinstance(value, JSON_OBJECT):
        keys = sorted(value, key=str)
        return {str(key): without_binary(value[key]) for key in keys if not _is_encrypted(key)}
    if isinstance(value, list | tuple):
        return list(map(without_binary, value))
    if isinstance(value, bytes | bytearray):
        return "[binary]"
    return value if isinstance(value, int | float | None) else without_base64(str(value))


def text_of(content: Any) -> str:
    """Give the words in a string, a list of parts, or any JSON value that a tool returned."""
    content = plain(content)
    if content is None or isinstance(content, str):
        return without_base64(content or "")
    if isinstance(content, list | tuple):
        return _lines(map(text_of, content))
    if isinstance(content, Mapping) and content.keys() <= _PART_FIELDS:
        kind = str(content.get("type"))
        if kind in _WORDLESS or kind in _WORDS_IN:
            return _words_of_part(content)
    return compact_json(without_binary(content))


def strings_in(value: Any) -> str:
    """Give the words in a structure that a provider defines, each string on a line of its own."""
    value = plain(value)
    if isinstance(value, str):
        return without_base64(value)
    if isinstance(value, list | tuple):
        return _lines(map(strings_in, value))
    if not isinstance(value, Mapping) or str(value.get("type")) in _WORDLESS:
        return ""
    said = (key for key in value if key not in _BOOKKEEPING and not _is_encrypted(key))
    return strings_in([value[key] for key in said])


def _is_encrypted(key: object) -> bool:
    return str(key).startswith("encrypted_")


def _words_of_part(part: Mapping[str, Any]) -> str:
    return _lines([strings_in(part.get(field)) for field in _WORDS_IN.get(part["type"], ())])


def _lines(texts: Iterable[str]) -> str:
    return "\n".join(filter(None, texts))


def text_block(content: Any) -> Block:
    return {"type": "text", "text": text_of(content)}


def upload_blocks(names: Iterable[object], prompt: str) -> list[Block]:
    """Make a text block for each file attached to a prompt, unless the prompt names that file."""
    usable = dict.fromkeys(name for name in names if isinstance(name, str))
    return [text_block(f"[file: {name}]") for name in usable if name not in prompt]


def call_block(id: str | None, name: str | None, arguments: Any) -> Block:
    if isinstance(arguments, str):
        # Parse the JSON, so that a search finds text which the model sent as \u escapes.
        arguments = decoded_if_json(arguments) if arguments else None
    return {"type": "tool_use", "id": id or name, "name": name, "input": without_binary(arguments)}


def result_block(id: str | None, content: Any, is_error: object = False) -> Block:
    block = {"type": "tool_result", "tool_use_id": id, "content": text_of(content)}
    return flagged(block, is_error)


def flagged(block: Block, is_error: object) -> Block:
    """Mark a tool's call or result as failed, if it is."""
    return block | {"is_error": True} if is_error else block


def without_error_flags(body: str) -> str:
    """Give a message's JSON text as 0.3.0 stored it, which did not mark failed calls."""
    return body.replace(',"is_error":true}', "}")


def block_of(given: Any) -> Block:
    """Read one part of a message's content, in the spelling of OpenAI, Anthropic or LangChain."""
    part = plain(given)
    kind = str(part.get("type")) if isinstance(part, JSON_OBJECT) else ""
    if kind == "None" and len(part) == 1:
        return _bedrock_block(*next(iter(part.items())))
    if kind in _WORDLESS or kind in _WORDS_IN:
        return text_block(_words_of_part(part))
    if kind.endswith(("tool_use", "tool_call", "tool_call_chunk")):
        return call_block(part.get("id"), part.get("name"), part.get("input", part.get("args")))
    if kind in ("tool_result", "mcp_tool_result"):
        return result_block(part.get("tool_use_id"), part.get("content"), part.get("is_error"))
    if kind.endswith("tool_result"):  # of a tool that the provider ran
        id = part.get("tool_use_id") or part.get("tool_call_id")
        return result_block(id, strings_in(part.get("content", part.get("output"))))
    return block_of(part.get("value")) if kind == "non_standard" else text_block(part)


def _bedrock_block(key: str, value: Any) -> Block:
    """Convert a part in the format of Bedrock and Strands: an object whose only key is its type."""
    if key == "toolUse" and isinstance(value, Mapping):
        return call_block(value.get("toolUseId"), value.get("name"), value.get("input"))
    if key == "toolResult" and isinstance(value, Mapping):
        texts = (block.get("text") for block in blocks_of(value.get("content")))
        return result_block(value.get("toolUseId"), list(texts), value.get("status") == "error")
    if key in ("text", "json"):
        return text_block(value)
    is_wordless = key in ("image", "video", "reasoningContent", "cachePoint")
    return text_block(None if is_wordless else {key: value})


def blocks_of(content: Any) -> list[Block]:
    """Read a message's content. Text that was cut into parts at its citations is joined again."""
    parts = list(map(plain, content)) if isinstance(content, (list, tuple)) else [content]
    blocks = list(map(block_of, parts))
    if len(blocks) < 2:
        return blocks
    texts = (part for part in objects_in(parts) if part.get("type") == "text")
    is_cited = any(part.get("citations") is not None for part in texts)
    return with_text_joined(blocks) if is_cited else blocks


def with_text_joined(blocks: Iterable[Block], between: str = "") -> list[Block]:
    """Make each run of text blocks into one."""
    joined: list[Block] = []
    for is_text, run in groupby(blocks, key=lambda block: block["type"] == "text"):
        if is_text:
            joined.append(text_block(between.join(filter(None, (each["text"] for each in run)))))
        else:
            joined.extend(run)
    return joined


def message(role: str, blocks: Iterable[Block]) -> Message:
    """Build a message without its empty text blocks.

    One that has only results gets the role `tool`.
    """
    content = [block for block in blocks if block.get("text") != ""]
    only_results = content and all(block["type"] == "tool_result" for block in content)
    return {"role": "tool" if only_results else role, "content": content}


# The items of OpenAI's Responses API, and the messages of its Chat Completions API.

# The fields in which the various kinds of call have their arguments, and their results.
_ARGUMENT_FIELDS = "arguments input action actions queries code operation revised_prompt".split()
_RESULT_FIELDS = ("output", "outputs", "results", "error")


def from_openai(given: Any) -> Message:
    item = plain(given)
    kind = str(item.get("type") or "message")
    call_id = item.get("call_id") or item.get("tool_call_id") or item.get("id")
    if item.get("role") in ("tool", "function"):
        return message("tool", [result_block(call_id or item.get("name"), item.get("content"))])
    if kind in ("function_call_output", "custom_tool_call_output"):
        return message("tool", [result_block(call_id, item.get("output"))])
    if kind.endswith("_output"):
        output = strings_in(item.get("output", item.get("result")))
        return message("tool", [result_block(call_id, output)])
    if kind.endswith("_call") or kind in ("program", "mcp_approval_request"):
        asked = next((item[key] for key in _ARGUMENT_FIELDS if item.get(key) is not None), None)
        blocks = [call_block(call_id, item.get("name", kind), asked)]
        # For a tool that the provider ran, one item has both the call and the result.
        if found := strings_in([item.get(key) for key in _RESULT_FIELDS]):
            blocks.append(result_block(call_id, found))
        return message("assistant", blocks)
    if kind == "mcp_approval_response":
        return message("user", [text_block(item.get("reason"))])
    if kind != "message":  # reasoning, or bookkeeping
        return message(item.get("role", "assistant"), [])
    said = with_text_joined(blocks_of(item.get("content")), "\n")
    return message(item.get("role", "assistant"), [*said, *blocks_beside_content(item)])


def blocks_beside_content(fields: Mapping[str, Any]) -> list[Block]:
    """Read what a Chat Completions message says in its other fields."""
    audio = plain(fields.get("audio")) or {}
    blocks = [text_block(fields.get("refusal")), text_block(audio.get("transcript"))]
    for call in map(plain, fields.get("tool_calls") or ()):
        asked = plain(call.get("function") or call.get("custom")) or {}
        arguments = asked.get("arguments", asked.get("input"))
        blocks.append(call_block(call.get("id"), asked.get("name"), arguments))
    if legacy := plain(fields.get("function_call")):
        blocks.append(call_block(None, legacy.get("name"), legacy.get("arguments")))
    return blocks


# The messages of Anthropic's Messages API.


def from_anthropic(given: Any) -> Message:
    fields = plain(given)
    return message(fields["role"], blocks_of(fields["content"]))


# The contents of Gemini's API, in the spelling of its SDK or of its JSON.


def from_gemini(contents: Iterable[Any]) -> Iterator[Message]:
    """Convert Gemini's contents.

    A streamed answer has one content for each chunk, and these are joined.
    """
    if isinstance(contents, str | Mapping) or hasattr(contents, "model_dump"):
        contents = [contents]
    for is_model, run in groupby(map(_as_content, contents), key=lambda content: content[0]):
        if is_model:
            yield message("assistant", with_text_joined(chain(*(blocks for _, blocks in run))))
        else:
            yield from (message("user", blocks) for _, blocks in run)


def _as_content(given: Any) -> tuple[bool, list[Block]]:
    """Give whether the model wrote a content, and its blocks.

    Like Gemini's SDK, this accepts a part or a list of parts in place of a content object.
    """
    content = plain(given)
    if isinstance(content, Mapping) and content.get("candidates"):  # a response, or a chunk of one
        content = plain(content["candidates"][0]).get("content") or {"parts": []}
    if isinstance(content, Mapping) and content.keys() & {"role", "parts"}:
        return content.get("role") == "model", list(map(_gemini_block, content.get("parts") or ()))
    blocks = list(map(_gemini_block, content if isinstance(content, list) else [content]))
    return any(block["type"] == "tool_use" for block in blocks), blocks


def _gemini_block(given: Any) -> Block:
    part = plain(given)
    if not isinstance(part, Mapping):  # text, or a picture that the SDK would upload
        return text_block(part if isinstance(part, str) else None)

    def field(name: str) -> Any:
        in_json = re.sub("_(.)", lambda letter: letter[1].upper(), name)
        return plain(part.get(name) or part.get(in_json))

    # A call and its response are matched by name, since Gemini often gives them no id.
    if call := field("function_call") or field("tool_call"):
        name = call.get("name") or call.get("tool_type") or call.get("toolType")
        return call_block(name, name, call.get("args") or call.get("partial_args"))
    if answer := field("function_response") or field("tool_response"):
        response = answer.get("response") or {}
        sole = next(iter(response.values())) if len(response) == 1 else None
        name = answer.get("name") or answer.get("tool_type") or answer.get("toolType")
        return result_block(name, sole if isinstance(sole, str) else response)
    if code := field("executable_code"):
        return call_block(None, "code_execution", {"code": code.get("code")})
    if outcome := field("code_execution_result"):
        return result_block("code_execution", outcome.get("output"))
    if part.get("thought"):
        return text_block(None)
    return text_block(part.get("text") or (field("audio_transcription") or {}).get("text"))


# LangChain's messages. They are read by their attributes, so this needs no import of it.

_ROLES = {"human": "user", "ai": "assistant"}


def from_langchain(native: Any) -> Message:
    kind = native.type.removesuffix("MessageChunk").lower()
    if kind in ("tool", "function"):
        call_id = getattr(native, "tool_call_id", native.name)
        is_error = getattr(native, "status", None) == "error"
        return message("tool", [result_block(call_id, native.content, is_error)])
    calls = [
        call_block(call["id"], call["name"], call["args"])
        for attribute in ("tool_calls", "invalid_tool_calls")
        for call in getattr(native, attribute, ())
    ]
    # `text` has all the text parts joined, and the content may repeat the calls.
    parts = [part for part in native.content_blocks if part["type"] != "text"]
    called = {call["id"] for call in calls}
    others = [block for block in map(block_of, parts) if block.get("id") not in called]
    extra = {name: native.additional_kwargs.get(name) for name in ("refusal", "audio")}
    others += [block for block in blocks_beside_content(extra) if block not in others]
    role = getattr(native, "role", None) or _ROLES.get(kind, kind)
    return message(role, [text_block(str(native.text)), *others, *calls])


# The messages of Pydantic AI, dumped as JSON.

_MEDIA = {"binary", "image-url", "audio-url", "document-url", "video-url", "uploaded-file"}
_WORDLESS_PARTS = {"thinking", "file"}
_SAID_BY_THE_USER = {"user-prompt", "speech"}


def from_pydantic_ai(dumped: dict[str, Any]) -> list[Message]:
    if dumped["kind"] == "response":  # its text may be cut into parts, at citations for instance
        return [message("assistant", with_text_joined(map(_pydantic_ai_block, dumped["parts"])))]
    # A request's parts have roles of their own.
    return [message(_role_of(part), [_pydantic_ai_block(part)]) for part in dumped["parts"]]


def _role_of(part: dict[str, Any]) -> str:
    """Give the role of a request's part.

    A tool's result counts as `user` here, and `message` then changes the role to `tool`.
    """
    return "user" if part.get("tool_name") or part["part_kind"] in _SAID_BY_THE_USER else "system"


def _pydantic_ai_block(part: dict[str, Any]) -> Block:
    kind = part["part_kind"]
    if kind.endswith("tool-call"):
        return call_block(part["tool_call_id"], part["tool_name"], part["args"])
    content = _without_media(part.get("transcript") or part.get("content"))
    if part.get("tool_name"):
        is_error = kind == "retry-prompt" or part.get("outcome") in ("failed", "denied")
        return result_block(part["tool_call_id"], content, is_error)
    return text_block(None if kind in _WORDLESS_PARTS else content)


def _without_media(content: Any) -> Any:
    """Drop pictures and files at any depth, and unwrap the attachments that hold text or data."""
    if isinstance(content, list):
        return list(map(_without_media, content))
    if not isinstance(content, dict):
        return content
    kind = content.get("kind")
    if kind == "text-content":
        return content.get("content")
    if kind == "structured-content":
        return content.get("content") or content.get("value")
    is_media = str(kind) in _MEDIA and content.keys() & {"media_type", "file_id"}
    if is_media or kind == "cache-point":
        return None
    return {name: _without_media(value) for name, value in content.items()}


# Messages from a file, which are stored as they are unless a search would miss what they say.


def made_searchable(given: Any) -> Any:
    """Convert just those parts of an imported message that `message_text` cannot read.

    The rest stays as the file has it. Converting twice changes nothing.
    """
    if not isinstance(given, Mapping):
        return given
    if "role" not in given and "type" in given:  # an item of the Responses API
        return from_openai(given)
    content = given.get("content")
    if isinstance(content, str):
        content = without_base64(content)
    elif isinstance(content, list):
        blocks = blocks_of(content)
        if len(blocks) < len(content):  # text was cut at its citations
            content = blocks
        else:
            pairs = zip(content, blocks, strict=True)
            content = [part if _text([part]) == _text([block]) else block for part, block in pairs]
    result = dict(given) if content == given.get("content") else {**given, "content": content}

    custom_calls = [call for call in objects_in(given.get("tool_calls")) if "custom" in call]
    beside = blocks_beside_content({**given, "tool_calls": custom_calls})
    if missed := [block for block in beside if _text([block]) not in _text(content)]:
        if not isinstance(content, list):
            content = [text_block(content)] if content else []
        result["content"] = [*content, *missed]
    return result


def _text(content: Any) -> str:
    return message_text({"content": content})
