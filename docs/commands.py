"""Writes commands.md from the commands' own help, naming each shared option once."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

from driftline.cli.app import build_app

PAGE = Path(__file__).with_suffix(".md")

_HEAD = """# Commands

`make generate` writes this page from `--help`. Options that several commands take are listed once, [at the
end](#shared-options). A variable can set any option: `DRIFTLINE_TOPIC_PREFIX` is `--topic-prefix`.

Commands exit 0 on success, 1 when a requested check fails, and 2 for bad usage or unusable input.
"""


def _commands(command: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    if not hasattr(command, "commands"):
        yield name.strip(), command
    for word, inner in getattr(command, "commands", {}).items():
        yield from _commands(inner, f"{name} {word}")


def _line(option: Any, context: typer.Context) -> str:
    default = "" if option.is_flag or option.default in (None, "") else f" Default `{option.default}`."
    usage, _ = option.get_help_record(context)
    usage = re.sub(r"<(list\[)?(int|float).*>", "N", usage).replace("<str>", "TEXT").replace("<path>", "FILE")
    return f"- `{usage}`: {option.help}{default}"


def page() -> str:
    commands = dict(_commands(typer.main.get_command(build_app())))
    takers = defaultdict[str, list[str]](list)
    for name, command in commands.items():
        for option in command.params:
            if option.param_type_name == "option" and not option.hidden:
                takers[_line(option, typer.Context(command))].append(name)
    options = defaultdict[tuple[str, ...], list[str]](list)
    for line, names in takers.items():
        options[tuple(names)].append(line)

    parts = [_HEAD]
    for name, command in commands.items():
        given = [
            each.metavar or each.name.upper() for each in command.params if each.param_type_name != "option"
        ]
        parts += [f"## {' '.join([name, *given])}\n", f"{command.help}\n"]
        if own := options.pop((name,), None):
            parts.append("\n".join(own) + "\n")
    parts.append("## Shared options\n")
    for names, lines in sorted(options.items(), key=lambda group: -len(group[0])):
        parts += [f"**{', '.join(names)}**\n", "\n".join(lines) + "\n"]
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
