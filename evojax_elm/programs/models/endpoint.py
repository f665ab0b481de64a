"""A server that speaks OpenAI's chat protocol."""

import asyncio
import contextlib
import email.utils
import json
import os
import random
import re
import time
import urllib.parse
from collections.abc import Callable
from typing import Any

from evojax_elm.core.errors import ConfigurationError, ModelError
from evojax_elm.core.extras import require
from evojax_elm.core.settings import Count, NonNegative, Positive, Size
from evojax_elm.core.struct import static
from evojax_elm.programs.models.protocol import Answer, Deliver, Model, Reply, Request, Silence
from evojax_elm.programs.sandbox.running import printable

_OPENAI = "api.openai.com"
_PLAIN_HEADERS = {
    "host",
    "accept",
    "accept-encoding",
    "content-type",
    "content-length",
    "user-agent",
}
_FIRST_PAUSE, _LONGEST_PAUSE, _LONGEST_WAIT = 0.5, 30.0, 900.0
_SHORTEST_SECRET = 8  # A placeholder such as "x" must not be cut out of programs.


class Endpoint(Model):
    """A model on a server with OpenAI's chat protocol.

    Attributes:
        url: Up to `/chat/completions`, such as "http://localhost:8080/v1".
        name: The model's, as the server knows it.
        key_variable: The environment variable that holds the key. By default no key is sent,
            except OPENAI_API_KEY to OpenAI itself.
        timeout: Seconds for one attempt, from start to end.
        retries: After a timeout, a broken or malformed reply, or status 408, 409, 429 or 5xx.
        options: More fields for each request's body, such as `{"reasoning_effort": "low"}`.
    """

    url: str = static()
    name: str = static()
    key_variable: str | None = static(None)
    temperature: NonNegative | None = static(None)
    concurrency: Size = static(8)
    timeout: Positive = static(300.0)
    retries: Count = static(4)
    options: dict[str, Any] | None = static(None)

    def __post_init__(self) -> None:
        super().__post_init__()
        # Neither message shows the value, which may hold a key.
        if not re.fullmatch(r"https?://[^\s/@?#]+(/[^\s?#]*)?", self.url):
            raise ConfigurationError(
                'Endpoint.url must be like "http://localhost:8080/v1", with no password or query; '
                "a key goes in the environment, and its variable's name in key_variable"
            )
        if self.key_variable is not None and not re.fullmatch(
            r"[A-Z_][A-Z\d_]*", self.key_variable
        ):
            raise ConfigurationError(
                'Endpoint.key_variable must be a name in capitals, such as "OPENAI_API_KEY"; put '
                "the key itself in that environment variable"
            )
        self._set(url=self.url.rstrip("/").removesuffix("/chat/completions"))

    @classmethod
    def code_named_by(cls, arguments: dict[str, Any]) -> str:
        return f"the endpoint {arguments.get('url')!r}"

    @property
    def label(self) -> str:
        return self.name

    def connect(self) -> Answer:
        return _Connection(self)


