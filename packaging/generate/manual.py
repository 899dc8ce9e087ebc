"""Man pages: one for the program, and one for each format of file."""

import itertools
import re
from collections import Counter
from typing import Any, Iterator

from program import Command, Option, Program

Schema = dict[str, Any]

ESCAPES = {"\\": r"\e", "-": r"\-", "'": r"\(aq", '"': r"\(dq", "~": r"\(ti", "^": r"\(ha"}


def roff(text: str) -> str:
    """A line that no formatter takes for a request. What stands in backticks becomes bold."""
    text = "".join(ESCAPES.get(c, c if c.isascii() else rf"\[u{ord(c):04X}]") for c in text)
    return r"\&" + re.sub(r"`([^`]*)`", r"\\fB\1\\fR", text)


def title(program: Program, name: str, section: int) -> str:
    return f'.TH {name.upper()} {section} "" "Landfall {program.version}"\n.nr HY 0\n.nh\n.ad l'


def paragraphs(text: str) -> Iterator[str]:
    """Lines that start with a space are examples, as in --help."""
    for indented, lines in itertools.groupby(filter(None, text.split("\n")), lambda s: s[0] == " "):
        if indented:
            yield from [".PP", ".EX", *map(roff, lines), ".EE"]
        else:
            yield from (f".PP\n{roff(line)}" for line in lines)


def describe_option(option: Option) -> str:
    value = rf" \fI{roff(option.value)}\fR" if option.value else ""
    text = option.help + (" May be repeated." if option.repeatable else "")
    return f".TP\n{roff(f'`--{option.name}`')}{value}\n{roff(text)}"


def describe_command(command: Command, common: list[Option]) -> Iterator[str]:
    yield f'.SS "{roff(f"landfall {command.name} {command.operands}".strip())}"'
    yield from paragraphs(command.description)
    yield from (describe_option(option) for option in command.options if option not in common)


def program_page(program: Program, template: str) -> str:
    uses = Counter(option for command in program.commands for option in command.options)
    common = [option for option in uses if option.name in ("state", "help") and uses[option] > 2]
    lines = []
    for group, commands in itertools.groupby(program.commands, lambda command: command.group):
        lines.append(f'.SH "COMMANDS: {group.upper()}"')
        for command in commands:
            lines += describe_command(command, common)
    return (template.replace("@TITLE@", title(program, "landfall", 1))
            .replace("@OPTIONS@", "\n".join(map(describe_option, common)))
            .replace("@COMMANDS@", "\n".join(lines)))


def describe_keys(schema: Schema, definitions: dict[str, Schema]) -> Iterator[str]:
    yield f'.SS "{roff(schema["title"])}"'
    for key, member in schema["properties"].items():
        if "$ref" in member:
            member = definitions[member["$ref"].rpartition("/")[2]]
        yield f".TP\n{roff(f'`{key}`')}\n{roff(member['description'])}"


def format_page(program: Program, name: str, schema: Schema) -> str:
    definitions = schema["definitions"]
    lines = [title(program, f"landfall-{name}", 5), ".SH NAME",
             rf"landfall\-{name} \- the keys of Landfall's {name} files",
             ".SH DESCRIPTION", roff(schema["description"]), ".SH KEYS"]
    for part in schema, *definitions.values():
        if "title" in part and "type" in part:
            lines += describe_keys(part, definitions)
    return "\n".join([*lines, '.SH "SEE ALSO"', ".BR landfall (1)", ""])
