"""The whole tree as the paths and texts of files. Many charts are rendered on several cores."""

import os
import signal
from collections.abc import Generator, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from functools import partial
from itertools import batched
from multiprocessing import get_context, parent_process
from threading import Thread

from fhir_mapping.errors import ChartgateError
from fhir_mapping.pages.markdown import markdown
from gateway.access.policy import Principal
from gateway.garbage import collect_rarely
from gateway.home import Home
from gateway.memory.nodes import Folder, Sheet
from gateway.memory.pages.chart import chart_folder
from gateway.memory.pages.patients import ListedChart
from gateway.memory.tree import MANIFEST, top_folder
from gateway.settings import Settings
from gateway.store.store import Store
from gateway.store.whole_chart import WholeChart

File = tuple[str, str]

# A process takes as long to start as a few charts take to render, and more than four would outrun the writing.
_CHARTS_PER_PROCESS, _MOST_PROCESSES = 8, 4
_CHARTS_AT_ONCE = 100

_own_store: Store
"""That of a rendering process."""


def tree_files(store: Store, principal: Principal) -> Generator[File]:
    """A folder's manifest comes before all else in it."""
    charts: list[str] = []
    with store.read(principal, "demographics", page="mirror") as session:
        yield from _files(top_folder(store, session), "", charts)
    processes = min(len(charts) // _CHARTS_PER_PROCESS, os.cpu_count() or 1, _MOST_PROCESSES)
    if processes < 2:
        yield from (file for path in charts for file in _chart_files(principal, path, store))
        return
    pool = ProcessPoolExecutor(processes, get_context("spawn"), _begin, (store.home, store.settings))
    try:
        # Some at a time, or a slow disk would leave every rendered chart waiting in memory.
        for some in batched(charts, _CHARTS_AT_ONCE):
            yield from (file for files in pool.map(partial(_chart_files, principal), some) for file in files)
    except BrokenExecutor:
        raise ChartgateError("the mirror", "one of its processes ended", "check that there is enough memory") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _files(folder: Folder, path: str, charts: list[str]) -> Iterator[File]:
    """Charts are not entered. Their paths are added to `charts`."""
    yield path + MANIFEST, markdown(folder.manifest(""))
    for child in folder.children:
        if isinstance(child, ListedChart):
            charts.append(path + child.file_name)
        elif isinstance(child, Folder):
            yield from _files(child, path + child.file_name, charts)
        else:
            yield from _pages(child, path)


def _pages(sheet: Sheet, above: str) -> Iterator[File]:
    name, number = sheet.file_name, 1
    while page := sheet.page("", number):
        yield above + name, markdown(page)
        name, number = page.continued_in, number + 1


def _chart_files(principal: Principal, path: str, store: Store | None = None) -> list[File]:
    chart = path.split("/")[-2]
    with (store or _own_store).read(principal, "", chart, page="mirror") as session:
        return list(_files(chart_folder(WholeChart(session, principal, chart)), path, []))


def _begin(home: Home, settings: Settings) -> None:
    global _own_store
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=_end_with_parent, daemon=True).start()
    collect_rarely()
    _own_store = Store(home, settings=settings, must_exist=True)


def _end_with_parent() -> None:
    """A pool's processes would otherwise wait for ever for one that was killed."""
    if parent := parent_process():
        parent.join()
        os._exit(1)
