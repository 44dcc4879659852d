"""The Dockerfile, the Compose file and the Kubernetes manifests, checked without an engine."""

import json
import os
import re
from pathlib import Path

import pytest
import yaml

from scanner.profile.loading import load_profiles
from scanner.settings import Settings, variable
from tests.deploy.programs import passed, run

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
KUBERNETES = DEPLOY / "kubernetes"
PASSWORDS = {"POSTGRES_PASSWORD": "one", "GRAFANA_PASSWORD": "two"}


def compose(*arguments, **variables):
    files = ("--env-file", os.devnull, "--file", DEPLOY / "compose.yaml")
    return run("docker-compose", *files, "config", *arguments, **variables)


@pytest.fixture(scope="module")
def built():
    return passed(run("kustomize", "build", KUBERNETES))


def test_the_dockerfile_passes_hadolint():
    assert passed(run("hadolint", ROOT / "Dockerfile")) == ""


def test_compose_is_valid_mounts_what_exists_and_listens_on_loopback():
    services = json.loads(passed(compose("--format=json", **PASSWORDS)))["services"].values()
    mounts = [mount for service in services for mount in service.get("volumes", [])]
    sources = {Path(mount["source"]) for mount in mounts if mount["type"] == "bind"}
    assert [source for source in sources if not source.exists()] == []
    assert sources >= set((ROOT / "sql/reference").glob("*.sql"))
    ports = [port for service in services for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}


@pytest.mark.parametrize("name", PASSWORDS)
def test_compose_has_no_default_password(name):
    done = compose("--quiet", **{**PASSWORDS, name: ""})
    assert done.returncode != 0
    assert name in done.stderr


def test_the_manifests_fit_the_kubernetes_schemas(built, tmp_path):
    # PodMonitor is a custom resource, whose schema the validator does not have.
    objects = [each for each in yaml.safe_load_all(built) if each["kind"] != "PodMonitor"]
    objects.append(yaml.safe_load((KUBERNETES / "secret.example.yaml").read_text()))
    (path := tmp_path / "all.yaml").write_text(yaml.safe_dump_all(objects))
    assert passed(run("kubernetes-validate", "--strict", path)).count("passed") == len(objects)


def test_the_manifests_agree_with_each_other(built):
    objects = {each["kind"]: each for each in yaml.safe_load_all(built)}
    secret = yaml.safe_load((KUBERNETES / "secret.example.yaml").read_text())
    for kind in ("Job", "Deployment"):
        pod = objects[kind]["spec"]["template"]["spec"]
        assert pod["enableServiceLinks"] is False
        assert pod["volumes"][0]["configMap"]["name"] == objects["ConfigMap"]["metadata"]["name"]
        [container] = pod["containers"]
        [url] = [v["valueFrom"]["secretKeyRef"] for v in container["env"] if "valueFrom" in v]
        assert url["name"] == secret["metadata"]["name"]
        assert url["key"] in secret["stringData"]

    monitor, template = objects["PodMonitor"]["spec"], objects["Deployment"]["spec"]["template"]
    assert monitor["selector"]["matchLabels"] == template["metadata"]["labels"]
    assert template["metadata"]["labels"][monitor["jobLabel"]] == "scanner"
    [port] = template["spec"]["containers"][0]["ports"]
    assert port["name"] == monitor["podMetricsEndpoints"][0]["port"]
    assert port["containerPort"] == Settings.model_fields["http_port"].default


def test_the_example_profile_loads():
    assert [profile.name for profile in load_profiles(str(KUBERNETES))] == ["example"]


def test_every_variable_is_a_setting():
    files = [ROOT / "Dockerfile", ROOT / "docs/operate/deploying.md", *DEPLOY.rglob("*.yaml")]
    named = {name for path in files for name in re.findall(r"SCANNER_\w+", path.read_text())}
    assert named
    assert named <= set(map(variable, Settings.model_fields))
