"""A real kube-apiserver over etcd, with RBAC. Each `Server` has a namespace of its own, and its URL
logs in as the service account of examples/kubernetes/rbac.yaml.

TSLOCK_TEST_KUBERNETES is the folder with `kube-apiserver` and `kubectl`. A server takes seconds to
start, so tests that don't stop it can share one: see `harness.share_kubernetes`.
"""

import contextlib
import http.client
import json
import os
import secrets
import shutil
import ssl
import subprocess
import time
from pathlib import Path

from . import etcd
from .server import Process, SharedServer, kind

MANIFEST = Path(__file__).parents[2] / "examples/kubernetes/rbac.yaml"
SHARED = "TSLOCK_TEST_KUBERNETES_SHARED"


def program(name):
    found = shutil.which(name, path=os.environ.get("TSLOCK_TEST_KUBERNETES", ""))
    if not found:
        raise SystemExit(f"{name} is missing; install it and run this with: make test-kubernetes")
    return found


class Cluster:
    """The administrator's view, as `kubernetes.METHOD`. It is all in the server's folder."""

    def __init__(self, folder, namespace="default"):
        self.folder, self.namespace = folder, namespace
        self.authority = str(folder / "ca.pem")
        self.port = int((folder / "port").read_text())
        self._token = (folder / "tokens.csv").read_text().split(",")[0]

    def call(self, method, path, body=None):
        context = ssl.create_default_context(cafile=self.authority)
        connection = http.client.HTTPSConnection(
            "127.0.0.1", self.port, timeout=30, context=context
        )
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        with contextlib.closing(connection):
            connection.request(method, path, body and json.dumps(body), headers)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def create(self, path, body):
        status, answer = self.call("POST", path, body)
        if status != http.HTTPStatus.CREATED:
            raise RuntimeError(f"Kubernetes refused {path}: {answer}")
        return json.loads(answer)

    def kubectl(self, *arguments):
        command = [program("kubectl"), f"--server=https://127.0.0.1:{self.port}"]
        command += [f"--certificate-authority={self.authority}", f"--token={self._token}"]
        command += [f"--namespace={self.namespace}", *arguments]
        environment = {"HOME": str(self.folder), "KUBECONFIG": os.devnull}
        return subprocess.check_output(command, env=environment, text=True).strip()

    def minor_version(self):
        return json.loads(self.call("GET", "/version")[1])["minor"]

    def token(self):
        """A new one, for the manifest's service account."""
        path = f"/api/v1/namespaces/{self.namespace}/serviceaccounts/tslock/token"
        return self.create(path, {"spec": {"expirationSeconds": 86400}})["status"]["token"]

    def wait_until_allowed(self, verb, allowed):
        """A change to a Role takes effect a moment after it is stored."""
        about = {"group": "coordination.k8s.io", "resource": "leases", "verb": verb}
        user = f"system:serviceaccount:{self.namespace}:tslock"
        review = {"user": user, "resourceAttributes": {"namespace": self.namespace, **about}}
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        for _ in range(600):
            if self.create(path, {"spec": review})["status"]["allowed"] == allowed:
                return
            time.sleep(0.05)
        raise RuntimeError(f"the right to {verb} leases never became {allowed}")

    def client_certificate(self):
        """One that stands for the service account. Gives the paths of it and of its key."""
        certificate, key = (f"{self.folder}/{self.namespace}.{end}" for end in ("pem", "key"))
        command = ["openssl", "req", "-x509", "-nodes", "-days", "2", "-newkey", "rsa:2048"]
        command += ["-subj", f"/CN=system:serviceaccount:{self.namespace}:tslock"]
        command += ["-keyout", key, "-out", certificate, "-CA", "ca.pem", "-CAkey", "ca.key"]
        command += ["-addext", "basicConstraints=CA:FALSE"]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True)
        return certificate, key


class ApiServer(Process):
    def start(self):
        super().start()
        cluster, give_up = Cluster(self.log.parent), time.monotonic() + 120
        while self.popen.poll() is None and time.monotonic() < give_up:
            with contextlib.suppress(OSError):
                if cluster.call("GET", "/readyz")[0] == http.HTTPStatus.OK:
                    return
            time.sleep(0.1)
        raise RuntimeError(f"kube-apiserver did not start:\n{self.log.read_text()}")


def run_api_server(server):
    command = [program("kube-apiserver")]
    etcd.cluster(server)
    authority, chain, key = server.certificates()
    port, tokens = server.free_port(), server.folder / "tokens.csv"
    (server.folder / "port").write_text(str(port))
    tokens.write_text(f"{secrets.token_hex()},admin,admin,system:masters\n")
    flags = {
        "etcd-servers": f"http://127.0.0.1:{server.addresses[0]}",
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "secure-port": port,
        "endpoint-reconciler-type": "none",
        "service-cluster-ip-range": "10.0.0.0/24",
        "tls-cert-file": chain,
        "tls-private-key-file": key,
        "client-ca-file": authority,
        "token-auth-file": tokens,
        "authorization-mode": "RBAC",
        "service-account-issuer": "https://127.0.0.1",
        "service-account-key-file": chain,
        "service-account-signing-key-file": key,
    }
    command += [f"--{name}={value}" for name, value in flags.items()]
    server.run(command, port, process=ApiServer, env={"HOME": str(server.folder)})


@kind("kubernetes")
def namespace(server):
    if shared := os.environ.get(SHARED):
        server.stores.append(SharedServer())
    else:
        run_api_server(server)
    name = f"test-{secrets.token_hex(4)}"
    cluster = server.kubernetes = Cluster(Path(shared or server.folder), name)
    cluster.create("/api/v1/namespaces", {"metadata": {"name": name}})
    cluster.kubectl("apply", "--validate=false", f"--filename={MANIFEST}")
    cluster.wait_until_allowed("get", True)

    address = f"https://127.0.0.1:{cluster.port}"
    sections = {
        "cluster": {"server": address, "certificate-authority": cluster.authority},
        "user": {"token": cluster.token()},
        "context": {"cluster": "test", "user": "test", "namespace": name},
    }
    kubeconfig = {f"{what}s": [{"name": "test", what: it}] for what, it in sections.items()}
    path = server.folder / "kubeconfig"
    path.write_text(json.dumps({"current-context": "test", **kubeconfig}))
    server.addresses = [cluster.port]
    server.template = f"kubernetes:?kubeconfig={path}&server=https://127.0.0.1:{{}}"
