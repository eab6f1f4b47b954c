"""Send HTTP requests to an LMS, with timeouts, retries and size limits.

This is the only module that handles the token. It adds the token only to a URL of the configured
site, follows redirects itself so that each hop is checked, never puts the token in a URL, and
removes it from any text of the server's that an error quotes.
"""

import contextlib
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any

import httpx2
import msgspec
import tenacity

from autograder.errors import UserError
from autograder.integrations.lms.api.settings import SiteAddress
from autograder.logs import log
from autograder.reporting.messages import lms_api as messages

MAX_RESPONSE_BYTES = 200_000_000
MAX_TRIES = 5
MAX_RETRY_DELAY_SECONDS = 60
#: After this many consecutive students fail with `LmsUnavailableError`, a batch stops.
MAX_CONSECUTIVE_OUTAGES = 3
_MAX_REDIRECTS = 5
_MAX_QUOTED_LENGTH = 300
#: After these errors, the server has certainly not received the request.
_UNSENT_ERRORS = (httpx2.ConnectError, httpx2.ConnectTimeout)


class LmsRequestError(UserError):
    """One request failed. Requests for other students may still succeed."""


class LmsUnavailableError(LmsRequestError):
    """A request timed out, was throttled, or met a network or server error."""

    def __init__(self, message: str, *, was_rejected: bool, retry_after: float = 0) -> None:
        super().__init__(message)
        #: The server has not acted on the request, so repeating it cannot duplicate a change.
        self.was_rejected = was_rejected
        self.retry_after = retry_after


class LmsAccessError(UserError):
    """The token or its permissions are unusable, so further requests would fail too."""


@dataclass(frozen=True)
class HttpRequest:
    """A request, without the token."""

    method: str
    url: str
    form: Mapping[str, Any] = field(default_factory=dict)
    #: By form field: the file's name, its contents and its media type.
    files: Mapping[str, tuple[str, bytes, str]] = field(default_factory=dict)
    #: The form field that carries the token. If empty, it is sent as a bearer token.
    token_field: str = ""
    should_authenticate: bool = True
    #: False if sending the request twice would make its change twice.
    is_idempotent: bool = True
    should_follow_redirects: bool = False


class SiteClient:
    """An HTTP client for one site. Call `close` after use."""

    def __init__(self, site: SiteAddress, token: str, timeout: float) -> None:
        self.site = site
        self._token = token
        self._timeout = timeout
        self._root = _parse_url(f"{site.url}/")
        # A proxy could read the token in an unencrypted request to a loopback address.
        self._client = httpx2.Client(
            timeout=timeout,
            trust_env=self._root.scheme == "https",
            headers={"User-Agent": "ml-exercise-kit"},
        )

    def close(self) -> None:
        self._client.close()

    def is_site_url(self, url: str | httpx2.URL) -> bool:
        """Return whether `url` has the site's scheme, host and port, and is below its root."""
        parsed, root = _parse_url(url), self._root
        is_same_origin = (parsed.scheme, parsed.netloc) == (root.scheme, root.netloc)
        segments = parsed.path.replace("\\", "/").split("/")
        return is_same_origin and parsed.path.startswith(root.path) and ".." not in segments

    def send_request(self, request: HttpRequest) -> httpx2.Response:
        """Return the response to `request`, whose status is below 500 and is not throttling.

        Raises `LmsUnavailableError` if the last retry fails too, and `LmsRequestError` for an
        unusable URL or an oversized response.
        """
        for _ in range(_MAX_REDIRECTS + 1):
            response = self._send_with_retries(request)
            if not (response.has_redirect_location and request.should_follow_redirects):
                return response
            location = resolve_location(response)
            # A form is never sent on, so a token in it reaches only the first URL.
            should_authenticate = request.should_authenticate and not request.token_field
            request = HttpRequest(
                "GET",
                location,
                should_authenticate=should_authenticate,
                should_follow_redirects=True,
            )
        raise LmsRequestError(messages.TOO_MANY_REDIRECTS.format(host=response.url.host))

    def decode_json[T](self, response: httpx2.Response, result_type: type[T]) -> T:
        """Return the body of `response` as `result_type`. Raises `LmsRequestError` otherwise."""
        if response.has_redirect_location:
            host = _parse_url(resolve_location(response)).host
            message = messages.REDIRECTED.format(url=self.site.url, host=self.redact_text(host))
            raise LmsAccessError(message)
        if not response.is_success:
            raise LmsRequestError(self.describe_status(response))
        try:
            return msgspec.json.decode(response.content, type=result_type, strict=False)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            message = messages.UNEXPECTED_RESPONSE.format(
                url=self.site.url, lms=self.site.title, error=self.redact_text(str(error))
            )
            raise LmsRequestError(message) from None

    def describe_status(self, response: httpx2.Response) -> str:
        """Return the host and status of `response`, with its body if that is JSON."""
        is_json = "json" in response.headers.get("content-type", "")
        return messages.HTTP_STATUS.format(
            host=self.redact_text(response.url.host),
            status=response.status_code,
            detail=f": {self.redact_text(response.text)}" if is_json else "",
        )

    def redact_text(self, text: str) -> str:
        """Return the server's `text` as one short line without the token."""
        return " ".join(text.replace(self._token, "[token]").split())[:_MAX_QUOTED_LENGTH]

    def _send_with_retries(self, request: HttpRequest) -> httpx2.Response:
        def should_retry(error: BaseException) -> bool:
            return isinstance(error, LmsUnavailableError) and (
                request.is_idempotent or error.was_rejected
            )

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(should_retry),
            stop=tenacity.stop_after_attempt(MAX_TRIES),
            wait=_compute_retry_delay,
            before_sleep=_log_retry,
            sleep=sleep_before_retry,
            reraise=True,
        )
        return retrying(self._send_once, request)

    def _send_once(self, request: HttpRequest) -> httpx2.Response:
        url = _parse_url(request.url)
        host = self.redact_text(url.host)
        if url.scheme not in ("https", self._root.scheme):
            raise LmsRequestError(messages.UNENCRYPTED_LINK.format(host=host))
        form, headers = dict(request.form), {}
        if request.should_authenticate and self.is_site_url(url):
            if request.token_field:
                form[request.token_field] = self._token
            else:
                headers["Authorization"] = f"Bearer {self._token}"
        try:
            with self._client.stream(
                request.method, url, data=form, files=request.files, headers=headers
            ) as stream:
                response = _read_response(stream)
        except httpx2.RequestError as error:
            is_timeout = isinstance(error, httpx2.TimeoutException)
            message = (messages.TIMED_OUT if is_timeout else messages.NETWORK_ERROR).format(
                host=host, seconds=self._timeout, error=self.redact_text(str(error))
            )
            was_rejected = isinstance(error, _UNSENT_ERRORS)
            raise LmsUnavailableError(message, was_rejected=was_rejected) from None
        retry_after = response.headers.get("retry-after", "")
        delay = float(retry_after) if retry_after.isdecimal() else 0
        if _is_throttled(response):
            message = messages.THROTTLED.format(host=host)
            raise LmsUnavailableError(message, was_rejected=True, retry_after=delay)
        if response.is_server_error:
            message = self.describe_status(response)
            raise LmsUnavailableError(message, was_rejected=False, retry_after=delay)
        return response


