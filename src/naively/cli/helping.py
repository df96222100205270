"""How a command's help is laid out."""

from typing import Any

from typer.core import TyperCommand, TyperGroup, TyperOption


def _bare_switches(parameters: list[Any]) -> list[Any]:
    """Typer shows `<bool>` beside a switch that has no metavar, as if it took a value."""
    for parameter in parameters:
        if isinstance(parameter, TyperOption) and parameter.is_flag:
            parameter.metavar = ""
    return parameters


class Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _bare_switches(super().get_params(ctx))


class Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _bare_switches(super().get_params(ctx))
