"""The providers' own SDKs against a local server, and recording their histories."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import jsonschema
import pytest

from hemory import Toolkit, parse, transcript_search
from hemory.integrations import anthropic, gemini, openai

SEARCH = {"keywords": ["龙井"]}


@pytest.fixture
def provider():
    """Answers every request with its `reply`, and keeps the requests."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            body = json.dumps(server.reply).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def assert_sent_and_recorded(provider, vault, record, history):
    sent = json.dumps(provider.requests[-1], ensure_ascii=False)
    assert "这家的龙井不错" in sent
    assert all(tool.name in sent for tool in Toolkit(vault))
    assert (record(vault, "c", history), record(vault, "c", history)) == (3, 0)
    hits = parse.transcript_search(transcript_search(vault, "龙井")).hits
    assert [hit.role for hit in hits] == ["user", "assistant"]
    assert "tool: [an answer from the vault" in transcript_search(vault, "not kept")


def test_openai_chat_completions(provider, week):
    client = pytest.importorskip("openai").OpenAI(base_url=provider.url, api_key="none")
    function = {"name": "search_memory", "arguments": json.dumps(SEARCH)}
    message = {
        "role": "assistant",
        "tool_calls": [{"id": "1", "type": "function", "function": function}],
    }
    provider.reply = {"choices": [{"index": 0, "finish_reason": "tool_calls", "message": message}]}
    toolkit, history = Toolkit(week), [{"role": "user", "content": "龙井?"}]
    options = {"model": "m", "messages": history, "tools": openai.chat_tools(toolkit, strict=True)}
    history.append(client.chat.completions.create(**options).choices[0].message)
    (call,) = history[-1].tool_calls
    history.append(
        openai.chat_result(call.id, toolkit.call(call.function.name, call.function.arguments))
    )
    client.chat.completions.create(**options)
    assert_sent_and_recorded(provider, week, openai.record, history)


def test_openai_responses(provider, week):
    client = pytest.importorskip("openai").OpenAI(base_url=provider.url, api_key="none")
    item = {"type": "function_call", "call_id": "1", "name": "search_memory"}
    provider.reply = {"output": [item | {"arguments": json.dumps(SEARCH)}]}
    toolkit, history = Toolkit(week), [{"role": "user", "content": "龙井?"}]
    options = {"model": "m", "input": history, "tools": openai.responses_tools(toolkit)}
    (call,) = client.responses.create(**options).output
    history += [
        call,
        openai.responses_result(call.call_id, toolkit.call(call.name, call.arguments)),
    ]
    client.responses.create(**options)
    assert provider.requests[0]["tools"][0]["strict"] is False
    assert_sent_and_recorded(provider, week, openai.record, history)


def test_anthropic(provider, week):
    client = pytest.importorskip("anthropic").Anthropic(base_url=provider.url, api_key="none")
    block = {"type": "tool_use", "id": "1", "name": "search_memory", "input": SEARCH}
    provider.reply = {"role": "assistant", "content": [block]}
    toolkit, history = Toolkit(week), [{"role": "user", "content": "龙井?"}]
    options = {
        "model": "m",
        "max_tokens": 9,
        "messages": history,
        "tools": anthropic.tools(toolkit),
    }
    (call,) = client.messages.create(**options).content
    answer = anthropic.result(call.id, toolkit.call(call.name, call.input))
    history += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [answer]}]
    client.messages.create(**options)
    assert_sent_and_recorded(provider, week, anthropic.record, history)


def test_gemini(provider, week):
    genai = pytest.importorskip("google.genai")
    client = genai.Client(api_key="none", vertexai=False, http_options={"base_url": provider.url})
    parts = [{"functionCall": {"name": "search_memory", "args": SEARCH}}]
    provider.reply = {"candidates": [{"content": {"role": "model", "parts": parts}}]}
    toolkit, history = Toolkit(week), [{"role": "user", "parts": [{"text": "龙井?"}]}]
    options = {"model": "m", "contents": history, "config": {"tools": gemini.tools(toolkit)}}
    response = client.models.generate_content(**options)
    (call,) = response.function_calls
    answer = gemini.result(call.name, toolkit.call(call.name, call.args), call.id)
    history += [response.candidates[0].content, {"role": "user", "parts": [answer]}]
    client.models.generate_content(**options)
    assert_sent_and_recorded(provider, week, gemini.record, history)


def test_errors_carry_the_providers_flag(week):
    failed = Toolkit(week).call("nope")
    assert anthropic.result("1", failed)["is_error"] is True
    assert gemini.result("nope", failed)["function_response"]["response"] == {"error": failed.text}


def test_in_a_strict_schema_null_leaves_an_argument_out(week):
    toolkit = Toolkit(week)
    given = {"action": "update", "speaker_id": "spk_1", "notes": "n", "query": "tea"}
    given |= {"text": "A summary.", "claims": ["tea"]}
    given |= {"recording_id": "sat-cafe", "speaker_label": "speaker_1"}
    for tool in openai.responses_tools(toolkit, strict=True):
        schema = tool["parameters"]
        assert (schema["required"], schema["additionalProperties"]) == (
            list(schema["properties"]),
            False,
        )
        arguments = {name: given.get(name) for name in schema["properties"]}
        jsonschema.validate(arguments, schema)
        assert toolkit.call(tool["name"], arguments).is_error == (tool["name"] == "dismiss_speaker")
    assert toolkit["list_speakers"].input_schema["required"] == []


def test_gemini_contents_in_json_spelling_and_their_own_calls(vault):
    call = {"functionCall": {"name": "transcript_search", "args": {"query": "kiwi"}}}
    answer = {"functionResponse": {"name": "transcript_search", "response": {"result": 'a "kiwi"'}}}
    picture = {"inlineData": {"data": "kiwi"}}
    contents = [
        {"parts": [{"text": "kiwi"}, picture]},
        {"role": "model", "parts": [call]},
        {"parts": [answer]},
    ]
    gemini.record(vault, "c", contents)
    assert transcript_search(vault, 'a "kiwi"') == 'c#2 tool: a "kiwi"'
    assert transcript_search(vault, "kiwi", skip_own_calls=True) == "c#0 user: kiwi"
