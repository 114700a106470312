"""Who may reach the registry, and do what."""

import base64
import json
import os
import shutil
import ssl
import subprocess
from contextlib import suppress

import pytest
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from support.broker import eventually
from support.registry import optional, record
from support.security import Authority

PASSWORD = "the first admin's pässword"
V1 = {"schema": json.dumps(record(("id", "long")))}
V2 = {"schema": json.dumps(record(("id", "long"), optional("note")))}


def basic(name, password):
    return "Basic " + base64.b64encode(f"{name}:{password}".encode()).decode()


@pytest.fixture
def registry(serve, store):
    registry = serve(*store(), env={"FRAZIL_ADMIN_PASSWORD": PASSWORD})
    registry.headers["Authorization"] = basic("admin", PASSWORD)
    registry.env |= {"FRAZIL_REGISTRY_USER": "admin", "FRAZIL_REGISTRY_PASSWORD": PASSWORD}
    return registry


def token(registry, role):
    return "Bearer " + registry.command("account", "add", f"{role}-token", "--role", role).stdout.strip()


def test_each_role_may_do_what_it_says_and_no_more(registry):
    tokens = {role: token(registry, role) for role in ("read", "write", "admin")}
    upload = {"format": "avro", "text": V2["schema"]}
    registry.call("POST", "/subjects/a/versions", V1)
    for needed, *call in [
        ("read", "GET", "/subjects"),
        ("read", "GET", "/associations/resources/-/orders"),
        ("read", "GET", "/api/v1/audit"),
        ("read", "POST", "/subjects/a", V1),
        ("read", "POST", "/compatibility/subjects/a/versions", V2),
        ("read", "POST", "/api/v1/subjects/a/dry-run", upload),
        ("write", "POST", "/subjects/a/versions", V2),
        ("write", "POST", "/api/v1/subjects/b/versions", upload),
        ("write", "POST", "/api/v1/subjects/a/versions/1/restore"),
        ("write", "PATCH", "/api/v1/subjects/a/policy", {"max_versions": 9}),
        ("write", "PUT", "/config/a", {"compatibility": "FULL"}),
        ("write", "DELETE", "/config/a"),
        ("write", "DELETE", "/subjects/a/versions/2"),
        ("write", "POST", "/api/v1/subjects/a/versions/2/recover"),
        ("write", "DELETE", "/subjects/b"),
        ("admin", "DELETE", "/subjects/b?permanent=true"),
        ("admin", "POST", "/subjects/c/versions?force=true", V1),
        ("admin", "PUT", "/config", {"compatibility": "FULL"}),
        ("admin", "DELETE", "/config"),
        ("admin", "PUT", "/mode/a", {"mode": "READONLY"}),
        ("admin", "DELETE", "/mode/a"),
        ("admin", "DELETE", "/contexts/.x"),
        ("admin", "PATCH", "/api/v1/defaults/topics", {"mode": "forward"}),
        ("admin", "GET", "/api/v1/export"),
        ("admin", "GET", "/api/v1/accounts"),
        ("admin", "PUT", "/api/v1/accounts/x", {"role": "admin"}),
        ("admin", "DELETE", "/api/v1/accounts/x"),
    ]:
        assert registry.refusal(*call, authorization="")[0] == 40101, call
        for role in list(tokens)[: list(tokens).index(needed)]:
            assert registry.refusal(*call, authorization=tokens[role])[0] == 40301, call
            last = registry.get("/api/v1/audit?limit=1")[0]
            assert (last["actor"], last["outcome"]) == (f"{role}-token", "refused")
        assert registry.request(*call, authorization=tokens[needed]).status in (200, 204), call


