"""Encapsulated data (ED), reference pointers (RP) and plain text, as attachments."""

import re
from base64 import b64decode, b64encode

from fhir_mapping.exact_json import Json
from fhir_mapping.v2.datatypes.text import components, prose
from fhir_mapping.v2.problems import OddValue
from fhir_mapping.v2.settings import URI
from fhir_mapping.v2.wire.escapes import unescape

# HL7 table 0291, and the file extensions that senders use instead.
_MEDIA_TYPES = {
    "pdf": "application/pdf",
    "rtf": "application/rtf",
    "xml": "application/xml",
    "x-hl7-cda-level-one": "application/xml",
    "dicom": "application/dicom",
    "postscript": "application/postscript",
    "html": "text/html",
    "plain": "text/plain",
    "txt": "text/plain",
    "jpg": "image/jpeg",
    "tif": "image/tiff",
    **{name: f"image/{name}" for name in ("jpeg", "png", "gif", "tiff", "bmp")},
}
_MEDIA_TYPE = re.compile(r"(?:application|audio|image|model|multipart|text|video)/[a-z0-9][a-z0-9.+-]*")
_PLAIN_TEXT = "text/plain; charset=utf-8"


def text_attachment(text: str) -> Json:
    return {"contentType": _PLAIN_TEXT, "data": b64encode(text.encode()).decode()}


def encapsulated(raws: list[str]) -> Json:
    """One ED value, whose data may have been cut across several."""
    _, kind, subtype, encoding = components(raws[0], 4)
    pieces = ["".join(raw.split("^", 4)[4:]) for raw in raws]
    content = _decoded(pieces, encoding.upper())
    if not content:
        raise OddValue("the attachment has no data")
    unnamed = _PLAIN_TEXT if encoding.upper() == "A" else "application/octet-stream"
    media_type = _media_type(kind, subtype) or ("application/pdf" if content.startswith(b"%PDF-") else unnamed)
    return {"contentType": media_type, "data": b64encode(content).decode(), "size": len(content)}


def _decoded(pieces: list[str], encoding: str) -> bytes:
    if encoding == "A":
        return "\n".join(map(prose, pieces)).encode()
    data = "".join(unescape("".join(pieces)).split())
    try:
        if encoding == "HEX":
            return bytes.fromhex(data)
        if encoding == "BASE64":
            # Pieces that were encoded one by one each end in their own padding.
            runs = filter(None, data.split("="))
            return b"".join(b64decode(run + "=" * (-len(run) % 4), validate=True) for run in runs)
    except ValueError:
        raise OddValue("the attachment's data is not in the encoding that it names") from None
    raise OddValue("the attachment's encoding is not A, Hex or Base64")


def pointer(raw: str) -> Json:
    # Senders rarely escape the ampersands of a URL, so subcomponents are not split.
    address, _, kind, subtype = components(raw, 4)
    if not URI.fullmatch(address):
        raise OddValue("the pointer is not a URL")
    media_type = _media_type(kind, subtype)
    return {"url": address, "contentType": media_type} if media_type else {"url": address}


def _media_type(kind: str, subtype: str) -> str:
    kind, subtype = kind.lower(), subtype.lower()
    stated = (name for name in (subtype, kind, f"{kind}/{subtype}") if _MEDIA_TYPE.fullmatch(name))
    return _MEDIA_TYPES.get(subtype) or _MEDIA_TYPES.get(kind) or next(stated, "")
