"""From a path to text: unpacking, decoding, and walking JSON or XML. No format is known here."""
