"""The command line: arguments in, one library call, text out.

Read `main` first. `parser` defines every command, and names the function that runs it. That
function's module is imported only when its command is chosen, so that `hemory find` does not pay
for loading the importers. A command takes the parsed options and returns the exit status.

- `tool_commands` runs the commands that are one tool each.
- `import_commands`, `correcting_commands`, `vault_commands` and `viewing` have most others.
- `setup_command` (with `settings_files`) and `hook_command` connect hemory to a coding agent.
- `opening` finds and opens the vault, and `ids` completes the start of an id.
- `terminal` prints and asks, and `layout` aligns a page.

Results go to standard output. Remarks, questions, progress and errors go to standard error.
"""
