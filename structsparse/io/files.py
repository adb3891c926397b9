"""Opening users' files, so that whatever is wrong with one, the error names it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from isal import igzip

from structsparse._wording import no_such_file

MAX_BYTES = 2**30


def plain_suffix(path: Path) -> str:
    """The suffix in lower case, or the one before ``.gz``."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def open_binary(path: Path) -> BinaryIO:
    """Open a file, through gzip if its name ends in ``.gz``."""
    return cast(BinaryIO, igzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb"))


@contextmanager
def reading(path: Path, form: str) -> Iterator[None]:
    """Turn a parser's failure into a ValueError. Libraries meet damaged input with exceptions of every type."""
    if not path.is_file():
        raise FileNotFoundError(no_such_file(path))
    try:
        yield
    except EOFError as error:
        raise ValueError(f"Cannot read {path} as {form}: it ends early.") from error
    except Exception as error:
        raise ValueError(f"Cannot read {path} as {form}: {str(error).rstrip('.')}.") from error


def check_limit(count: int, limit: int, things: str) -> None:
    """For use inside :func:`reading`, before anything of that size is allocated."""
    if not 0 <= count <= limit:
        raise ValueError(f"it claims {count:,} {things}, and the limit is {limit:,}")


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    """A file's content, gunzipped if its name ends in ``.gz``."""
    content = bytearray()
    with reading(path, "a whole file"), open_binary(path) as stream:
        while chunk := stream.read(2**24):
            content += chunk
            if len(content) > limit:
                raise ValueError(f"it holds more than the limit of {limit:,} bytes")
    return bytes(content)
