"""The compose file as Docker Compose reads it, and its services as local processes."""

import collections
import json
import re
import subprocess

import pytest
import redis
from deployed import IMAGE_ENV, IMAGE_WORKDIR, ROOT
from visitor import assert_wants_a_login, first_case_to_end, publish, users_file

from rig import Kafka, Process, free_port, http_get, program
from rig.redis import STARTED

ADDRESS = re.compile(r"(?:(?<=//)|kafka|redis|localhost|0\.0\.0\.0|127\.0\.0\.1):(\d+)")


@pytest.fixture(scope="module")
def services():
    command = [program("docker-compose", "Docker Compose"), "config", "--format=json"]
    result = subprocess.run(command, cwd=ROOT / "compose", capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)["services"]


@pytest.fixture(scope="module")
def on_loopback(services):
    """The services, with each address moved to a free loopback port."""
    ports = collections.defaultdict(free_port)
    return json.loads(ADDRESS.sub(lambda found: f"127.0.0.1:{ports[found[1]]}", json.dumps(services)))


@pytest.fixture(scope="module")
def broker(on_loopback, tmp_path_factory):
    """Gives the address that clients on the host are to use."""
    variables = on_loopback["kafka"]["environment"]
    # The image's own rule for turning variables into properties.
    properties = {name.removeprefix("KAFKA_").lower().replace("_", "."): v for name, v in variables.items()}
    del properties["log.dirs"]
    with Kafka(tmp_path_factory.mktemp("kafka"), properties=properties):
        yield re.search(r"HOST://([\d.:]+)", properties["advertised.listeners"])[1]


@pytest.fixture
def redis_server(on_loopback, tmp_path):
    program("redis-server", "Redis")
    url = on_loopback["worker"]["environment"]["QUORUMBUS_REDIS"]
    command = [*on_loopback["redis"]["command"], "--bind", "127.0.0.1", "--port", url.rpartition(":")[2]]
    server = Process(command, tmp_path / "redis.log", cwd=tmp_path, ready=lambda: STARTED in server.log)
    with server:
        yield url


def container(service, log_file):
    env = {**IMAGE_ENV, **service["environment"]}
    return Process(["quorumbus", *service["command"]], log_file, env=env, cwd=IMAGE_WORKDIR)


def test_ports_are_published_on_loopback_only(services):
    assert set(services) == {"kafka", "redis", "worker", "console"}
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {
        "127.0.0.1"
    }


def test_the_servers_keep_their_data_on_volumes(services):
    assert services["kafka"]["volumes"][0]["target"] == services["kafka"]["environment"]["KAFKA_LOG_DIRS"]
    assert services["redis"]["volumes"][0]["target"] == "/data"


def test_redis_is_durable(redis_server):
    with redis.from_url(redis_server, decode_responses=True) as client:
        settings = client.config_get("appendonly", "appendfsync", "maxmemory-policy")
    assert settings == {"appendonly": "yes", "appendfsync": "always", "maxmemory-policy": "noeviction"}


def test_the_stack_runs_the_example(on_loopback, broker, redis_server, tmp_path):
    worker = container(on_loopback["worker"], tmp_path / "worker.log")
    _, *healthcheck = on_loopback["worker"]["healthcheck"]["test"]
    worker.ready = lambda: subprocess.run(healthcheck, env=worker.env, capture_output=True).returncode == 0

    port, users = free_port(), tmp_path / "users"
    users.write_text(users_file())
    console = container(on_loopback["console"], tmp_path / "console.log")
    console.command += ["--host", "127.0.0.1", "--port", str(port)]  # the last of a repeated option counts
    assert console.env["QUORUMBUS_USERS_FILE"] == on_loopback["console"]["secrets"][0]["target"]
    console.env["QUORUMBUS_USERS_FILE"] = str(users)
    console.ready = lambda: http_get(f"127.0.0.1:{port}", "/")[0] != 0

    with worker, console:
        events = [json.loads(line) for line in (IMAGE_WORKDIR / "events.jsonl").read_text().splitlines()]
        first_trade = [json.dumps(event) for event in events if event["subject"] == events[0]["subject"]]
        publish(broker, "quorumbus", first_trade)
        assert first_case_to_end(broker, "quorumbus") == ("trade-settlement", "COMPLETED")
        assert_wants_a_login(f"127.0.0.1:{port}")
