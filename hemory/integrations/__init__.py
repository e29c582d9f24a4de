"""One short module for each provider and framework. docs/agents.md is the guide.

An adapter only translates. It describes a `Toolkit`'s tools in the form that its framework expects,
passes calls on, and turns that framework's history into messages that a vault can store.

`anthropic`, `openai` and `gemini` make plain dicts, and need no package: read one of them first.
`langchain`, `mcp`, `openai_agents` and `pydantic_ai` each need an extra. Those also use their
framework's own way to stop and ask a person before a change, through `_approval`.
"""
