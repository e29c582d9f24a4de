"""What a backend stores and must provide, and the few helpers built directly on that.

`records` and `lines` define what is stored, and `protocols` has the base class of every backend.
"""
