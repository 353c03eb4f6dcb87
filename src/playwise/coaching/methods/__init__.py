"""The registry of coaching methods. To add one, subclass `base.Method` in a file here and list it below.

A method's code loads only when it is asked for, because `playwise --help` reads this list.
"""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple

from playwise.core.errors import PlaywiseError, suggest

if TYPE_CHECKING:
    from playwise.coaching.methods.base import Method


class MethodEntry(NamedTuple):
    location: str
    """The module in this folder, and the class."""
    summary: str
    """For the command's help."""


METHODS = {
    "evidence": MethodEntry("evidence:EvidenceMethod", "promise only what came true in later matches"),
    "paper": MethodEntry("paper:PaperMethod", "copy one better team"),
}
DEFAULT_METHOD = "evidence"


def method_named(name: str) -> "type[Method]":
    if name not in METHODS:
        raise PlaywiseError(f'There is no method "{name}".', suggest(str(name), METHODS))
    return resolve_name(f"{__name__}.{METHODS[name].location}")
