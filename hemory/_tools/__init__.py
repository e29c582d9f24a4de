"""The tools. Each has a module that holds its function and ends with its `DECLARATION`.

`declaration` says what a declaration is, and `catalogue` lists them all. The other modules are what
the tools share: cursors, the layout of rows, and the way in which a change is confirmed and made.
"""


# The tools over whole transcripts, which treat recordings and chats alike.


# The tools as a framework meets them: objects with a schema, and dispatch by name.
