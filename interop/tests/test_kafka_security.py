"""SASL and TLS on Kafka, with settings as people paste them."""

import json
import os

import pytest
from confluent_kafka.admin import AclBinding, AclOperation, AclPermissionType, ResourcePatternType, ResourceType

from support.broker import eventually
from support.events import assert_exactly_once, event
from support.kafka import PASSWORD, USER, config_flags
from support.security import Authority, openssl


@pytest.fixture
def brand():
    return "kafka"


@pytest.fixture
def sync(kafka, topic, frazil):
    """Gives all that was printed."""

    def sync(protocol, *flags, status=0, **options):
        url = f"kafka://{kafka.address(protocol)}/{topic}"
        done = frazil.call("sync", url, "--to", frazil.lake, "--table", "t", *flags, status=status, **options)
        assert PASSWORD not in done.stdout + done.stderr
        return done.stdout + done.stderr

    return sync


@pytest.mark.parametrize(
    ("protocol", "mechanism"),
    [("SASL_PLAINTEXT", "PLAIN"), ("SASL_SSL", "SCRAM-SHA-256"), ("SASL_SSL", "SCRAM-SHA-512"), ("SSL", "")],
)
def test_each_way_to_log_in(kafka, send, topic, sync, lake, protocol, mechanism):
    send(range(40))
    sync(protocol, *config_flags(kafka.login(protocol, mechanism)), "--subscription", topic)
    assert_exactly_once(lake, range(40))
    assert kafka.group_offsets(topic, topic) == [40]


def test_a_java_clients_settings_in_a_file_a_job_and_the_environment(kafka, send, sync, frazil, lake, tmp_path):
    module = "org.apache.kafka.common.security.scram.ScramLoginModule"
    jaas = f'{module} required username="{USER}" password="{PASSWORD}";'
    (tmp_path / "ca.pem").write_text(kafka.authority.certificate.read_text())
    settings = {
        "security.protocol": "SASL_SSL",
        "sasl.mechanism": "SCRAM-SHA-256",
        "sasl.jaas.config": jaas,
        "ssl.truststore.location": "ca.pem",
        "ssl.truststore.type": "PEM",
        "max.poll.records": "500",
    }
    lines = "".join(f"{name}={value}\r\n" for name, value in settings.items())
    (tmp_path / "client.properties").write_text(lines, "utf-16")
    send([event(0)])
    printed = sync("SASL_SSL", "--kafka-config-file", tmp_path / "client.properties")
    assert printed.count("ignoring") == 1 and "max.poll.records, ssl.truststore.type" in printed

    send([event(1)])
    frazil.run(f'bootstrap.servers = "{kafka.address("SASL_SSL")}", kafka.config = {json.dumps(settings)}')

    send([event(2)])
    variables = {"FRAZIL_KAFKA_CONFIG": lines.replace(jaas, "env:JAAS"), "JAAS": jaas}
    sync("SASL_SSL", env=os.environ | variables, cwd=tmp_path)
    assert lake.ids() == [0, 1, 2]
    assert not any(PASSWORD.encode() in path.read_bytes() for path in frazil.lake.rglob("*") if path.is_file())


def test_a_client_certificate_in_javas_key_store(kafka, send, sync, lake, tmp_path):
    login, store = kafka.login("SSL"), tmp_path / "client.p12"
    identity = ["-in", login.pop("ssl.certificate.location"), "-inkey", login.pop("ssl.key.location")]
    openssl("pkcs12", "-export", *identity, "-out", store, "-passout", f"pass:{PASSWORD}")
    send([event(0)])
    login["ssl.keystore.location"] = store
    assert "cannot make a client" in sync("SSL", *config_flags(login | {"ssl.keystore.password": "wrong"}), status=1)
    sync("SSL", *config_flags(login | {"ssl.keystore.password": PASSWORD}))
    assert lake.ids() == [0]


def test_wrong_credentials_and_certificates_stop_even_an_endless_job(kafka, send, sync, frazil, tmp_path):
    send([event(0)])
    foreign = str(Authority(tmp_path, "foreign").certificate)
    anonymous = {name: value for name, value in kafka.login("SSL").items() if "ssl.ca" in name or "protocol" in name}
    for protocol, settings, words in [
        ("SASL_SSL", kafka.login() | {"sasl.password": f"{PASSWORD}x"}, "invalid credentials"),
        ("SASL_SSL", kafka.login(mechanism="PLAIN") | {"sasl.username": "x"}, "Invalid username or password"),
        ("SASL_SSL", kafka.login() | {"ssl.ca.location": foreign}, "certificate verify failed"),
        ("SSL", anonymous, "certificate"),
        ("SASL_PLAINTEXT", {}, "security.protocol"),
        ("SASL_SSL", {}, "security.protocol"),
        ("PLAINTEXT", anonymous, "SSL"),
    ]:
        assert words in sync(protocol, *config_flags(settings), "--follow", status=1)
    assert not frazil.lake.exists()


@pytest.mark.parametrize("resource", ["TOPIC", "GROUP"])
def test_a_missing_permission_stops_the_job(kafka, send, topic, sync, resource):
    send([event(0)])
    allowed = (f"User:{USER}", "*", AclOperation.DESCRIBE, AclPermissionType.ALLOW)
    only_describe = AclBinding(ResourceType[resource], topic, ResourcePatternType.LITERAL, *allowed)
    kafka.admin.create_acls([only_describe])[only_describe].result()
    flags = [*config_flags(kafka.login()), "--follow", "--subscription", topic]
    assert f"{resource.title()} authorization failed" in sync("SASL_SSL", *flags, status=1)


def test_a_password_that_goes_wrong_stops_a_running_job_at_its_next_login(kafka, send, topic, frazil, tmp_path):
    send([event(0)])
    (tmp_path / "password").write_text(PASSWORD)
    settings = json.dumps(kafka.login() | {"sasl.password": "file:password"})
    running = frazil.start_job(f'bootstrap.servers = "{kafka.address("SASL_SSL")}", kafka.config = {settings}')
    eventually(lambda: frazil.show().get("rows"))
    with kafka.stopped():
        running.wait_for_log("trying again")
        (tmp_path / "password").write_text("wrong")
    assert "cannot log in" in running.wait(status=1)["error"]
