"""Writing files without ever leaving half of one."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PathLike = str | os.PathLike[str]


def check_writable(path: PathLike) -> Path:
    """Refuse a target that cannot be written, before the work that would fill it."""
    target = Path(path)
    if target.is_dir():
        raise IsADirectoryError(f"{target} is a folder; give the name of a file")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {target}: create the folder {target.parent} first")
    if not os.access(target.parent, os.W_OK):
        raise PermissionError(f"cannot write {target}: its folder is read-only; choose another")
    return target


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a draft path beside `path`, with the same suffix. It replaces `path` only on success."""
    target = check_writable(path)
    draft = target.with_name(f".{target.stem}-{secrets.token_hex(4)}{target.suffix}")
    try:
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
