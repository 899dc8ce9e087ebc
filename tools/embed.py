"""Writes a C file that holds other files, as an array of EmbeddedFile called SYMBOL.

Usage: embed.py [--zip] OUTPUT SYMBOL FOLDER FILE...

Each is named by its path below FOLDER. With --zip they become one archive instead. The same files
always give the same bytes.
"""

import io
import os
import sys
import zipfile
from pathlib import Path

BYTES_PER_LINE = 24


def archive(files: dict[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as result:
        for name, data in files.items():
            # Not compressed, since an interpreter may have been built without zlib.
            result.writestr(zipfile.ZipInfo(name), data)
    return buffer.getvalue()


def initializer(name: str, data: bytes) -> str:
    rows = (data[at:at + BYTES_PER_LINE] for at in range(0, len(data), BYTES_PER_LINE))
    numbers = "".join(",".join(map(str, row)) + ",\n" for row in rows)
    return f'{{"{name}", (const unsigned char[]){{\n{numbers}}}, {len(data)}}},\n'


def main(arguments: list[str]) -> None:
    zipped = arguments[0] == "--zip"
    output, symbol, folder, *paths = arguments[zipped:]
    files = {os.path.relpath(path, folder): Path(path).read_bytes() for path in sorted(paths)}
    if zipped:
        files = {f"{symbol}.zip": archive(files)}
    Path(output).write_text(
        f'#include "landfall/util/embedded.h"\n\nconst EmbeddedFile {symbol}[] = {{\n'
        + "".join(initializer(name, data) for name, data in files.items()) + "{0},\n};\n")


if __name__ == "__main__":
    main(sys.argv[1:])
