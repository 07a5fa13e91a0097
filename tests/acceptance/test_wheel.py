import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

PROJECT = Path(__file__).parents[2]


def test_the_demo_plays_from_a_wheel_installed_elsewhere(tmp_path):
    def run(*command, **options):
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True, **options).stdout

    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, PROJECT)
    venv.create(tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", "--no-index", *tmp_path.glob("*.whl"))
    # The libraries are borrowed, to need no network. The checkout is not: a path's own .pth files are not read.
    (next(tmp_path.glob("venv/lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    assert run(python, "-c", "import gateway; print(gateway.__file__)").startswith(str(tmp_path))
    environment = {name: value for name, value in os.environ.items() if name != "CHARTGATE_HOME"}
    assert "DocumentReference/" in run(tmp_path / "venv/bin/chartgate", "demo", "--exit", env=environment)
