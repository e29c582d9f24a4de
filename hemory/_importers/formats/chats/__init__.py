"""The exports of chat services, and plain lists of messages."""
