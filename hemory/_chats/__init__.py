"""Chat logs: what a message is, how a vault keeps it, and what is new in a history.

Importers and framework adapters both bring chats, so all that they have in common lives here.
"""
