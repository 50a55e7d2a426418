"""Make sources of paths and of bytes."""

import io
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import IO

from drapnet.files.scan import Source


def sources_from(paths: Iterable[Path | str]) -> list[Source]:
    """Every file at or under `paths`, named from the last part of its path unless that is ambiguous."""
    roots = list(dict.fromkeys(Path(path) for path in paths))
    names = Counter(root.name for root in roots)
    sources = []
    for root in roots:
        shown = Path(root.name) if names[root.name] == 1 else root
        for file in files_under(root):
            name = os.fsencode(shown / file.relative_to(root)).decode(errors="replace")
            sources.append(Source(name, partial(_open, file)))
    return sources


def source_of(name: str, content: bytes) -> Source:
    return Source(name, partial(io.BytesIO, content))


def files_under(root: Path) -> Iterator[Path]:
    """The files in a folder at any depth, in a fixed order. Anything else stands for itself."""
    if not root.is_dir():
        yield root
        return
    seen = set()
    unlisted: list[OSError] = []
    for folder, folders, files in os.walk(root, onerror=unlisted.append, followlinks=True):
        real = Path(folder).resolve()
        if real in seen:
            folders.clear()
            continue
        seen.add(real)
        folders.sort()
        yield from (Path(folder, name) for name in sorted(files))
    # Opening these fails too, which is how the sender hears of them.
    yield from (Path(error.filename) for error in unlisted)


def _open(file: Path) -> IO[bytes]:
    # Opening a named pipe would wait for ever.
    if not file.is_file():
        raise FileNotFoundError(file)
    return file.open("rb")
