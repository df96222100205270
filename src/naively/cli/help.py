"""How a command's help is laid out."""

from typing import Any

from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption

FLAGS_WIDTH = 22
"""Longer flags get a line of their own."""


class Command(TyperCommand):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        """As plain lists. Typer's boxes share the width among five columns, and cut long flags short."""
        self.format_usage(ctx, formatter)
        self.format_help_text(ctx, formatter)
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                if isinstance(parameter, TyperArgument):
                    title, record = "Arguments", (parameter.display_name_raw, parameter.help or "")
                else:
                    title = getattr(parameter, "rich_help_panel", None) or "Options"
                if parameter.name == "format":
                    # Only the help pays for importing every format.
                    from naively.io.table import known_formats

                    record = record[0], record[1].format(formats=", ".join(known_formats()))
                sections.setdefault(title, []).append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records, FLAGS_WIDTH)


class Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        """Typer shows `<bool>` beside a switch, as if it took a value."""
        parameters = super().get_params(ctx)
        for parameter in parameters:
            if isinstance(parameter, TyperOption) and parameter.is_flag:
                parameter.metavar = ""
        return parameters
