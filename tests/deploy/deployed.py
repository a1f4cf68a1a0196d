"""Renders the chart, and runs its containers as local processes the way a kubelet would."""

import os
import re
import subprocess
import sys
from pathlib import Path

import yaml

from rig import Process, program

ROOT = Path(__file__).parents[2]
CHART = ROOT / "charts/quorumbus"
IMAGE_WORKDIR = ROOT / "examples/trade-settlement"
# All that a container inherits; no variable of the test's own reaches it.
IMAGE_ENV = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

EVERY_OPTION = {
    "definitions": {"a.yaml": "bindings: []\n"},
    "prefix": "trades",
    "image": {"pullSecrets": ["registry"]},
    "kafka": {
        "topics": ["trades", "instructions"],
        "startFrom": "latest",
        "replicationFactor": 3,
        "tls": {
            "enabled": True,
            "secretName": "tls",
            "caKey": "ca.crt",
            "certKey": "c.crt",
            "keyKey": "c.key",
        },
        "sasl": {"mechanism": "SCRAM-SHA-512", "secretName": "login"},
    },
    "redis": {"password": {"secretName": "redis"}, "bundled": {"storageClassName": "ssd"}},
    "worker": {"env": [{"name": "A", "value": "1"}], "envFrom": [{"secretRef": {"name": "app"}}]},
    "console": {"enabled": True, "users": {"secretName": "users"}},
    "disruptionBudget": {"maxUnavailable": "25%"},
    "serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}},
    "keda": {"enabled": True, "lagThreshold": 2_000_000},
    "serviceAccountName": "app",
    "podAnnotations": {"team": "settlement"},
    "nodeSelector": {"pool": "apps"},
    "tolerations": [{"key": "apps", "operator": "Exists"}],
    "extraVolumes": [{"name": "scratch", "emptyDir": {}}],
    "extraVolumeMounts": [{"name": "scratch", "mountPath": "/scratch"}],
}


def helm(*args, values):
    return subprocess.run(
        [program("helm", "Helm"), *args, CHART, "--values", "-"],
        input=yaml.safe_dump(values),
        env={**os.environ, "KUBECONFIG": os.devnull},
        capture_output=True,
        text=True,
    )


def render(values, release="quorumbus"):
    result = helm("template", release, values=values)
    assert result.returncode == 0, result.stderr
    return [manifest for manifest in yaml.safe_load_all(result.stdout) if manifest]


def find(manifests, kind, component):
    (manifest,) = (m for m in manifests if m["kind"] == kind and m["metadata"]["name"].endswith(component))
    return manifest


def pod_of(manifests, component):
    workload = find(manifests, "StatefulSet" if component == "redis" else "Deployment", component)
    return workload["spec"]["template"]["spec"]


def expand(text, env):
    return re.sub(r"\$\$|\$\((\w+)\)", lambda found: env.get(found[1], found[0]) if found[1] else "$", text)


def environment(container, secrets):
    env = {}
    for variable in container.get("env", []):
        if "value" in variable:
            env[variable["name"]] = expand(variable["value"], env)
        else:
            reference = variable["valueFrom"]["secretKeyRef"]
            env[variable["name"]] = secrets[reference["name"]][reference["key"]]
    return env


def project(files, mount):
    """A kubelet keeps the files in a hidden folder, and links to them through `..data`."""
    version = mount / "..2027_01_04_09_00_00.1"
    version.mkdir(parents=True)
    (mount / "..data").symlink_to(version.name)
    for name, text in files.items():
        (version / name).write_text(text)
        (mount / name).symlink_to(f"..data/{name}")


def pod_process(manifests, component, folder, secrets, extra_args=()):
    """The chart must have been rendered with `mountRoot` inside `folder`."""
    pod = pod_of(manifests, component)
    (container,) = pod["containers"]
    mounts = {mount["name"]: Path(mount["mountPath"]) for mount in container["volumeMounts"]}
    for volume in pod.get("volumes", []):
        if "emptyDir" in volume:
            continue
        assert mounts[volume["name"]].is_relative_to(folder)
        if "secret" in volume:
            files = secrets[volume["secret"]["secretName"]]
        else:
            files = find(manifests, "ConfigMap", volume["configMap"]["name"])["data"]
        project(files, mounts[volume["name"]])
    env = environment(container, secrets)
    command = [expand(word, env) for word in container["command"] + container["args"]]
    cwd = folder if component == "redis" else IMAGE_WORKDIR
    return Process([*command, *extra_args], folder / f"{component}.log", env={**IMAGE_ENV, **env}, cwd=cwd)
