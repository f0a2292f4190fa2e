"""We and kubectl get the same files, and a server on loopback must see the same from both."""

import base64
import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from string import Template

import anyio
import psutil
import pytest

from resource_consumer import ConfigError
from resource_consumer._kube import credentials, signing
from resource_consumer._kube.api import connect
from resource_consumer._kube.credentials import load_credentials
from resource_consumer._kube.proxy import choose_proxy
from resource_consumer._wire import retry
from tests.consumer.fakes import real_time
from tests.consumer.kube.mock_server import CLIENT, INTERMEDIATE, NOT_LOOPBACK, ROOT, STRANGER, serving

pytestmark = real_time

KUBECTL = shutil.which("kubectl") or shutil.which(Path.home() / ".cache/testbed/bin/kubectl")
V1 = "client.authentication.k8s.io/v1"
PLUGIN = """#!/bin/sh
printf %s "$KUBERNETES_EXEC_INFO" > "$HOME/exec-info"
echo "sign in, please" >&2
printf %s "$REPLY"
exit "${1:-0}"
"""


def b64(text):
    return base64.b64encode(text.encode()).decode()


def config(user=None, cluster=None, name="main", current="main"):
    cluster = {"server": "https://127.0.0.1:$port", "certificate-authority-data": b64(ROOT.pem)} | (cluster or {})
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": current,
        "contexts": [{"name": name, "context": {"cluster": name, "user": "me"}}],
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": "me", "user": {"token": "t"} if user is None else user}],
    }


def plugin(status=None, version=V1, **more):
    reply = json.dumps({"kind": "ExecCredential", "apiVersion": version, "status": status or {"token": "plugged"}})
    spec = {"apiVersion": version, "command": "./plugin", "interactiveMode": "IfAvailable"}
    return {"exec": spec | {"env": [{"name": "REPLY", "value": reply}]} | more}


def bearer(token):
    return {"authorization": [f"Bearer {token}"]}


@dataclass
class Case:
    expected: dict | str  # what the server sees, or a pattern of our error
    files: list  # each in a folder of its own; None is a missing one
    env: dict = field(default_factory=dict)
    context: str | None = None
    exec_info: dict | None = None


def one(expected, user=None, cluster=None, **more):
    return Case(expected, [config(user, cluster)], **more)


T, ALICE = bearer("t"), {"certificate": "alice"}
PROXIED = T | {"proxy": "used"}
PAIR = {"client-certificate-data": b64(CLIENT.pem), "client-key-data": b64(CLIENT.key)}
PLUGIN_PAIR = {"clientCertificateData": CLIENT.pem, "clientKeyData": CLIENT.key}
NO_CA = {"certificate-authority-data": ""}
FAR = {"server": f"https://{NOT_LOOPBACK}:$port"}
PROXY = "http://127.0.0.1:$proxy"
OTHER = {"tls-server-name": "api.test"}
SYSTEM_TRUST = {"SSL_CERT_FILE": "$home/0/ca.pem"}
EXTENSION = {"audience": "a", "retries": 3, "quiet": False}

