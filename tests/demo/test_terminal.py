"""At a terminal, the demo stays to serve the console."""

import os
import pty
import subprocess

import httpx
import pytest

from tests.fixtures import COMMAND


@pytest.mark.parametrize(
    ("arguments", "page", "shown"),
    [((), "/review/drafts", "Critical potassium"), (("specialists",), "/review/plans", "Reconciled plan")],
    ids=["story", "workflow"],
)
def test_its_link_signs_in_once_and_it_stops_cleanly(arguments, page, shown):
    ours, theirs = pty.openpty()
    command = [COMMAND, "demo", *arguments]
    with os.fdopen(ours) as screen, subprocess.Popen(command, stdin=theirs, stdout=theirs) as demo:
        os.close(theirs)
        try:
            os.write(ours, b"n\n")  # The story asks whether to approve its note.
            link = httpx.URL(next(line.strip() for line in screen if "/sign-in/link/" in line))
            next(line for line in screen if "Ctrl-C stops" in line)
            with httpx.Client(follow_redirects=True, timeout=60) as browser:
                assert browser.get(link).url.path == "/board"
                assert shown in browser.get(link.join(page)).text
            assert "has been used" in httpx.get(link, follow_redirects=True, timeout=60).text
        finally:
            demo.terminate()
    assert demo.returncode == 0
