"""The backends, and what they share. They store, index, count and transact, and know no tool."""