ACCEPTED = {
    "the first file wins": Case(T, [config(), config({"token": "second"}, OTHER)]),
    "entries are not blended": Case(T, [config(), config({"as": "bob"} | PAIR)]),
    "the first current-context wins": Case(T, [config(), config(None, OTHER, "other", "other")]),
    "current-context only in the second file": Case(
        T | {"sni": "api.test"}, [config(current=""), config({"token": "second"}, OTHER, "other", "other")]
    ),
    "a named context": Case(T | {"sni": "api.test"}, [config(), config(None, OTHER, "other")], context="other"),
    "empty and missing files": Case(T, ["", None, "clusters: null\nusers: []", config()]),
    "the default file": one(T, env={"KUBECONFIG": ""}),
    "paths are relative to their own file": Case(
        bearer("file-1") | ALICE,
        [
            config(cluster=NO_CA | {"certificate-authority": "ca.pem"}) | {"users": []},
            config({"tokenFile": "token", "client-certificate": "alice.pem", "client-key": "alice.key"}),
        ],
    ),
    "a broken entry that is not in use": Case(T, [config(), config({"auth-provider": {"name": "gcp"}}, name="x")]),
    "a key that kubectl does not know": one(T, cluster={"api-version": "v1"}),
    "impersonation": one(
        T
        | {"impersonate-user": ["zoë"], "impersonate-uid": ["7"], "impersonate-group": ["a", "b, c"]}
        | {"impersonate-extra-acme.com%2fteam": ["x", "y"]},
        {"token": "t", "as": "zoë", "as-uid": "7", "as-groups": ["a", "b, c"]}
        | {"as-user-extra": {"acme.com/team": ["x", "y"]}},
    ),
    "HTTPS_PROXY": one(PROXIED, cluster=FAR, env={"HTTPS_PROXY": PROXY}),
    "https_proxy with no scheme": one(PROXIED, cluster=FAR, env={"https_proxy": "127.0.0.1:$proxy"}),
    "HTTP_PROXY is not for TLS": one(T, cluster=FAR, env={"HTTP_PROXY": PROXY}),
    "loopback is not proxied": one(T, env={"HTTPS_PROXY": PROXY}),
    "NO_PROXY with a range": one(T, cluster=FAR, env={"HTTPS_PROXY": PROXY, "NO_PROXY": "a.test, 0.0.0.0/8"}),
    "NO_PROXY with the port": one(T, cluster=FAR, env={"HTTPS_PROXY": PROXY, "no_proxy": "0.0.0.0:$port"}),
    "NO_PROXY with another port": one(PROXIED, cluster=FAR, env={"HTTPS_PROXY": PROXY, "NO_PROXY": "0.0.0.0:1"}),
    "proxy-url overrides all": one(PROXIED, cluster={"proxy-url": PROXY}, env={"NO_PROXY": "*"}),
    "proxy-url over TLS": one(PROXIED, cluster={"proxy-url": "https://127.0.0.1:$tls_proxy"}),
    "proxy-url with a password": one(
        T | {"proxy": b64("u:p"), "sni": "api.test"}, cluster=OTHER | {"proxy-url": "http://u:p@127.0.0.1:$proxy"}
    ),
    "tokenFile over token": one(bearer("file-0"), {"token": "t", "tokenFile": "token"}),
    "token when tokenFile is missing": one(T, {"token": "t", "tokenFile": "absent"}),
    "a leftover username": one(ALICE | {"authorization": [f"Basic {b64('old:')}"]}, PAIR | {"username": "old"}),
    "username and password": one({"authorization": [f"Basic {b64('u:p')}"]}, {"username": "u", "password": "p"}),
    "no secret over plain HTTP": one(
        {"impersonate-user": ["bob"]}, {"token": "t", "as": "bob"}, {"server": "http://127.0.0.1:$plain"}
    ),
    "an intermediate CA": one(T, cluster={"certificate-authority-data": b64(INTERMEDIATE.pem)}),
    "empty CA data": one(T, cluster=NO_CA, env=SYSTEM_TRUST),
    "a certificate, and a server that the system trusts": one(ALICE, PAIR, NO_CA, env=SYSTEM_TRUST),
    "insecure-skip-tls-verify": one(ALICE, PAIR, NO_CA | {"insecure-skip-tls-verify": True}),
    "tls-server-name": one(T | {"sni": "api.test"}, cluster=OTHER),
    "a plugin": one(bearer("plugged"), plugin(), exec_info={"interactive": False}),
    "a v1beta1 plugin on PATH": one(
        bearer("plugged"),
        plugin(version=f"{V1}beta1", command="plugin", interactiveMode=None, args=None),
        env={"PATH": "$home/0"},
    ),
    "a plugin's certificate": one(ALICE, plugin(PLUGIN_PAIR)),
    "a plugin's certificate beside its token": one(T | ALICE, plugin(PLUGIN_PAIR | {"token": "t"})),
    "a token over a plugin": one(T, plugin() | {"token": "t"}),
    "a certificate over a plugin": one(ALICE, plugin() | PAIR),
    "provideClusterInfo": one(
        bearer("plugged") | {"sni": "api.test"},
        plugin(provideClusterInfo=True),
        NO_CA
        | OTHER
        | {"certificate-authority": "ca.pem"}
        | {"extensions": [{"name": "client.authentication.k8s.io/exec", "extension": EXTENSION}]},
        exec_info={
            "interactive": False,
            "cluster": OTHER
            | {"server": "https://127.0.0.1:$port", "certificate-authority-data": b64(ROOT.pem), "config": EXTENSION},
        },
    ),
}
REFUSED_BY_BOTH = {
    "an unknown context": one(r"context 'typo'.*get-contexts", context="typo"),
    "an unknown cluster": Case("no cluster 'main'", [config() | {"clusters": []}], context="main"),
    "a name twice in one file": Case("two users of one name", [config() | {"users": config()["users"] * 2}]),
    "broken YAML": Case(r"config:2 is not a valid", ["users:\n\t- token: secret", config()]),
    "another CA": one("verify failed", cluster={"certificate-authority-data": b64(STRANGER.pem)}, env=SYSTEM_TRUST),
    "no CA": one("verify failed.*check `certificate-authority`", cluster=NO_CA),
    "another name": one("verify failed", cluster={"tls-server-name": "other.test"}),
    "CA data that is not base64": one(
        "cluster.certificate-authority-data", cluster={"certificate-authority-data": "..."}
    ),
    "a CA and insecure": one("insecure-skip-tls-verify", cluster={"insecure-skip-tls-verify": True}),
    "two CAs": one("both `certificate-authority`", cluster={"certificate-authority": "ca.pem"}),
    "a token on two lines": one("line break", {"token": "a\nsecret"}),
    "a bad port for the proxy": one("Invalid port", cluster={"proxy-url": "http://127.0.0.1:x"}),
    "no key": one("client-key", PAIR | {"client-key-data": ""}),
    "a missing tokenFile": one("absent", {"tokenFile": "absent"}),
    "a token and a username": one("`username`", {"token": "t", "username": "old"}),
    "groups and no user": one("add `as`", {"token": "t", "as-groups": ["a"]}),
    "a missing plugin": one("not found: brew it", plugin(command="absent", installHint="brew it")),
    "a failing plugin": one("exited with 3", plugin(args=["3"])),
    "a plugin with no credential": one("printed no credential", plugin({"token": ""})),
    "a plugin of another version": one("printed no credential", plugin(apiVersion=f"{V1}beta1")),
    "a v1alpha1 plugin": one("exec.apiVersion", plugin(version=f"{V1}alpha1")),
    "a plugin that needs a terminal": one("in a terminal", plugin(interactiveMode="Always")),
}
REFUSED_BY_US = {
    "auth-provider": one("`auth-provider` is not supported: use an `exec`", {"auth-provider": {"name": "oidc"}}),
    "socks5 in proxy-url": one("`proxy-url` is a socks5", cluster={"proxy-url": "socks5://127.0.0.1:$proxy"}),
    "socks5 in HTTPS_PROXY": one(
        "HTTPS_PROXY is a socks5", None, FAR, env={"HTTPS_PROXY": "socks5://127.0.0.1:$proxy"}
    ),
    "no current context": Case("none is current", [config(current="")]),
    "an unknown user": Case("no user 'me'", [config() | {"users": []}]),
}
COMPARED = ACCEPTED | REFUSED_BY_BOTH


