"""Four weeks of an experiment's data management, through Rucio's core and its daemons' steps.

No file exists and nothing is sent: storage and transfers use Rucio's own mock drivers.
The choices are seeded. Identifiers are the server's own and differ in each run, and so do some of
the server's choices of storage.
"""

# ruff: noqa: E402 (Rucio reads its settings on import)

import json
import logging
import os
import random
import tempfile
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import time_machine

home = tempfile.TemporaryDirectory()
settings = Path(home.name, "rucio.cfg")
settings.write_text(f"""
[database]
default = postgresql+psycopg://
[cache]
url = {home.name}/no-memcached
[alembic]
cfg = {settings}
script_location = rucio.db.sqla:migrate_repo
[policy]
permission = generic
schema = generic
[conveyor]
scheme = mock
transfertool = mock
[deletion]
archive_dids = true
[subscriptions]
keep_history = true
[bootstrap]
userpass_identity = admin
userpass_email = admin@example.com
x509_identity =
gss_identity =
ssh_identity =
""")
os.environ |= {"RUCIO_CONFIG": str(settings), "TZ": "UTC"}
clock = time_machine.travel(datetime(2025, 3, 3, tzinfo=UTC)).start()

from rucio.common.cache import MemcacheRegion

# A cache in this process takes the place of memcached.
MemcacheRegion._configure_region = lambda region, seconds, _: region.configure(
    "dogpile.cache.memory_pickle", expiration_time=seconds
)

from rucio.db.sqla import models, util
from rucio.db.sqla.session import get_engine

models.register_models(get_engine())
util.create_base_vo()
util.create_root_account()

from rucio.common import exception
from rucio.common.types import InternalAccount, InternalScope
from rucio.core import (
    account,
    account_counter,
    account_limit,
    did,
    distance,
    identity,
    lock,
    message,
    replica,
    request,
    rse,
    rse_counter,
    rule,
    scope,
    subscription,
    transfer,
)
from rucio.core.topology import Topology
from rucio.daemons.badreplicas import necromancer
from rucio.daemons.conveyor import finisher, submitter
from rucio.daemons.transmogrifier import transmogrifier
from rucio.db.sqla.constants import (
    AccountType,
    BadFilesStatus,
    DatabaseOperationType,
    DIDType,
    IdentityType,
    RequestState,
    RequestType,
    RSEType,
)
from rucio.db.sqla.session import db_session
from rucio.transfertool.mock import MockTransferStatusReport

Row = dict[str, Any]
DAYS = 28
ROOT = InternalAccount("root")
TOWNS = ["GENEVA", "LYON", "BOLOGNA", "OXFORD", "MUNICH", "PRAGUE", "MADRID", "OSLO", "TOKYO"]
GROUPS = ["detector", "simulation", "calibration", "trigger", "survey"]
FORMATS = ["RAW", "HITS", "RECO", "NTUPLE", "LOG"]
ACTIVITIES = ["User Subscriptions", "Analysis Input", "Data Consolidation", "Express"]
dice = random.Random(1)
random.seed(1)  # Rucio draws from it to choose storage
sites: dict[str, str] = {}
disks: list[str] = []
people: list[str] = []
datasets: list[Row] = []
campaigns: list[Row] = []
wishes: list[str] = []  # the rules that people asked for
statistics = request.TransferStatsManager()


class OnlyWorker:
    """Tells a daemon that it shares its work with no other."""

    short_executable = "worker"

    def live(self, **_: Any) -> tuple[int, int, Any]:
        return 0, 1, logging.log


class Outcome(MockTransferStatusReport):
    """What a transfer service would report."""

    supported_db_fields = ("state", "external_id", "started_at", "transferred_at", "err_msg")

    def __init__(self, job: Row, error: str | None) -> None:
        super().__init__(job["request_id"], job["external_id"])
        self.state = RequestState.FAILED if error else RequestState.DONE
        self.err_msg, self.transferred_at = error, now()
        self.started_at = now() - timedelta(seconds=dice.randint(5, 280))


