"""Getting a database back: from a backup, and from its saved objects."""

import json
import re

from database import Database
from kube import Namespace, Object, wait

KINDS = "configmaps,secrets,services,persistentvolumeclaims,statefulsets,poddisruptionbudgets"


def add_rows(db: Database, first: int, last: int) -> set[int]:
    db.sql(
        "SET ROLE app; CREATE TABLE IF NOT EXISTS numbers (number bigint PRIMARY KEY);"
        f"INSERT INTO numbers SELECT generate_series({first}, {last})"
    )
    return db.rows()


def wait_backup(db: Database, unlike: str = "") -> str:
    return str(wait("a backup succeeds", lambda: (name := db.status()["lastBackup"]["name"]) != unlike and name))


def test_backups_outlive_the_database_and_restore_to_the_same_rows(namespace: Namespace) -> None:
    db = Database(namespace, "db").create(size=1, backup={"onDelete": True})
    db.wait_ready()
    early = add_rows(db, 1, 1000)
    assert wait_backup(db.change(backup={"onDemand": "early"})) == "early"

    latest = wait_backup(db.change(backup={"schedule": "* * * * *", "keep": 2}), unlike="early")
    db.change(backup={"schedule": "0 0 1 1 *"}).wait_ready()
    scheduled = [latest]
    for run in ("second", "third"):
        namespace.kubectl("create", "job", run, "--from", "cronjob/db-backup")
        scheduled.append(wait_backup(db, unlike=scheduled[-1]))

    late = add_rows(db, 1001, 2000)
    writer = db.start_writer(first=10**6)
    namespace.kubectl("delete", "sampledb", "db", "--cascade=foreground", "--timeout", "4m")
    wait("only the backups are left", lambda: namespace.names("pvc,statefulsets") == ["db-backups"])

    copy = Database(namespace, "copy").create(size=2, restore={"from": "db", "backup": "mistyped"})
    known = copy.wait_reason("RestoreFailed").split("holds: ")[1].split()
    final = next(name for name in known if name.startswith("final-"))
    assert known == ["early", final, *scheduled[-2:]]

    copy.change(restore={"backup": final}).wait_ready()
    assert {row for row in copy.rows() if row < 10**6} == late
    assert set(writer.acknowledged()) <= copy.rows()
    other = Database(namespace, "other").create(restore={"from": "db", "backup": "early"})
    other.wait_ready()
    assert other.rows() == early
    other.start_writer("newcomer", first=5000)


def as_restored(thing: Object) -> Object:
    """What a backup tool brings back: no UID, owner, status, binding or cluster IP."""
    metadata = {key: thing["metadata"][key] for key in ("name", "labels", "annotations") if key in thing["metadata"]}
    notes = metadata.get("annotations", {})
    metadata["annotations"] = {key: value for key, value in notes.items() if not key.startswith("pv.kubernetes.io/")}
    restored = {**{key: value for key, value in thing.items() if key != "status"}, "metadata": metadata}
    if thing["kind"] == "Service":
        restored["spec"] = {key: value for key, value in thing["spec"].items() if not key.startswith("clusterIP")}
    return restored


def test_restored_objects_keep_primary_password_and_data(namespace: Namespace) -> None:
    db = Database(namespace, "db").create(size=2)
    first = db.wait_ready()["primary"]
    rows = add_rows(db, 1, 1000)
    old_record = namespace.get("configmap", "db-record")["data"]
    primary = db.change(parameters={"work_mem": "8MB"}).wait_ready()["primary"]
    assert primary != first
    password = namespace.get("secret", "db-credentials")["data"]["password"]

    saved = [*namespace.find(KINDS, "pintle.dev/managed-by=sampledb"), db.get()]
    volumes = [thing["spec"]["volumeName"] for thing in saved if thing["kind"] == "PersistentVolumeClaim"]
    for volume in volumes:
        namespace.patch("pv", volume, spec={"persistentVolumeReclaimPolicy": "Retain"})
    namespace.kubectl("delete", "sampledb", "db")
    wait("everything is gone", lambda: not namespace.find(f"pods,{KINDS}", "app.kubernetes.io/instance=db"))
    for volume in volumes:
        namespace.patch("pv", volume, spec={"claimRef": {"uid": None, "resourceVersion": None}})
    items = [as_restored(thing) for thing in saved]
    # Objects and volumes are seldom saved at the same moment. This record is from before the switchover.
    next(item for item in items if item["metadata"]["name"] == "db-record")["data"] = old_record
    namespace.kubectl(
        "create", "--filename", "-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
    )

    assert db.wait_ready()["primary"] == primary
    assert namespace.get("secret", "db-credentials")["data"]["password"] == password
    db.assert_holds(rows)
    writer = db.start_writer(first=5000)

    # The record alone, put back as the plugin's page says.
    namespace.kubectl("delete", "configmap", "db-record")
    db.wait_reason("RecordLost")
    writer.wait_progress()
    lines = [namespace.shell(pod, "cat /data/record") for pod in db.pods()]
    newest = max(lines, key=lambda line: int(line.split("epoch=")[1].split()[0]))
    namespace.kubectl(
        "create", "configmap", "db-record", "--from-literal", f"record={re.sub('owner=[0-9a-f]+', 'owner=0', newest)}"
    )
    namespace.kubectl(
        "annotate", "configmap", "db-record", f"pintle.dev/parent=example.com/SampleDB/{namespace.name}/db"
    )
    namespace.kubectl("label", "configmap", "db-record", "pintle.dev/managed-by=sampledb")
    assert db.wait_ready()["primary"] == primary

    namespace.kubectl("delete", "secret", "db-credentials")
    wait("there is a new password", lambda: namespace.get("secret", "db-credentials")["data"]["password"] != password)
    db.start_writer("newcomer", first=10**6)
