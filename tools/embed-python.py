"""Writes the C file that holds python/ as a zip archive. The same files give the same bytes.

Usage: embed-python.py OUTPUT FOLDER FILE...
"""

import io
import os
import sys
import zipfile
from pathlib import Path

BYTES_PER_LINE = 24


def archive(folder: str, files: list[str]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as result:
        for file in sorted(files):
            # Not compressed, since an interpreter may have been built without zlib.
            result.writestr(zipfile.ZipInfo(os.path.relpath(file, folder)), Path(file).read_bytes())
    return buffer.getvalue()


def main(output: str, folder: str, *files: str) -> None:
    data = archive(folder, list(files))
    rows = (data[at:at + BYTES_PER_LINE] for at in range(0, len(data), BYTES_PER_LINE))
    Path(output).write_text(
        "#include <stddef.h>\n\nconst unsigned char python_runtime_bytes[] = {\n"
        + "".join(",".join(map(str, row)) + ",\n" for row in rows)
        + "};\nconst size_t python_runtime_size = sizeof(python_runtime_bytes);\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
