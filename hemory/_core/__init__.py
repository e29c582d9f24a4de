"""The bottom layer: values, checks and helpers that know nothing of a vault's contents.

Input is checked once, where it enters, by a function named `read_…` that returns the value in its
normal form or raises `InvalidInputError`. The layers above then trust what they are handed. Times
are integer milliseconds since 1970 in UTC, and lengths of text count code points.

Read `recording` first: it has the values that a program loads.

- `results`: the values that a program gets back.
- `errors`: the exceptions, and the limits on input.
- `arguments`: reading ids, names, folders and the arguments of tools.
- `text`: cleaning, folding and cutting text.
- `localizer`: instants, time zones, windows, and periods such as "last week".
- `credentials`: finding and redacting keys and passwords.
- `system`: Ctrl-C, files and locks, sync and async calls, and logging.
"""
