"""Lists of problems, drugs, procedures and the like: by section, and in a long section by name."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from sqlalchemy import or_
from sqlmodel import col

from fhir_mapping.wording import one_line, short_name, slug
from gateway.memory.documents import RECORD_DOCUMENTS, extent_text, short_hash
from gateway.memory.fitting import Gist
from gateway.memory.nodes import Folder, Node
from gateway.memory.pages.listings import Listing, lines_of
from gateway.store.charts import ChartReader, Group, Wanted, merged
from gateway.store.tables import Version

_ROWS_WITHOUT_NAMES = 15
_NEVER_BY_NAME = ("encounters", "billing", "other")


@dataclass
class _Topic:
    """All of a section that goes by one name. What has no label is known by its id."""

    name: str = ""
    groups: list[Group] = field(default_factory=list)
    ids: list[str] = field(default_factory=list)


class SectionView:
    def __init__(self, chart: ChartReader, document: str, section: Group) -> None:
        self._chart = chart
        self._document = document
        self._section = section

    def node(self) -> Node:
        name = self._section.name
        title = f"{RECORD_DOCUMENTS[self._document].title}: {name.replace('-', ' ')}"
        # What is current is one list, however long: it is read as a whole.
        if self._section.size <= _ROWS_WITHOUT_NAMES or name == "current" or self._document in _NEVER_BY_NAME:
            return Listing(self._chart, self._document, self._section, {"section": name}).node(name, title, self._gist)
        return Folder(name, title, self._gist, self.by_name)

    def by_name(self) -> list[Node]:
        return [self._topic_node(key, topic) for key, topic in sorted(self._topics.items())]

    def names(self) -> tuple[str, ...]:
        """The most recent first."""
        topics = sorted(self._topics.values(), key=lambda topic: merged(topic.groups).last, reverse=True)
        return tuple(topic.name for topic in topics)

    def _gist(self) -> Gist:
        names = () if self._document == "billing" else self.names()
        return Gist(extent_text(self._section, self._document), names, False, self._section.first, self._section.last)

    @cached_property
    def _topics(self) -> dict[str, _Topic]:
        topics = defaultdict[str, _Topic](_Topic)
        for group in self._chart.groups(self._document, "label", section=self._section.name):
            for name, some, ids in [(short_name(group.name), group, [])] if group.name else self._unlabelled():
                topic = topics[name.casefold()]
                topic.name = name
                topic.groups.append(some)
                topic.ids += ids
        return topics

    def _unlabelled(self) -> list[tuple[str, Group, list[str]]]:
        versions = self._chart.versions(document=self._document, section=self._section.name, label="")
        return [
            (one_line(line.fact.name) if line.fact else "Unreadable", Group("", 1, each.at, each.at), [each.id])
            for each, line in zip(versions, lines_of(self._chart, versions), strict=True)
        ]

    def _topic_node(self, key: str, topic: _Topic) -> Node:
        group = merged(topic.groups)
        gist = Gist(
            extent_text(group, self._document), (topic.name,), False, group.first, group.last, is_one_topic=True
        )
        columns: dict[str, Wanted] = {"section": self._section.name, "label": {each.name for each in topic.groups}}
        unlabelled = [or_(col(Version.label) != "", col(Version.id).in_(topic.ids))] if topic.ids else []
        listing = Listing(self._chart, self._document, group, columns, conditions=tuple(unlabelled))
        return listing.node(f"{slug(topic.name, 24) or 'entry'}-{short_hash(key)}", topic.name, lambda: gist)
