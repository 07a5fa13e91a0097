"""Loads the skills: the library's, and those of the plug-ins that the operator has named."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

from skills.contract import Skill
from skills.library import SKILLS


def load_skills(plugins: Sequence[str]) -> dict[str, Skill]:
    """A plug-in is a module's name or a Python file's path. Its skills are those at its top level."""
    skills = dict(SKILLS)
    for plugin in plugins:
        for found in vars(_module(plugin)).values():
            if isinstance(found, Skill) and skills.setdefault(found.declaration.name, found) is not found:
                raise ValueError(f"{plugin}: there is already a skill named {found.declaration.name}")
    return skills


def _module(plugin: str) -> ModuleType:
    spec = spec_from_file_location(f"chartgate_plugin_{Path(plugin).stem}", plugin) if plugin.endswith(".py") else None
    if not (spec and spec.loader):
        return import_module(plugin)
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
