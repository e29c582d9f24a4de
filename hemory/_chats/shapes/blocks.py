"""The shape in which recorded messages are stored, and the parts that several APIs share.

A stored message is a role and a list of blocks. A block is text, a tool's call or a tool's result,
in the spelling of Anthropic's API, because `message_text` reads all three kinds in that spelling.

Whatever was said goes into those blocks. Pictures, sound, hidden reasoning and base64 do not. A
part of a type that is not known here is stored as JSON, so that nothing said is lost to a new type.
"""

import json
import re
from collections.abc import Iterable, Mapping
from itertools import chain, groupby
from string import ascii_letters, digits
from typing import Any

from hemory._chats.messages import compact_json, objects_in
from hemory._values.errors import InvalidInputError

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
# The fields that such parts have. A tool's own data that has others only looks like one of them.
_PART_FIELDS = {
    *chain(*_WORDS_IN.values()),
    *_WORDLESS,
    *("type", "id", "index", "annotations", "citations", "logprobs", "cache_control", "extras"),
    *("data", "detail", "format", "file_id", "file_data", "file_url", "filename", "input_audio"),
    *("mime_type", "mimeType", "source_type", "signature", "tool_name", "transformations", "_meta"),
}
_BOOKKEEPING = {
    "type",
    "id",
    "file_id",
    "media_type",
    "score",
    "status",
    "cache_control",
    "citations",
}

_BASE64 = re.compile(
    r"data:[\w/+.-]{1,100};base64,[A-Za-z0-9+/=_-]+"
    r"|(?<![A-Za-z0-9+/_-])(?P<bare>[A-Za-z0-9+/_-]{256,}"
    r"|(?:[A-Za-z0-9+/]{60,80}\r?\n){4,}[A-Za-z0-9+/]*)=*"
)
_BASE64_AS_A = bytes.maketrans(f"{ascii_letters}{digits}+/_-".encode(), b"a" * 66)


def plain(value: Any) -> Any:
    """Turn a pydantic model of some SDK into JSON values. Leave anything else as it is."""
    dump = getattr(value, "model_dump", None)
    return dump(mode="json", exclude_none=True) if dump else value


def converted(messages: Iterable[Message]) -> list[Message]:
    """Run a lazy conversion, and refuse a message on which it fails."""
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
    """Replace encoded data with a short mark. A long run in one case, such as hex, is not that."""

    def replacement(match: re.Match[str]) -> str:
        bare = match["bare"]
        return match[0] if bare and bare in (bare.lower(), bare.upper()) else "[base64]"

    # The pattern is slow, and most text has no run that is long enough for it.
    has_long_run = b"a" * 60 in text.encode("ascii", "replace").translate(_BASE64_AS_A)
    return _BASE64.sub(replacement, text) if has_long_run or ";base64," in text else text


def without_binary(value: Any) -> Any:
    """Copy any value as JSON, without its bytes, its base64 and its encrypted fields."""
    value = plain(value)
    if isinstance(value, Mapping):
        return {str(key): without_binary(value[key]) for key in value if not _is_encrypted(key)}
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
    if isinstance(value, list | tuple):
        return _lines(map(strings_in, value))
    if not isinstance(value, Mapping):
        return without_base64(value) if isinstance(value, str) else ""
    if str(value.get("type")) in _WORDLESS:
        return ""
    said = (key for key in value if key not in _BOOKKEEPING and not _is_encrypted(key))
    return strings_in([value[key] for key in said])


def _is_encrypted(key: object) -> bool:
    return str(key).startswith("encrypted_")


def _words_of_part(part: Mapping[str, Any]) -> str:
    return strings_in([part.get(field) for field in _WORDS_IN.get(part["type"], ())])


def _lines(texts: Iterable[str]) -> str:
    return "\n".join(filter(None, texts))


def text_block(content: Any) -> Block:
    return {"type": "text", "text": text_of(content)}


def call_block(id: str | None, name: str | None, arguments: Any) -> Block:
    if isinstance(arguments, str):
        # It is parsed, so that text which a model sent as \u escapes is found.
        try:
            arguments = json.loads(arguments)
        except (ValueError, RecursionError):
            arguments = arguments or None
    in_order = json.loads(compact_json(without_binary(arguments)))
    return {"type": "tool_use", "id": id or name, "name": name, "input": in_order}


def result_block(id: str | None, content: Any) -> Block:
    return {"type": "tool_result", "tool_use_id": id, "content": text_of(content)}


def block_of(given: Any) -> Block:
    """Read one part of a message's content, in the spelling of OpenAI, Anthropic or LangChain."""
    part = plain(given)
    kind = str(part.get("type")) if isinstance(part, Mapping) else ""
    if kind == "None" and len(part) == 1:
        return _bedrock_block(*next(iter(part.items())))
    if kind in _WORDLESS or kind in _WORDS_IN:
        return text_block(_words_of_part(part))
    if kind.endswith(("tool_use", "tool_call", "tool_call_chunk")):
        return call_block(part.get("id"), part.get("name"), part.get("input", part.get("args")))
    if kind in ("tool_result", "mcp_tool_result"):
        return result_block(part.get("tool_use_id"), part.get("content"))
    if kind.endswith("tool_result"):  # of a tool that the provider ran
        id = part.get("tool_use_id") or part.get("tool_call_id")
        return result_block(id, strings_in(part.get("content", part.get("output"))))
    return block_of(part.get("value")) if kind == "non_standard" else text_block(part)


def _bedrock_block(key: str, value: Any) -> Block:
    """In Bedrock's spelling, which Strands has too, a part's one key is its type."""
    if key == "toolUse" and isinstance(value, Mapping):
        return call_block(value.get("toolUseId"), value.get("name"), value.get("input"))
    if key == "toolResult" and isinstance(value, Mapping):
        texts = (block.get("text") for block in blocks_of(value.get("content")))
        return result_block(value.get("toolUseId"), list(texts))
    if key in ("text", "json"):
        return text_block(value)
    return text_block(
        None if key in ("image", "video", "reasoningContent", "cachePoint") else {key: value}
    )


def blocks_of(content: Any) -> list[Block]:
    """Read a message's content. Text that was cut into parts at its citations is joined again."""
    parts = list(map(plain, content)) if isinstance(content, list | tuple) else [content]
    blocks = list(map(block_of, parts))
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
    content = [block for block in blocks if block.get("text") != ""]
    only_results = content and all(block["type"] == "tool_result" for block in content)
    return {"role": "tool" if only_results else role, "content": content}
