"""Turns a notebook, and those that it includes with %run, into steps.

All of them are read before the first step is taken, so a magic that cannot run fails the task while
it has still done nothing. A syntax error waits for its cell, which an exit may never reach.
"""

import ast
import os
import re
import shlex
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from typing import Any, Union

from .cells import Cell, read_cells
from .errors import TaskError, notice
from .places import Places
from .widgets import Widgets

MAGIC = re.compile(r"\s*(%%?[A-Za-z][\w-]*|![\w./]*|pip(?= install ))(.*)")
DOCUMENTATION = ("%md", "%md-sandbox")
PYTHON = ("%python", "%py")
PIP = ("%pip", "!pip", "!pip3", "pip")
MOST_DEPTH = 50


@dataclass(frozen=True)
class Scope:
    """What the cells of one notebook and of all that it includes share."""

    variables: dict[str, Any]
    widgets: Widgets


@dataclass(frozen=True)
class Python:
    cell: Cell
    skipped: list[str]  # what to say of each %pip that was taken out

    def run(self, scope: Scope) -> None:
        for message in self.skipped:
            notice(message)
        exec(self._compile(), scope.variables)

    def _compile(self) -> Any:
        offset = self.cell.first_line - 1
        try:
            tree = ast.increment_lineno(_parse(_source(self.cell.lines)), offset)
        except SyntaxError as error:
            error.filename = self.cell.file
            error.lineno = (error.lineno or 1) + offset
            if end_line := getattr(error, "end_lineno", None):
                setattr(error, "end_lineno", end_line + offset)
            error.msg = re.sub(r"(?<=line )\d+", lambda n: str(int(n[0]) + offset), error.msg)
            raise
        return compile(tree, self.cell.file, "exec", dont_inherit=True)


@dataclass(frozen=True)
class Shell:
    place: str
    script: str
    must_succeed: bool

    def run(self, scope: Scope) -> None:
        sys.stdout.flush()
        options = ["-e"] if self.must_succeed else []
        status = subprocess.run(["bash", *options, "-c", self.script], check=False).returncode
        if status != 0 and self.must_succeed:
            raise TaskError(f"{self.place}: the %sh cell ended with status {status}")
        if status != 0:
            notice(f"{self.place}: the %sh cell ended with status {status}; as on Databricks, "
                   "only `%sh -e` would fail the task")


@dataclass(frozen=True)
class Include:
    steps: list["Step"]
    arguments: dict[str, str]

    def run(self, scope: Scope) -> None:
        with scope.widgets.overridden(self.arguments):
            for step in self.steps:
                step.run(scope)


Step = Union[Python, Shell, Include]


def _source(lines: list[str]) -> str:
    """As IPython does, this lets a whole cell be indented."""
    text = "\n".join(lines) + "\n"
    first = next((line for line in lines if line.strip()), "")
    return textwrap.dedent(text) if first[:1].isspace() else text


def _parse(source: str) -> Any:
    # Given the file's name, the parser would quote from the file, whose lines are not the cell's.
    return compile(source, "<cell>", "exec", ast.PyCF_ONLY_AST, dont_inherit=True)


def _first_magic_line(lines: list[str]) -> int:
    """-1 if there is none. Only the parser can tell a magic from a line of a string or a modulo."""
    if any(MAGIC.match(line) for line in lines):
        try:
            _parse(_source(lines))
        except SyntaxError as error:
            index = (error.lineno or 0) - 1
            if 0 <= index < len(lines) and MAGIC.match(lines[index]):
                return index
    return -1


def _unknown_magic(place: str, name: str) -> TaskError:
    return TaskError(f"{place}: Landfall cannot run {name} here, so no cell was run; a cell may "
                     "start with %python, %run, %sh or %md, and %pip is skipped")


def _goes_on(pip_line: str) -> bool:
    return pip_line.endswith("\\") or pip_line.strip() in PIP


def _python_step(cell: Cell) -> Python:
    lines, skipped = list(cell.lines), []
    while (index := _first_magic_line(lines)) >= 0:
        line, end = lines[index], index + 1
        name = line.split()[0]
        if name not in PIP:
            raise _unknown_magic(cell.place(index), name)
        while end < len(lines) and _goes_on(lines[end - 1]):
            end += 1
        command = " ".join(part.strip(" \t\\") for part in lines[index:end])
        skipped.append(f"{cell.place(index)}: SKIPPED `{command}`: Landfall installs nothing, so "
                       f"{sys.executable} must already have what the notebook needs")
        lines[index:end] = [line[:line.index(name)] + "pass", *[""] * (end - index - 1)]
    return Python(Cell(cell.file, cell.first_line, lines), skipped)


def _shell_step(place: str, text: str) -> Shell:
    option = re.match(r"[ \t]*-e(?=\s|$)", text)
    return Shell(place, text[option.end():] if option else text, must_succeed=bool(option))


def _run_arguments(text: str) -> tuple[str, dict[str, str]]:
    """Reads `./path $name="value" …`."""
    try:
        path, *words = shlex.split(text, comments=True)
    except ValueError:
        raise TaskError("%run needs a notebook's path, with any quotes closed") from None
    arguments = {}
    for word in words:
        name, equals, value = word.partition("=")
        if not name.startswith("$") or not equals:
            raise TaskError(f"%run must be alone in its cell, and takes only $name=\"value\" after "
                            f"the path, not '{word}'")
        arguments[name[1:]] = value
    return path, arguments


class Reader:
    def __init__(self, places: Places) -> None:
        self._places = places
        self._open: list[str] = []  # the notebooks that led here
        self._known: dict[str, list[Step]] = {}

    def read(self, path: str) -> list[Step]:
        if path not in self._known:
            self._open.append(path)
            self._known[path] = [step for cell in read_cells(path) for step in self._steps(cell)]
            self._open.pop()
        return self._known[path]

    def _steps(self, cell: Cell) -> list[Step]:
        index = next((i for i, line in enumerate(cell.lines)
                      if line.strip() and not line.lstrip().startswith("#")), None)
        if index is None:
            return []
        magic = MAGIC.match(cell.lines[index])
        if not magic:
            return [_python_step(cell)]

        name, rest = magic[1].replace("%%", "%"), [magic[2].lstrip(), *cell.lines[index + 1:]]
        if name in DOCUMENTATION:
            return []
        if name in PYTHON:
            return [_python_step(Cell(cell.file, cell.first_line + index, rest))]
        if name == "%sh":
            return [_shell_step(cell.place(index), "\n".join(rest))]
        if name == "%run":
            return [self._include(cell.place(index), "\n".join(rest))]
        if name in PIP:
            return [_python_step(cell)]
        raise _unknown_magic(cell.place(index), magic[1])

    def _include(self, place: str, text: str) -> Include:
        try:
            name, arguments = _run_arguments(text)
            path = self._places.find_notebook(name, os.path.dirname(self._open[-1]))
            if path in self._open or len(self._open) > MOST_DEPTH:
                raise TaskError("%run never ends: " + " -> ".join([*self._open, path]))
        except TaskError as error:
            raise TaskError(f"{place}: {error}") from None
        return Include(self.read(path), arguments)
