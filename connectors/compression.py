"""How far packed input may unpack, whichever way it comes."""

MAX_COMPRESSION = 200
"""Real records and exports shrink some twenty to fifty times."""
UNPACKED_WITHOUT_QUESTION = 32 * 2**20
TOO_COMPRESSED = f"it unpacks to over {MAX_COMPRESSION} times its size"


def is_too_compressed(packed_bytes: int, unpacked_bytes: int, allowance: int = UNPACKED_WITHOUT_QUESTION) -> bool:
    return unpacked_bytes > max(packed_bytes * MAX_COMPRESSION, allowance)
