"""REST and PostgreSQL catalogs, with their tables in S3."""

import base64
import json
import os
import random
import subprocess
import tempfile
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace
from urllib.parse import parse_qs

import pytest
from pyiceberg.types import LongType, StringType

from support import broker as servers
from support.broker import INTEROP, eventually
from support.catalogs import KEY, SECRET, RemoteLake, forward_with_real_key, is_signed_by, port
from support.events import assert_exactly_once, good
from support.proxies import Answer, HttpProxy, Request
from support.security import Authority, serving

on_both = pytest.mark.parametrize("remote", ["rest", "jdbc"], indirect=True)


@pytest.fixture(scope="module")
def services(broker):
    # PostgreSQL may run as another user, who cannot enter pytest's folders.
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        os.chmod(folder, 0o755)
        for name in [name for name in os.environ if name.startswith(("AWS_", "PG"))]:
            patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_CONFIG_FILE", os.devnull)
        patch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
        patch.setenv("TESTBED_DIR", folder)
        patch.setenv("REST_WAREHOUSE", "s3://lake/rest")
        names = ["s3", "rest", "postgres"]
        try:
            with ThreadPoolExecutor() as pool:
                list(pool.map(lambda name: servers.testbed("up", name), names))
            yield
        finally:
            servers.testbed("reset", *names)


@pytest.fixture
def remote(services, request):
    lake = RemoteLake(getattr(request, "param", "rest"), f"shop.n{uuid.uuid4().hex[:8]}")
    yield lake
    lake.close()


def wait_for(remote, ids):
    eventually(lambda: remote.count() + remote.count("t_dlt") >= len(ids))


@on_both
def test_every_command_reaches_the_catalog_and_others_read_the_table(frazil, send, remote, java_reader):
    send(range(100))
    job = frazil.job(sink=remote.sink())
    assert "would be made" in frazil.call("check", job).stdout
    assert not any(method != "GET" for method, _ in remote.rest.seen + remote.store.seen)
    assert frazil.run(sink=remote.sink())["read"] == 100

    send(range(100, 200))
    name = f"{remote.namespace}.t"
    synced = frazil.call("sync", frazil.url(), "--table", name, "--to", *remote.flags()).stdout
    assert "s3://lake/" in synced and SECRET not in synced
    assert_exactly_once(remote, range(200))
    assert remote.duckdb_ids() == good(range(200))
    assert sorted(row["id"] for row in java_reader.rows(remote.table())) == good(range(200))

    assert "would keep its columns" in frazil.call("check", job).stdout
    shown = json.loads(frazil.call("table", "show", job, "--json").stdout)
    assert (shown["rows"], shown["dead_letters"]) == (188, 12)
    assert json.loads(frazil.call("table", "head", *remote.flags(), name, "-n1", "--json").stdout)["id"] == 0
    assert json.loads(frazil.call("dlt", "list", job, "--json").stdout)["count"] == 12
    assert name in frazil.call("table", "show", *remote.flags(), "absent", status=1).stderr
    assert not frazil.lake.exists()

    frazil.call("dlt", "replay", job)
    assert_exactly_once(remote, range(200))


@pytest.mark.parametrize(
    ("remote", "is_local"), [("rest", False), ("jdbc", False), ("jdbc", True)], indirect=["remote"]
)
def test_the_catalog_takes_every_kind_of_change_and_no_stale_one(remote, is_local, tmp_path):
    properties = remote.properties | ({"warehouse": str(tmp_path)} if is_local else {})
    # One at a time: each has its own runtime, and the process has one pool of HTTP connections.
    command = ["cargo", "test", "--locked", "--workspace", "--test", "catalog", "--", "--ignored", "--test-threads=1"]
    settings = {"CATALOG_PROPERTIES": json.dumps(properties)}
    subprocess.run(command, env=os.environ | settings, cwd=INTEROP.parent, check=True)


@on_both
def test_jobs_that_start_together_make_what_is_missing_once(frazil, send, remote):
    if remote.properties["type"] == "jdbc":
        with remote.catalog.engine.begin() as database:
            database.exec_driver_sql("DROP TABLE IF EXISTS iceberg_tables, iceberg_namespace_properties")
    send(range(100))
    job = frazil.job(sink=remote.sink())
    writers = [frazil.start("run", job) for _ in range(4)]
    frazil.call("check", job)
    for running in writers:
        running.wait()
    assert_exactly_once(remote, range(100))


