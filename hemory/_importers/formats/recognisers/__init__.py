"""The JSON replies of speech recognisers and of wearable recorders.

Most differ only in the names of their keys, so each is an entry in `layouts`, and `reading` reads
them all. Google's needs a reader of its own, as do the wearables, whose files have many recordings.
"""
