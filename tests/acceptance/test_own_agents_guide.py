"""Follows docs/developer/1-own-agent.md to the letter, in an empty folder."""

import os
import re
import subprocess
from pathlib import Path

from tests.fixtures import COMMAND

GUIDE = (Path(__file__).parents[2] / "docs/developer/1-own-agent.md").read_text()


def test_the_guide_works_and_a_mistake_in_the_skill_reaches_its_author(tmp_path, sandbox):
    script = "set -e\n"
    for file, block in re.findall(r"(?:Save this as `(.+?)`[^`]*)?```\w+\n(.*?)```", GUIDE, re.DOTALL):
        script += f"cat > {file} <<'END'\n{block}END\n" if file else block
    script += "sed -i 's/>= 6.5/>= 1 \\/ 0/' glucose.py\nchartgate run glucose-agent --as-of 2026-05-01"
    path = f"{COMMAND.parent}{os.pathsep}{os.environ['PATH']}"
    ran = subprocess.run(
        ["bash", "-c", script],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
        check=False,
    )
    assert "# Raised haemoglobin A1c" in ran.stdout, ran.stderr
    assert "1 passed" in ran.stdout
    assert ran.returncode == 1
    assert re.search(r"glucose.py, line 13, in review_hba1c\nZeroDivisionError", ran.stderr)
