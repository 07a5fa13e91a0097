"""Pulls by Bulk `$export`. The job and each finished file are marked, since Epic allows one export a day."""

from collections.abc import Sequence

from connectors.fhir.bulk import ExportFile, discard_export, exported_lines, finished_export, start_export
from fhir_mapping.bundles import resources_in
from gateway.sync.pull.landing import Landing


class Export:
    def __init__(self, landing: Landing, scope: str) -> None:
        self._landing = landing
        self._transport = landing.client.transport
        self._marks = landing.marks
        self._scope = scope
        self._gaps: set[str] = set()

    def pull(self, group: str | None, types: Sequence[str], is_resumed: bool) -> bool:
        """Whether nothing was left out."""
        job = self._marks.get(f"job {self._scope}") if is_resumed else ""
        if not job:
            self._marks.set({f"job {self._scope}": (job := start_export(self._transport, group, types))})
        manifest = finished_export(self._transport, job)
        for number, file in enumerate(sorted(manifest.output, key=lambda file: file.type != "Patient")):
            self._landing.observer.position(number, len(manifest.output))
            if not is_resumed or self._marks.get(f"file {number} {self._scope}") != job:
                self._land(file)
                self._marks.set({f"file {number} {self._scope}": job})
        self._marks.set({f"job {self._scope}": ""})
        discard_export(self._transport, job)
        return not (manifest.error or self._gaps)

    def _land(self, file: ExportFile) -> None:
        where = f"{self._landing.source}, exported {file.type}"
        items = (item for line in exported_lines(self._transport, file) for item in resources_in(line, where))
        self._landing.commit(items, bool(self._marks.get(self._scope)), self._gaps)
