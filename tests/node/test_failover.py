"""No acknowledged row is lost, whatever happens to the members and the host."""

from collections.abc import Callable

from database import IMAGE, Database
from installation import Installation
from kube import Namespace, condition, wait

Report = Callable[[str, float], None]


def images(db: Database) -> list[str]:
    return sorted(pod["spec"]["containers"][0]["image"] for pod in db.pods().values())


def test_every_row_survives_scaling_upgrades_and_failovers(
    pintle: Installation, namespace: Namespace, report: Report
) -> None:
    db = Database(namespace, "db").create(size=1)
    first = db.wait_ready()["primary"]
    writer = db.start_writer()

    row = writer.wait_progress()
    assert db.change(size=3, storage="2Gi").wait_ready()["readyMembers"] == 3
    assert {claim["spec"]["resources"]["requests"]["storage"] for claim in namespace.find("pvc")} == {"2Gi"}
    report("scaling from 1 to 3", writer.longest_pause(row))
    assert namespace.shell("writer", 'psql "${URI%-rw.*}-ro/app" -Atc "SELECT pg_is_in_recovery()"') == "t"

    row = writer.wait_progress()
    assert "ImagePull" in db.change(image=f"{IMAGE}-missing").wait_reason("MemberFailed")
    writer.wait_progress()
    assert images(db) == [IMAGE, IMAGE, f"{IMAGE}-missing"]
    db.change(image=IMAGE, parameters={"work_mem": "plenty"})
    wait("the value is blamed", lambda: '"work_mem": "plenty"' in condition(db.get(), "Ready")["message"])
    assert db.change(parameters=None).wait_ready()["primary"] == first
    report("a bad image, a bad parameter, and back", writer.longest_pause(row))

    row = writer.wait_progress()
    motto = "it's $(DB) `id` \\ #1"
    parameters = {"max_connections": "60", "app.motto": motto, "default_transaction_isolation": "serializable"}
    second = db.change(image=f"{IMAGE}-bookworm", parameters=parameters).wait_ready()["primary"]
    assert second != first
    assert images(db) == [f"{IMAGE}-bookworm"] * 3
    assert (db.sql("SHOW max_connections"), db.sql("SHOW app.motto")) == ("60", motto)
    report("an upgrade, with its switchover", writer.longest_pause(row))

    row = writer.wait_progress()
    with db.stopped_for_good(second):
        wait("another member is the primary", lambda: db.status()["primary"] != second)
        report("FAILOVER: the primary is killed and stays away", writer.longest_pause(row))
    third = db.wait_ready()["primary"]

    row = writer.wait_progress()
    term = db.record()["term"]
    with db.stopped_for_good(third):
        wait("the failover has begun", lambda: "doubt" in db.record())
        pintle.kill(*(pod["metadata"]["name"] for pod in pintle.pods()))
        assert (record := db.record())["term"] == term or record["proven"] == "false", "it was over already"
        wait("another member is the primary", lambda: db.status()["primary"] != third)
        report("the same, with both host Pods killed midway", writer.longest_pause(row))
    pintle.wait_rolled_out()
    fourth = db.wait_ready()["primary"]

    assert db.change(size=1).wait_ready()["primary"] == fourth
    wait("the standbys are gone", lambda: list(db.pods()) == [fourth])
    assert len(namespace.find("pvc")) == 3
    db.change(size=3).wait_ready()
    writer.wait_progress()
    db.assert_holds(set(writer.acknowledged()))


def test_a_primary_that_runs_on_unaware_acknowledges_nothing(namespace: Namespace, report: Report) -> None:
    db = Database(namespace, "db").create(size=3)
    old = db.wait_ready()["primary"]
    writer = db.start_writer()
    stubborn = db.start_writer("stubborn", first=10**9, host=old.removesuffix("-0"))

    # Its script blocks on a pipe that nothing can open, so it hears of no record, while its server keeps running.
    row = writer.wait_progress()
    namespace.shell(old, "cd /run/sampledb && mkfifo -m 0400 pipe && mv pipe inbox && sleep 1 && rm ready")
    wait("the failover is complete", lambda: (status := db.status())["primary"] != old and status["partner"])
    report("the primary looks dead but runs on", writer.longest_pause(row))

    fenced = set(stubborn.acknowledged())
    waiting = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND NOT pg_is_in_recovery()"
    before = int(db.sql(waiting, old))
    wait("it takes further writes, and holds them", lambda: int(db.sql(waiting, old)) > before + 1)
    assert set(stubborn.acknowledged()) == fenced

    namespace.kubectl("delete", "pod", old, "--grace-period", "1")
    wait("it has rejoined", lambda: db.sql("SELECT pg_is_in_recovery()", old) == "t")
    db.wait_ready()
    db.assert_holds(fenced | set(writer.acknowledged()))
    assert "rewinding" in (log := namespace.kubectl("logs", old)) and "cloning" not in log
    assert {row for row in db.rows(old) if row >= 10**9} <= db.rows()


