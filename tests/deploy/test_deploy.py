"""The Dockerfile and the Kubernetes manifests, against the program and against Kubernetes' own API server."""

import json
import re
import secrets
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from support.answers import prompt
from support.etcd import Etcd
from support.names import Names
from support.servers import Launcher, eventually, free_port
from support.tiny_models import write_tiny_model

DEPLOY = Path(__file__).parents[2] / "deploy"
PROBES = ("startupProbe", "readinessProbe", "livenessProbe")


def objects(kind):
    documents = [d for file in DEPLOY.glob("kubernetes/base/*.yaml") for d in yaml.safe_load_all(file.read_text())]
    found = [item for document in documents for item in document.get("items", [document])]
    return {item["metadata"]["name"]: item for item in found if item["kind"] == kind}


def container_of(deployment):
    [container] = deployment["spec"]["template"]["spec"]["containers"]
    return container


def labels_of(deployment):
    return deployment["spec"]["template"]["metadata"]["labels"]


@pytest.fixture
def launch(tmp_path):
    with Launcher(tmp_path) as launcher:
        yield launcher


def test_the_pods_commands_make_a_cluster_that_passes_its_probes(launch, tmp_path):
    """Plays the kubelet and the cluster's DNS. Each pod has a loopback address of its own."""
    deployments = objects("Deployment")
    address = {name: f"127.0.0.{2 + index}" for index, name in enumerate(deployments)}
    names = Names(tmp_path)
    names.set(
        {
            name: [
                address[n]
                for n, d in deployments.items()
                if service["spec"]["selector"].items() <= labels_of(d).items()
            ]
            for name, service in objects("Service").items()
            if service["spec"].get("clusterIP") == "None"
        }
    )
    model = write_tiny_model(tmp_path / "tiny.gguf")
    ports = {"8000": str(free_port()), "8001": str(free_port())}

    def start(name):
        container = container_of(deployments[name])
        known = {"MODEL": model, "ROLE": labels_of(deployments[name]).get("role"), "POD_IP": address[name]}
        known |= {"CORES": 1, "BATON_API_KEY": "hush"}
        env = {variable["name"]: str(known[variable["name"]]) for variable in container["env"]}
        local = {"0.0.0.0": address[name], "/etc/baton": str(tmp_path)} | ports
        local |= {f"$({variable})": value for variable, value in env.items()}
        words = [re.sub("|".join(map(re.escape, local)), lambda m: local[m[0]], word) for word in container["args"]]
        return launch.start(*words, env=env, prefix=names.prefix).wait_until_listening()

    def probe(name, kind):
        container = container_of(deployments[name])
        request = container[kind]["httpGet"]
        [port] = [port["containerPort"] for port in container["ports"] if port["name"] == request["port"]]
        assert ports[str(port)] == str(pods[name].port)
        return pods[name].send(request["path"]).getresponse().status

    router = start("baton-router")
    pods = {"baton-router": router}
    assert [probe("baton-router", kind) for kind in PROBES] == [200, 503, 200]
    pods |= {name: start(name) for name in ("baton-prefill", "baton-decode")}
    eventually(lambda: all(probe(name, kind) == 200 for name in deployments for kind in PROBES))
    router.call("/v1/models", status=401)
    router.api_key = "hush"
    router.wait_for_workers(pods["baton-prefill"], pods["baton-decode"])
    assert [len(router.workers(role)) for role in ("prefill", "decode")] == [1, 1]
    router.complete(prompt(500))

    for scaler in objects("HorizontalPodAutoscaler").values():
        [metric] = scaler["spec"]["metrics"]
        scraped = pods[scaler["spec"]["scaleTargetRef"]["name"]].send("/metrics").getresponse().read().decode()
        assert re.search(rf"^{metric['pods']['metric']['name']}\b.* 0$", scraped, re.MULTILINE)


