"""Splits a notebook's file into cells. What a cell means is for notebook.py to say."""

import codecs
import io
import json
import linecache
import re
import tokenize
from dataclasses import dataclass
from typing import Any, Iterator

from .errors import TaskError

HEADER = re.compile(r"# Databricks notebook source\s*$")
SEPARATOR = re.compile(r"# COMMAND -{5,}\s*$")
TITLE = re.compile(r"# DBTITLE \d+,")
MAGIC_PREFIX = re.compile(r"^# MAGIC(?: |$)")


@dataclass(frozen=True)
class Cell:
    file: str  # as a traceback names it
    first_line: int
    lines: list[str]  # without their ends

    def place(self, index: int) -> str:
        return f"{self.file}:{self.first_line + index}"


def read_bytes(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise TaskError(f"cannot read {path}: {error.strerror}") from None


def read_text(path: str) -> str:
    """By its byte order mark or coding comment, or else as UTF-8."""
    data = read_bytes(path)
    try:
        if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return data.decode("utf-16")
        return data.decode(tokenize.detect_encoding(io.BytesIO(data).readline)[0])
    except (SyntaxError, UnicodeError) as error:
        raise TaskError(f"cannot read {path} as text ({error}); save it as UTF-8") from None


def split_lines(text: str) -> list[str]:
    # Not splitlines(), which also breaks at characters that Python's own parser does not.
    return re.split(r"\r\n|\r|\n", text)


def show_in_tracebacks(file: str, lines: list[str]) -> None:
    # With no time of modification, linecache never looks for the file itself.
    linecache.cache[file] = (0, None, [line + "\n" for line in lines], file)


def _source_cells(path: str, text: str) -> Iterator[Cell]:
    lines = split_lines(text)
    breaks = [index for index, line in enumerate(lines) if SEPARATOR.match(line)]
    lines = ["" if HEADER.match(line) or TITLE.match(line) else MAGIC_PREFIX.sub("", line)
             for line in lines]
    show_in_tracebacks(path, lines)
    for before, end in zip([-1, *breaks], [*breaks, len(lines)]):
        yield Cell(path, before + 2, lines[before + 1:end])


def _jupyter_language(metadata: dict[str, Any]) -> str:
    for section, key in (("application/vnd.databricks.v1+notebook", "language"),
                         ("kernelspec", "language"), ("language_info", "name")):
        if language := (metadata.get(section) or {}).get(key):
            return str(language)
    return "python"


def _jupyter_cells(path: str, text: str) -> Iterator[Cell]:
    try:
        notebook = json.loads(text)
        language = _jupyter_language(notebook.get("metadata") or {})
        sources = [(number, "".join(cell["source"]))
                   for number, cell in enumerate(notebook["cells"], 1)
                   if cell["cell_type"] == "code"]
    except ValueError as error:
        raise TaskError(f"{path} is not valid JSON: {error}") from None
    except (AttributeError, KeyError, TypeError):
        raise TaskError(f"{path} is not a Jupyter notebook of format 4; save it again") from None
    if not language.lower().startswith("python"):
        raise TaskError(f"{path} is a notebook in {language}, and Landfall runs only Python")

    for number, source in sources:
        cell = Cell(f"{path}, cell {number}", 1, split_lines(source))
        show_in_tracebacks(cell.file, cell.lines)
        yield cell


def read_cells(path: str) -> list[Cell]:
    reader = _jupyter_cells if path.lower().endswith(".ipynb") else _source_cells
    return list(reader(path, read_text(path)))
