"""HTTP to one FHIR server: paced, repeated where that is safe, and with credentials for its own origin only."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from email.utils import parsedate_to_datetime
from itertools import count
from threading import Lock, Semaphore

import httpx

from connectors.addresses import is_confidential
from connectors.bounded_http import AnswerRefused, bounded_client
from connectors.failures import ConnectorError, Declined, NotSent, OutcomeUnknown
from connectors.fhir.auth import Credentials
from connectors.fhir.outcomes import failure
from connectors.fhir.profiles import PROFILES

FHIR_JSON = "application/fhir+json"
TIMEOUT = httpx.Timeout(60, connect=10)
MAX_ANSWER_BYTES = 256 * 2**20
REQUESTS_AT_ONCE = 4
ATTEMPTS = 5
REDIRECTS = 3
LONGEST_RETRY_AFTER = 120

# Epic answers in XML unless asked, and HAPI repeats a search's results for a minute.
_HEADERS = {"Accept": FHIR_JSON, "Cache-Control": "no-cache"}
_PASSING_FAULTS = (502, 503, 504)


class Pace:
    """Spaces the requests of all threads."""

    def __init__(self) -> None:
        self.per_second = PROFILES["standard"].requests_per_second
        self._next = 0.0
        self._lock = Lock()

    def wait(self) -> None:
        with self._lock:
            time.sleep(max(self._next - time.monotonic(), 0))
            self._next = max(self._next, time.monotonic() + 1 / self.per_second)

    def hold(self, seconds: float) -> None:
        with self._lock:
            self._next = max(self._next, time.monotonic() + seconds)


class Transport:
    def __init__(self, base_url: str) -> None:
        self.base_url = base_url
        self.credentials: Credentials | None = None
        self.outcome_codes = PROFILES["standard"].outcome_codes
        self.pace = Pace()
        self.http = bounded_client(MAX_ANSWER_BYTES, base_url=base_url, headers=_HEADERS, timeout=TIMEOUT)
        self._turns = Semaphore(REQUESTS_AT_ONCE)

    def is_own(self, url: httpx.URL) -> bool:
        base = self.http.base_url
        return (url.scheme, url.host, url.port) == (base.scheme, base.host, base.port)

    def located(self, link: str | httpx.URL, may_leave: bool = False) -> httpx.URL:
        """A link as an address. One that leaves the server is refused unless it `may_leave`, and then gets no token."""
        try:
            url = self.http.base_url.join(link)
        except httpx.InvalidURL:
            raise Declined(self.base_url, "it gave a link that is not a URL") from None
        if self.is_own(url) or (may_leave and is_confidential(url.scheme, url.host, self.http.base_url.host)):
            return url
        raise Declined(self.base_url, f"it links to another server, {url.host}, which was not followed")

    def request(
        self, method: str, link: str | httpx.URL, body: bytes | None = None, headers: Mapping[str, str] = {}
    ) -> httpx.Response:
        """A successful answer, read whole."""
        with self._turns:
            return _read_whole(method, self.open(method, link, body, headers))

    def open(
        self,
        method: str,
        link: str | httpx.URL,
        body: bytes | None = None,
        headers: Mapping[str, str] = {},
        may_leave: bool = False,
    ) -> httpx.Response:
        """A successful answer whose body is still to be read."""
        url = self.located(link, may_leave)
        for _ in range(REDIRECTS + 1):
            response = self._persistently(method, url, body, headers)
            if response.is_success:
                return response
            _read_whole(method, response)
            if not (method == "GET" and response.has_redirect_location):
                break
            url = self.located(url.join(response.headers["Location"]), may_leave)
        raise failure(response, _where(method, url), self.outcome_codes)

    def _persistently(
        self, method: str, url: httpx.URL, body: bytes | None, headers: Mapping[str, str]
    ) -> httpx.Response:
        """A write is repeated only after an answer that shows it had no effect."""
        refused = None
        for attempt in count(1):
            self.pace.wait()
            token = self.credentials.token(self.http, refused) if self.credentials and self.is_own(url) else None
            try:
                response = self._once(
                    method, url, body, {**headers, **({"Authorization": f"Bearer {token}"} if token else {})}
                )
            except OutcomeUnknown:
                if method != "GET" or attempt > 1:
                    raise
                continue
            if response.status_code == 401 and token and not refused:
                refused = token
            elif not self._waits_for_retry(method, response, attempt):
                return response
            response.close()
        raise AssertionError

    def _waits_for_retry(self, method: str, response: httpx.Response, attempt: int) -> bool:
        is_passing = response.status_code == 429 or (method == "GET" and response.status_code in _PASSING_FAULTS)
        wait = retry_after(response, default=2**attempt / 4)
        if is_passing and attempt < ATTEMPTS and wait <= LONGEST_RETRY_AFTER:
            self.pace.hold(wait)
            return True
        return False

    def _once(self, method: str, url: httpx.URL, body: bytes | None, headers: dict[str, str]) -> httpx.Response:
        request = self.http.build_request(method, url, content=body, headers=headers)
        if body:
            request.headers["Content-Type"] = FHIR_JSON
        try:
            return self.http.send(request, stream=True)
        except httpx.HTTPError as error:
            raise _broken(error, _where(method, url)) from None


@contextmanager
def reading(response: httpx.Response, where: str) -> Iterator[None]:
    """Closes the response, and names a break in it."""
    try:
        yield
    except httpx.HTTPError as error:
        raise _broken(error, where) from None
    finally:
        response.close()


def _read_whole(method: str, response: httpx.Response) -> httpx.Response:
    with reading(response, _where(method, response.url)):
        response.read()
    return response


def _where(method: str, url: httpx.URL) -> str:
    """Without the query, which may name a patient."""
    return f"{method} {url.copy_with(query=None)}"


def _broken(error: httpx.HTTPError, where: str) -> ConnectorError:
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.PoolTimeout):
        return NotSent(where, f"cannot connect: {error}", "check the URL and that the server is up")
    if isinstance(error, AnswerRefused):
        return OutcomeUnknown(where, str(error))
    return OutcomeUnknown(where, f"no complete answer ({type(error).__name__})")


def retry_after(response: httpx.Response, default: float) -> float:
    text = response.headers.get("Retry-After", "")
    try:
        return float(text) if text.isdecimal() else parsedate_to_datetime(text).timestamp() - time.time()
    except ValueError:
        return default
