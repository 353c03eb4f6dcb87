"""Bytes to text, for tables, telemetry and TOML files alike. charset-normalizer tells the encoding."""

import codecs
import re

from playwise.core.errors import PlaywiseError

WESTERN = "windows-1252"

_UNICODE = ["utf_8", "utf_16", "utf_32", "utf_16_le", "utf_16_be"]
_OTHER_SCRIPTS = ["cp1251", "cp1253", "cp1255", "cp1256", "cp932", "cp949", "gb18030", "big5", "koi8_r"]
_SAMPLE_BYTES = 2**22
# For `str.translate`: each byte that the handler "surrogateescape" kept, as its Windows-1252 character.
_AS_WESTERN = {0xDC00 + byte: bytes([byte]).decode(WESTERN, "replace") for byte in range(128, 256)}


def may_be_wide(head: bytes) -> bool:
    """Whether a file starts like UTF-16 or UTF-32: with a byte-order mark, or with many zero bytes."""
    head = head[:200].rstrip(b"\0")
    return head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or head.count(0) > len(head) / 5


def decode(name: str, data: bytes, declared: str | None = None) -> tuple[str, str]:
    """The text without its byte-order mark, and its encoding. `declared` counts only if it is not Unicode."""
    encoding = _unicode_encoding(data) or declared or _legacy_encoding(data)
    try:
        if encoding == WESTERN and not declared:
            # A UTF-8 file may have had rows pasted in from a Windows one, so valid UTF-8 in it is kept.
            text = data.decode(errors="surrogateescape").translate(_AS_WESTERN)
        else:
            text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise PlaywiseError(
            f"{name}, row {line}: the text is not valid {encoding}.",
            "Save the file as UTF-8, or name its encoding, as with --set input.encoding=cp1252.",
        ) from None
    return text.removeprefix("\ufeff"), encoding


def is_unicode(encoding: str) -> bool:
    return codecs.lookup(encoding).name.startswith("utf-")


def _unicode_encoding(data: bytes) -> str | None:
    if may_be_wide(data):
        # An odd last byte is left for `decode` to report with its row.
        encoding = _detected(data[: len(data) // 2 * 2], _UNICODE, threshold=1)
        return encoding and encoding.replace("_", "-")
    try:
        data.decode()
    except UnicodeDecodeError:
        return None
    return "utf-8"


def _legacy_encoding(data: bytes) -> str:
    """Windows-1252, unless the text has whole words beyond ASCII, as Cyrillic, Greek and Chinese do.

    Lone accents are too little evidence for the detector, which would often take them for another script.
    """
    sample = data[:_SAMPLE_BYTES]
    runs = [len(run) for run in re.findall("[\udc80-\udcff]+", sample.decode(errors="surrogateescape"))]
    if sum(run for run in runs if run > 2) <= sum(runs) / 3:
        return WESTERN
    lines = [line for line in sample.splitlines() if not line.isascii()]
    return _detected(b"\n".join(lines[:1000]), _OTHER_SCRIPTS) or WESTERN


def _detected(data: bytes, candidates: list[str], threshold: float = 0.2) -> str | None:
    """`threshold` is the share of odd-looking characters above which a candidate is ruled out."""
    from charset_normalizer import from_bytes

    best = from_bytes(data, cp_isolation=candidates, threshold=threshold).best()
    return best.encoding if best else None
