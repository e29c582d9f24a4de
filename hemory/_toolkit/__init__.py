"""The tools as a framework meets them: objects with a schema, and dispatch by name."""
