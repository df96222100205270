"""How a command's help is laid out."""

from typing import Any

from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption


def _without_python_types(parameters: list[Any]) -> list[Any]:
    """Typer shows `<bool>` beside a switch, as if it took a value, and `<list[Path]>` beside an argument."""
    for parameter in parameters:
        if isinstance(parameter, TyperOption) and parameter.is_flag:
            parameter.metavar = ""
        elif isinstance(parameter, TyperArgument):
            vars(parameter)["display_type_rich"] = lambda ctx: None
    return parameters


class Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_python_types(super().get_params(ctx))


class Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_python_types(super().get_params(ctx))