class _Connection:
    """The client's own retries cannot be interrupted, and its timeout restarts with every byte."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint, self._openai = endpoint, require("openai", "endpoint")
        self._is_openai = urllib.parse.urlsplit(endpoint.url).hostname == _OPENAI
        self._variable = endpoint.key_variable or ("OPENAI_API_KEY" if self._is_openai else None)
        self._key = os.environ.get(self._variable, "").strip() if self._variable else ""
        if self._variable and not re.fullmatch("[!-~]+", self._key):
            raise ConfigurationError(
                f"{self._variable} is unset, or holds more than a key; set it to the key for "
                f"{endpoint.url}"
            )
        self._was_reached = False
        self._not_before = 0.0  # One `Retry-After` holds for all requests.

    def __call__(
        self, requests: list[Request], deliver: Deliver, stopping: Callable[[], bool]
    ) -> None:
        asyncio.run(self._all(requests, deliver, stopping))

    async def _all(
        self, requests: list[Request], deliver: Deliver, stopping: Callable[[], bool]
    ) -> None:
        waiting, faults = iter(requests), list[ModelError]()

        async def work(client: Any) -> None:
            try:
                for request in waiting:
                    if answer := await self._ask(client, request, lambda: faults or stopping()):
                        deliver(request, answer)
            except ModelError as fault:  # Requests under way are paid for, so they may finish.
                faults.append(fault)

        hooks = {"request": [self._set_headers]}
        async with self._openai.AsyncOpenAI(
            base_url=self._endpoint.url,
            api_key="set by the hook",
            max_retries=0,
            timeout=None,
            http_client=self._openai.DefaultAsyncHttpxClient(
                follow_redirects=False, event_hooks=hooks
            ),
        ) as client:
            await asyncio.gather(*(work(client) for _ in requests[: self._endpoint.concurrency]))
        if faults:
            raise faults[0]

    async def _set_headers(self, request: Any) -> None:
        """The client adds headers from OpenAI's environment variables, meant for OpenAI alone."""
        for name in set() if self._is_openai else set(request.headers) - _PLAIN_HEADERS:
            del request.headers[name]
        if self._key:
            request.headers["authorization"] = f"Bearer {self._key}"

    async def _ask(
        self, client: Any, request: Request, stopping: Callable[[], object]
    ) -> Reply | Silence | None:
        endpoint, again_at = self._endpoint, 0.0
        body = {
            "model": endpoint.name,
            "messages": [{"role": "user", "content": request.prompt}],
            "max_completion_tokens" if self._is_openai else "max_tokens": endpoint.max_tokens,
        } | ({} if endpoint.temperature is None else {"temperature": endpoint.temperature})
        body |= endpoint.options or {}
        for attempt in range(endpoint.retries + 1):
            while (
                not stopping() and (wait := max(again_at, self._not_before) - time.monotonic()) > 0
            ):
                await asyncio.sleep(min(wait, 0.1))
            if stopping():
                return None
            try:
                async with asyncio.timeout(endpoint.timeout):
                    content = await client.post("/chat/completions", body=body, cast_to=bytes)
                self._was_reached = True
                if reply := self._parsed(content):
                    return reply
                cause = "its reply is no chat completion"
            except TimeoutError:
                cause = f"no reply in {endpoint.timeout:g} s; raise timeout if it needs longer"
            except self._openai.APIStatusError as error:
                cause, may_pass = self._refusal(error.response)
                if not may_pass:
                    break
            except self._openai.APIConnectionError as error:
                cause = self._connection_fault(error.__cause__ or error)
            pause = min(_FIRST_PAUSE * 2 ** min(attempt, 10), _LONGEST_PAUSE)
            again_at = time.monotonic() + pause * random.SystemRandom().uniform(0.75, 1)
        return Silence(cause)

    def _parsed(self, content: bytes) -> Reply | None:
        with contextlib.suppress(ValueError, RecursionError):
            match whole := json.loads(content):
                case {"choices": [{"message": dict(message)} as choice, *_]}:
                    text, is_cut = message.get("content"), choice.get("finish_reason") == "length"
                    if isinstance(text, str | None):
                        return Reply(self._without_key(text or ""), _tokens(whole), is_cut)
        return None

    def _refusal(self, response: Any) -> tuple[str, bool]:
        """Its cause, and whether it may pass. One that will hold for every request is raised."""
        self._was_reached, status, url = True, response.status_code, self._endpoint.url
        said = printable(" ".join(self._without_key(response.text).split()), 200)
        if status in (401, 403):  # What a server says here often quotes a part of the key.
            if self._variable:
                raise ModelError(
                    f"{url} refused the key in {self._variable} (status {status}); set it to a "
                    f"key that may use {self._endpoint.name}"
                )
            raise ModelError(
                f"{url} wants a key (status {status}); put it in an environment variable, and "
                "give that variable's name as the model's key_variable"
            )
        if status == 402 or "insufficient_quota" in response.text:
            raise ModelError(
                f"the account at {url} is out of credit ({said}); add some, and resume"
            )
        if status < 400 or status in (404, 405):
            raise ModelError(
                f"{url} answered with status {status} ({said}); check the model's url, which "
                "usually ends in /v1, and its name"
            )
        if (wait := _seconds_to_wait(response.headers.get("retry-after", ""))) > _LONGEST_WAIT:
            raise ModelError(f"{url} takes no requests for {wait / 60:.0f} minutes; resume then")
        self._not_before = max(self._not_before, time.monotonic() + wait)
        return f"status {status}: {said}", status in (408, 409, 429) or status >= 500

    def _connection_fault(self, error: BaseException) -> str:
        cause = printable(self._without_key(f"{type(error).__name__}: {error}"), 200)
        if type(error).__name__ == "ConnectError" and not self._was_reached:
            raise ModelError(
                f"cannot reach {self._endpoint.url} ({cause}); start the server, or correct the url"
            ) from None
        return cause

    def _without_key(self, text: str) -> str:
        return text.replace(self._key, "[key]") if len(self._key) >= _SHORTEST_SECRET else text


def _tokens(completion: dict[str, Any]) -> int | None:
    match completion.get("usage"):
        case {"total_tokens": int(total)} if 0 < total < 2**31:
            return total
    return None


def _seconds_to_wait(retry_after: str) -> float:
    if re.fullmatch(r"[0-9]+(\.[0-9]*)?", retry_after):
        return float(retry_after)
    with contextlib.suppress(ValueError, OverflowError):
        return email.utils.parsedate_to_datetime(retry_after).timestamp() - time.time()
    return 0.0