@on_both
def test_a_table_without_columns_gains_nested_ones_beside_another_writers(frazil, publish, remote):
    frazil.broker.topic("PUT", frazil.topic)
    frazil.run(sink=remote.sink())
    assert not remote.table().schema().fields and not remote.has("t_dlt")
    publish([{"id": 1, "place": {"city": "Oslo"}, "tags": ["a"]}])
    frazil.run(sink=remote.sink())
    remote.table().update_schema().add_column("theirs", StringType()).commit()
    publish([{"id": 2, "ours": True}])
    frazil.run(sink=remote.sink())
    rows = sorted((row["id"], row["place"], row["tags"], row["theirs"], row["ours"]) for row in remote.rows())
    assert rows == [(1, {"city": "Oslo"}, ["a"], None, None), (2, None, None, None, True)]


@on_both
def test_a_partitioned_table_gains_a_variant_and_is_kept_up(frazil, java, remote, java_reader):
    def record(name, /, **fields):
        return {"type": "record", "name": name, "fields": [{"name": key, "type": type} for key, type in fields.items()]}

    extra = {"type": "map", "values": "long", "logicalType": "variant", "variant-metadata-fields": '["n"]'}
    fields = {"tags": {"type": "array", "items": "string"}, "place": record("P", region="string"), "id": "long"}
    sink = remote.sink('variantTypeEnabled = true, iceberg.table.partition-keys = "place.region"')
    sent = []
    for step in range(4):
        rows = [{"tags": ["a"], "place": {"region": "ab"[id % 2]}, "id": id} for id in range(step * 4, step * 4 + 4)]
        rows = [row | {"extra": {"n": row["id"]}} for row in rows] if step > 1 else rows
        schema = record("R", **fields, **({"extra": ["null", extra]} if step > 1 else {}))
        java.send(frazil.topic, "JSON", schema, [json.dumps(row).encode() for row in rows])
        sent += [{"extra": None} | row for row in rows]
        frazil.run(sink=sink)

    job, flags = frazil.job(sink=sink), ["--snapshots-older-than", 0, "--orphans-older-than", 0, "--json"]
    first, second = (json.loads(frazil.call("table", "maintain", job, *flags).stdout) for _ in range(2))
    assert (first["compacted_files"], first["written_files"], second["compacted_files"]) == (8, 4, 0)
    assert second["expired_files"] >= 8
    shown = json.loads(frazil.call("table", "show", job, "--json").stdout)
    read = java_reader.rows(SimpleNamespace(metadata_location=shown["metadata_location"]))
    assert sorted(read, key=lambda row: row["id"]) == sent
    assert frazil.run(sink=sink)["read"] == 0


@on_both
def test_the_console_only_reads_a_catalogs_table(frazil, send, remote, serve, visit):
    send(range(100))
    frazil.run(sink=remote.sink())
    remote.rest.seen.clear()
    remote.store.seen.clear()
    console = visit(serve("--pulsar-admin", frazil.broker.admin_url, "--warehouse", *remote.flags()))
    console.open(f"persistent://{frazil.topic}", "/tables")
    console.says(f"{remote.namespace}.t", "Up to date", '"event 5')
    assert {method for method, _ in remote.rest.seen + remote.store.seen} <= {"GET", "HEAD"}
    assert SECRET not in console.page.content()


@on_both
def test_a_job_keeps_up_its_tables_in_a_bucket(frazil, send, remote):
    sink = remote.sink("iceberg.table-props.frazil.upkeep { interval-commits = 4, max-snapshots = 2 }")
    for start in range(0, 200, 20):
        send(range(start, start + 20))
        frazil.run(sink=sink)
    assert_exactly_once(remote, range(200))
    for table in (remote.table(), remote.table("t_dlt")):
        assert len(table.snapshots()) < 8 and len(table.scan().plan_files()) < 8


