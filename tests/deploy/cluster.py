"""A real Kubernetes control plane on loopback. It has no node, so its pods stay pending."""

import json
import secrets
import subprocess
from contextlib import ExitStack

from scanner.demo.server import free_port
from tests.deploy.programs import find, passed, run
from tests.support.waiting import until

_CONTROLLERS = "deployment,replicaset,job,serviceaccount,garbagecollector"


class Cluster:
    """`async with Cluster(folder)` is entered once pods can be created."""

    def __init__(self, folder):
        self.folder, self.config = folder, folder / "kubeconfig"
        self._stack, self._processes = ExitStack(), {}

    async def __aenter__(self):
        try:
            self._start_api_server(self._start_etcd())
            await self.until(lambda: self.kubectl("get", "--raw=/readyz").returncode == 0)
            self._start(
                "kube-controller-manager",
                f"--kubeconfig={self.config}",
                f"--controllers={_CONTROLLERS}",
                "--leader-elect=false",
                "--secure-port=0",
            )
            await self.until(lambda: self.get("serviceaccounts"))
        except BaseException:
            self._stack.close()
            raise
        return self

    async def __aexit__(self, *_):
        self._stack.close()

    def kubectl(self, *arguments):
        # An empty environment keeps it away from the developer's own clusters and proxies.
        command = [find("kubectl"), f"--kubeconfig={self.config}", *arguments]
        environment = {"HOME": str(self.folder)}
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    def get(self, kind, *arguments):
        return json.loads(passed(self.kubectl("get", kind, "--output=json", *arguments)))["items"]

    async def until(self, condition):
        """Wait as `until` does, but fail at once with the log of a server that has ended."""

        def checked():
            for program, process in self._processes.items():
                assert process.poll() is None, (self.folder / f"{program}.log").read_text()[-3000:]
            return condition()

        return await until(checked, timeout=120)

    def _start(self, program, *arguments):
        command = [find(program), *arguments]
        with (self.folder / f"{program}.log").open("w") as log:
            process = subprocess.Popen(command, cwd=self.folder, env={}, stdout=log, stderr=log)
        self._processes[program] = self._stack.enter_context(process)
        self._stack.callback(process.kill)

    def _start_etcd(self):
        clients, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self._start(
            "etcd",
            "--data-dir=etcd",
            "--unsafe-no-fsync",
            f"--listen-client-urls={clients}",
            f"--advertise-client-urls={clients}",
            f"--listen-peer-urls={peers}",
            f"--initial-advertise-peer-urls={peers}",
            f"--initial-cluster=default={peers}",
        )
        return clients

    def _start_api_server(self, etcd):
        port, token = free_port(), secrets.token_hex(16)
        passed(run("openssl", "genrsa", "-out", self.folder / "accounts.key", "2048"))
        (self.folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
        server = {
            "server": f"https://127.0.0.1:{port}",
            "certificate-authority": "certificates/apiserver.crt",
        }
        config = {
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        self.config.write_text(json.dumps(config))
        self._start(
            "kube-apiserver",
            f"--etcd-servers={etcd}",
            f"--secure-port={port}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            # The reconciler refuses to advertise a loopback address.
            "--endpoint-reconciler-type=none",
            "--cert-dir=certificates",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://127.0.0.1",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
            "--service-cluster-ip-range=10.0.0.0/24",
        )
