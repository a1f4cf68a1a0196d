"""Each form of Redis, as a real server. Kafka is the bus in memory."""

import asyncio
import socket
import subprocess
from contextlib import ExitStack, asynccontextmanager

import pytest
from quorumbus.bus.memory import MemoryBus
from quorumbus.errors import ServerError, SetupError
from quorumbus.runtime.backend import Backend
from quorumbus.store.connection import connect
from quorumbus.store.fitness import require_durable
from quorumbus.store.queries import Queries
from redis import Redis as Client

from rig import Process, Redis, free_port, program, wait_until
from tests.runtime.bench import APPROVAL, Bench, app_of, until
from tests.runtime.certificates import self_signed


@asynccontextmanager
async def working(url, password=None):
    client = await connect(url, password)
    try:
        await require_durable(client)
        bench = Bench(Backend(MemoryBus(), client), partitions=4)
        async with bench.running(app_of(APPROVAL.replace("10s", "1h"))) as bench.live:
            yield bench
    finally:
        await client.aclose()


async def open_cases(bench):
    keys = [f"K{number}" for number in range(12)]
    for key in keys:
        await bench.publish(key)
    await bench.reaches(**dict.fromkeys(keys, "RUNNING"))
    return keys


async def approve(bench, keys):
    for key in keys:
        await bench.vote(key, "u1")
        await bench.vote(key, "u2")
    await bench.reaches(**dict.fromkeys(keys, "COMPLETED"))
    assert len(await bench.histories()) == len(keys)


async def test_valkey_through_a_kill(tmp_path):
    with Redis(tmp_path, binary="valkey-server") as server:
        async with working(server.url) as bench:
            keys = await open_cases(bench)
            server.restart()
            await approve(bench, keys)


async def test_tls_and_passwords(tmp_path):
    certificate, key = self_signed(tmp_path)
    port = free_port()
    tls = ["--tls-port", port, "--tls-cert-file", certificate, "--tls-key-file", key]
    users = ["--requirepass", "s3/cr@t", "--user", "app", "on", ">other", "~*", "+@all", "-config"]
    with Redis(tmp_path, args=[*tls, "--tls-ca-cert-file", certificate, *users]):
        options = f"ssl_ca_certs={certificate}&ssl_certfile={certificate}&ssl_keyfile={key}"
        address = f"127.0.0.1:{port}?{options}"
        async with working(f"rediss://app:other@{address}") as bench:
            await approve(bench, await open_cases(bench))
        for url, password in [(f"rediss://:s3%2Fcr%40t@{address}", None), (f"rediss://{address}", "s3/cr@t")]:
            await (await connect(url, password)).aclose()
        with pytest.raises(ServerError, match="refused the user name or password") as refusal:
            await connect(f"rediss://:mistyped@{address}")
        assert "mistyped" not in str(refusal.value)
        with pytest.raises(ServerError, match="certificate verify failed"):
            await connect(f"rediss://127.0.0.1:{port}", "s3/cr@t")


async def test_a_redis_that_may_evict_is_refused_and_one_that_may_lose_writes_is_warned_of(tmp_path, caplog):
    with Redis(tmp_path, args=["--appendfsync", "everysec"]) as server:
        client = await connect(server.url)
        await require_durable(client)
        assert "appendfsync always" in caplog.text
        await client.config_set("maxmemory-policy", "volatile-lru")
        with pytest.raises(ServerError, match=r"may evict keys .*volatile-lru"):
            await require_durable(client)
        await client.aclose()


async def test_a_full_redis_stops_the_work_and_loses_none(tmp_path):
    with Redis(tmp_path) as server:
        async with working(server.url) as bench:
            keys = await open_cases(bench)
            await bench.redis.config_set("maxmemory", 1)
            approving = asyncio.create_task(approve(bench, keys))
            await until(lambda: "maxmemory" in str(bench.live.services.outages.current.values()))
            await bench.redis.config_set("maxmemory", 0)
            await approving


