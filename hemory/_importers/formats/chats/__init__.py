"""The logs of coding agents, the exports of chat services, and plain lists of messages."""