def test_field_ids_stay_ours_when_the_server_numbers_them_otherwise(frazil, send, remote):
    def backwards(request):
        if request.method == "POST" and request.path.endswith("/tables"):
            body = json.loads(request.body)
            body["schema"]["fields"].reverse()
            request.body = json.dumps(body).encode()
            request.headers.replace_header("Content-Length", str(len(request.body)))
        return request.forward()

    remote.rest.handle = backwards
    send(range(20))
    frazil.run(sink=remote.sink())
    assert_exactly_once(remote, range(20))


def test_a_table_is_made_where_the_catalog_needs_a_location_and_stage_create(frazil, send, remote):
    """Glue asks for the one, and Nessie for the other."""

    def insist(request):
        if request.method == "POST" and request.path.endswith("/tables"):
            body = json.loads(request.body)
            if "location" not in body or body.get("stage-create") is not False:
                return Answer.error(400, "something is missing")
        answer = request.forward()
        if request.method == "GET" and request.path.endswith(last_level) and not is_placed:
            return Answer.of(json.loads(answer.body) | {"properties": {}})
        return answer

    last_level, is_placed = remote.namespace.split(".")[-1], False
    folder = f"s3://lake/elsewhere/{last_level}"
    remote.catalog.create_namespace(remote.namespace, {"location": f"{folder}/"})
    remote.rest.handle = insist
    send(range(20))
    assert "whose namespace names no location" in frazil.run(sink=remote.sink(), status=1)["error"]
    is_placed = True
    frazil.run(sink=remote.sink())
    assert [remote.table(name).location() for name in ("t", "t_dlt")] == [f"{folder}/t", f"{folder}/t_dlt"]
    assert_exactly_once(remote, range(20))


def test_a_catalog_that_throttles_with_400_is_waited_for(frazil, send, remote):
    def throttle(request):
        if (request.method, request.path) in throttled:
            return request.forward()
        throttled.add((request.method, request.path))
        kind = "ThrottlingException" + (":more" if len(throttled) % 2 else "")
        return Answer(400, b'{"message": "Rate exceeded"}', {"x-amzn-ErrorType": kind})

    throttled = set()
    remote.rest.handle = throttle
    send(range(20))
    frazil.run(sink=remote.sink())
    assert any(method == "POST" and path.endswith("/tables/t") for method, path in throttled)
    assert_exactly_once(remote, range(20))


@pytest.mark.parametrize(
    ("status", "code"),
    [(400, "Throttling"), (400, "KMS.ThrottlingException"), (409, "OperationAborted"), (403, "QuotaExceeded")],
)
def test_a_stores_passing_refusal_is_waited_out_whatever_its_status(frazil, send, remote, status, code):
    refusal = Answer(status, f"<Error><Code>{code}</Code></Error>".encode())
    remote.store.handle = lambda request: refusal if request.method == "PUT" else request.forward()
    send(range(20))
    running = frazil.start_job(sink=remote.sink())
    running.wait_for_log(f"({code}); trying again")
    remote.store.handle = Request.forward
    wait_for(remote, range(20))
    running.stop()
    assert_exactly_once(remote, range(20))


@on_both
def test_a_stale_writer_is_fenced(frazil, send, remote):
    """It is held after it has checked the table, while another writer commits the same range."""
    held, release = threading.Event(), threading.Event()

    def hold_the_first(request):
        if request.method == "PUT" and "/t/metadata/snap-" in request.path and not held.is_set():
            held.set()
            release.wait(120)
        return request.forward()

    send(range(10))
    frazil.run(sink=remote.sink())
    send(range(10, 50))
    remote.store.handle = hold_the_first
    name = f"{remote.namespace}.t"
    stale = frazil.start("sync", frazil.url(), "--table", name, "--to", *remote.flags())
    assert held.wait(90)
    frazil.call("sync", frazil.url(), "--table", name, "--to", *remote.flags())
    release.set()
    assert stale.wait()["read"] == 0
    assert "a commit was refused" in stale.log.read_text()
    assert_exactly_once(remote, range(50))


def test_a_commit_does_not_land_over_another_engines_new_column(frazil, publish, remote):
    def overtake(request):
        if request.is_commit("t") and b"add-schema" in request.body:
            remote.rest.handle = Request.forward
            remote.table().update_schema().add_column("theirs", LongType()).commit()
        return request.forward()

    publish([{"id": 1}])
    frazil.run(sink=remote.sink())
    publish([{"id": 2, "ours": 7}])
    remote.rest.handle = overtake
    frazil.run(sink=remote.sink())
    assert sorted((row["id"], row["theirs"], row["ours"]) for row in remote.rows()) == [(1, None, None), (2, None, 7)]


