"""A text file, gzipped or not, as UTF-8 in blocks, so that it is never held whole."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from playwise.core.decoding import may_be_wide
from playwise.sources.io import limits
from playwise.sources.io.compression import gunzipped
from playwise.sources.io.decoding import Content, as_utf8
from playwise.sources.io.formats import unpacked

BLOCK_BYTES = limits.LINE_BYTES
_PUNCTUATION = b'\n}",'


def head(content: Content, size: int = 2**17) -> bytes:
    with content.open() as file:
        return gunzipped(content.name, file).read(size)


def splittable(content: Content, encoding: str | None) -> Content:
    """UTF-16 and old Mac text cannot be cut at a line feed. They come from editors, and are held whole."""
    start = head(content)
    if may_be_wide(start) or (b"\r" in start and b"\n" not in start):
        return as_utf8(unpacked(content), encoding)
    return content


def blocks(
    content: Content, encoding: str | None, cut: Callable[[bytes], int]
) -> Iterator[tuple[int, bytes]]:
    """Each block of `splittable` content, after its first line's number. `cut` says where one may end."""
    line, rest = 1, b""
    with content.open() as packed, ThreadPoolExecutor(1) as unpacker:
        file = gunzipped(content.name, packed)
        more, ahead = file.read(BLOCK_BYTES), None
        while more:
            data = rest + more
            more = ahead.result() if ahead else file.read(BLOCK_BYTES)
            # The next block is unpacked while this one is parsed.
            ahead = unpacker.submit(file.read, BLOCK_BYTES) if more else None
            end = cut(data) if more else len(data)
            if (cut is not after_punctuation or not end) and _first_line_bytes(data) > limits.LINE_BYTES:
                raise limits.too_long(content.name, line)
            block, rest = data[:end], data[end:]
            if block:
                block = as_utf8(Content(content.name, block), encoding).read()
                yield line, block
                line += block.count(b"\n")


def after_line(data: bytes) -> int:
    return data.rfind(b"\n") + 1


def after_row(data: bytes) -> int:
    """The last line end outside quotation marks, or where one of them is unmatched, just the last."""
    end = after_line(data)
    quotes = data.count(b'"', 0, end)
    while quotes % 2:
        start = data.rfind(b"\n", 0, end - 1) + 1
        quotes, end = quotes - data.count(b'"', start, end), start
    return end or after_line(data)


def after_punctuation(data: bytes) -> int:
    """Anywhere but inside a multi-byte character, for JSON that may be all on one line."""
    return max(map(data.rfind, _PUNCTUATION)) + 1


def _first_line_bytes(data: bytes) -> int:
    return len(data) if (end := data.find(b"\n")) < 0 else end
