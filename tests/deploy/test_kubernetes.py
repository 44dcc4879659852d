"""The steps of docs/operate/deploying.md, against a real API server and its controllers."""

import shutil

import yaml

from tests.deploy.cluster import Cluster
from tests.deploy.programs import ROOT, passed

# This stands in for the Prometheus Operator's definition, and checks no field.
POD_MONITORS = """
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: podmonitors.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: {kind: PodMonitor, plural: podmonitors}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
"""


async def test_the_manifests_install_and_take_a_new_profile(tmp_path):
    manifests = shutil.copytree(ROOT / "deploy/kubernetes", tmp_path / "manifests")
    profile = manifests / "profile.toml"
    async with Cluster(tmp_path) as cluster:
        kubectl = cluster.kubectl

        def apply():
            return kubectl("apply", "--warnings-as-errors", "-k", manifests)

        def pods(name):
            """The pods of that name which mount the profile as it is now."""
            current = {
                each["metadata"]["name"]
                for each in cluster.get("configmaps")
                if each["data"] == {profile.name: profile.read_text()}
            }
            found = cluster.get("pods", f"--selector=app.kubernetes.io/name={name}")
            return [
                pod for pod in found if pod["spec"]["volumes"][0]["configMap"]["name"] in current
            ]

        # The strictest Pod Security level: a template that breaks it warns, and gets no pods.
        levels = [f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn")]
        passed(kubectl("label", "namespace", "default", *levels))
        urls = yaml.safe_load((manifests / "secret.example.yaml").read_text())["stringData"]
        for name, url in urls.items():
            (tmp_path / name).write_text(url)
        files = [f"--from-file={tmp_path / name}" for name in urls]
        passed(kubectl("create", "secret", "generic", "scanner-database", *files))

        complaints = apply().stderr
        assert 'no matches for kind "PodMonitor"' in complaints
        assert "Warning" not in complaints
        (definition := tmp_path / "definition.yaml").write_text(POD_MONITORS)
        passed(kubectl("apply", "-f", definition))
        await cluster.until(lambda: kubectl("get", "podmonitors").returncode == 0)
        passed(apply())
        await cluster.until(lambda: len(pods("scanner")) == 2 and pods("scanner-install"))

        [secret] = cluster.get("secrets")
        for pod in cluster.get("pods"):
            [container] = pod["spec"]["containers"]
            [url] = [v["valueFrom"]["secretKeyRef"] for v in container["env"] if "valueFrom" in v]
            assert url["name"] == secret["metadata"]["name"]
            assert url["key"] in secret["data"]
            # No service account's token has been added.
            assert [volume["name"] for volume in pod["spec"]["volumes"]] == ["profiles"]

        profile.write_text(profile.read_text() + "# Changed.\n")
        assert pods("scanner") == []
        assert "field is immutable" in apply().stderr
        passed(kubectl("delete", "job", "scanner-install"))
        passed(apply())
        await cluster.until(lambda: pods("scanner") and pods("scanner-install"))