def test_pods_are_given_time_to_drain():
    for deployment in objects("Deployment").values():
        container = container_of(deployment)
        [drain] = re.findall(r"--drain-timeout=(\d+)", " ".join(container["args"]))
        pause = container.get("lifecycle", {}).get("preStop", {}).get("sleep", {}).get("seconds", 0)
        assert deployment["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] > pause + int(drain)


def test_the_images_own_command_asks_for_an_api_key(launch):
    [command] = re.findall(r"^CMD (.*)", (DEPLOY / "Dockerfile").read_text(), re.MULTILINE)
    assert "BATON_API_KEY" in launch.start(*json.loads(command), "--port=0", env={"BATON_API_KEY": ""}).failure()


def test_the_image_removes_only_packages_that_it_installed():
    [removed] = re.findall(r"for_building=\((.*)\)", (DEPLOY / "install.sh").read_text())
    installed = yaml.safe_load((DEPLOY.parent / "environment.yml").read_text())["dependencies"]
    assert set(removed.split()) <= {re.split("[=<> ]", package)[0] for package in installed if isinstance(package, str)}


@pytest.fixture
def kubectl(launch, tmp_path):
    """Runs kubectl against an API server of its own."""
    if not shutil.which("kube-apiserver"):
        pytest.skip("needs conda-forge's kubernetes-server and kubernetes-client on PATH")
    etcd = launch.enter_context(Etcd(tmp_path))
    port, token = free_port(), secrets.token_hex()
    (tmp_path / "tokens").write_text(f"{token},admin,admin,system:masters\n")
    subprocess.run(["openssl", "genrsa", "-out", tmp_path / "accounts.key"], check=True)
    # Left to itself, it would listen on every interface.
    flags = {
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "secure-port": port,
        "endpoint-reconciler-type": "none",
        "etcd-servers": f"http://{etcd.members[0].endpoint}",
        "cert-dir": tmp_path,
        "token-auth-file": tmp_path / "tokens",
        "service-cluster-ip-range": "10.96.0.0/24",
        "service-account-issuer": "https://127.0.0.1",
        "service-account-key-file": tmp_path / "accounts.key",
        "service-account-signing-key-file": tmp_path / "accounts.key",
    }
    log = launch.enter_context((tmp_path / "apiserver.log").open("w"))
    server = subprocess.Popen(["kube-apiserver", *(f"--{k}={v}" for k, v in flags.items())], stderr=log)
    launch.enter_context(server)
    launch.callback(server.kill)

    def run(*words, text=None):
        access = [f"--server=https://127.0.0.1:{port}", f"--token={token}", "--kubeconfig=/dev/null"]
        access += [f"--certificate-authority={tmp_path}/apiserver.crt", f"--cache-dir={tmp_path}/cache"]
        return subprocess.run(["kubectl", *access, *words], input=text, capture_output=True, text=True, timeout=120)

    def ready():
        assert server.poll() is None, (tmp_path / "apiserver.log").read_text()
        return run("get", "--raw=/readyz").returncode == 0

    eventually(ready, 300)
    return run


@pytest.mark.slow
def test_an_api_server_takes_the_manifests_under_its_strictest_policy(kubectl):
    def succeed(*words, text=None):
        result = kubectl(*words, "--warnings-as-errors", text=text)
        assert result.returncode == 0, result.stderr
        return result.stdout

    for variant in ("base", "cuda"):
        where = f"--namespace={variant}"
        succeed("create", "namespace", variant)
        succeed("label", "namespace", variant, "pod-security.kubernetes.io/enforce=restricted")
        succeed("create", "serviceaccount", "default", where)
        succeed("apply", "--validate=strict", "-k", DEPLOY / "kubernetes" / variant, where)
        deployments = json.loads(succeed("get", "deployments", "-o=json", where))["items"]
        assert len(deployments) == 3
        # No controller runs here, so the test makes each deployment's pod.
        for deployment in deployments:
            pod = {"apiVersion": "v1", "kind": "Pod", **deployment["spec"]["template"]}
            pod["metadata"]["name"] = deployment["metadata"]["name"]
            succeed("create", "-f-", where, text=json.dumps(pod))

    misspelt = succeed("kustomize", DEPLOY / "kubernetes/base").replace("livenessProbe", "livenesProbe")
    assert "livenesProbe" in kubectl("apply", "--validate=strict", "--dry-run=server", "-f-", text=misspelt).stderr
