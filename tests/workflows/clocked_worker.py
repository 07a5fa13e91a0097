"""A Celery worker whose clock is a file that the test writes."""

import sys
from datetime import datetime
from pathlib import Path

from gateway.agents.delivery import celery_app
from gateway.agents.site_sandbox import confining_sandbox
from gateway.agents.worker import consume
from gateway.home import Home
from gateway.store.store import Store

if __name__ == "__main__":
    queue, clock_file = sys.argv[1:]
    with Store(Home.from_environment(), lambda: datetime.fromisoformat(Path(clock_file).read_text())) as store:
        consume(store, confining_sandbox(store), celery_app(store), queue)
