"""Writing files so that a full disk or Ctrl-C leaves nothing that passes for a whole one."""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from depth_completion_ros.base.errors import BadInputError


def in_natural_order(files: Iterable[Path]) -> list[Path]:
    """By name, with 2 before 10."""
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda number: number[0].zfill(20), file.name))


def refuse_existing(*paths: Path | None) -> None:
    for path in paths:
        if path is not None and os.path.lexists(path):
            raise BadInputError(f"{path} exists and is never overwritten. Name another path, or remove it.")


@contextmanager
def atomic_output(path: Path, *, replace: bool = False) -> Iterator[Path]:
    """Yield a draft path of the same name, whose file or folder moves to `path` on success."""
    if not replace:
        refuse_existing(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".incomplete-", dir=path.parent) as folder:
        draft = Path(folder) / path.name
        yield draft
        for file in [draft] if draft.is_file() else filter(Path.is_file, draft.rglob("*")):
            with file.open("r+b") as written:
                os.fsync(written.fileno())
        if not replace:
            refuse_existing(path)
        draft.replace(path)


def write_text(path: Path, text: str) -> None:
    with atomic_output(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="replace")
    print(f"Wrote {path}.")