@pytest.mark.parametrize("fault", ["409", "500", "504", "hang-up", "silence", "sent twice", "late"])
def test_a_commit_that_landed_under_a_bad_answer_lands_once_and_keeps_its_files(frazil, send, remote, fault):
    struck, delayed = set(), []

    def strike(request):
        """Making each table, and its first commit with rows."""
        is_making = request.method == "POST" and request.path.endswith("/tables") and b'"t_dlt"' in request.body
        if delayed and request.path == delayed[0].path and request.method == "POST":
            assert delayed.pop().forward().status == 200
        if request.path in struck or not (is_making or b"added-records" in request.body):
            return request.forward()
        struck.add(request.path)
        if fault == "late":
            delayed.append(request)
            return Answer.error(504)
        assert request.forward().status == 200
        if fault == "silence":
            time.sleep(4)
        return request.forward() if fault == "sent twice" else Answer.error(int(fault)) if fault.isdigit() else None

    send(range(40))
    remote.rest.handle = strike
    remote.properties |= {"rest.client.socket-timeout-ms": "2000"} if fault == "silence" else {}
    assert frazil.run(sink=remote.sink())["read"] == 40
    assert len(struck) == 3
    assert_exactly_once(remote, range(40))
    # Only an attempt that lost to its own earlier copy may clean up after itself.
    deleted = [path for method, path in remote.store.seen if method == "DELETE"]
    assert all(path.endswith(".avro") for path in deleted) if fault in ("late", "silence") else not deleted


@pytest.mark.parametrize("remote", ["jdbc"], indirect=True)
def test_a_commit_whose_answer_postgresql_never_delivers_lands_once(frazil, send, remote):
    cut = []
    remote.postgres.cuts = lambda data: b"UPDATE 1" in data and not cut.append(data)
    send(range(40))
    assert frazil.run(sink=remote.sink())["read"] == 40
    assert len(cut) >= 2
    assert_exactly_once(remote, range(40))
    assert not any(method == "DELETE" for method, _ in remote.store.seen)


@on_both
def test_outages_of_the_catalog_and_the_store_are_waited_out(frazil, send, remote):
    def catalog(handle):
        remote.rest.handle, remote.postgres.cuts = handle, lambda _: handle is not Request.forward

    def store(handle):
        remote.store.handle = handle

    send(range(20))
    catalog(lambda _: None)
    running = frazil.start("run", frazil.job("cursor.stop.mode = NEVER", sink=remote.sink()))
    running.wait_for_log("trying again")
    catalog(Request.forward)
    running.wait_for_log("reading")
    wait_for(remote, range(20))
    outages = [(catalog, Answer(503)), (catalog, Answer(404, b"no route")), (store, Answer(503)), (store, None)]
    for number, (part, answer) in enumerate(outages, start=1):
        warnings = running.log.read_text().count("trying again")
        part(lambda _, answer=answer: answer)
        send(range(20 * number, 20 * number + 20))
        eventually(lambda warnings=warnings: running.log.read_text().count("trying again") > warnings)
        part(Request.forward)
        wait_for(remote, range(20 * number + 20))
    running.stop()
    assert_exactly_once(remote, range(100))


@on_both
def test_a_table_that_is_dropped_and_made_again_is_noticed(frazil, send, remote):
    send(range(5))
    running = frazil.start_job(sink=remote.sink())
    wait_for(remote, range(5))
    old = remote.table()
    remote.catalog.drop_table(old.name())
    remote.catalog.create_table(old.name(), old.schema())
    send(range(6, 10))
    assert "was dropped and made again" in running.wait(status=1)["error"]
    assert remote.rows() == []


