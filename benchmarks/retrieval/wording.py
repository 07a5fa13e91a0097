"""A set of wordings: one TOML file that names its patients and phrases the subjects, periods and questions."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.retrieval.subjects import Subject

FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class Wordings:
    patients: list[str]
    subjects: dict[str, dict[str, Subject]]
    names: dict[str, dict[str, list[str]]]
    periods: dict[str, list[str]]
    questions: dict[str, list[str]]


def read_wordings(name_or_path: str) -> Wordings:
    own = _read(Path(name_or_path) if name_or_path.endswith(".toml") else FOLDER / f"wordings/{name_or_path}.toml")
    shared, added = _read(FOLDER / "subjects.toml"), own.get("subjects", {})
    subjects = {group: _subjects(table | added.get(group, {})) for group, table in shared.items()}
    names = {group: _names(group, members, own["names"]) for group, members in subjects.items()}
    return Wordings(own["patients"], subjects, names, own["periods"], own["questions"])


def _names(group: str, subjects: dict[str, Subject], given: dict[str, Any]) -> dict[str, list[str]]:
    """A whole list, such as `medications`, needs no name: the question itself says what it asks for."""
    names = {"all": [""]} if "all" in subjects else given.get(group)
    if not names or not names.keys() <= subjects.keys():
        raise SystemExit(f"[names.{group}] must name one or more of: {', '.join(subjects)}")
    return names


def _subjects(group: dict[str, Any]) -> dict[str, Subject]:
    shared = {key: value for key, value in group.items() if isinstance(value, str)}
    return {key: Subject(**shared | fields) for key, fields in group.items() if key not in shared}


def _read(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text(encoding="utf-8"))
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise SystemExit(f"cannot read {file}: {error}") from None
