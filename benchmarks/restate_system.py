"""A Restate server and one Python service process."""

import asyncio
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from pathlib import Path

from benchmarks.harness import Running
from benchmarks.isolation import require_private_network
from benchmarks.poster import Poster
from benchmarks.workload import INSTRUCTION, LEDGER, LEDGER_VARIABLE, TRADE
from rig import Process, cache_folder, free_port, http_get, program

SERVER_VERSION, SDK_VERSION = "1.8.1", "1.5.5"
ROOT = Path(__file__).parents[1]


def install() -> Path:
    """The folder that holds Restate's server and SDK, apart from the project's own environment."""

    def fetch(folder: Path) -> None:
        npm = [
            program("npm", "Node.js"),
            "install",
            "--silent",
            "--ignore-scripts",
            "--no-audit",
            "--no-fund",
        ]
        subprocess.run(
            [*npm, f"--prefix={folder}", f"@restatedev/restate-server@{SERVER_VERSION}"], check=True
        )
        pip = [sys.executable, "-m", "pip", "install", "--quiet", f"--constraint={ROOT}/constraints.txt"]
        subprocess.run([*pip, f"--target={folder}/python", f"restate-sdk[serve]=={SDK_VERSION}"], check=True)

    return cache_folder(f"restate-{SERVER_VERSION}-{SDK_VERSION}-{sys.implementation.cache_tag}", fetch)


@asynccontextmanager
async def start(folder: Path) -> AsyncIterator[Running]:
    require_private_network()
    installed = install()
    (binary,) = installed.glob("node_modules/@restatedev/restate-server-*/bin/restate-server")
    node_port, admin_port, ingress_port, service_port = (free_port() for _ in range(4))
    addresses = {
        "RESTATE_BIND_ADDRESS": f"127.0.0.1:{node_port}",
        "RESTATE_ADMIN__BIND_ADDRESS": f"127.0.0.1:{admin_port}",
        "RESTATE_INGRESS__BIND_ADDRESS": f"127.0.0.1:{ingress_port}",
    }
    server = Process(
        [binary, "--no-logo", "--config-file", Path(__file__).with_name("restate.toml")],
        folder / "restate.log",
        env={**addresses, "HOME": str(folder), "AWS_EC2_METADATA_DISABLED": "true"},
        cwd=folder,
        ready=lambda: (
            http_get(f"127.0.0.1:{admin_port}", "/health")[0] == 200
            and http_get(f"127.0.0.1:{ingress_port}", "/restate/health")[0] == 200
        ),
    )
    service = Process(
        [sys.executable, "-m", "benchmarks.restate_service", service_port],
        folder / "service.log",
        env={"PYTHONPATH": str(installed / "python"), LEDGER_VARIABLE: str(folder / LEDGER)},
        cwd=ROOT,
        ready=lambda: http_get(f"127.0.0.1:{service_port}", "/health")[0] == 200,
    )
    with service, server, closing(Poster(admin_port)) as admin, closing(Poster(ingress_port)) as ingress:
        await admin.post("/deployments", {"uri": f"http://127.0.0.1:{service_port}"})

        async def settle(key: str) -> None:
            # The first call is answered when the workflow has ended; the second at once.
            await asyncio.gather(
                ingress.post(f"/Trade/{key}/execute", TRADE),
                ingress.post(f"/Trade/{key}/instruct/send", INSTRUCTION),
            )

        yield Running(settle, {"worker": service.pid, "server": server.pid}, may_repeat=True)