def test_a_large_file_goes_up_in_parts_and_one_that_fails_is_written_anew(frazil, publish, remote):
    def lose_an_upload(request):
        if "partNumber=2" not in request.path:
            return request.forward()
        remote.store.handle = Request.forward
        return Answer(404, b"<Error><Code>NoSuchUpload</Code></Error>")

    noise = random.Random(1)
    values = [{"id": id, "text": base64.b64encode(noise.randbytes(500_000)).decode()} for id in range(24)]
    publish(values)
    remote.store.handle = lose_an_upload
    frazil.run(sink=remote.sink(), env="checkpoint.interval = 5m, parallelism = 1")
    assert sorted((row["id"], row["text"]) for row in remote.rows()) == [tuple(value.values()) for value in values]
    assert any("partNumber=3" in path for _, path in remote.store.seen)
    assert any(method == "DELETE" and "uploadId" in path for method, path in remote.store.seen)


def test_tls_to_the_catalog_and_the_store_needs_a_trusted_certificate(frazil, send, remote, monkeypatch):
    authority = Authority(frazil.folder, "ours")
    tls = serving(authority.server)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with closing(HttpProxy(port(8181), tls)) as catalog, closing(HttpProxy(port(9000), tls)) as store:
        remote.properties |= {"uri": catalog.url, "s3.endpoint": store.url}
        send(range(20))
        assert "SSL_CERT_FILE" in frazil.run(sink=remote.sink(), status=1)["error"] and not catalog.seen
        monkeypatch.setenv("SSL_CERT_FILE", str(authority.certificate))
        frazil.run(sink=remote.sink())
    assert_exactly_once(remote, range(20))


def test_a_token_is_read_again_when_it_is_refused_or_old(frazil, send, remote):
    file, accepted, used = frazil.folder / "token", {"first-hush"}, set()

    def guard(request):
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        used.add(token)
        if token not in accepted:
            return Answer.error(401, f"{token} is wrong")
        if request.path.startswith("/v1/config"):
            return Answer.of({"defaults": {}, "overrides": {"prefix": "a/b"}})
        assert request.path.startswith("/v1/a/b/")
        request.path = request.path.replace("/a/b", "", 1)
        return request.forward()

    remote.rest.handle, remote.properties["token"] = guard, "file:token"
    send(range(5))
    file.write_text("wrong-hush\n")
    assert "401" in frazil.run(sink=remote.sink(), status=1)["error"] and "hush" not in frazil.last_log

    for turn, (more, revoke) in enumerate(
        [("", accepted.clear), ("catalogMaxOpenTimeInSeconds = 1", lambda: time.sleep(1))]
    ):
        file.write_text(next(iter(accepted)))
        running = frazil.start_job(sink=remote.sink(more))
        wait_for(remote, range(5 + 20 * turn))
        file.write_text(token := f"{turn}-hush")
        revoke()
        accepted.add(token)
        send(range(5 + 20 * turn, 25 + 20 * turn))
        wait_for(remote, range(25 + 20 * turn))
        running.stop()
        assert token in used
    assert_exactly_once(remote, range(45))


def test_an_oauth2_token_is_renewed_before_it_ends_and_after_it_is_revoked(frazil, send, remote, monkeypatch):
    ends, refused, life = {}, [], [3]

    def guard(request):
        if request.path == "/v1/oauth/tokens":
            form = parse_qs(request.body.decode())
            if (form["client_id"], form["client_secret"], form["scope"]) != (["me"], ["hush&:+"], ["catalog"]):
                return Answer.of({"error": "invalid_client", "error_description": str(form)}, 401)
            ends[token := uuid.uuid4().hex] = time.monotonic() + 10 * life[0]
            return Answer.of({"access_token": token, "token_type": "bearer", "expires_in": life[0]})
        if ends.get(request.headers["Authorization"].removeprefix("Bearer "), 0) < time.monotonic():
            refused.append(request)
            return Answer.error(419)
        return request.forward()

    remote.rest.handle, remote.properties["credential"] = guard, "env:CREDENTIAL"
    send(range(10))
    monkeypatch.setenv("CREDENTIAL", "me:hush")
    assert "invalid_client" in frazil.run(sink=remote.sink(), status=1)["error"] and "hush" not in frazil.last_log
    monkeypatch.setenv("CREDENTIAL", "me:hush&:+")
    running = frazil.start_job(sink=remote.sink())
    wait_for(remote, range(10))
    life[0], issued = 3600, len(ends)
    time.sleep(2)
    send(range(10, 20))
    wait_for(remote, range(20))
    assert len(ends) > issued and not refused
    ends.clear()
    send(range(20, 30))
    wait_for(remote, range(30))
    running.stop()
    assert refused
    assert_exactly_once(remote, range(30))


