"""The gateway at rest, and the commands that have no peer."""

import asyncio
import json
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from mcp import Client, StdioServerParameters

from benchmarks.bundles import write_bundles
from benchmarks.figures import SCALES, Figure, within
from benchmarks.processes import COMMAND, chartgate, environment, scratch, served, usage
from benchmarks.wearables import BYTES_PER_DAY, PATIENT, write_export

COPIES, IDLE_SECONDS, EXPORT_MEGABYTES = 3, 30, 20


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


def figures() -> Iterator[Figure]:
    for scale in SCALES:
        with scratch() as folder:
            home = folder / "home"
            count = json.loads(
                chartgate(home, "import", write_bundles(folder / "in", COPIES * scale), "--json").output
            )["changed"]
            charts = [each["id"] for each in json.loads(chartgate(home, "patients", "--json").output)]
            for command in (("audit", "verify"), ("mirror", folder / "mirror"), ("run", "clinician-agent")):
                work = f"`{command[0]}`, {len(charts)} charts of {count:,} resources"
                yield Figure(work, f"{chartgate(home, *command).seconds:.1f} s")
            (folder / "patient.json").write_text(json.dumps(PATIENT))
            chartgate(home, "import", folder / "patient.json")
            export = write_export(folder / "export.xml", EXPORT_MEGABYTES * scale * 10**6 // BYTES_PER_DAY)
            worn = chartgate(home, "wearables", "import", PATIENT["id"], export)
            yield Figure(
                f"`wearables import`, {EXPORT_MEGABYTES * scale} MB", f"{worn.seconds:.1f} s, {worn.peak_mib:.0f} MiB"
            )
            if scale == SCALES[-1]:
                yield Figure("`ask`", f"{usual_ms(home, 'ask', charts[0], 'latest blood pressure'):.0f} ms")
                yield from asyncio.run(over_mcp(home, charts[0]))
                yield from at_rest(home, charts[0])
