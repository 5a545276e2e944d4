"""The plain files in paths, folders and archives, as streams. Nothing is written to a path that an archive names."""

import gzip
import io
import os
import shutil
import sys
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, cast

from koordweb.sources.dumps import limits
from koordweb.sources.dumps.limits import SMALLER, DumpError, size

CHUNK_BYTES = 1024**2
_FREE_EXPANSION_BYTES = 64 * 1024**2
_OTHER_PACKINGS = {b"BZh": "bzip2", b"\xfd7zXZ": "xz", b"\x28\xb5\x2f\xfd": "zstd", b"7z\xbc\xaf": "7-Zip"}
_ZIP_FAULTS = (zipfile.BadZipFile, NotImplementedError, UnicodeError)


@dataclass(frozen=True)
class File:
    name: str
    chunks: Iterable[bytes] = ()
    passed_over: str = ""
    """Why it is not to be read."""


class Unpacker:
    """Counts everything that one dump's files cost. `progress` hears how many bytes have been read, as they lie."""

    def __init__(self, progress: Callable[[int], None]) -> None:
        self._progress = progress
        self._read = self._unpacked = self._files = 0

    def of_path(self, path: str) -> Iterator[File]:
        """`-` is standard input."""
        if path == "-":
            yield from self.of_stream("standard input", sys.stdin.buffer)
        elif Path(path).is_dir():
            yield from self._of_folder(path)
        else:
            with _naming(path), Path(path).open("rb") as file:
                if os.fstat(file.fileno()).st_size > limits.LARGEST_FILE_BYTES:
                    raise _too_large(path)
                yield from self.of_stream(path, file)

    def of_stream(self, name: str, file: IO[bytes]) -> Iterator[File]:
        return self._unpack(_Stream(name, file, self._count_read), 0)

    def report(self) -> None:
        self._progress(self._read)

    def _of_folder(self, folder: str) -> Iterator[File]:
        with _naming(folder):
            entries = sorted(Path(folder).iterdir())
        for entry in entries:
            if entry.is_file() or (entry.is_dir() and not entry.is_symlink() and not entry.name.startswith(".")):
                yield from self.of_path(str(entry.absolute() if str(entry) == "-" else entry))
            else:
                yield self._passed_over(str(entry), "it is a hidden folder, a link to a folder or a special file")

    def _unpack(self, stream: "_Stream", depth: int) -> Iterator[File]:
        name, head = stream.name, stream.peek(tarfile.BLOCKSIZE)
        if depth > limits.DEEPEST_PACKING:
            raise DumpError(f"{name} is packed more than {limits.DEEPEST_PACKING} times over. Unpack it first.")
        with _naming(name):
            if head.startswith(b"\x1f\x8b"):
                unzipped = gzip.GzipFile(fileobj=cast(Any, stream), mode="rb")
                yield from self._unpack(_Stream(name, unzipped, self._count_unpacked), depth + 1)
            elif head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
                yield from self._of_zip(stream, depth)
            elif head[257:263] in (b"ustar\0", b"ustar ") and b"\0" in head[:257]:
                yield from self._of_tar(stream, depth)
            elif packing := next((text for magic, text in _OTHER_PACKINGS.items() if head.startswith(magic)), ""):
                raise DumpError(f"{name} is packed with {packing}. Unpack it, or use gzip, zip or tar.")
            else:
                self._count_file(name)
                yield File(name, iter(lambda: stream.read(CHUNK_BYTES), b""))

    def _of_tar(self, stream: "_Stream", depth: int) -> Iterator[File]:
        with tarfile.open(fileobj=cast(Any, stream), mode="r:") as archive:
            while member := archive.next():
                cast(Any, archive).members.clear()
                name = f"{stream.name}:{member.name}"
                if member.isfile() and not member.issparse():
                    yield from self._unpack(_Stream(name, archive.extractfile(member)), depth + 1)
                elif member.isdir():
                    self._count_file(name)
                else:
                    yield self._passed_over(name, "it is a link or a special file")
        # tarfile takes a missing or damaged header for the end.
        if stream.latest != bytes(tarfile.BLOCKSIZE):
            raise EOFError("the archive has no end marker")
        # gzip compares its checksum only at the end.
        stream.seek(sys.maxsize)

    def _of_zip(self, stream: "_Stream", depth: int) -> Iterator[File]:
        with ExitStack() as stack:
            file, count = stream.file, stream.count
            if depth or not file.seekable():
                # A zip's index is at its end.
                file, count = stack.enter_context(tempfile.TemporaryFile()), None
                shutil.copyfileobj(stream, file, CHUNK_BYTES)
            archive = stack.enter_context(zipfile.ZipFile(cast(Any, _Seekable(stream.name, file, count))))
            for member in archive.infolist():
                name = f"{stream.name}:{member.filename}"
                if member.filename.endswith("/"):
                    continue
                if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise DumpError(f"{name} is encrypted, or packed by a method other than deflate. Unpack it first.")
                with archive.open(member) as content:
                    yield from self._unpack(_Stream(name, content, self._count_unpacked), depth + 1)

    def _passed_over(self, name: str, reason: str) -> File:
        self._count_file(name)
        return File(name, passed_over=reason)

    def _count_file(self, name: str) -> None:
        self._files += 1
        self.report()
        if self._files > limits.MOST_FILES:
            raise DumpError(f"{name} is one more than the {limits.MOST_FILES:,} files that a dump may have. {SMALLER}")

    def _count_read(self, name: str, count: int) -> None:
        self._read += count
        if self._read > limits.LARGEST_FILE_BYTES:
            raise _too_large(name)
        self.report()

    def _count_unpacked(self, name: str, count: int) -> None:
        self._unpacked += count
        self.report()
        if self._unpacked > limits.LARGEST_UNPACKED_BYTES:
            raise DumpError(f"{name} unpacks to more than {size(limits.LARGEST_UNPACKED_BYTES)}. {SMALLER}")
        if self._unpacked > max(_FREE_EXPANSION_BYTES, self._read * limits.MOST_EXPANSION):
            raise DumpError(f"{name} unpacks to more than {limits.MOST_EXPANSION} times its size. Unpack it first.")