def now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def wait(minutes: float) -> None:
    clock.shift(timedelta(minutes=minutes * dice.uniform(0.2, 1.8)))


def chance(share: float) -> bool:
    return dice.random() < share


def popular(rows: list[Any]) -> Any:
    return dice.choices(rows, [1 / (rank + 2) for rank in range(len(rows))])[0]


def key(row: Row) -> Row:
    return {"scope": row["scope"], "name": row["name"]}


def by_name(rows: Any) -> list[Row]:
    return sorted(rows, key=lambda row: row["name"])


def build_sites() -> None:
    access = {"read": 1, "write": 1, "delete": 1}
    copying = {"third_party_copy_read": 1, "third_party_copy_write": 1}
    for rank, town in enumerate(TOWNS):
        for use in ("DATA", "SCRATCH", "TAPE")[: 3 if rank < 3 else 2]:
            wait(30)
            name, kind = f"{town}_{use}", RSEType.TAPE if use == "TAPE" else RSEType.DISK
            site = sites[name] = rse.add_rse(name, city=town.title(), rse_type=kind)
            protocol = {
                "scheme": "mock",
                "hostname": f"{use}.{town}.invalid".lower(),
                "port": 1094,
                "prefix": "/store/",
                "impl": "rucio.rse.protocols.mock.Default",
                "domains": {"lan": dict(access), "wan": access | copying},
            }
            rse.add_protocol(site, protocol)
            for label, value in {"use": use, "site": town, "tier": str(1 + rank // 3)}.items():
                rse.add_rse_attribute(site, label, value)
            rse.set_rse_limits(site, "MinFreeSpace", dice.choice([1, 2, 5]) * 10**11)
            if use == "DATA":
                disks.append(name)
    for start in sites.values():
        for end in sites.values():
            if start != end:
                distance.add_distance(start, end, distance=dice.randint(1, 9))


def enrol(name: str, kind: AccountType) -> None:
    wait(20)
    who, email = InternalAccount(name), f"{name}@example.com"
    with db_session(DatabaseOperationType.WRITE) as session:
        account.add_account(who, kind, email, session=session)
        scope.add_scope(InternalScope(name), who, session=session)
        identity.add_account_identity(f"CN={name}", IdentityType.X509, who, email, session=session)
        for label, site in sites.items():
            if kind == AccountType.GROUP or not label.endswith("TAPE"):
                quota = dice.choice([2, 5, 20]) * 10**12
                account_limit.set_local_account_limit(who, site, quota, session=session)


def subscribe(group: str, datatype: str, where: str) -> None:
    wanted = {"scope": [group], "datatype": [datatype], "did_type": ["DATASET"]}
    copy = {"copies": 1, "rse_expression": where, "activity": "Data Consolidation"}
    subscription.add_subscription(
        name=f"{group} {datatype}",
        account=InternalAccount(group),
        filter_=json.dumps(wanted),
        replication_rules=json.dumps([copy]),
        comments="A second copy",
    )


def keep(what: Row, who: str, where: str, **options: Any) -> str | None:
    plain = {"copies": 1, "grouping": "DATASET", "weight": None, "lifetime": None, "locked": False}
    plain |= {"subscription_id": None, "activity": popular(ACTIVITIES)}
    with suppress(exception.DuplicateRule):
        made = rule.add_rule(
            [key(what)], InternalAccount(who), rse_expression=where, **plain | options
        )
        return made[0]
    return None


def upload(dataset: Row) -> None:
    files = []
    for _ in range(popular([2, 1, 3, 1, 4, 6, 10])):
        dataset["parts"] += 1
        meta = {"guid": f"{dice.getrandbits(128):032x}"}
        if dataset["format"] != "LOG":
            meta["events"] = dice.randint(50, 9000)
        files.append(
            {
                "scope": dataset["scope"],
                "name": f"{dataset['format']}.{dataset['run']}._{dataset['parts']:04}.root",
                "bytes": int(dice.lognormvariate(19.5, 1.2)),
                "adler32": f"{dice.getrandbits(32):08x}",
                "md5": f"{dice.getrandbits(128):032x}" if chance(0.7) else None,
                "meta": meta,
            }
        )
    owner = InternalAccount(dataset["owner"])
    did.attach_dids(**key(dataset), dids=files, account=owner, rse_id=sites[dataset["site"]])


def campaign_of(group: str) -> Row:
    own = [campaign for campaign in campaigns if campaign["owner"] == group]
    if own and chance(0.75):
        return popular(own[::-1])
    name = f"campaign{len(campaigns) + 1:02}"
    campaign = {"scope": InternalScope(group), "name": name, "owner": group}
    did.add_did(**key(campaign), did_type=DIDType.CONTAINER, account=InternalAccount(group))
    if chance(0.3):
        keep(campaign, group, popular(disks), grouping=dice.choice(["DATASET", "ALL"]))
    campaigns.append(campaign)
    return campaign


def produce() -> None:
    owner = popular(GROUPS) if chance(0.7) else popular(people)
    run, kind = 41000 + 7 * len(datasets) + dice.randrange(7), popular(FORMATS)
    site = popular(disks) if owner in GROUPS else popular(disks).replace("DATA", "SCRATCH")
    dataset = {"scope": InternalScope(owner), "name": f"run{run}.{kind}", "owner": owner}
    dataset |= {"run": run, "format": kind, "site": site, "parts": 0, "state": "open"}
    meta = {"datatype": kind, "run_number": run, "project": popular(["beam25", "cosmic25"])}
    who = InternalAccount(owner)
    did.add_did(**key(dataset), did_type=DIDType.DATASET, account=who, meta=meta)
    keep(dataset, owner, site)
    upload(dataset)
    if owner in GROUPS and chance(0.75):
        dataset["campaign"] = campaign_of(owner)
        did.attach_dids(**key(dataset["campaign"]), dids=[key(dataset)], account=who)
    datasets.append(dataset)


def having(state: str) -> list[Row]:
    """The newest come first."""
    return [dataset for dataset in reversed(datasets) if dataset["state"] == state]


def files_of(dataset: Row) -> list[Row]:
    return by_name(did.list_files(**key(dataset)))


def carry_on(dataset: Row) -> None:
    # Only the owner has rules on what is open: Rucio credits a removal to just one account.
    if chance(0.35):
        upload(dataset)
    elif chance(0.25) and len(files := files_of(dataset)) > 2:
        did.detach_dids(**key(dataset), dids=[key(dice.choice(files))])
    elif chance(0.6):
        did.set_status(**key(dataset), open=False)
        dataset["state"] = "closed"


def analyse(dataset: Row) -> None:
    person = popular(people)
    where, copies = dice.choice(
        [(popular(disks).replace("DATA", "SCRATCH"), 1)] * 3
        + [("use=SCRATCH", 1), ("use=SCRATCH", 2), ("use=DATA&tier=2", 2)]
    )
    target = dice.choice(files_of(dataset)) if chance(0.12) else dataset
    made = keep(
        target,
        person,
        where,
        copies=copies,
        grouping=dice.choices(["DATASET", "ALL", "NONE"], [7, 2, 1])[0],
        lifetime=dice.choice([None, 4 * 86400, 10 * 86400, 60 * 86400]),
        notify=popular(["N", "C"]) if target is dataset else "N",
        priority=popular([3, 2, 4]),
        comment=dice.choice([None, None, "For a thesis", "Cross-check"]),
    )
    if made:
        wishes.append(made)
    if chance(0.3):
        followed = dataset.get("campaign", dataset) if chance(0.4) else dataset
        with suppress(exception.RucioException):  # followed already
            did.add_did_to_followed(**key(followed), account=InternalAccount(person))


def copies_of(file: Row) -> list[str]:
    holders = replica.get_replicas_state(**key(file))
    good = [site for state, ids in holders.items() if state.name == "AVAILABLE" for site in ids]
    return [site for site in sites.values() if site in good]


def read(dataset: Row) -> None:
    site = sites[dataset["site"]]
    for file in files_of(dataset)[: dice.randint(1, 4)]:
        replica.touch_replica(key(file) | {"rse_id": dice.choice(copies_of(file))})
    seen = key(dataset) | {"rse_id": site, "type": DIDType.DATASET, "accessed_at": now()}
    did.touch_dids([seen])
    lock.touch_dataset_locks([seen])
    replica.touch_collection_replicas([seen])


def reconsider(wish: str) -> None:
    wishes.remove(wish)
    with suppress(exception.RuleNotFound, exception.DuplicateRule, exception.RuleReplaceFailed):
        match dice.choice(["extend", "hand over", "move", "move", "drop", "reduce"]):
            case "extend":
                rule.update_rule(wish, {"lifetime": 90 * 86400})
            case "hand over":
                rule.update_rule(wish, {"account": InternalAccount(dice.choice(people))})
            case "move":
                rule.move_rule(wish, "use=SCRATCH&tier=3")
            case "drop":
                rule.delete_rule(wish)
            case "reduce":
                rule.reduce_rule(wish, 1)


def curate(dataset: Row) -> None:
    file = dice.choice(files_of(dataset))
    match dice.choice(["recount", "damage", "suspect", "label", "retire"]):
        case "recount" if dataset["format"] != "LOG":
            did.set_metadata(**key(file), key="events", value=dice.randint(50, 9000))
        case "damage" | "suspect" as trouble if len(holders := copies_of(file)) > 1:
            status = BadFilesStatus.BAD if trouble == "damage" else BadFilesStatus.SUSPICIOUS
            spare = [site for site in holders if site != sites[dataset["site"]]]
            copy = key(file) | {"rse_id": dice.choice(spare)}
            replica.declare_bad_file_replicas([copy], "Unreadable", ROOT, status)
        case "label":
            did.set_metadata(**key(dataset), key="campaign", value=popular(["spring", "redo"]))
        case "retire":
            did.set_metadata(**key(dataset), key="lifetime", value=86400)
            dataset["state"] = "retired"


def judge() -> None:
    for change in rule.get_updated_dids(1, 0, limit=None):
        with suppress(exception.DataIdentifierNotFound):
            rule.re_evaluate_did(change.scope, change.name, change.rule_evaluation_action)
        rule.delete_updated_did(change.id)


def count() -> None:
    with db_session(DatabaseOperationType.WRITE) as session:
        for site in rse_counter.get_updated_rse_counters(1, 0, session=session):
            rse_counter.update_rse_counter(site, session=session)
        for pair in account_counter.get_updated_account_counters(1, 0, session=session):
            account_counter.update_account_counter(**pair, session=session)
    changes = replica.get_cleaned_updated_collection_replicas(1, 0)
    for change in sorted(changes, key=lambda change: change["rse_id"] is not None):
        replica.update_collection_replica(change)


def submit() -> None:
    _, batch = submitter._fetch_requests(
        *(None, 1000, None, None, [RequestType.TRANSFER], False, None),
        *(submitter.METRICS, None, False, OnlyWorker()),
    )
    submitter._handle_requests(
        batch,
        transfertools=["mock"],
        schemes=["mock"],
        failover_schemes=[],
        max_sources=4,
        timeout=None,
        transfertool_kwargs={},
        metrics=submitter.METRICS,
    )


def convey(down: list[str], share: float = 1, timeouts: float = 0.06) -> None:
    """Submits what is queued, and ends this share of it. Transfers to `down` fail."""
    submit()
    clock.shift(600 - now().timestamp() % 300 + 5)  # to the start of a period of the statistics
    jobs = request.get_and_mark_next(
        Topology(), [RequestType.TRANSFER], [RequestState.SUBMITTED], limit=1000, mode_all=True
    )
    for job in by_name(jobs):
        if chance(share):
            error = "Timed out" if chance(timeouts) else None
            error = "The destination is down" if job["dest_rse_id"] in down else error
            transfer.update_transfer_state(Outcome(job, error), statistics)
    statistics.force_save()
    wait(2)
    _, batch = finisher._fetch_requests(
        db_bulk=1000,
        cached_topology=None,
        activity=None,
        set_last_processed_by=False,
        heartbeat_handler=OnlyWorker(),
    )
    finisher._handle_requests(
        batch, bulk=100, suspicious_patterns=[], retry_protocol_mismatches=False
    )


def clean_up(day: int) -> None:
    for expired in rule.get_expired_rules(1, 0):
        rule.delete_rule(expired[0])
    did.delete_dids(did.list_expired_dids(), ROOT)
    judge()
    if day % 7 == 3:
        for site in sites.values():
            if unwanted := replica.list_and_mark_unlocked_replicas(1000, rse_id=site):
                replica.delete_replicas(site, unwanted)
    if day < DAYS - 6:
        for stuck in rule.get_stuck_rules(1, 0, limit=100):
            rule.repair_rule(stuck)


def deliver() -> None:
    """Moves messages to their history, as if a broker had taken them."""
    fields = ("id", "event_type", "services", "created_at")
    while waiting := message.retrieve_messages(old_mode=False):
        message.delete_messages(
            [
                {name: sent[name] for name in fields}
                | {"updated_at": sent["created_at"], "payload": json.dumps(sent["payload"])}
                for sent in waiting
            ]
        )


def work(day: int) -> None:
    for dataset in having("open"):
        wait(8)
        carry_on(dataset)
    for _ in range(dice.randint(1, 3) if day % 7 > 4 else dice.randint(4, 7)):
        wait(25)
        produce()
    judge()
    if day < 3:
        return
    for action, times in ((analyse, 5 if day < DAYS - 3 else 10), (read, 7), (curate, 3)):
        for _ in range(times):
            wait(10)
            action(popular(having("closed")) if chance(0.6) else dice.choice(having("closed")))
    for wish in dice.sample(wishes, min(len(wishes), dice.randrange(4))):
        wait(10)
        reconsider(wish)


def publish() -> None:
    """Closes the campaigns that are complete."""
    for campaign in campaigns[:-4]:
        if all(d["state"] == "closed" for d in datasets if d.get("campaign") is campaign):
            wait(3)
            did.set_status(**key(campaign), open=False)


def main() -> None:
    build_sites()
    people.extend(f"user{number:02}" for number in dice.sample(range(1, 25), 24))
    for name in GROUPS + people:
        enrol(name, AccountType.GROUP if name in GROUPS else AccountType.USER)
    for group in GROUPS[:3]:
        subscribe(group, "RAW", "use=TAPE")
        subscribe(group, "RECO", "use=DATA&tier=3")
    for day in range(DAYS):
        clock.move_to(datetime(2025, 3, 5, 6, tzinfo=UTC) + timedelta(days=day))
        deliver()
        clean_up(day)
        work(day)
        transmogrifier.run_once(heartbeat_handler=OnlyWorker(), bulk=1000)
        necromancer.run_once(OnlyWorker(), bulk=100)
        count()
        outage = ["LYON_SCRATCH", "GENEVA_SCRATCH", "OXFORD_SCRATCH", "GENEVA_TAPE"]
        down = [sites[name] for name in outage] if day in (12, DAYS - 4, DAYS - 2) else []
        # No transfer runs overnight, since to cancel one Rucio would call a real service.
        if day < DAYS - 1:
            for _ in range(4 if down else 1):
                convey(down)
        else:
            convey(down, share=0.5, timeouts=0.6)
        count()
        if day % 7 == 6:
            with db_session(DatabaseOperationType.WRITE) as session:
                rse_counter.fill_rse_counter_history_table(session=session)
                account_counter.fill_account_counter_history_table(session=session)
    for dataset in dice.sample(having("closed"), 12):  # these transfers stay in the queue
        wait(10)
        analyse(dataset)
    count()
    publish()


with home:
    main()
