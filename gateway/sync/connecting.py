"""Adds a source to the settings file."""

import tomllib

import msgspec

from fhir_mapping.errors import ChartgateError
from gateway.home import Home, private
from gateway.settings import checked_settings, load_settings


def add_source(home: Home, name: str, source: dict[str, object]) -> None:
    """The file is only added to, so its comments and layout stay."""
    file = home.settings_file
    if name in load_settings(home).sources:
        raise ChartgateError(str(file), f"it already has a source named {name}", "give this one another --name")
    # TOML reads JSON's strings, numbers and lists alike.
    lines = [f"{key} = {msgspec.json.encode(value).decode()}" for key, value in source.items() if value]
    addition = "\n".join(["", f"[sources.{name}]", *lines, ""])
    checked_settings({"sources": {name: {key: value for key, value in source.items() if value}}}, "the new source")
    try:
        tomllib.loads((file.read_text("utf-8-sig") if file.exists() else "") + addition)
    except tomllib.TOMLDecodeError as error:
        raise ChartgateError(str(file), f"a source cannot be added to it ({error})") from None
    home.create()
    with open(file, "a", encoding="utf-8", opener=private) as out:
        out.write(addition)
    file.chmod(0o600)