def read_start(path: str, wanted: int) -> bytes:
    """Of one file, which may be gzipped."""
    content = b""
    for file in Unpacker(lambda _: None).of_path(path):
        if content or file.passed_over:
            raise DumpError(f"{path} holds several files. Give one.")
        for chunk in file.chunks:
            if len(content := content + chunk) >= wanted:
                return content
    return content


class _Seekable:
    """Counts what is read. Archives state the lengths of their own headers, which are read in one piece."""

    def __init__(self, name: str, file: Any, count: Callable[[str, int], None] | None = None) -> None:
        self.name, self.file, self.count = name, file, count

    def read(self, wanted: int = -1) -> bytes:
        if wanted > limits.LARGEST_INDEX_BYTES:
            raise DumpError(f"{self.name} has an index of more than {size(limits.LARGEST_INDEX_BYTES)}. {SMALLER}")
        with _naming(self.name):
            content: bytes = self.file.read(wanted)
        if self.count:
            self.count(self.name, len(content))
        return content

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return int(self.file.seek(offset, whence))

    def tell(self) -> int:
        return int(self.file.tell())

    def seekable(self) -> bool:
        return True


class _Stream(_Seekable):
    """Goes only forwards, so that a pipe will do."""

    latest = b""
    _ahead = b""
    _position = 0

    def peek(self, wanted: int) -> bytes:
        self._ahead = super().read(wanted)
        return self._ahead

    def read(self, wanted: int = -1) -> bytes:
        if wanted < 0:
            raise EOFError("a header states a negative length")
        ahead, self._ahead = self._ahead[:wanted], self._ahead[wanted:]
        self.latest = ahead + super().read(wanted - len(ahead))
        self._position += len(self.latest)
        return self.latest

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if offset < self._position:
            raise EOFError("a header points backwards")
        while self._position < offset and self.read(min(offset - self._position, CHUNK_BYTES)):
            pass
        return self._position

    def tell(self) -> int:
        return self._position


def _too_large(name: str) -> DumpError:
    return DumpError(f"{name} makes the dump larger than {size(limits.LARGEST_FILE_BYTES)}. {SMALLER}")


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except (EOFError, OSError, ValueError, RecursionError, zlib.error, tarfile.TarError, *_ZIP_FAULTS) as error:
        if isinstance(error, OSError) and error.strerror:
            raise DumpError(f"{name} cannot be read: {error.strerror}.") from error
        cause = f" ({error})" if str(error) else ""
        raise DumpError(
            f"{name} cannot be read: it is damaged or cut short{cause}. Copy or export it again."
        ) from error
