"""An open store, and its two doors: `write` for every change, `read` for every look at patient data."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from threading import Event
from typing import Self, TypeVar

from sqlalchemy.exc import DBAPIError, OperationalError
from sqlmodel import Session, select
from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_random_exponential

from fhir_mapping.errors import ChartgateError
from fhir_mapping.wording import clip, one_line
from gateway.access.policy import Principal, Refused, authorise
from gateway.access.roles import with_site_roles
from gateway.home import Home
from gateway.settings import load_settings
from gateway.store.charts import ChartReader
from gateway.store.database import Database, lost_race, unavailable
from gateway.store.migrations import FORMAT, migrate, stored_format
from gateway.store.sealing import seal
from gateway.store.signing import Signer, create_key
from gateway.store.tables import ChainHead
from gateway.store.transaction import Transaction
from skills.tables import Tables

T = TypeVar("T")
Clock = Callable[[], datetime]

_UNTIL_RACE_IS_WON = Retrying(
    retry=retry_if_exception(lost_race),
    wait=wait_random_exponential(multiplier=0.005, max=0.5),
    stop=stop_after_delay(30),
    reraise=True,
)


class Store:
    def __init__(self, home: Home, clock: Clock = lambda: datetime.now(UTC)) -> None:
        home.create()
        self.home = home
        self.clock = clock
        self.opened_at = clock()
        self.settings = load_settings(home)
        self.roles = with_site_roles(self.settings.agents.role_files(home))
        self.tables = Tables(self.settings.tables)
        self.runs_waiting = Event()
        url = self.settings.database_url
        self.database = Database(home.database_file, url.get_secret_value() if url else None)
        try:
            self.signer = self._prepare()
        except DBAPIError as error:
            raise unavailable(error) from None
        finally:
            self.database.engine.dispose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # What cannot be sealed now is signed already, and the next process seals it.
        with suppress(OperationalError):
            self.seal()
        self.database.engine.dispose()

    def write(self, work: Callable[[Transaction], T]) -> T:
        """Commit all that `work` does, or none of it. It runs again if it loses a race, so it must do nothing else."""
        try:
            return _UNTIL_RACE_IS_WON(lambda: self._commit(work))
        except Refused as refusal:
            self.record_refusal(refusal)
            raise
        except OperationalError as error:
            raise unavailable(error) from None

    @contextmanager
    def read(self, principal: Principal, document: str, chart: str = "", page: str = "") -> Iterator[Session]:
        """Authorise and record a read, then give a snapshot for it."""

        def record(transaction: Transaction) -> None:
            authorise(principal, "read", chart, document)
            transaction.note(principal, "read", chart, _as_key(document), _as_key(page))

        self.write(record)
        with self.database.snapshot() as session:
            yield session

    @contextmanager
    def read_chart(self, principal: Principal, chart: str, document: str, page: str = "") -> Iterator[ChartReader]:
        with self.read(principal, document, chart, page) as session:
            yield ChartReader(session, principal, chart)

    def record_refusal(self, refusal: Refused) -> None:
        action, chart, document = f"refused {refusal.action}", _as_key(refusal.chart), _as_key(refusal.document)
        self.write(lambda transaction: transaction.note(refusal.principal, action, chart, document, ""))

    def seal(self) -> None:
        seal(self.database, self.signer, self.home.checkpoint_file)

    def _commit(self, work: Callable[[Transaction], T]) -> T:
        with self.database.writing() as session:
            transaction = Transaction(session, self.signer, self.clock(), self.roles, self.tables)
            result = work(transaction)
            transaction.flush()
        if transaction.woke_agents:
            self.runs_waiting.set()
        return result

    def _prepare(self) -> Signer:
        with self.database.writing("READ COMMITTED") as session:
            if stored_format(session.connection()) != FORMAT:
                migrate(session.connection())
            head = session.exec(select(ChainHead)).first()
            if head is None and not self.home.audit_key_file.exists():
                create_key(self.home.audit_key_file)
            signer = Signer.load(self.home.audit_key_file)
            if head is None:
                session.add(ChainHead(key_id=signer.key_id, position=0, chain=b""))
            elif head.key_id != signer.key_id:
                raise ChartgateError(
                    str(self.home.audit_key_file), "this is another store's key", "restore the right one"
                )
        return signer


def _as_key(text: str) -> str:
    return clip(one_line(text), 300)
