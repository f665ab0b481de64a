import email.utils
import socket
import threading
import time

import pytest

import evojax_elm as ex
from evojax_elm.programs import Endpoint
from evojax_elm.programs.models import endpoint as endpoint_module
from evojax_elm.programs.models.protocol import Reply, Request, Silence
from tests.support.writers import completion, serving

KEY = "sk-test-0123456789"


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(endpoint_module, "_FIRST_PAUSE", 0.01)
    monkeypatch.setenv("TEST_KEY", KEY + "\n")


def answers(url, count=1, stopping=lambda: False, **settings):
    heard = {}
    requests = [Request(number, 0, "", f"prompt {number}", 0) for number in range(count)]
    answer = Endpoint(url=url, name="m", **settings).connect()
    answer(requests, lambda request, reply: heard.update({request.handle: reply}), stopping)
    return [heard.get(number) for number in range(count)]


def drip(request):
    request.answer(b" ", length=10**6)
    while not request.server.ended.wait(0.02):
        request.wfile.write(b" ")


PASSING = {
    "429": lambda request: request.answer({}, 429),
    "500": lambda request: request.answer(b"<html>", 500),
    "a stall": lambda request: request.server.ended.wait(),
    "a drip": drip,
    "a dropped connection": lambda request: None,
    "a body cut short": lambda request: request.answer(b'{"choices": [', length=999),
    "no body": lambda request: request.answer(b""),
    "no JSON": lambda request: request.answer(b"\xff<html>"),
    "no choices": lambda request: request.answer({"choices": []}),
    "an error with status 200": lambda request: request.answer({"error": "busy"}),
    "content of another type": lambda request: request.answer(completion(7)),
}


@pytest.mark.parametrize("fault", PASSING)
def test_a_fault_is_tried_again_and_then_given_up(fault):
    def respond(request):
        request.answer(completion("ok")) if request.number == 2 else PASSING[fault](request)

    timeout = 1 if fault in ("a stall", "a drip") else 60
    with serving(respond) as server:
        assert answers(server.url, timeout=timeout) == [Reply("ok", 100)]
        (silence,) = answers(server.url, timeout=timeout / 4, retries=1)
    assert isinstance(silence, Silence) and len(server.requests) <= 4


@pytest.mark.parametrize(
    ("content", "reply"),
    [
        (completion("def f(", "length"), Reply("def f(", 100, is_cut=True)),
        (completion(None), Reply("", 100)),
        (completion("x", usage=None), Reply("x", None)),
        (completion(f"Your key is {KEY}"), Reply("Your key is [key]", 100)),
    ],
)
def test_a_reply_that_is_paid_for_is_not_asked_for_again(content, reply):
    with serving(lambda request: request.answer(content)) as server:
        assert answers(server.url, key_variable="TEST_KEY") == [reply]
    assert len(server.requests) == 1


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_holds_for_every_request(as_date):
    times = []

    def respond(request):
        times.append(time.time())
        if request.number > 1:
            return request.answer(completion("ok"))
        times[0] = int(times[0]) + 2 if as_date else times[0] + 0.5
        wait = email.utils.formatdate(times[0], usegmt=True) if as_date else "0.5"
        return request.answer({}, 429, retry_after=wait)

    with serving(respond) as server:
        first, second = answers(server.url, 2, concurrency=1, retries=0)
    assert isinstance(first, Silence) and second.text == "ok" and times[1] >= times[0] - 0.01


def test_a_stop_ends_the_wait_for_a_retry():
    with serving(lambda request: request.answer({}, 429, retry_after=600)) as server:
        assert answers(server.url, stopping=lambda: bool(server.requests)) == [None]


def test_requests_go_out_together_and_replies_find_their_own():
    together = threading.Barrier(4, timeout=30)

    def respond(request):
        together.wait()
        request.answer(completion(request.body["messages"][0]["content"]))

    with serving(respond) as server:
        replies = answers(server.url, 8, concurrency=4, temperature=0.5, options={"top_k": 3})
    assert [each.text for each in replies] == [f"prompt {number}" for number in range(8)]
    body = server.requests[0].body
    assert (body["model"], body["temperature"], body["top_k"]) == ("m", 0.5, 3)


@pytest.mark.parametrize(
    ("status", "headers", "body", "message"),
    [
        (401, {}, KEY, "refused the key in TEST_KEY"),
        (403, {}, KEY, "refused the key in TEST_KEY"),
        (404, {}, f"no such model for {KEY}", "no such model.*check the model's url"),
        (429, {}, "insufficient_quota", "out of credit"),
        (429, {"retry_after": 3600}, "", "for 60 minutes"),
        (307, {"location": "/elsewhere"}, "", "status 307"),
    ],
)
def test_what_no_retry_can_mend_stops_at_once(status, headers, body, message):
    mock = serving(lambda request: request.answer({"error": body}, status, **headers))
    with mock as server, pytest.raises(ex.ModelError, match=message) as caught:
        answers(server.url, 5, concurrency=1, key_variable="TEST_KEY")
    assert len(server.requests) == 1 and KEY not in str(caught.value)


def test_a_server_that_is_not_there_stops_at_once():
    with socket.socket() as bound, pytest.raises(ex.ModelError, match="cannot reach"):
        bound.bind(("127.0.0.1", 0))
        answers(f"http://127.0.0.1:{bound.getsockname()[1]}/v1")


def test_openais_variables_go_to_no_other_server(monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "x-gateway: private")
    with serving(lambda request: request.answer(completion("ok"))) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url + "/private")
        answers(server.url + "/chat/completions")
        answers(server.url, key_variable="TEST_KEY")
    without, keyed = server.requests
    assert "private" not in f"{without.headers}{keyed.headers}"
    assert without.path == "/v1/chat/completions" and "authorization" not in without.headers
    assert keyed.headers["authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize(
    "settings",
    [
        {"url": f"http://me:{KEY}@127.0.0.1/v1"},
        {"url": f"http://127.0.0.1/v1?key={KEY}"},
        {"url": "127.0.0.1:8080"},
        {"key_variable": KEY},
        {"key_variable": "NO_SUCH_VARIABLE"},
    ],
)
def test_a_key_in_the_wrong_place_is_refused_and_not_repeated(settings):
    with pytest.raises(ex.ConfigurationError) as caught:
        Endpoint(**{"url": "http://127.0.0.1/v1", "name": "m"} | settings).connect()
    assert KEY not in str(caught.value)
