"""The chart's containers, run with exactly the command, environment and files that it renders."""

import json
import subprocess

import pytest
import redis
from deployed import pod_of, pod_process, render
from visitor import assert_wants_a_login, first_case_to_end, publish, users_file

from rig import free_port, http_get, program
from rig.redis import STARTED

# Not among the example's own definitions, and it needs no handler.
MOUNTED = """
name: mounted
spec:
  bindings:
    - {name: heard, on: {cloudEvent: ping}}
"""
PING = {"specversion": "1.0", "id": "1", "source": "/test", "type": "ping", "subject": "K"}
SECRETS = {"redis": {"password": "p@ss $(word)/#1"}}


@pytest.fixture
def bundled_redis(tmp_path):
    """The chart's Redis, moved to loopback and a scratch folder. Gives its port."""
    program("redis-server", "Redis")
    port = free_port()
    manifests = render({"redis": {"password": {"secretName": "redis"}}})
    moved = ["--bind", "127.0.0.1", "--port", port]
    server = pod_process(manifests, "redis", tmp_path, SECRETS, moved)
    server.command[server.command.index("/data")] = str(tmp_path)
    server.ready = lambda: STARTED in server.log
    with server:
        client, *args = pod_of(manifests, "redis")["containers"][0]["readinessProbe"]["exec"]["command"]
        subprocess.run([client, "-p", str(port), *args], env=server.env, check=True)
        yield port


@pytest.fixture
def values(kafka, bundled_redis, prefix, tmp_path):
    return {
        "prefix": prefix,
        "kafka": {"brokers": kafka},
        "redis": {"url": f"redis://127.0.0.1:{bundled_redis}", "password": {"secretName": "redis"}},
        "bindAddress": "127.0.0.1",
        "mountRoot": str(tmp_path / "etc"),
        "worker": {"port": free_port()},
        "console": {"enabled": True, "port": free_port(), "users": {"secretName": "users"}},
    }


def worker_pod(manifests, folder):
    """Ready once every probe in the manifest passes."""
    (container,) = pod_of(manifests, "worker")["containers"]
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    probes = [container[f"{kind}Probe"]["httpGet"] for kind in ("startup", "liveness", "readiness")]
    worker = pod_process(manifests, "worker", folder, SECRETS)
    worker.ready = lambda: all(http_get(f"127.0.0.1:{ports[p['port']]}", p["path"])[0] == 200 for p in probes)
    return worker


def test_the_bundled_redis_is_durable_and_wants_its_password(bundled_redis):
    with redis.Redis("127.0.0.1", bundled_redis, decode_responses=True, **SECRETS["redis"]) as client:
        settings = client.config_get("appendonly", "appendfsync", "maxmemory-policy")
    assert settings == {"appendonly": "yes", "appendfsync": "always", "maxmemory-policy": "noeviction"}
    with pytest.raises(redis.AuthenticationError):
        redis.from_url(f"redis://127.0.0.1:{bundled_redis}").ping()


def test_a_worker_passes_its_probes_runs_the_mounted_definitions_and_drains(values, tmp_path):
    manifests = render({**values, "definitions": {"mounted.yaml": MOUNTED}})
    with worker_pod(manifests, tmp_path) as worker:
        status, metrics = http_get(f"127.0.0.1:{values['worker']['port']}", "/metrics")
        assert status == 200
        assert "quorumbus_" in metrics
        publish(values["kafka"]["brokers"], values["prefix"], [json.dumps(PING)])
        assert first_case_to_end(values["kafka"]["brokers"], values["prefix"]) == ("mounted", "COMPLETED")
        assert worker.stop() == 0
    lines = worker.log.splitlines()
    assert lines
    assert all(isinstance(json.loads(line), dict) for line in lines)
    assert SECRETS["redis"]["password"] not in worker.log


def test_the_console_lets_in_only_the_users_of_its_secret(values, tmp_path):
    manifests = render(values)
    address = f"127.0.0.1:{values['console']['port']}"
    console = pod_process(manifests, "console", tmp_path, {**SECRETS, "users": {"users": users_file()}})
    console.ready = lambda: http_get(address, "/")[0] != 0
    with worker_pod(manifests, tmp_path), console:
        assert_wants_a_login(address)