def test_secrets_are_stored_hashed_and_stop_working_when_they_are_replaced(registry):
    secret = registry.file("password", "a long enough one\r\n")
    registry.command("account", "add", "ada@example.org", "--role", "write", "--new-password", f"file:{secret}")
    bearer = token(registry, "read")
    client = SchemaRegistryClient({"url": registry.url, "basic.auth.user.info": "ada@example.org:a long enough one"})
    assert client.register_schema("a", Schema(V1["schema"], "AVRO")) == 1
    assert registry.get("/api/v1/audit?subject=a")[0]["actor"] == "ada@example.org"
    assert registry.call("GET", "/api/v1/me", authorization=basic("any", bearer[7:]))["role"] == "read"
    everything = registry.command("schema", "export").stdout + registry.log.read_text()
    assert "$argon2id$" in everything and not any(one in everything for one in (PASSWORD, "long enough", bearer[7:]))

    stored = next(line for line in everything.splitlines() if '"read-token","token"' in line)
    registry.call("PUT", "/api/v1/accounts/ada@example.org", {"role": "read", "password": "another long one"})
    registry.command("account", "remove", "read-token")
    for wrong in (
        bearer,
        f"Bearer {json.loads(stored)[1][3]}",
        basic("ada@example.org", "a long enough one"),
        basic("admin", "another long one"),
        basic("nobody", PASSWORD),
        "Basic !",
    ):
        reply = registry.request("GET", "/subjects", authorization=wrong)
        assert reply.status == 401 and reply.headers["WWW-Authenticate"].startswith("Basic")
    assert "must be an admin" in registry.command("account", "remove", "admin", status=1).stderr
    assert (
        "8 characters"
        in registry.command("account", "add", "x", "--role", "read", "--new-password", "short", status=2).stderr
    )
    assert [one["name"] for one in json.loads(registry.command("account", "list", "--json").stdout)] == [
        "ada@example.org",
        "admin",
    ]


def test_the_first_admins_token_can_come_from_a_file_and_be_replaced_by_a_restart(serve, tmp_path):
    (tmp_path / "token").write_text("one-token-that-is-long\n")
    registry = serve("--admin-token", f"file:{tmp_path / 'token'}")
    assert "--token" in registry.command("schema", "list", status=1).stderr
    assert registry.schema("list", "--token", f"file:{tmp_path / 'token'}") == []
    registry.stop()
    (tmp_path / "token").write_text("another-token-that-is-long")
    registry.start()
    statuses = [
        registry.request("GET", "/", authorization=f"Bearer {one}-token-that-is-long").status
        for one in ("one", "another")
    ]
    assert statuses == [401, 200]


def test_beyond_loopback_it_does_not_start_without_an_account(tmp_path):
    done = subprocess.run(
        [os.environ["FRAZIL"], "serve", "--listen", "0.0.0.0:0"],
        capture_output=True,
        text=True,
        cwd=tmp_path,
        timeout=60,
    )
    assert done.returncode == 2 and "FRAZIL_ADMIN_PASSWORD" in done.stderr


def test_another_sites_page_can_neither_read_nor_change_it(serve):
    registry = serve("--allowed-host", "registry.test")
    assert (
        registry.call("GET", "/subjects", host="Registry.test:8081")
        == registry.call("GET", "/subjects", host="localhost")
        == []
    )
    code, message = registry.refusal("GET", "/subjects", host="other.test")
    assert code == 421 and "--allowed-host" in message
    for headers in ({"origin": "http://other.test"}, {"origin": "null"}, {"sec_fetch_site": "same-site"}):
        assert registry.refusal("POST", "/subjects/a/versions", V1, **headers)[0] == 403
    assert registry.call("POST", "/subjects/a/versions", V1, origin=registry.url)["version"] == 1


def test_tls_with_a_certificate_that_is_renewed_while_it_serves(serve, tmp_path):
    first, second = Authority(tmp_path, "first"), Authority(tmp_path, "second")
    certificate, key = first.server
    registry = serve("--tls-cert", certificate, "--tls-key", key)
    assert registry.schema("list", "--ca-file", first.certificate) == []
    assert "not from a trusted authority" in registry.command("schema", "list", status=1).stderr
    assert SchemaRegistryClient({"url": registry.url, "ssl.ca.location": str(first.certificate)}).get_subjects() == []
    for new, old in zip(second.server, first.server, strict=True):
        shutil.copy(new, old)
    registry.tls = ssl.create_default_context(cafile=second.certificate)

    def is_renewed():
        with suppress(ssl.SSLError):
            return registry.get("/") == {}

    eventually(is_renewed)


def test_probes_and_metrics_need_no_login(registry):
    registry.call("POST", "/subjects/secret-name/versions", V1)
    registry.headers.clear()
    assert registry.request("GET", "/subjects").status == 401
    assert [registry.get(f"/health{probe}")["status"] for probe in ("", "/ready", "/live")] == [
        "ready",
        "ready",
        "alive",
    ]
    text = registry.request("GET", "/metrics").body.decode()
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    values = {(sample.name, *sample.labels.values()): sample.value for sample in samples}
    assert values["frazil_registry_subjects",] == values["frazil_registry_requests_total", "confluent", "401"] == 1
    assert "secret-name" not in text
