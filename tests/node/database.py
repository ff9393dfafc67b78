"""A SampleDB, and a client that never stops writing to it."""

import itertools
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kube import CommandError, Namespace, Object, condition, run, wait

IMAGE = "postgres:15"

# A row counts as acknowledged when its commit returns with no warning. Each takes a new connection.
WRITER = r"""
export PGCONNECT_TIMEOUT=2
for ((row = FIRST; ; row++)); do
  if said=$(timeout 3 psql "$URI" -qc "INSERT INTO numbers VALUES ($row)" 2>&1) && [[ -z $said ]]; then
    echo "$row $EPOCHREALTIME"
  fi
  sleep 0.2
done
"""


class Database:
    def __init__(self, namespace: Namespace, name: str) -> None:
        self.namespace = namespace
        self.name = name

    def create(self, **spec: object) -> "Database":
        self.namespace.apply("example.com/v1", "SampleDB", self.name, spec=spec)
        return self

    def change(self, **spec: object) -> "Database":
        self.namespace.patch("sampledb", self.name, spec=spec)
        return self

    def get(self) -> Object:
        return self.namespace.get("sampledb", self.name)

    def status(self) -> Object:
        return dict(self.get()["status"])

    def wait_ready(self) -> Object:
        """Returns the status."""
        return dict(self.namespace.wait_ready("sampledb", self.name)["status"])

    def wait_reason(self, reason: str, kind: str = "Ready") -> str:
        """Returns the condition's message."""

        def found() -> Object | None:
            return current if (current := condition(self.get(), kind))["reason"] == reason else None

        return str(wait(f"{self.name} says {reason}", found)["message"])

    def record(self) -> dict[str, str]:
        line = self.namespace.get("configmap", f"{self.name}-record")["data"]["record"]
        return dict(word.split("=") for word in line.split())

    def pods(self) -> dict[str, Object]:
        selector = f"app.kubernetes.io/instance={self.name},app.kubernetes.io/component=member"
        return {pod["metadata"]["name"]: pod for pod in self.namespace.find("pods", selector)}

    def sql(self, statement: str, pod: str | None = None) -> str:
        """As the superuser, on the primary unless a Pod is named."""
        psql = ["env", r"PGOPTIONS=-c default_transaction_isolation=read\ committed", "psql"]
        psql += ["--host", "/run/sampledb", "--username", "postgres", "--dbname", "app", "-XqAtc", statement]
        return self.namespace.kubectl("exec", pod or self.status()["primary"], "--", *psql).strip()

    def rows(self, pod: str | None = None) -> set[int]:
        return {int(row) for row in self.sql("SELECT number FROM numbers", pod).split()}

    def start_writer(self, name: str = "writer", first: int = 1, host: str | None = None) -> "Writer":
        self.sql("SET ROLE app; CREATE TABLE IF NOT EXISTS numbers (number bigint PRIMARY KEY)")

        def secret(variable: str, key: str) -> Object:
            return {"name": variable, "valueFrom": {"secretKeyRef": {"name": f"{self.name}-credentials", "key": key}}}

        direct = [secret("PGPASSWORD", "password"), {"name": "URI", "value": f"postgresql://app@{host}/app"}]
        env = [{"name": "FIRST", "value": str(first)}, *(direct if host else [secret("URI", "uri")])]
        self.namespace.start_pod(name, IMAGE, ["bash", "-c", WRITER.replace("$", "$$")], env)
        writer = Writer(self.namespace, name)
        writer.wait_progress()
        return writer

    def assert_holds(self, rows: set[int]) -> None:
        """The primary has them now, and every standby soon."""
        assert rows - self.rows() == set()
        for pod in self.pods():
            wait(f"{pod} has every row", lambda pod=pod: rows <= self.rows(pod))

    @contextmanager
    def stopped_for_good(self, pod: str, just_before: Callable[[], None] = lambda: None) -> Iterator[None]:
        """Kills a member's processes with no warning, and refuses its Pod until the block ends."""
        policy = f"refuse-{self.namespace.name}"
        group = "admissionregistration.k8s.io/v1"
        rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
        here = {"matchLabels": {"kubernetes.io/metadata.name": self.namespace.name}}
        check = {
            "matchConstraints": {"resourceRules": [rule], "namespaceSelector": here},
            "validations": [{"expression": f"!has(object.metadata.name) || object.metadata.name != '{pod}'"}],
        }
        self.namespace.apply(group, "ValidatingAdmissionPolicy", policy, spec=check)
        binding = {"policyName": policy, "validationActions": ["Deny"]}
        self.namespace.apply(group, "ValidatingAdmissionPolicyBinding", policy, spec=binding)
        try:
            wait("the Pod is refused", lambda: self._is_refused(pod, policy))
            just_before()
            self.crash(pod)
            self.namespace.kubectl("delete", "pod", pod, "--grace-period", "1", "--wait=false")
            yield
        finally:
            run("kubectl", "delete", "validatingadmissionpolicybinding,validatingadmissionpolicy", policy)
        # The StatefulSet's controller has backed off for minutes by now, and looks again at any change.
        self.namespace.kubectl("annotate", "--overwrite", "statefulset", pod.removesuffix("-0"), f"{policy}=lifted")

    def crash(self, pod: str) -> None:
        """Sends SIGKILL to PostgreSQL's processes, inside the member's own container."""
        script = "read -r pid </data/pgdata/postmaster.pid; kill -KILL $pid $(cat /proc/$pid/task/$pid/children)"
        try:
            self.namespace.shell(pod, script)
        except CommandError as error:
            # The container may end before the shell does.
            assert "137" in str(error) or "No such process" in str(error), error

    def _is_refused(self, pod: str, policy: str) -> bool:
        twin = {**self.namespace.get("pod", pod), "metadata": {"name": pod}}
        try:
            self.namespace.kubectl("create", "--dry-run=server", "--filename", "-", stdin=json.dumps(twin))
        except CommandError as error:
            return policy in str(error)
        return False


class Writer:
    def __init__(self, namespace: Namespace, pod: str) -> None:
        self.namespace = namespace
        self.pod = pod

    def acknowledged(self) -> dict[int, float]:
        """Each row, with the time of its acknowledgement."""
        lines = (line.split() for line in self.namespace.kubectl("logs", self.pod).splitlines())
        return {int(row): float(time) for row, time in lines}

    def wait_progress(self) -> int:
        """Waits for further acknowledged rows, and returns the last."""
        before = len(self.acknowledged())
        return max(
            wait("rows are acknowledged", lambda: rows if len(rows := self.acknowledged()) > before + 2 else None)
        )

    def longest_pause(self, since_row: int) -> float:
        """The most seconds between two acknowledgements, from that row until writes flow again."""
        self.wait_progress()
        times = [time for row, time in self.acknowledged().items() if row >= since_row]
        return max(later - earlier for earlier, later in itertools.pairwise(times))
