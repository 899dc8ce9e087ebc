"""The program's commands and options, as `landfall help --json` gives them."""

import json
import subprocess
from typing import NamedTuple, Optional


class Option(NamedTuple):
    name: str
    value: Optional[str]
    help: str
    repeatable: bool


class Command(NamedTuple):
    name: str
    group: str
    operands: str
    summary: str
    description: str
    options: list[Option]


def output_of(*argv: str) -> str:
    return subprocess.run(argv, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def read_command(line: str) -> Command:
    fields = json.loads(line)
    fields["options"] = [Option(**option) for option in fields["options"]]
    return Command(**fields)


class Program:
    def __init__(self, binary: str) -> None:
        self.version = output_of(binary, "--version").split()[1]
        self.commands = list(map(read_command, output_of(binary, "help", "--json").splitlines()))
