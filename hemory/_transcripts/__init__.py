"""What is done to recordings and chats alike: choosing, editing, restricting and forgetting."""


# Recordings: adding, extending, replacing and deleting them, and reading them back.


# A vault as a whole: exporting it, restoring it, and summing it up in a few figures.
