"""The rendered chart against a real kube-apiserver, in a namespace with restricted Pod Security."""

import os
import secrets
import subprocess

import pytest
import yaml
from deployed import EVERY_OPTION, pod_of, render

from rig import Process, free_port, program

CUSTOM_KINDS = {"ScaledObject", "TriggerAuthentication", "ServiceMonitor"}  # their operators are not here


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kubernetes")
    port, token, key = free_port(), secrets.token_hex(), folder / "accounts.key"
    clients, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    etcd = [
        program("etcd", "etcd"),
        f"--data-dir={folder}/etcd",
        f"--listen-client-urls={clients}",
        f"--advertise-client-urls={clients}",
        f"--listen-peer-urls={peers}",
        f"--initial-advertise-peer-urls={peers}",
        f"--initial-cluster=default={peers}",
    ]
    apiserver = [
        program("kube-apiserver", "conda-forge's kubernetes-server"),
        f"--etcd-servers={clients}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        f"--secure-port={port}",
        f"--cert-dir={folder}",
        f"--token-auth-file={folder}/tokens",
        f"--service-account-key-file={key}",
        f"--service-account-signing-key-file={key}",
        f"--service-account-issuer=https://127.0.0.1:{port}",
        "--service-cluster-ip-range=10.96.0.0/24",
        "--endpoint-reconciler-type=none",
        "--disable-admission-plugins=ServiceAccount",  # no controller runs to make the accounts
    ]
    client = [
        program("kubectl", "kubectl"),
        f"--kubeconfig={os.devnull}",
        f"--cache-dir={folder}/cache",
        f"--server=https://127.0.0.1:{port}",
        f"--certificate-authority={folder}/apiserver.crt",
        f"--token={token}",
    ]
    (folder / "tokens").write_text(f"{token},admin,1,system:masters\n")
    subprocess.run([program("openssl", "OpenSSL"), "genrsa", "-out", key], check=True, capture_output=True)

    def run(*args, manifests=()):
        return subprocess.run(
            [*client, *args], input=yaml.dump_all(manifests), capture_output=True, text=True
        )

    def ready():
        return run("get", "--raw=/readyz").returncode == 0

    with Process(etcd, folder / "etcd.log"), Process(apiserver, folder / "apiserver.log", ready=ready):
        labels = (f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn"))
        run("label", "namespace", "default", *labels).check_returncode()
        yield run


def dry_run(kubectl, manifests):
    strictly = ("--dry-run=server", "--validate=strict", "--warnings-as-errors")
    return kubectl("create", *strictly, "--filename=-", manifests=manifests)


def bare_pod(spec):
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "bare"}, "spec": spec}


@pytest.mark.parametrize(
    ("values", "release"),
    [({}, "quorumbus"), (EVERY_OPTION, "trades"), (EVERY_OPTION, "x" * 53)],
    ids=["defaults", "every option", "longest release name"],
)
def test_the_api_server_accepts_the_chart(kubectl, values, release):
    manifests = [manifest for manifest in render(values, release) if manifest["kind"] not in CUSTOM_KINDS]
    result = dry_run(kubectl, manifests)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("created (server dry run)") == len(manifests)


@pytest.mark.parametrize("component", ["worker", "console"])
def test_a_pod_is_admitted_only_thanks_to_its_security_context(kubectl, component):
    spec = pod_of(render(EVERY_OPTION), component)
    admitted = dry_run(kubectl, [bare_pod(spec)])
    assert admitted.returncode == 0, admitted.stderr
    del spec["securityContext"]
    assert 'violates PodSecurity "restricted' in dry_run(kubectl, [bare_pod(spec)]).stderr
