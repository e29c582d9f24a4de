"""Chat logs: what a message is, how a vault stores it, and what is new in a history.

A chat is a list of JSON messages, each stored as text at a fixed position. Chats arrive in three
ways: a program saves them as they are (`conversations`), a framework's adapter records an agent's
history (`histories`), or an importer reads a log. The last two first convert each provider's
messages to one shape (`providers`), and replace the copies of the vault in them (`own_answers`).
All three write through `chat_storage`. Start with `messages`, which says what a message's text is.
"""
