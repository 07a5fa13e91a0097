"""The decoded text of notes and reports."""

import re
from base64 import b64decode
from email.message import Message
from functools import lru_cache
from html import unescape

from fhir_mapping.exact_json import Json
from fhir_mapping.pages.model import Line
from fhir_mapping.pages.values import MALFORMED, Resolve, Wording

_UNSEEN = re.compile(r"<(script|style|head)\b[^<>]*>[^<]*", re.IGNORECASE)
_BREAK = re.compile(r"<(br|/p|/div|/li|/tr|/h\d|/paragraph|/title)\b[^<>]*>", re.IGNORECASE)
_CELL_END = re.compile(r"</t[dh]>", re.IGNORECASE)
_HEADING = re.compile("#+ +(.*?):?")
_TAG = re.compile(r"</?[A-Za-z!?][^<>]*>")


def attachment_lines(resource: Json, resolve: Resolve) -> list[Line]:
    try:
        words = Wording(resource, resolve)
        texts = dict.fromkeys(_text(attachment, words) for attachment in _attachments(resource))
    except (*MALFORMED, LookupError):
        return [Line("An attachment cannot be decoded.", style="quote")]
    return [Line(_plain(row.strip()), style="quote") for text in texts for row in text.splitlines() if row.strip()]


def without_tags(html: str) -> str:
    return unescape(_TAG.sub("", _CELL_END.sub("; ", _BREAK.sub("\n", _UNSEEN.sub("", html)))))


def _attachments(resource: Json) -> list[Json]:
    content = resource.get("content", [])
    own = [content] if isinstance(content, dict) else [each.get("attachment", {}) for each in content]
    return [*own, *resource.get("presentedForm", ()), *filter(None, [resource.get("valueAttachment")])]


def _text(attachment: Json, words: Wording) -> str:
    if "data" not in attachment:
        attachment = attachment | (words.target(attachment.get("url", "")) or {})
    kind, charset = _kind_and_charset(attachment.get("contentType", "application/octet-stream"))
    if "data" not in attachment:
        return f"Attachment of type {kind}, which is kept by the source."
    data = b64decode(attachment["data"])
    if not (kind.startswith("text/") or kind.endswith("xml")):
        return f"Attachment of type {kind}, {len(data):,} bytes."
    text = data.decode(charset, errors="replace")
    return without_tags(text) if kind.endswith(("html", "xml")) else text


@lru_cache(maxsize=64)
def _kind_and_charset(content_type: str) -> tuple[str, str]:
    header = Message()
    header["Content-Type"] = content_type
    return header.get_content_type(), header.get_content_charset("utf-8")


def _plain(row: str) -> str:
    """A note's own Markdown would only be escaped, so it is put as a typist would put it."""
    row = f"{heading[1]}:" if (heading := _HEADING.fullmatch(row)) else row
    return f"• {row[2:]}" if row.startswith("- ") else row
