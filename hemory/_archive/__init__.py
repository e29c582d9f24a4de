"""A vault as a whole: exporting it, restoring it, and summing it up in a few figures."""
