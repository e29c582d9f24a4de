"""The tools over whole transcripts, which treat recordings and chats alike."""
