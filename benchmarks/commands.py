"""The gateway at rest, and the commands that have no peer."""

import asyncio
import json
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from statistics import median

from mcp import Client, StdioServerParameters

from benchmarks.bundles import write_bundles
from benchmarks.figures import SCALES, Figure, within
from benchmarks.messages import admission, results
from benchmarks.processes import COMMAND, chartgate, environment, peak_mib, scratch, served, usage
from benchmarks.wearables import BYTES_PER_DAY, PATIENT, write_export

COPIES, MESSAGES, EXPORT_MEGABYTES, IDLE_SECONDS = 3, 2000, 20, 30


def usual_ms(home: Path, *arguments: object) -> float:
    return 1000 * median(chartgate(home, *arguments).seconds for _ in range(7))


def at_rest(home: Path, chart: str) -> Iterator[Figure]:
    yield within("`--help`", usual_ms(home, "--help"), 150, "ms")
    yield within("`read` of a chart", usual_ms(home, "read", f"/patients/{chart}"), 600, "ms")
    with served(home) as gateway:
        before, _ = usage(gateway.pid)
        time.sleep(IDLE_SECONDS)
        after, mib = usage(gateway.pid)
    yield within("Idle `serve` with its workers", 100 * (after - before) / IDLE_SECONDS, 3, "% of a core")
    yield within("Idle `serve` with its workers", mib * 2**20 / 10**6, 500, "MB")


async def over_mcp(home: Path, chart: str) -> list[Figure]:
    calls = {
        "read": {"path": f"/patients/{chart}/summary.md"},
        "ask": {"patient": chart, "question": "latest blood pressure"},
        "run_skill": {"patient": chart, "skill": "assess_kidney_function"},
    }

    async def milliseconds(tool: str) -> float:
        began = time.perf_counter()
        assert not (await client.call_tool(tool, calls[tool])).is_error
        return 1000 * (time.perf_counter() - began)

    async with Client(StdioServerParameters(command=str(COMMAND), args=["mcp"], env=environment(home))) as client:
        return [
            Figure(f"MCP `{tool}`", f"{median([await milliseconds(tool) for _ in range(21)]):.0f} ms") for tool in calls
        ]


def with_bundles(folder: Path, scale: int) -> Iterator[Figure]:
    home = folder / "home"
    counts = chartgate(home, "import", write_bundles(folder / "bundles", COPIES * scale), "--json").output
    charts = [each["id"] for each in json.loads(chartgate(home, "patients", "--json").output)]
    size = f"{len(charts)} charts of {json.loads(counts)['changed']:,} resources"
    for command in (("audit", "verify"), ("mirror", folder / "mirror"), ("run", "clinician-agent")):
        yield Figure(f"`{command[0]}`, {size}", f"{chartgate(home, *command).seconds:.1f} s")
    yield Figure(f"`ask`, {size}", f"{usual_ms(home, 'ask', charts[0], 'latest blood pressure'):.0f} ms")
    if scale == SCALES[-1]:
        yield from asyncio.run(over_mcp(home, charts[0]))
        yield from at_rest(home, charts[0])


def with_messages(folder: Path, scale: int) -> Iterator[Figure]:
    count, file = MESSAGES * scale, folder / "feed.hl7"
    file.write_bytes(b"\r".join(results(12) if number % 2 else admission() for number in range(count)))
    for command in ("convert", "import"):
        seconds = chartgate(folder / "home", command, file).seconds
        yield Figure(f"`{command}`, {count:,} messages, half ADT and half 12-result ORU", f"{seconds:.1f} s")


def with_wearables(folder: Path, scale: int) -> Iterator[Figure]:
    megabytes, homes = EXPORT_MEGABYTES * scale, (folder / "timed", folder / "watched")
    command = (
        "wearables",
        "import",
        PATIENT["id"],
        write_export(folder / "export.xml", megabytes * 10**6 // BYTES_PER_DAY),
    )
    (folder / "patient.json").write_text(json.dumps(PATIENT))
    for home in homes:
        chartgate(home, "import", folder / "patient.json")
    seconds, mib = chartgate(homes[0], *command).seconds, peak_mib(homes[1], *command)
    yield Figure(f"`wearables import`, {megabytes} MB", f"{seconds:.1f} s, {mib:.0f} MiB")


def figures() -> Iterator[Figure]:
    for measure, scale in product((with_bundles, with_messages, with_wearables), SCALES):
        with scratch() as folder:
            yield from measure(folder, scale)