def test_sigv4_and_s3_take_their_keys_from_the_profile_or_the_environment(frazil, send, remote, monkeypatch):
    def guard(request):
        return request.forward() if is_signed_by(request, SECRET, "glue", "eu-west-1") else Answer.error(403)

    remote.rest.handle = guard
    remote.drop_keys()
    remote.properties |= {"rest.sigv4-enabled": "true", "rest.signing-name": "glue", "rest.signing-region": "eu-west-1"}
    send(range(20))
    assert "there are no AWS credentials" in frazil.run(sink=remote.sink(), status=1)["error"]

    profiles = frazil.folder / "credentials"
    profiles.write_text(f"[default]\nregion = x\n[lake]\naws_access_key_id = {KEY}\naws_secret_access_key={SECRET}\n")
    with monkeypatch.context() as patch:
        patch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(profiles))
        patch.setenv("AWS_PROFILE", "lake")
        assert frazil.run(sink=remote.sink())["read"] == 20
        patch.setenv("AWS_ACCESS_KEY_ID", KEY)
        patch.setenv("AWS_SECRET_ACCESS_KEY", "wrong-hush")
        assert "403" in frazil.run(sink=remote.sink(), status=1)["error"] and "hush" not in frazil.last_log
    assert_exactly_once(remote, range(20))


def test_credentials_that_the_catalog_hands_out_are_used_for_their_table_and_renewed(frazil, send, remote):
    folders, denied = {}, []

    def vend(request):
        answer = request.forward()
        body = json.loads(answer.body or "{}")
        if "metadata" in body and request.headers["X-Iceberg-Access-Delegation"] == "vended-credentials":
            location, token = body["metadata"]["location"], f"hush{uuid.uuid4().hex}"
            folders[token] = location.removeprefix("s3:/") + "/"
            keys = {"s3.access-key-id": "temporary", "s3.secret-access-key": "hush", "s3.session-token": token}
            body["storage-credentials"] = [{"prefix": location, "config": keys}]
            return Answer.of(body | {"config": {"s3.endpoint": remote.store.url}})
        return answer

    def guard(request):
        token = request.headers["X-Amz-Security-Token"]
        if token in folders and request.path.startswith(folders[token]):
            return forward_with_real_key(request)
        denied.append(token in folders)
        return Answer(400, f"<Error><Code>ExpiredToken</Code><Token-0>{token}</Token-0></Error>".encode())

    remote.rest.handle, remote.store.handle = vend, guard
    remote.drop_keys()
    remote.properties["s3.endpoint"] = remote.store.url
    send(range(20))
    running = frazil.start_job(sink=remote.sink())
    wait_for(remote, range(20))
    assert not denied
    folders.clear()
    send(range(20, 40))
    wait_for(remote, range(40))
    running.stop()
    assert denied and not any(denied)
    assert "trying again" not in running.log.read_text()
    assert_exactly_once(remote, range(40))

    remote.store.handle = lambda request: folders.clear() or guard(request)
    failure = frazil.call("table", "head", frazil.job(sink=remote.sink()), status=1).stderr
    assert "ExpiredToken" in failure and "hush" not in failure


@pytest.mark.parametrize(
    ("remote", "wrong", "status", "complaint"),
    [
        ("rest", {"type": "hive"}, 2, '"hive" is not one of the catalog types'),
        ("rest", {"type": "glue"}, 2, "https://glue.REGION.amazonaws.com/iceberg"),
        ("rest", {"s3.secret-access-key": "hush"}, 1, "403 Forbidden (SignatureDoesNotMatch)"),
        ("jdbc", {"jdbc.password": "hush"}, 1, "password authentication failed"),
    ],
    indirect=["remote"],
)
def test_a_wrong_setting_ends_the_job_and_says_why(frazil, send, remote, wrong, status, complaint):
    send(range(5))
    remote.properties |= wrong
    failure = frazil.call("run", frazil.job(sink=remote.sink()), status=status).stderr
    assert complaint in failure and "hush" not in failure
