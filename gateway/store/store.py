"""An open store, and its two doors: `write` for every change, `read` for every look at patient data."""

import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from threading import Event
from typing import Self
from zoneinfo import ZoneInfo

from sqlalchemy.exc import DBAPIError
from sqlmodel import Session, select
from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_random_exponential

from fhir_mapping.errors import ChartgateError
from fhir_mapping.wording import clip, one_line
from gateway.access.policy import Principal, Refused, authorise
from gateway.access.roles import with_site_roles
from gateway.home import HOME_VARIABLE, Home
from gateway.settings import Settings, load_settings
from gateway.store.charts import ChartReader
from gateway.store.database import Database, StoreUnavailable, lost_race, unavailable
from gateway.store.migrations import FORMAT, migrate, stored_format
from gateway.store.sealing import has_first_checkpoint, seal, witness
from gateway.store.signing import Signer
from gateway.store.tables import ChainHead
from gateway.store.transaction import Transaction
from skills.tables import Tables

Clock = Callable[[], datetime]

_UNTIL_RACE_IS_WON = Retrying(
    retry=retry_if_exception(lost_race),
    wait=wait_random_exponential(multiplier=0.005, max=0.5),
    stop=stop_after_delay(30),
    reraise=True,
)


class Store:
    def __init__(
        self,
        home: Home,
        clock: Clock = lambda: datetime.now(UTC),
        settings: Settings | None = None,
        *,
        must_exist: bool = False,
    ) -> None:
        """Given `settings`, neither the home's nor the environment's are read."""
        home.create()
        self.home = home
        self.clock = clock
        self.opened_at = clock()
        self.settings = settings or load_settings(home)
        self.roles = with_site_roles(self.settings.agents.role_files(home))
        self.tables = Tables(self.settings.tables)
        self.runs_waiting = Event()
        self.is_writable = True
        """False from a write that fails until the next heartbeat that does not."""
        url = self.settings.database_url
        if must_exist and not (url or home.database_file.exists()):
            raise _no_store(home)
        self.database = Database(home.database_file, url.get_secret_value() if url else None)
        try:
            self.signer = self._prepare(must_exist)
        except DBAPIError as error:
            raise unavailable(error) from None
        finally:
            self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # What cannot be sealed now is signed already, and the next process seals it.
        with suppress(StoreUnavailable, OSError):
            self.seal()
        self.database.close()

    def local_now(self) -> datetime:
        return self.clock().astimezone(ZoneInfo(self.settings.time_zone))

    def write[T](self, work: Callable[[Transaction], T]) -> T:
        """Commit all that `work` does, or none of it. It runs again if it loses a race, so it must do nothing else."""
        try:
            return _UNTIL_RACE_IS_WON(lambda: self._commit(work))
        except Refused as refusal:
            self.record_refusal(refusal)
            raise
        except StoreUnavailable:
            self.is_writable = False
            raise
        except DBAPIError as error:
            if lost_race(error):
                raise unavailable(error) from None
            raise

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

    def seal_and_witness(self) -> None:
        self.seal()
        witness(self.database, self.home.checkpoint_file)

    def check_origin(self) -> None:
        """Another machine may have made a new store, under the same key, where this home's was."""
        if not has_first_checkpoint(self.database, self.home.checkpoint_file):
            raise _store_is_elsewhere(self.home)

    def is_ready(self) -> bool:
        with suppress(StoreUnavailable), self.database.snapshot() as session:
            return self.is_writable and stored_format(session.connection()) == FORMAT
        return False

    def _commit[T](self, work: Callable[[Transaction], T]) -> T:
        with self.database.writing() as session:
            transaction = Transaction(session, self.signer, self.clock(), self.roles, self.tables)
            result = work(transaction)
            transaction.flush()
        if transaction.woke_agents:
            self.runs_waiting.set()
        return result

    def _prepare(self, must_exist: bool) -> Signer:
        with self.database.writing("READ COMMITTED") as session:
            if stored_format(session.connection()) != FORMAT:
                migrate(session.connection())
            head = session.exec(select(ChainHead)).first()
            if head is None and self.home.checkpoint_file.exists():
                raise _store_is_elsewhere(self.home)
            if head is None and must_exist:
                raise _no_store(self.home)
            signer, where = self._signer(is_new=head is None)
            if head is None:
                session.add(ChainHead(key_id=signer.key_id, position=0, chain=b""))
            elif head.key_id != signer.key_id:
                raise ChartgateError(where, "this is another store's key", "restore the right one")
        return signer

    def _signer(self, is_new: bool) -> tuple[Signer, str]:
        """And where its key came from."""
        if key := self.settings.audit_key:
            return Signer(bytes.fromhex(key.get_secret_value())), "audit_key"
        file = self.home.audit_key_file
        if is_new and not file.exists():
            Signer(secrets.token_bytes(32)).save(file)
        return Signer.load(file), str(file)


def _no_store(home: Home) -> ChartgateError:
    remedy = f"check {HOME_VARIABLE} and database_url; `chartgate status` makes a new one"
    return ChartgateError(str(home.path), "there is no store", remedy)


def _store_is_elsewhere(home: Home) -> ChartgateError:
    """Going on would acknowledge messages into an empty store, and look as if all were well."""
    remedy = "check database_url, or see `chartgate move-to-postgresql` and `chartgate restore`"
    return ChartgateError(str(home.path), "this home's store is not in this database", remedy)


def _as_key(text: str) -> str:
    return clip(one_line(text), 300)