def test_members_that_are_ahead_of_the_new_primary_are_rewound_or_cloned(namespace: Namespace, report: Report) -> None:
    db = Database(namespace, "db").create(size=3)
    status = db.wait_ready()
    primary, partner = status["primary"], status["partner"]
    [other] = set(db.pods()) - {primary, partner}
    writer = db.start_writer()

    # While the partner hears nothing, the other standby gets more than the partner's socket can hold.
    row = writer.wait_progress()
    receiver = db.sql("SELECT pid FROM pg_stat_wal_receiver", partner)
    with db.stopped_for_good(primary, just_before=lambda: run_ahead(db, partner, receiver, other)):
        namespace.shell(partner, f"kill -CONT {receiver}")
        wait("the partner takes over", lambda: db.status()["primary"] == partner)
        report("the primary is killed, and the next partner must be rewound", writer.longest_pause(row))
        assert "rewinding" in (log := namespace.kubectl("logs", other)) and log.count("cloning") == 1
        # Without its log, the old primary cannot be rewound.
        namespace.start_pod("damage", IMAGE, ["sh", "-c", "rm /data/pgdata/pg_wal/0* && sleep 3600"], claim="db-0")

    db.wait_ready()
    assert "rewinding" in (log := namespace.kubectl("logs", primary)) and "cloning" in log
    db.assert_holds(set(writer.acknowledged()))
    assert {db.sql("SELECT to_regclass('unconfirmed')", pod) for pod in db.pods()} == {""}


def run_ahead(db: Database, partner: str, receiver: str, other: str) -> None:
    db.namespace.shell(partner, f"kill -STOP {receiver}")
    # This makes about 55 MB of log. Recent kernels let a socket's buffer grow to 32 MiB.
    db.sql("SET synchronous_commit = local; CREATE TABLE unconfirmed AS SELECT generate_series(1, 900000)")
    wait("the other standby is ahead", lambda: db.sql("SELECT to_regclass('unconfirmed')", other))


def test_a_pair_survives_the_loss_of_either_member(namespace: Namespace, report: Report) -> None:
    db = Database(namespace, "db").create(size=2)
    status = db.wait_ready()
    primary, partner = status["primary"], status["partner"]
    writer = db.start_writer()

    row = writer.wait_progress()
    with db.stopped_for_good(partner):
        wait("the primary goes on alone", lambda: not db.record()["partner"])
        report("a pair loses its standby", writer.longest_pause(row))
    assert db.wait_ready()["partner"] == partner

    row = writer.wait_progress()
    namespace.kubectl("delete", "pvc", primary.removesuffix("-0"), "--wait=false")
    namespace.kubectl("delete", "pod", primary)
    wait("the partner takes over", lambda: db.status()["primary"] == partner)
    report("a pair loses its primary's volume", writer.longest_pause(row))
    assert db.wait_ready()["partner"] == primary
    db.assert_holds(set(writer.acknowledged()))


def test_a_lone_member_returns_without_the_host_but_never_empty(pintle: Installation, namespace: Namespace) -> None:
    db = Database(namespace, "db").create(size=1)
    pod = db.wait_ready()["primary"]
    writer = db.start_writer()

    with pintle.stopped():
        namespace.kubectl("delete", "pod", pod)
        writer.wait_progress()
        db.assert_holds(set(writer.acknowledged()))

    namespace.kubectl("delete", "pvc", "db-0", "--wait=false")
    namespace.kubectl("delete", "pod", pod)
    assert "its volume is empty" in db.wait_reason("MemberFailed")
    assert db.status()["phase"] == "Failed"
