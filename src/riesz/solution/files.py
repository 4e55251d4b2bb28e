"""Writing a file whole or not at all."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from riesz.errors import ProblemError

IMAGES = (".png", ".pdf", ".svg", ".jpg")
FILMS = (".gif", ".html")


def writable(path: str | Path, suffixes: Sequence[str] = ()) -> Path:
    """The path, once it is clear that a file of one of these kinds can be written there."""
    path = Path(path)
    if suffixes and path.suffix.lower() not in suffixes:
        raise ProblemError(f"cannot write {path}: its name must end in one of {', '.join(suffixes)}")
    with _beside(path):
        if path.exists() and not path.is_file():
            raise ProblemError(f"cannot write {path}: it is {'a folder' if path.is_dir() else 'not a plain file'}")
    return path


@contextmanager
def atomically(path: str | Path) -> Iterator[Path]:
    """Give a path to write to, which takes the place of `path` if all goes well."""
    path = writable(path)
    with _beside(path) as draft:
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(path.resolve())


@contextmanager
def _beside(path: Path) -> Iterator[Path]:
    try:
        with TemporaryDirectory(prefix=".riesz-", dir=path.resolve().parent) as folder:
            yield Path(folder, path.name)
    except FileNotFoundError:
        raise ProblemError(f"cannot write {path}: the folder {path.parent} does not exist") from None
    except OSError as error:
        raise ProblemError(f"cannot write {path}: {error.strerror or error}") from None
