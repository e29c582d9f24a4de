"""One short module for each provider and framework. docs/agents.md is the guide."""
