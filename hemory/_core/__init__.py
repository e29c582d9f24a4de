"""Plain values and pure functions. Nothing here touches a vault."""
