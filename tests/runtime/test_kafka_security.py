"""TLS and SASL, on one broker with a listener for each."""

from dataclasses import replace

import pytest
from quorumbus.bus.kafka import KafkaBus
from quorumbus.bus.settings import KafkaSettings
from quorumbus.errors import ServerError
from quorumbus.runtime.backend import Backend, embedded

from rig import Kafka
from tests.runtime.bench import ONE_CALL, Bench, app_of, done
from tests.runtime.certificates import self_signed

SECURITY = "org.apache.kafka.common.security"


@pytest.fixture(scope="module")
def logins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secure")
    certificate, key = self_signed(folder)
    (store := folder / "store.pem").write_text(key.read_text() + certificate.read_text())
    plain = f'{SECURITY}.plain.PlainLoginModule required user_u1="secret";'
    scram = f"{SECURITY}.scram.ScramLoginModule required;"
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": store,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": certificate,
        "listener.name.mutual.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
    }
    for name in ("secure", "open"):
        for mechanism, module in [("plain", plain), ("scram-sha-256", scram), ("scram-sha-512", scram)]:
            properties[f"listener.name.{name}.{mechanism}.sasl.jaas.config"] = module
    users = [f"--add-scram=SCRAM-SHA-{bits}=[name=u1,password=secret]" for bits in (256, 512)]
    listeners = {"MUTUAL": "SSL", "SECURE": "SASL_SSL", "OPEN": "SASL_PLAINTEXT"}
    with Kafka(
        folder, heap_mb=256, listeners=listeners, properties=properties, format_options=users
    ) as broker:
        at, trust = broker.addresses, str(certificate)
        yield {
            "mutual": KafkaSettings(at["MUTUAL"], "SSL", ca_file=trust, cert_file=trust, key_file=str(key)),
            "plain": KafkaSettings(at["SECURE"], "SASL_SSL", "PLAIN", "u1", "secret", trust),
            "scram-512": KafkaSettings(at["SECURE"], "SASL_SSL", "SCRAM-SHA-512", "u1", "secret", trust),
            "scram-256": KafkaSettings(at["OPEN"], "SASL_PLAINTEXT", "SCRAM-SHA-256", "u1", "secret"),
        }


@pytest.mark.parametrize("login", ["mutual", "plain", "scram-512", "scram-256"])
async def test_a_case_runs(logins, login, prefix):
    bench = Bench(Backend(await KafkaBus.connect(logins[login]), embedded().redis, prefix))
    try:
        async with bench.running(app_of(ONE_CALL, work=done)):
            await bench.publish("K")
            await bench.reaches(K="COMPLETED")
    finally:
        await bench.bus.close()


@pytest.mark.parametrize(
    ("login", "mistake"),
    [
        ("plain", {"password": "mistyped"}),
        ("scram-512", {"password": "mistyped"}),
        ("plain", {"ca_file": None}),
        ("mutual", {"cert_file": None, "key_file": None}),
    ],
)
async def test_a_wrong_login_is_refused_in_one_line(logins, login, mistake):
    with pytest.raises(
        ServerError, match=r"cannot reach Kafka .*check the protocol and credentials"
    ) as refusal:
        await KafkaBus.connect(replace(logins[login], **mistake))
    assert "mistyped" not in str(refusal.value)
