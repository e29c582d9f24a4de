"""Labels, voices and people: finding them, linking them, and the one way to change them.

A *label*, such as `speaker_1`, means something in one recording only. A *voice* joins labels across
recordings, and a *person* owns any number of voices. Each line stores its voice, and each voice its
person, so naming a voice writes one record however much it said.

Start with `changes`, through which every write goes. `linking` gives a new recording's labels their
voices, with the help of `embeddings`. `journal` records the user's decisions and undoes them.
`lookup` and `listing` only read.
"""
