"""The storage protocols, and the little that is built directly on them."""