@pytest.fixture
async def arrange(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.upper().endswith("_PROXY") or name.startswith(("KUBE", "SSL_CERT")):
            monkeypatch.delenv(name)
    monkeypatch.setattr(os, "isatty", lambda _: False)
    monkeypatch.setattr(retry, "_PAUSES", ())
    credentials._tls.cache_clear()

    def fill(text):
        return Template(text).safe_substitute(ports, home=tmp_path)

    def arrange(case):
        paths = [tmp_path / str(index) / "config" for index in range(len(case.files))]
        for index, (path, content) in enumerate(zip(paths, case.files, strict=True)):
            path.parent.mkdir()
            beside = {"ca.pem": ROOT.pem, "alice.pem": CLIENT.pem, "alice.key": CLIENT.key, "token": f"file-{index}\n"}
            for name, text in (beside | {"plugin": PLUGIN}).items():
                path.with_name(name).write_text(text)
            path.with_name("plugin").chmod(0o700)
            if content is not None:
                path.write_text(fill(content if isinstance(content, str) else json.dumps(content)))
        (tmp_path / ".kube").symlink_to("0")
        for name, value in ({"HOME": "$home", "KUBECONFIG": os.pathsep.join(map(str, paths))} | case.env).items():
            monkeypatch.setenv(name, fill(value))
        return json.loads(fill(json.dumps(case.exec_info)))

    async with serving(tmp_path) as ports:
        yield arrange


def assert_plugin_was_told(spec):
    if spec:
        told = json.loads((Path.home() / "exec-info").read_text())
        assert told == {"kind": "ExecCredential", "apiVersion": V1, "spec": spec}


async def ask(context=None):
    async with await connect(context) as api:
        return await api.get("/seen")


@pytest.mark.parametrize("name", COMPARED | REFUSED_BY_US)
async def test_we(arrange, name):
    case = (COMPARED | REFUSED_BY_US)[name]
    spec = arrange(case)
    if isinstance(case.expected, dict):
        assert await ask(case.context) == case.expected
        assert_plugin_was_told(spec)
    else:
        with pytest.raises(ConfigError, match=case.expected) as caught:
            await ask(case.context)
        assert "secret" not in str(caught.value).replace(str(Path.home()), "")


@pytest.mark.skipif(not KUBECTL, reason="needs kubectl on PATH")
@pytest.mark.parametrize("name", COMPARED)
@pytest.mark.slow
async def test_kubectl(arrange, name):
    case = COMPARED[name]
    if case.env == SYSTEM_TRUST and sys.platform == "darwin":
        pytest.skip("on macOS kubectl trusts the keychain, not SSL_CERT_FILE")
    spec = arrange(case)
    command = [KUBECTL, "get", "--raw=/seen", f"--context={case.context or ''}"]
    done = await anyio.run_process(command, stdin=subprocess.DEVNULL, check=False)
    if isinstance(case.expected, dict):
        assert done.returncode == 0, done.stderr
        assert json.loads(done.stdout) == case.expected
        assert_plugin_was_told(spec)
    else:
        assert done.returncode == 1, done.stdout


async def test_a_plugin_is_heard_its_expiry_is_kept_and_its_key_is_not(arrange, capfd, tmp_path, monkeypatch):
    expiry = (datetime.now(UTC) + timedelta(minutes=15)).isoformat()
    arrange(one({}, plugin(PLUGIN_PAIR | {"expirationTimestamp": expiry})))
    monkeypatch.setattr(tempfile, "tempdir", tempfile.mkdtemp(dir=tmp_path))
    assert (await load_credentials(None)).expires_at - anyio.current_time() == pytest.approx(900, abs=10)
    assert "sign in, please" in capfd.readouterr().err
    assert os.listdir(tempfile.gettempdir()) == []


async def test_the_service_account_is_read_again_and_never_stands_in_for_a_context(arrange, tmp_path, monkeypatch):
    arrange(Case({}, [None], {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": "$port"}))
    monkeypatch.setattr(credentials, "_SERVICE_ACCOUNT", tmp_path / "0")
    monkeypatch.setattr(credentials, "_TOKEN_FILE_LIFE", 0.1)
    monkeypatch.setattr(signing, "_LEAST_SECONDS_BETWEEN_LOGINS", 0.01)
    (tmp_path / "0/ca.crt").write_text(ROOT.pem)
    async with await connect(None) as api:
        first = api.credentials
        assert (first.in_cluster, await api.get("/seen")) == (True, bearer("file-0"))
        (tmp_path / "rotated").write_text("rotated")
        (tmp_path / "rotated").replace(tmp_path / "0/token")
        with anyio.fail_after(5):
            while await api.get("/seen") != bearer("rotated"):
                await anyio.sleep(0.02)
        assert api.credentials.tls is first.tls
    with pytest.raises(ConfigError, match="no such context"):
        await connect("main")


async def test_closing_ends_a_plugin_that_hangs(arrange, tmp_path, monkeypatch):
    arrange(one({}, plugin({"token": "t", "expirationTimestamp": "2000-01-01T00:00:00Z"})))
    monkeypatch.setattr(signing, "_LEAST_SECONDS_BETWEEN_LOGINS", 0.01)
    with anyio.fail_after(5):
        async with await connect(None):
            (tmp_path / "0/plugin").write_text(
                '#!/bin/sh\necho $$ > "$HOME/p"; mv "$HOME/p" "$HOME/pid"; exec sleep 20'
            )
            while not (tmp_path / "pid").exists():
                await anyio.sleep(0.01)
            began = anyio.current_time()
    assert anyio.current_time() - began < 5
    assert not psutil.pid_exists(int((tmp_path / "pid").read_text()))


@pytest.mark.parametrize(
    ("host", "rule", "direct"),
    [
        ("api.corp.test", "corp.test", True),
        ("corp.test", "CORP.test:443", True),
        ("api.corp.test", "*.corp.test", True),
        ("corp.test", ".corp.test", False),
        ("notcorp.test", "corp.test", False),
        ("corp.test", "*", True),
        ("corp.test.", "", False),
        ("10.1.2.3", "2.3", False),
        ("localhost", "", True),
        ("[::1]", "", True),
        ("[fd00::1]", "fd00::/8", True),
    ],
)
async def test_no_proxy(arrange, host, rule, direct):
    arrange(Case({}, [None], {"HTTPS_PROXY": PROXY, "NO_PROXY": rule}))
    assert (choose_proxy(f"https://{host}", "") is None) == direct
