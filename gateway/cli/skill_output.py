"""A skill's JSON result as indented text."""

from collections.abc import Iterator

from fhir_mapping.wording import one_line

_CITATION_FIELDS = {"source", "type", "id", "version"}


def result_lines(value: object, indent: str = "") -> Iterator[str]:
    if isinstance(value, dict) and not _is_scalar(value):
        for name, member in value.items():
            label = f"{indent}{one_line(name).replace('_', ' ')}:"
            yield f"{label} {_scalar(member)}" if _is_scalar(member) else label
            yield from () if _is_scalar(member) else result_lines(member, f"{indent}  ")
    elif isinstance(value, list) and not _is_scalar(value):
        for member in value:
            first, *rest = list(result_lines(member, f"{indent}  ")) or [""]
            yield from (f"{indent}- {first.lstrip()}", *rest)
    elif value is not None:
        yield indent + _scalar(value)


def _is_scalar(value: object) -> bool:
    if isinstance(value, list):
        return all(map(_is_scalar, value)) and len(_scalar(value)) < 100
    return not isinstance(value, dict) or value.keys() == _CITATION_FIELDS


def _scalar(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_scalar, value)) or "none"
    if isinstance(value, dict):
        return one_line(f"{value['type']}/{value['id']}")
    return {None: "none", True: "yes", False: "no"}[value] if isinstance(value, bool | None) else one_line(str(value))
