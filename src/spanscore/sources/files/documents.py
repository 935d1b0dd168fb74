"""From a file's bytes to its documents: JSON, JSON Lines or protobuf, gzipped or not, in UTF-8 or UTF-16."""

from __future__ import annotations

import codecs
import gzip
import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import pydantic_core

MAX_DOCUMENT_CHARS = 64_000_000
MAX_NESTING = 200  # The limit of the JSON parser.
_TOO_LARGE = f"larger than {MAX_DOCUMENT_CHARS // 1_000_000} MB, the limit for one document; use JSON Lines"
_CONTROL_BYTES = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_UNDECODABLE = re.compile("[\udc80-\udcff]")


class Document(NamedTuple):
    """`value` is parsed JSON, or the bytes of one protobuf message. With a `problem` there is none."""

    line: int | None
    value: Any = None
    problem: str | None = None


class _Peeked(io.RawIOBase):
    """A stream with its first bytes already read, even where it is a pipe."""

    def __init__(self, stream: IO[bytes] | gzip.GzipFile) -> None:
        self.head = self._unread = stream.read(1024)
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._unread[: len(buffer)] or self._stream.read1(len(buffer))  # type: ignore[union-attr]
        self._unread = self._unread[len(data) :]
        buffer[: len(data)] = data
        return len(data)


def read_documents(stream: IO[bytes]) -> Iterator[Document]:
    peeked = _Peeked(stream)
    if peeked.head.startswith(b"\x1f\x8b"):
        peeked = _Peeked(gzip.GzipFile(fileobj=io.BufferedReader(peeked)))
    head, data = peeked.head, io.BufferedReader(peeked, 1 << 16)
    if encoding := _utf16(head):
        yield from _json_documents(io.TextIOWrapper(data, encoding))
    elif head[:1] < b"\x04" and head[4:5] == b"\n":
        yield from _framed_messages(data)
    elif head[:1] == b"\n" and _CONTROL_BYTES.search(head):
        message = data.read(MAX_DOCUMENT_CHARS + 1)
        yield (
            Document(None, problem=_TOO_LARGE)
            if len(message) > MAX_DOCUMENT_CHARS
            else Document(None, message)
        )
    else:
        yield from _json_documents(io.TextIOWrapper(data, "utf-8", "surrogateescape"))


def _utf16(head: bytes) -> str | None:
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if re.match(rb"(?:[\t-~]\0){2}", head):
        return "utf-16-le"
    return "utf-16-be" if re.match(rb"(?:\0[\t-~]){2}(?:\0|$)", head) else None


def _framed_messages(data: IO[bytes]) -> Iterator[Document]:
    """The Collector's file exporter puts each message's length before it, in four bytes."""
    while prefix := data.read(4):
        size = int.from_bytes(prefix)
        if size > MAX_DOCUMENT_CHARS or len(prefix) < 4 or len(message := data.read(size)) < size:
            yield Document(None, problem="a protobuf message is cut off or has a wrong length")
            return
        yield Document(None, message)


def _lines(text: IO[str]) -> Iterator[tuple[int, str | None]]:
    """Each line that is not blank. One past the limit is skipped without being kept, and given as None."""
    for number, line in enumerate(iter(lambda: text.readline(MAX_DOCUMENT_CHARS + 1), ""), 1):
        if len(line) > MAX_DOCUMENT_CHARS:
            yield number, None
            while line and not line.endswith("\n"):
                line = text.readline(1 << 20)
        elif (line := line.lstrip("\ufeff")) and not line.isspace():
            yield number, line


def _json_documents(text: IO[str]) -> Iterator[Document]:
    lines = _lines(text)
    first = list(islice(lines, 1))
    if first and (opening := first[0][1]) is not None:
        if (document := _parse(first[0][0], opening)).problem is None:
            yield document
            first = []
        else:
            first += islice(lines, 20)
            stands_alone = any(
                line and line[0] == "{" and not _parse(0, line).problem for _, line in first[1:]
            )
            if len(first) > 1 and (not stands_alone or opening.strip() == "["):
                yield from _spread_documents(chain(first, lines))
                return
    for number, line in chain(first, lines):
        yield Document(number, problem=_TOO_LARGE) if line is None else _parse(number, line)


def _spread_documents(lines: Iterator[tuple[int, str | None]]) -> Iterator[Document]:
    """Indented JSON. A document ends at a closing bracket in the first column."""
    parts: list[str] = []
    start = previous = size = 0
    for number, line in lines:
        size += MAX_DOCUMENT_CHARS + 1 if line is None else len(line)
        if line is None or size > MAX_DOCUMENT_CHARS:
            yield Document(start or number, problem=_TOO_LARGE)
            return
        if parts and parts[-1].rstrip() in ("}", "]") and line[0] in "{[":
            yield _parse(start, "".join(parts))
            parts, size = [], 0
        if not parts:
            start, previous = number, number - 1
        parts.append("\n" * (number - previous - 1) + line)
        previous = number
    yield _parse(start, "".join(parts))


def _parse(number: int, text: str) -> Document:
    try:
        return Document(number, pydantic_core.from_json(text))
    except (ValueError, TypeError) as error:
        if "recursion limit" in str(error):
            return Document(number, problem=f"nested deeper than {MAX_NESTING} levels")
    if _UNDECODABLE.search(text):
        return Document(number, problem="not text in UTF-8 or UTF-16")
    try:
        # The standard parser says where the fault is, and it accepts half a surrogate pair.
        mended = json.dumps(json.loads(text.rstrip()), ensure_ascii=False).encode(errors="replace")
        return Document(number, pydantic_core.from_json(mended))
    except json.JSONDecodeError as error:
        return Document(
            number + error.lineno - 1,
            problem=f"not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}",
        )
    except (ValueError, RecursionError):
        return Document(number, problem=f"not valid JSON, or nested deeper than {MAX_NESTING} levels")


def names_its_format(path: str, name: str) -> bool:
    """Whether the file is one of spanscore's own, which stand among recordings on a command line."""
    with suppress(OSError, ValueError, AttributeError, RecursionError):
        if Path(path).is_file() and Path(path).stat().st_size < 20_000_000:
            return bool(json.loads(Path(path).read_bytes()).get("format") == name)
    return False
