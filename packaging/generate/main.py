"""Writes the man pages and the shells' completion, from what the program and the schemas say.

Usage: main.py PROGRAM FOLDER
"""

import json
import sys
from pathlib import Path

import completion
import manual
from program import Program

HERE = Path(__file__).parent


def read(name: str) -> str:
    return (HERE / name).read_text(encoding="utf-8")


def main(binary: str, folder: str) -> None:
    program = Program(binary)
    outputs = {
        "landfall.1": manual.program_page(program, read("landfall.1.in")),
        "landfall.bash": completion.for_bash(program, read("completion.bash")),
        "_landfall": completion.for_zsh(program, read("completion.zsh")),
    }
    for name in "job", "policy":
        schema = json.loads(read(f"../schemas/{name}.schema.json"))
        outputs[f"landfall-{name}.5"] = manual.format_page(program, name, schema)
    for name, text in outputs.items():
        Path(folder, name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
