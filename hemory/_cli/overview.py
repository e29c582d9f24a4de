"""The commands by task, each with an example, as `--help` shows them."""

from collections.abc import Mapping

TASKS = {
    "fill a vault": {"import": "~/meetings --tag work", "sync": "--watch"},
    "ask and read": {
        "find": '"When do the shelves ship?" --when "last week"',
        "list": "--present Mei",
        "show": "standup --digest",
        "search": "budget --local-day today",
        "chats": "timeout",
    },
    "say who is speaking": {
        "review": "",
        "speakers": "--all",
        "unidentified": "--local-day yesterday",
        "suggest": "--speaker Mei",
        "lines": "standup speaker_2",
        "label": "standup speaker_2 --name Mei",
        "dismiss": "standup speaker_3",
        "manage": 'update --speaker-id spk_1 --name "Mei Lin"',
        "owner": "Mei",
        "changes": "--limit 5",
        "undo": "chg_3",
    },
    "correct and erase": {
        "edit": 'standup 2 --text "On Thursday."',
        "save-summary": '"Mei will order the shelves." --recording-id standup',
        "summaries": "standup",
        "forget": '--containing "door code" --dry-run',
        "delete": "standup",
    },
    "serve an agent": {"mcp": "--tag work"},
    "look after a vault": {
        "info": "--json",
        "timezone": "Europe/Berlin",
        "check": "--reindex",
        "export": "life.jsonl",
        "restore": "life.jsonl",
    },
}
EXAMPLES = {name: example for task in TASKS.values() for name, example in task.items()}


def overview(helps: Mapping[str, str]) -> str:
    groups = (
        "\n".join([f"to {task}:", *(f"  {name:14}{helps[name]}" for name in names)])
        for task, names in TASKS.items()
    )
    return "\n\n".join([*groups, "`hemory COMMAND --help` has the options, and an example."])
