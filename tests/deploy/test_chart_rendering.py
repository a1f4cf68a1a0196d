import pytest
from deployed import EVERY_OPTION, environment, find, helm, pod_of, render

SECRETS = {"login": {"username": "u1", "password": "p1"}, "redis": {"password": "p2"}}


def worker_env(values):
    return environment(pod_of(render(values), "worker")["containers"][0], SECRETS)


@pytest.mark.parametrize("values", [{}, EVERY_OPTION], ids=["defaults", "every option"])
def test_helm_lint_passes(values):
    result = helm("lint", "--strict", values=values)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"replicas": 3}, "replicas"),
        ({"kafka": {"startFrom": "oldest"}}, "startFrom"),
        ({"definitions": {"notes.txt": "a"}}, "notes.txt"),
        ({"redis": {"url": "redis://:s3cret@redis:6379"}}, "redis.password.secretName"),
        ({"kafka": {"sasl": {"secretName": "login"}}}, "both mechanism and secretName"),
        ({"kafka": {"tls": {"secretName": "tls", "caKey": "ca.crt"}}}, "kafka.tls.enabled"),
        ({"kafka": {"tls": {"enabled": True, "caKey": "ca.crt"}}}, "kafka.tls.secretName"),
        ({"kafka": {"tls": {"enabled": True, "secretName": "tls", "certKey": "c"}}}, "keyKey"),
        ({"console": {"enabled": True}}, "quorumbus passwd"),
        ({"keda": {"enabled": True, "minReplicas": 0}}, "minReplicas"),
        ({"keda": {"enabled": True}, "partitions": 1}, "minReplicas"),
    ],
)
def test_bad_values_are_refused_with_their_cause(values, cause):
    result = helm("template", "quorumbus", values=values)
    assert result.returncode != 0
    assert cause in result.stderr
    assert "s3cret" not in result.stderr


def test_every_value_reaches_the_worker():
    assert worker_env(EVERY_OPTION) == {
        "A": "1",
        "QUORUMBUS_DEFINITIONS": "/etc/quorumbus/definitions",
        "QUORUMBUS_DRAIN_TIMEOUT": "2s",
        "QUORUMBUS_HTTP": "0.0.0.0:9464",
        "QUORUMBUS_KAFKA": "kafka:9092",
        "QUORUMBUS_KAFKA_CA_FILE": "/etc/quorumbus/kafka/ca.crt",
        "QUORUMBUS_KAFKA_CERT_FILE": "/etc/quorumbus/kafka/c.crt",
        "QUORUMBUS_KAFKA_KEY_FILE": "/etc/quorumbus/kafka/c.key",
        "QUORUMBUS_KAFKA_PASSWORD": "p1",
        "QUORUMBUS_KAFKA_SASL_MECHANISM": "SCRAM-SHA-512",
        "QUORUMBUS_KAFKA_SECURITY_PROTOCOL": "SASL_SSL",
        "QUORUMBUS_KAFKA_USERNAME": "u1",
        "QUORUMBUS_LOG_FORMAT": "json",
        "QUORUMBUS_PARTITIONS": "8",
        "QUORUMBUS_PREFIX": "trades",
        "QUORUMBUS_REDIS": "redis://quorumbus-redis:6379",
        "QUORUMBUS_REDIS_PASSWORD": "p2",
        "QUORUMBUS_REPLICATION_FACTOR": "3",
        "QUORUMBUS_START_FROM": "latest",
        "QUORUMBUS_TOPICS": "trades,instructions",
    }


def test_a_redis_url_stays_as_written_and_replaces_the_bundled_redis():
    values = {"redis": {"url": "redis+sentinel://a:26379,b:26379/$(QUORUMBUS_PREFIX)"}}
    assert worker_env(values)["QUORUMBUS_REDIS"] == values["redis"]["url"]
    assert "StatefulSet" not in {manifest["kind"] for manifest in render(values)}


def test_service_links_cannot_shadow_settings():
    manifests = render(EVERY_OPTION)
    assert pod_of(manifests, "worker")["enableServiceLinks"] is False
    assert pod_of(manifests, "console")["enableServiceLinks"] is False


def test_definitions_arrive_unchanged():
    files = {"a.yaml": "\ufeffname: a\r\n", "b.json": '{"a": "{{ .x }}"}', "c.yaml": "---\n  a: ${b}\nc: é\n"}
    assert find(render({"definitions": files}), "ConfigMap", "definitions")["data"] == files


def test_only_a_changed_definition_rolls_the_workers():
    def pod_template(text):
        return find(render({"definitions": {"a.yaml": text}}), "Deployment", "worker")["spec"]["template"]

    assert pod_template("name: a") == pod_template("name: a") != pod_template("name: b")


def test_a_worker_may_drain_before_it_is_killed():
    assert pod_of(render({"worker": {"drainSeconds": 90}}), "worker")["terminationGracePeriodSeconds"] > 90


def test_keda_scales_the_workers_on_the_lag_of_both_groups():
    manifests = render(EVERY_OPTION)
    deployment = find(manifests, "Deployment", "worker")
    scaler = find(manifests, "ScaledObject", "worker")["spec"]
    login = find(manifests, "TriggerAuthentication", "worker")
    assert "replicas" not in deployment["spec"]
    assert scaler["scaleTargetRef"]["name"] == deployment["metadata"]["name"]
    assert (scaler["minReplicaCount"], scaler["maxReplicaCount"]) == (2, 8)
    assert [t["metadata"]["consumerGroup"] for t in scaler["triggers"]] == [
        "trades.workers",
        "trades.routers",
    ]
    for trigger in scaler["triggers"]:
        assert trigger["authenticationRef"]["name"] == login["metadata"]["name"]
        expected = {"lagThreshold": "2000000", "sasl": "scram_sha512", "tls": "enable"}
        assert expected.items() <= trigger["metadata"].items()
    parameters = {reference["parameter"] for reference in login["spec"]["secretTargetRef"]}
    assert parameters == {"username", "password", "ca", "cert", "key"}


def test_the_service_monitor_finds_only_the_workers():
    manifests = render(EVERY_OPTION)
    monitor = find(manifests, "ServiceMonitor", "worker")
    wanted = monitor["spec"]["selector"]["matchLabels"].items()
    (service,) = (
        m for m in manifests if m["kind"] == "Service" and wanted <= m["metadata"]["labels"].items()
    )
    assert service["metadata"]["name"] == "quorumbus-worker"
    assert monitor["spec"]["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]
    assert monitor["metadata"]["labels"]["release"] == "prometheus"
