"""The first format of the store."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _required(name: str, kind: sa.types.TypeEngine[Any]) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False)


def _text(name: str) -> sa.Column[Any]:
    return _required(name, sa.String())


def upgrade() -> None:
    op.create_table(
        "aliases",
        *map(_text, ("alias", "source", "type", "id")),
        sa.PrimaryKeyConstraint("alias", "source", "type", "id"),
    )
    op.create_table(
        "chain_head",
        _text("key_id"),
        _required("position", sa.BigInteger()),
        _required("chain", sa.LargeBinary()),
        sa.PrimaryKeyConstraint("key_id"),
    )
    op.create_table(
        "descriptions",
        *map(_text, ("id", "source", "type")),
        _required("number", sa.Integer()),
        _text("text"),
        sa.PrimaryKeyConstraint("id", "source", "type", "number"),
    )
    op.create_table(
        "documents",
        *map(_text, ("record", "name")),
        _required("version", sa.Integer()),
        sa.PrimaryKeyConstraint("record", "name"),
    )
    op.create_table(
        "events",
        *map(_text, ("id", "at", "actor", "role", "action", "record", "document", "page")),
        _required("version", sa.Integer()),
        *map(_text, ("priority", "cause")),
        _required("covers", sa.LargeBinary()),
        _required("signature", sa.LargeBinary()),
        sa.Column("position", sa.BigInteger(), nullable=True),
        sa.Column("chain", sa.LargeBinary(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "events_sealed",
        "events",
        ["position"],
        unique=True,
        sqlite_where=sa.text("position IS NOT NULL"),
        postgresql_where=sa.text("position IS NOT NULL"),
    )
    op.create_index(
        "events_unsealed",
        "events",
        ["id"],
        sqlite_where=sa.text("position IS NULL"),
        postgresql_where=sa.text("position IS NULL"),
    )
    op.create_index("ix_events_cause", "events", ["cause"])
    op.create_table(
        "filings",
        *map(_text, ("page", "document")),
        _required("version", sa.Integer()),
        *map(_text, ("approved_by", "approved_at", "basis", "target", "patient", "encounter", "state")),
        _required("attempts", sa.Integer()),
        *map(_text, ("due_at", "reference", "etag", "problem")),
        sa.PrimaryKeyConstraint("page"),
    )
    op.create_index("filings_due", "filings", ["state", "due_at"])
    op.create_index("ix_filings_patient", "filings", ["patient"])
    op.create_table(
        "identifiers",
        *map(_text, ("value", "system", "record", "kind")),
        sa.PrimaryKeyConstraint("value", "system", "record"),
    )
    op.create_index("ix_identifiers_record", "identifiers", ["record"])
    op.create_table(
        "links",
        _text("record"),
        _required("number", sa.Integer()),
        *map(_text, ("chart", "reason", "event")),
        sa.PrimaryKeyConstraint("record", "number"),
    )
    op.create_index("ix_links_event", "links", ["event"])
    op.create_table(
        "messages",
        *map(_text, ("id", "received_at", "sender", "type", "control_id", "state", "problem", "event")),
        _required("digest", sa.LargeBinary()),
        _required("content", sa.LargeBinary()),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("digest"),
    )
    op.create_index("ix_messages_event", "messages", ["event"])
    op.create_index("messages_by_state", "messages", ["state", "id"])
    op.create_table(
        "pager_messages",
        *map(
            _text,
            ("id", "kind", "recipient", "priority", "about", "alert", "record", "fallback_reason", "summary", "state"),
        ),
        _required("attempts", sa.Integer()),
        *map(_text, ("first_due_at", "due_at", "acknowledged_by", "problem")),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_pager_messages_about", "pager_messages", ["about"])
    op.create_index("ix_pager_messages_alert", "pager_messages", ["alert"])
    op.create_index("ix_pager_messages_summary", "pager_messages", ["summary"])
    op.create_index("pager_messages_by_recipient", "pager_messages", ["recipient", "first_due_at"])
    op.create_index("pager_messages_due", "pager_messages", ["state", "due_at"])
    op.create_table(
        "pages",
        _text("id"),
        _required("number", sa.Integer()),
        *map(_text, ("record", "document", "key", "status", "priority")),
        _required("current", sa.Boolean()),
        *map(_text, ("at", "writer", "event")),
        _required("digest", sa.LargeBinary()),
        _required("content", sa.LargeBinary()),
        sa.PrimaryKeyConstraint("id", "number"),
    )
    op.create_index("ix_pages_event", "pages", ["event"])
    op.create_index("pages_by_record", "pages", ["record", "current", "document"])
    op.create_index("pages_by_status", "pages", ["document", "current", "status", "at"])
    op.create_table("paging_mark", _required("id", sa.Integer()), _text("since"), sa.PrimaryKeyConstraint("id"))
    op.create_table("pull_marks", *map(_text, ("source", "name", "value")), sa.PrimaryKeyConstraint("source", "name"))
    op.create_table(
        "pull_requests", *map(_text, ("source", "record", "id")), sa.PrimaryKeyConstraint("source", "record")
    )
    op.create_table(
        "records",
        *map(_text, ("id", "source", "patient", "chart", "name", "birth_date")),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_records_chart", "records", ["chart"])
    op.create_table(
        "runs",
        *map(_text, ("id", "role", "record", "cause", "queue")),
        _required("rank", sa.Integer()),
        _text("created_at"),
        sa.Column("gathers", sa.String(), nullable=True),
        _text("state"),
        _required("lease", sa.Integer()),
        _required("failures", sa.Integer()),
        *map(_text, ("due_at", "problem")),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("gathers"),
    )
    op.create_index("runs_by_urgency", "runs", ["state", "queue", "rank", "id"])
    op.create_table(
        "tokens",
        _required("digest", sa.LargeBinary()),
        *map(_text, ("name", "role", "record", "expires_at")),
        sa.PrimaryKeyConstraint("digest"),
    )
    op.create_table(
        "versions",
        *map(_text, ("id", "source", "type")),
        _required("number", sa.Integer()),
        *map(_text, ("record", "as_of")),
        _required("late", sa.Boolean()),
        _required("current", sa.Boolean()),
        *map(_text, ("document", "section", "label", "at", "encounter", "event")),
        _required("digest", sa.LargeBinary()),
        _required("likeness", sa.LargeBinary()),
        _required("content", sa.LargeBinary()),
        sa.PrimaryKeyConstraint("id", "source", "type", "number"),
    )
    op.create_index("ix_versions_event", "versions", ["event"])
    op.create_index(
        "versions_by_section", "versions", ["record", "current", "document", "section", "at", "label", "encounter"]
    )
