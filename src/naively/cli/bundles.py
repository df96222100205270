"""Give several commands the same bundle of flags, and hand each the bundle as one value."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeAlias

Command: TypeAlias = Callable[..., None]


def bundling(
    name: str, flags: dict[str, tuple[Any, Any]], gather: Callable[[dict[str, Any]], Any]
) -> Callable[[Command], Command]:
    """A decorator that puts `flags`, each an annotation and a default, in place of the parameter `name`."""

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command, eval_str=True)
        parameters = [parameter for parameter in signature.parameters.values() if parameter.name != name] + [
            inspect.Parameter(flag, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
            for flag, (annotation, default) in flags.items()
        ]

        @functools.wraps(command)
        def run(*arguments: Any, **keywords: Any) -> None:
            bundle = gather({flag: keywords.pop(flag) for flag in flags})
            command(*arguments, **keywords, **{name: bundle})

        run.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate
