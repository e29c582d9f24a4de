import json
import re

import hemory
from tests.shared import shared_file

FREE_WORDING = re.compile(r"# (ok|confirm_required|error: \w+|note)")


def test_the_worked_example_of_the_specification(new_vault):
    golden = json.loads(shared_file("spec/golden.json").read_text(encoding="utf-8"))
    vault = new_vault(golden["timezone"])
    for recording in golden["recordings"]:
        hemory.add_recording(vault, hemory.Recording.from_dict(recording))
    cursor = None
    for step in golden["steps"]:
        arguments = {k: cursor if v == "<tok>" else v for k, v in step["arguments"].items()}
        answer = getattr(hemory, step["tool"])(vault, **arguments)
        if match := re.search(r"cursor=(\S+)", answer):
            cursor, answer = match[1], answer.replace(match[1], "<tok>")
        rows = [(FREE_WORDING.match(row) or [row])[0] for row in answer.split("\n")]
        assert rows == step["output"], step
