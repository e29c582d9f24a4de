"""A tool as a plain function, whose signature and docstring say what its schema says."""

from collections.abc import Callable
from inspect import Parameter, Signature
from typing import Any

from hemory._toolkit.tool import Tool

_TYPES: dict[str, Any] = {"string": str, "integer": int, "boolean": bool, "array": list[str]}


def as_function(tool: Tool, context: Any) -> Callable[..., str]:
    parameters, described = [], []
    for name, argument in tool.input_schema["properties"].items():
        parameter = Parameter(
            name, Parameter.POSITIONAL_OR_KEYWORD, annotation=_TYPES[argument["type"]]
        )
        if name not in tool.input_schema["required"]:
            parameter = parameter.replace(annotation=parameter.annotation | None, default=None)
        parameters.append(parameter)
        # Not every framework takes a `Literal`, so the choices are given in words.
        choices = f" One of {', '.join(argument['enum'])}." if "enum" in argument else ""
        described.append(f"    {name}: {argument['description']}{choices}")
    names = [each.name for each in parameters]

    def function(*in_order: Any, **named: Any) -> str:
        given = dict(zip(names[: len(in_order)], in_order, strict=True)) | named
        return tool.call(given, context=context).text

    function.__name__ = function.__qualname__ = tool.name
    function.__doc__ = "\n".join([tool.description, "", "Args:", *described])
    function.__annotations__ = {each.name: each.annotation for each in parameters} | {"return": str}
    vars(function)["__signature__"] = Signature(parameters, return_annotation=str)
    return function
