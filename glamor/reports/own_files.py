"""Writing output files. A file is replaced only if its first bytes show that glamor wrote it."""

import re
from collections.abc import Mapping
from pathlib import Path

from glamor.errors import BadInput
from glamor.runs.files import write_atomically

MARK = "Written by glamor, which replaces this file when the command is repeated."
_MARKED = re.escape(MARK.encode())
# Anchored, so that a paper or a page that merely includes one of ours is not taken for it.
_STARTS = {
    ".png": rb"\x89PNG.{0,100}" + _MARKED,
    ".pdf": rb"%PDF-1\.4\n%\xac\xdc \xab\xba\n.*" + _MARKED,
    ".svg": rb"<\?xml.{0,1000}" + _MARKED,
    ".html": rb"<!doctype html>\n<!-- " + _MARKED,
    ".md": rb"<!-- " + _MARKED,
    ".tex": rb"% " + _MARKED,
}


def write_own(contents: Mapping[Path, bytes]) -> None:
    """Write all the files, or none if one would replace a file that glamor did not write."""
    for path, content in contents.items():
        if (path.exists() or path.is_symlink()) and not _is_own(path, content):
            raise BadInput(
                f"{path} exists, and this command did not write it; move it, or give another name"
            )
    for path, content in contents.items():
        write_atomically(path, content)


def _is_own(path: Path, content: bytes) -> bool:
    """Whether glamor wrote the file. A CSV file has no mark, and is known by its header."""
    start = _STARTS.get(path.suffix.lower()) or re.escape(content.partition(b"\n")[0] + b"\n")
    return path.is_file() and bool(re.match(start, path.read_bytes(), re.DOTALL))
