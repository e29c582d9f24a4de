"""A tool's declaration offers the arguments that its function takes."""

import inspect

import pytest

import hemory
from tests.helpers import is_required
from tests.internals import declarations


@pytest.mark.parametrize("declared", declarations(), ids=lambda declared: declared.name)
def test_a_declaration_agrees_with_its_function(declared):
    name = declared.name
    _, *parameters = inspect.signature(getattr(hemory, name)).parameters.values()
    offered = {each.name.replace("Id", "_id"): each.required for each in declared.arguments}
    assert offered | dict.fromkeys(declared.host_options, False) == {
        each.name: is_required(name, each) for each in parameters
    }