def resolve_location(response: httpx2.Response) -> str:
    """Return the absolute URL in the Location header of `response`."""
    return str(response.url.join(_parse_url(response.headers["location"])))


def sleep_before_retry(seconds: float) -> None:
    time.sleep(seconds)


def _parse_url(url: str | httpx2.URL) -> httpx2.URL:
    try:
        return httpx2.URL(url)
    except httpx2.InvalidURL, UnicodeError:
        raise LmsRequestError(messages.INVALID_LINK) from None


def _read_response(stream: httpx2.Response) -> httpx2.Response:
    """Return `stream` with its decoded body. Raises `LmsRequestError` above the size limit."""
    body = bytearray()
    for chunk in stream.iter_bytes():
        body += chunk
        if len(body) > MAX_RESPONSE_BYTES:
            megabytes = MAX_RESPONSE_BYTES // 10**6
            raise LmsRequestError(messages.RESPONSE_TOO_LARGE.format(megabytes=megabytes))
    headers = stream.headers.copy()
    headers.pop("content-encoding", None)
    # The original request would keep the token.
    request = httpx2.Request(stream.request.method, stream.url)
    return httpx2.Response(
        stream.status_code, headers=headers, content=bytes(body), request=request
    )


def _is_throttled(response: httpx2.Response) -> bool:
    """Canvas throttles with status 403 unless its administrator has selected 429."""
    return response.status_code == HTTPStatus.TOO_MANY_REQUESTS or (
        response.status_code == HTTPStatus.FORBIDDEN and b"Rate Limit Exceeded" in response.content
    )


def _get_error(state: tenacity.RetryCallState) -> Any:
    assert state.outcome is not None
    return state.outcome.exception()


def _compute_retry_delay(state: tenacity.RetryCallState) -> float:
    """Return 1, 2, 4 or 8 seconds, or the server's Retry-After if that is longer."""
    backoff = tenacity.wait_exponential()(state)
    return float(min(max(backoff, _get_error(state).retry_after), MAX_RETRY_DELAY_SECONDS))


def _log_retry(state: tenacity.RetryCallState) -> None:
    message = messages.RETRYING.format(error=_get_error(state), seconds=state.upcoming_sleep)
    log.warning("%s", message)


class BatchFailures:
    """The failures of a batch that makes requests for one student after another."""

    def __init__(self) -> None:
        #: Each error message, by the name that was passed to `capture_errors`.
        self.reasons: dict[str, str] = {}
        #: If not empty, why no further request should be sent.
        self.stop_reason = ""
        self._outage_count = 0

    @contextlib.contextmanager
    def capture_errors(self, name: str) -> Iterator[None]:
        """Suppress a failed request in the block, and record it under `name`."""
        try:
            yield
        except LmsAccessError as error:
            self.stop_reason = str(error)
        except LmsRequestError as error:
            self.reasons[name] = str(error)
            is_outage = isinstance(error, LmsUnavailableError)
            self._outage_count = self._outage_count + 1 if is_outage else 0
            if self._outage_count >= MAX_CONSECUTIVE_OUTAGES:
                self.stop_reason = messages.SITE_UNAVAILABLE.format(error=error)
        else:
            self._outage_count = 0
