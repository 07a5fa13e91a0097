import os
from pathlib import Path

import pytest


def missing(reason):
    """A newcomer may lack a service; CI may not."""
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def corpus():
    """The folder of public HL7 v2 messages, Synthea output and vendor responses."""
    folder = os.environ.get("CHARTGATE_CORPUS")
    if not folder or not Path(folder).is_dir():
        missing("CHARTGATE_CORPUS does not name a folder of public test data")
    return Path(folder)
