"""The Prometheus client, against servers on loopback that behave as gateways and proxies do."""

import json
import os
import ssl
import threading
import time
from base64 import b64encode
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest
import trustme

from resource_consumer import ConfigError
from resource_consumer._wire.credentials import TOKEN_VARIABLE, Credentials, parse_url
from resource_consumer._wire.prometheus_client import PrometheusClient
from tests.consumer.processes import cli

from .exports import START, refused

SECRET = "hunter2-hunter2"
TIMES = [*range(START - 99 * 60, START + 1, 60)]


def times_of(request):
    return range(int(float(request.form["start"])), int(float(request.form["end"])) + 1, 60)


def whole(request, **more):
    result = [{"metric": {}, "values": [[time, str(time % 7)] for time in times_of(request)]}]
    return 200, {"status": "success", "data": {"resultType": "matrix", "result": result}, **more}, {}


def failure(status, error, **more):
    return status, {"status": "error", "error": error, **more}, {}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        form = dict(parse_qsl(body or urlsplit(self.path).query))
        request = SimpleNamespace(method=self.command, path=self.path, headers=self.headers, form=form)
        self.server.requests.append(request)
        reply = self.server.answer(request)
        if reply is None:
            return
        status, content, headers = reply
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write((content if isinstance(content, str) else json.dumps(content)).encode())

    do_GET = do_POST

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in [*os.environ]:
        if name.lower().endswith("_proxy") or name in (TOKEN_VARIABLE, "SSL_CERT_FILE", "SSL_CERT_DIR"):
            monkeypatch.delenv(name)


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr(time, "sleep", taken.append)
    return taken


@pytest.fixture
def serve():
    with ExitStack() as stack:

        def serve(answer=whole, tls=None):
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
            if tls:
                server.socket = tls.wrap_socket(server.socket, server_side=True)
            server.answer = answer
            server.requests = []
            server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            stack.callback(server.shutdown)
            return server

        yield serve


def fetch(url, *headers):
    with PrometheusClient(url, headers) as client:
        return [*client.query_range("up", START, 6000, 60).series[0].times]


def with_password(url):
    return url.replace("://", f"://me:{SECRET}@")


def test_a_query_is_posted_with_the_token_and_the_headers(serve, monkeypatch):
    monkeypatch.setenv(TOKEN_VARIABLE, f"{SECRET}\n")
    server = serve()
    assert fetch(f"{server.url}/prometheus/", "X-Scope-OrgID: a|b", "X-Other:c: d") == TIMES
    (request,) = server.requests
    assert (request.method, request.path) == ("POST", "/prometheus/api/v1/query_range")
    sent = [request.headers[name] for name in ("Authorization", "X-Scope-OrgID", "X-Other")]
    assert sent == [f"Bearer {SECRET}", "a|b", "c: d"]
    assert request.form["partial_response"] == "false"


@pytest.mark.parametrize("status", [403, 405])
def test_a_proxy_that_takes_no_post_is_asked_with_get(serve, status):
    assert fetch(serve(lambda request: whole(request) if request.method == "GET" else (status, "", {})).url) == TIMES


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_a_redirect_keeps_the_query_and_only_the_same_server_gets_the_secrets(serve, status):
    other = serve()
    places = iter(["/moved?key=" + SECRET, f"{other.url}/api/v1/query_range?key={SECRET}"])
    server = serve(lambda _: (status, "", {"Location": next(places)}))
    assert fetch(f"{with_password(server.url)}?key={SECRET}", f"X-Key: {SECRET}") == TIMES
    basic = "Basic " + b64encode(f"me:{SECRET}".encode()).decode()
    assert [(each.headers["Authorization"], each.headers["X-Key"]) for each in server.requests] == [(basic, SECRET)] * 2
    (request,) = other.requests
    assert (request.headers["Authorization"], request.headers["X-Key"]) == (None, None)
    assert SECRET not in request.path


@pytest.mark.parametrize(
    ("own", "target", "is_sent"),
    [("http://a", "https://a", True), ("https://a", "http://a", False), ("https://a", "https://b.a", False)],
)
def test_secrets_go_from_http_to_https_and_not_back(own, target, is_sent):
    assert bool(Credentials(parse_url(own), [], SECRET).headers_for(parse_url(target))) == is_sent


def test_a_busy_server_is_asked_again_when_it_says(serve, pauses):
    replies = [(429, "slow down", {"Retry-After": "7"}), (502, "<html>", {}), None]
    assert fetch(serve(lambda request: replies.pop(0) if replies else whole(request)).url) == TIMES
    assert pauses == [7, 1, 2]


@pytest.mark.parametrize(
    "refusal",
    [
        failure(422, "query processing would load too many samples into memory"),
        failure(400, "exceeded maximum resolution of 30 points per timeseries"),
        failure(503, "query timed out", errorType="timeout"),
        (504, "<html>", {}),
    ],
)
def test_after_a_limit_the_range_comes_in_smaller_pages(serve, refusal):
    server = serve(lambda request: refusal if len(times_of(request)) > 30 else whole(request))
    assert fetch(server.url) == TIMES
    assert len(server.requests) <= 10


