"""How kinds and objects are named, and the common built-in kinds. Any other is one more `Kind`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Kind:
    api_version: str
    kind: str
    plural: str
    namespaced: bool = True

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def version(self) -> str:
        return self.api_version.rpartition("/")[2]

    def id(self, name: str, namespace: str | None = None) -> "ObjectId":
        return ObjectId(self.api_version, self.kind, name, namespace)

    def has(self, id: "ObjectId") -> bool:
        """Whether the object is of this kind, at any version."""
        return id.kind == self.kind and id.api_version.rpartition("/")[0] == self.group


@dataclass(frozen=True)
class ObjectId:
    """No namespace means the parent's, or none for a cluster-scoped kind."""

    api_version: str
    kind: str
    name: str
    namespace: str | None = None


CONFIG_MAP = Kind("v1", "ConfigMap", "configmaps")
CRON_JOB = Kind("batch/v1", "CronJob", "cronjobs")
DAEMON_SET = Kind("apps/v1", "DaemonSet", "daemonsets")
DEPLOYMENT = Kind("apps/v1", "Deployment", "deployments")
INGRESS = Kind("networking.k8s.io/v1", "Ingress", "ingresses")
JOB = Kind("batch/v1", "Job", "jobs")
NAMESPACE = Kind("v1", "Namespace", "namespaces", namespaced=False)
PERSISTENT_VOLUME_CLAIM = Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
POD = Kind("v1", "Pod", "pods")
SECRET = Kind("v1", "Secret", "secrets")
SERVICE = Kind("v1", "Service", "services")
SERVICE_ACCOUNT = Kind("v1", "ServiceAccount", "serviceaccounts")
STATEFUL_SET = Kind("apps/v1", "StatefulSet", "statefulsets")
