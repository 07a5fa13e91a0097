"""The agents, and a site's own skills and roles."""

from importlib.util import find_spec
from pathlib import Path

from gateway.home import Home
from gateway.settings.sections import Section


class AgentSettings(Section):
    allow_unconfined: bool = False
    plugins: list[str] = []
    """Packages or Python files of skills, and TOML files of roles. Paths start from the home."""

    def skill_plugins(self, home: Home) -> list[str]:
        code = (plugin for plugin in self.plugins if not plugin.endswith(".toml"))
        return [str(home.path / plugin) if plugin.endswith(".py") else plugin for plugin in code]

    def role_files(self, home: Home) -> list[Path]:
        """Those named, and a package's own `roles.toml`, which is found without running any of the package's code."""
        packages = [plugin for plugin in self.plugins if not plugin.endswith((".py", ".toml"))]
        specs = (find_spec(package) for package in packages if package.isidentifier())
        folders = (Path(folder) for spec in specs if spec for folder in spec.submodule_search_locations or ())
        named = [home.path / plugin for plugin in self.plugins if plugin.endswith(".toml")]
        return [*named, *(file for folder in folders for file in folder.glob("roles.toml"))]