@pytest.mark.parametrize(
    ("answer", "message", "requests"),
    [
        (lambda _: (503, "no backend", {}), "HTTP 503 (no backend), after 5 tries", 5),
        (lambda _: (429, "", {"Retry-After": "3600"}), "a wait of 3600s", 1),
        (lambda _: (401, "no org id", {}), f"(no org id): check {TOKEN_VARIABLE}, --header", 1),
        (lambda _: failure(400, "parse error near limit"), "mend the query", 1),
        (lambda _: failure(422, "too many series"), "ask for fewer series", 7),
        (lambda _: (302, "", {"Location": "/again"}), "redirects more than 5 times", 6),
        (lambda _: (200, "<html>", {}), "not a range from Prometheus", 1),
        (lambda _: (200, {"status": "success", "data": None}, {}), "no range in Prometheus' form", 1),
        (lambda request: (200, json.dumps(whole(request)[1])[:-30], {}), "not valid JSON", 1),
        (lambda request: whole(request, warnings=["a store is down"]), "may be partial", 1),
        (lambda request: whole(request, isPartial=True), "is partial", 1),
    ],
)
def test_a_refusal_names_the_cause(serve, pauses, answer, message, requests):
    server = serve(answer)
    with refused(message):
        fetch(server.url)
    assert len(server.requests) == requests


def test_a_private_ca_is_named_by_the_usual_variable(serve, tmp_path, monkeypatch):
    authority = trustme.CA()
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    server = serve(tls=tls)
    with refused("set SSL_CERT_FILE"):
        fetch(server.url)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    with refused("names no file of certificates"):
        fetch(server.url)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    assert fetch(server.url) == TIMES


def test_the_proxy_variables_count(serve, monkeypatch):
    server = serve()
    proxy = serve()
    monkeypatch.setenv("HTTP_PROXY", with_password(proxy.url))
    assert fetch(server.url) == TIMES
    assert (proxy.requests[0].path.startswith(server.url), server.requests) == (True, [])
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    assert fetch(server.url) == TIMES
    assert (len(proxy.requests), len(server.requests)) == (1, 1)


@pytest.mark.parametrize(
    "echo",
    [
        lambda request, text: (401, text, {}),
        lambda request, text: failure(400, "x" * 380 + text),
        lambda request, text: whole(request, warnings=[text]),
    ],
)
@pytest.mark.parametrize("place", ["token", "header", "url", "proxy"])
def test_a_secret_that_the_server_quotes_is_not_shown(serve, monkeypatch, echo, place):
    basic = b64encode(f"me:{SECRET}".encode()).decode()
    server = serve(lambda request: echo(request, f"{SECRET} {basic if place in ('url', 'proxy') else ''}"))
    monkeypatch.setenv(TOKEN_VARIABLE, SECRET if place == "token" else "")
    monkeypatch.setenv("HTTP_PROXY", with_password(server.url) if place == "proxy" else "")
    headers = [f"Authorization: Token {SECRET}"] if place == "header" else []
    with refused("***") as error:
        fetch(with_password(server.url) if place == "url" else server.url, *headers)
    assert "hunter" not in str(error.value)
    assert basic[:10] not in str(error.value)


@pytest.mark.parametrize(
    ("url", "header", "variables"),
    [
        (f"http://me:{SECRET}/x@127.0.0.1", "A: b", {}),
        (f"http://127.0.0.1:1/{SECRET}@127.0.0.1", "A: b", {}),
        ("{}", SECRET, {}),
        ("{}", f"A: {SECRET}\nB: c", {}),
        ("{}", "A: b", {TOKEN_VARIABLE: f"{SECRET}\n{SECRET}"}),
        ("{}", "A: b", {"HTTP_PROXY": f"ftp://me:{SECRET}@127.0.0.1"}),
        ("{}", "A: b", {"HTTP_PROXY": f"http://me:{SECRET}/x@127.0.0.1"}),
    ],
)
def test_a_malformed_secret_is_refused_and_not_shown(serve, monkeypatch, url, header, variables):
    server = serve()
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(ConfigError) as error:
        fetch(url.format(server.url), header)
    assert (SECRET in str(error.value), server.requests) == (False, [])


def test_the_command_sends_its_headers_and_shows_or_saves_none(serve, tmp_path):
    server = serve(lambda request: whole(request, warnings=[f"PromQL info: for {request.headers['X-Key']}"]))
    saved = tmp_path / "range.json"
    arguments = ["trace", server.url, "--query", "up", "--since", "1h", "-o", saved, "--header"]
    run = cli(*arguments, f"X-Key: {SECRET}")
    assert (run.returncode, "PromQL info: for ***" in run.stdout) == (0, True)
    unquoted = cli(*arguments, "X-Key:", SECRET)
    assert unquoted.returncode == 2
    assert SECRET not in run.stdout + run.stderr + unquoted.stderr + saved.read_text()
