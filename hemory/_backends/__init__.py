"""The two backends. They store, index, count and transact, and know no rule of any tool."""
