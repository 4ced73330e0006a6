"""How an option, or a group of them, is declared."""

import functools
import inspect
import os
from collections.abc import Callable
from typing import Any, TypeVar

import typer

from driftline.errors import DriftlineError

_Result = TypeVar("_Result")


def option(name: str, help: str, **details: Any) -> Any:
    """`--some-name`, which DRIFTLINE_SOME_NAME also sets."""
    return typer.Option(name, help=help, envvar=_variable(name), **details)


def panel(title: str) -> Callable[..., Any]:
    """An `option` that the help lists under this title."""
    return functools.partial(option, rich_help_panel=title)


def option_group(
    parameter: str, build: Callable[..., Any]
) -> Callable[[Callable[..., _Result]], Callable[..., _Result]]:
    """Gives a command the options of `build`, and passes it what `build` returns as `parameter`."""
    shared = inspect.signature(build).parameters

    def decorate(command: Callable[..., _Result]) -> Callable[..., _Result]:
        @functools.wraps(command)
        def wrapper(**values: Any) -> _Result:
            built = build(**{name: values.pop(name) for name in shared})
            return command(**values, **{parameter: built})

        own = [each for each in inspect.signature(command).parameters.values() if each.name != parameter]
        merged = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *shared.values())]
        wrapper.__signature__ = inspect.Signature(merged)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {each.name: each.annotation for each in merged}
        return wrapper

    return decorate


def only_target(usage: str, **targets: object) -> str:
    """The name of the one option that was given. One that was typed wins over a DRIFTLINE_* variable."""
    given = [name for name, value in targets.items() if value]
    typed = [name for name in given if os.environ.get(_variable(name)) != str(targets[name])]
    if len(typed or given) != 1:
        raise DriftlineError(usage)
    return (typed or given)[0]


def _variable(name: str) -> str:
    return "DRIFTLINE_" + name.partition("/")[0].lstrip("-").replace("-", "_").upper()