def only_tls(folder):
    """Settings for servers that speak nothing else, and a client's options for them."""
    certificate, key = self_signed(folder)
    files = ["--tls-cert-file", certificate, "--tls-key-file", key, "--tls-ca-cert-file", certificate]
    rest = ["--port", 0, "--tls-auth-clients", "no", "--tls-replication", "yes"]
    return [*files, *rest], f"ssl_ca_certs={certificate}"


def secure_redis(folder, *args):
    passwords = ["--requirepass", "secret", "--masterauth", "secret"]
    return Redis(folder, port=(port := free_port()), args=["--tls-port", port, *passwords, *args])


async def test_cluster(tmp_path):
    tls, trust = only_tls(tmp_path)
    with ExitStack() as stack:
        args = [*tls, "--tls-cluster", "yes", "--cluster-enabled", "yes", "--cluster-port"]
        nodes = [stack.enter_context(secure_redis(tmp_path, *args, free_port())) for _ in range(3)]
        addresses = [node.address for node in nodes]
        login = [program("redis-cli", "redis-tools"), "--tls", "--cacert", tls[1], "-a", "secret"]
        subprocess.run([*login, "--cluster", "create", *addresses, "--cluster-yes"], check=True)
        clients = [stack.enter_context(Client.from_url(f"rediss://:secret@{a}?{trust}")) for a in addresses]
        wait_until(lambda: all(c.cluster("info")["cluster_state"] == "ok" for c in clients), "the cluster")
        async with working(f"rediss+cluster://{','.join(addresses[:2])}?{trust}", "secret") as bench:
            keys = await open_cases(bench)
            assert all(client.dbsize() for client in clients)
            nodes[1].restart()  # which also forgets the scripts
            await approve(bench, keys)
            found = await Queries(bench.redis, bench.backend.prefix).case("approval", "K3")
            assert found.case.header.state == "COMPLETED"


async def test_sentinel_through_a_failover(tmp_path):
    (tls, trust), port = only_tls(tmp_path), free_port()
    with ExitStack() as stack:
        master = stack.enter_context(secure_redis(tmp_path, *tls, "--repl-diskless-sync-delay", 0))
        replica = stack.enter_context(secure_redis(tmp_path, *tls, "--replicaof", "127.0.0.1", master.port))
        wait_until(lambda: "Finished with success" in replica.log, "the replica")
        (config := tmp_path / "sentinel.conf").write_text(
            f"bind 127.0.0.1\nrequirepass guard\nsentinel monitor main 127.0.0.1 {master.port} 1\n"
            "sentinel auth-pass main secret\nsentinel down-after-milliseconds main 1500\n"
            "sentinel failover-timeout main 2000\n"
        )
        command = [replica.command[0], config, "--sentinel", *tls, "--tls-port", port]
        sentinel = Process(command, tmp_path / "sentinel.log", ready=lambda: "+slave" in sentinel.log)
        stack.enter_context(sentinel)
        stack.enter_context(silent := socket.socket()).bind(("127.0.0.1", 0))  # a sentinel that is down
        sentinels = f"127.0.0.1:{silent.getsockname()[1]},127.0.0.1:{port}"
        url = f"rediss+sentinel://:secret@{sentinels}/%s?sentinel_password=guard&{trust}"
        with pytest.raises(ServerError, match="no master was found"):
            await connect(url % "other")
        async with working(url % "main") as bench:
            keys = await open_cases(bench)
            await asyncio.sleep(0.5)  # for the commit that trims the outbox
            await bench.redis.pipeline(transaction=False).set("mark", 1).wait(1, 10_000).execute()
            master.kill()
            await approve(bench, keys)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("127.0.0.1:6379", "must start with"),
        ("redis://:pass/word@127.0.0.1", "percent-encode"),
        ("redis+sentinel://127.0.0.1:1", "the master's name"),
    ],
)
async def test_a_bad_url_is_refused_by_its_cause(url, cause):
    with pytest.raises(SetupError, match=cause) as refusal:
        await connect(url)
    assert "pass/word" not in str(refusal.value)
