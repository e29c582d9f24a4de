"""Labels, voices and people: finding them, linking them, and the one way to change them.

A *label*, such as `speaker_1`, means something in one recording only. A *voice* joins labels across
recordings, and a *person* owns any number of voices. Start reading at `changes`.
"""
