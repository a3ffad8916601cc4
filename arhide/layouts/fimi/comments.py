"""SPMF's extensions of FIMI: comment lines, and `@ITEM=7=tea` lines that name numbered items."""

import re
from collections.abc import Iterable, Mapping

from arhide.errors import InputError
from arhide.model.rule import normalize_label

type CommentPattern = re.Pattern[bytes]

# Any line that starts with #, % or @. The marker precedes the lookbehind, which makes it fast.
_MARKED_LINE = re.compile(rb"[#%@](?<![^\r\n].)[^\r\n]*")
# In a file of words, #sale and @home are items, so a comment needs a space after its marker, or
# an arrow: a comment that names a rule must never be released as a transaction.
_UNAMBIGUOUS_COMMENT = re.compile(
    rb"[#%@](?<![^\r\n].)"
    rb"(?:[#%@]*(?!\S)|ITEM=|CONVERTED_|[^\r\n]*?(?:==>|[ \t](?:[=-]+>|<-|\xe2\x86\x92)))[^\r\n]*"
)
_ITEM_DEFINITION = re.compile(rb"@ITEM=(\S+?)=(.*\S)\s*")


def select_comment_pattern(head: bytes) -> CommentPattern:
    """Return the pattern that matches the comment lines of a file that starts with `head`."""
    data, _ = extract_comments(head, _MARKED_LINE)
    is_numbered = is_numeric(data) and (bool(data.strip()) or b"@ITEM=" in head)
    return _MARKED_LINE if is_numbered else _UNAMBIGUOUS_COMMENT


def extract_comments(text: bytes, pattern: CommentPattern) -> tuple[bytes, list[bytes]]:
    """Return `text` with a blank line in place of each comment, and the comments."""
    if not _has_marker(text):
        return text, []
    return pattern.sub(b" ", text), pattern.findall(text)


def escape_comments(text: bytes, pattern: CommentPattern) -> bytes:
    """Indent each line of `text` whose first item would otherwise start a comment."""
    return pattern.sub(rb" \g<0>", text) if _has_marker(text) else text


def parse_item_names(comments: Iterable[bytes], file_name: str) -> dict[str, str]:
    """Return the name that the `@ITEM` lines among `comments` give to each token."""
    matches = filter(None, map(_ITEM_DEFINITION.fullmatch, comments))
    pairs = sorted({(_decode(match[1]), _decode(match[2])) for match in matches})
    names, tokens = dict(pairs), {name: token for token, name in pairs}
    for token, name in pairs:
        if names[token] != name or tokens[name] != token:
            raise InputError(
                f"{file_name}: another line defines the number or the name in "
                f"@ITEM={token}={name}. Give each item one number and one name."
            )
    return names


def encode_item_names(names: Mapping[str, str], newline: str = "\n") -> bytes:
    """Return the SPMF header that gives each token its name."""
    lines = ["@CONVERTED_FROM_TEXT", *(f"@ITEM={token}={name}" for token, name in names.items())]
    return "".join(line + newline for line in lines).encode()


def is_numeric(text: bytes) -> bool:
    """Return whether `text` has only digits and whitespace."""
    return not text.translate(None, b"0123456789 \t\r\n")


def _decode(text: bytes) -> str:
    return normalize_label(text.strip().decode())


def _has_marker(text: bytes) -> bool:
    return b"#" in text or b"%" in text or b"@" in text
