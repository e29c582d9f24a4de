"""Each provider's and framework's messages, put into the one shape that `message_text` reads.

`blocks` builds that shape, and each other module reads one source. None imports an SDK.
"""
