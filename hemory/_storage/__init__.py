"""What a backend stores and must provide, and the few helpers built directly on that.

`records` and `lines` define what is stored. `protocols` has the 14 methods that every backend
provides, and `abilities` has the optional ones that only make it faster.
"""
