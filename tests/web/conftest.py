import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import sync_playwright

from tests.services.availability import missing
from tests.web.hospital import Hospital

# Chromium would otherwise call its maker's servers at every start.
QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"


@pytest.fixture
def opened(migrated_home, clock):
    """Starts a gateway's HTTP front on the test's home, with these settings."""
    with ExitStack() as stack:

        def start(settings="", clock=clock, zone="UTC"):
            migrated_home.settings_file.write_text(f'time_zone = "{zone}"\n{settings}')
            return Hospital(stack, migrated_home, clock)

        yield start


@pytest.fixture
def hospital(opened):
    return opened()


@pytest.fixture
def ward(hospital):
    return hospital.with_a_case()


@pytest.fixture(scope="module")
def chromium():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        missing("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[*QUIET.split(), "--disable-sync"])


@pytest.fixture
def tab(chromium):
    """Fails the test on a script's error or a breach of the content policy."""
    faults = []
    with chromium.new_context() as context:
        tab = context.new_page()
        tab.on("pageerror", faults.append)
        tab.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        yield tab
    assert faults == []
