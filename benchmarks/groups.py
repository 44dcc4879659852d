"""Every group of benchmarks, by the topic that it is published under, in the order of a run."""

from collections.abc import AsyncIterator, Callable

from benchmarks import declared, discovery, footprint, profiles, sweeps
from benchmarks.backlogs import backlogs, catalog
from benchmarks.bench import Bench
from benchmarks.careful import careful
from benchmarks.cliffs import cliffs
from benchmarks.mass_repair import mass_repair
from benchmarks.peers import peers
from benchmarks.plans import plans
from benchmarks.references import references
from benchmarks.relay import relay
from benchmarks.releases import releases
from benchmarks.results import Figure
from benchmarks.scaling import scaling
from benchmarks.tenants import tenants
from benchmarks.watching.causes import watch_causes
from benchmarks.watching.cost import watch_cost
from benchmarks.watching.entries import many_entries_daemon
from benchmarks.watching.installing import watch_install
from benchmarks.watching.latency import watch_latency
from benchmarks.watching.rate import watch_rate

Group = Callable[[Bench], AsyncIterator[Figure]]

TOPICS: dict[str, dict[str, Group]] = {
    "Against earlier releases": {"releases": releases},
    "Hand-written checks and repairs": {
        "parts": sweeps.parts,
        "catalog": catalog,
        "backlogs": backlogs,
    },
    "Many profiles and tenants": {
        "profiles-idle": profiles.idle_statements,
        "profiles-catalog": profiles.catalog_latency,
        "tenants": tenants,
    },
    "Beside an application": {
        "mass-repair": mass_repair,
        "peers": peers,
        "idle": footprint.idle,
        "load": footprint.under_load,
    },
    "Declared values": {
        "declared": declared.declared,
        "jobs": declared.jobs,
        "fill": declared.fill,
        "scale": scaling,
        "plans": plans,
        "references": references,
    },
    "Careful writes": {"careful": careful},
    "Watching and the relay": {
        "watch-latency": watch_latency,
        "watch-cost": watch_cost,
        "watch-install": watch_install,
        "many-entries": many_entries_daemon,
        "watch-rate": watch_rate,
        "watch-causes": watch_causes,
        "relay": relay,
    },
    "Discovery": {
        "discovery": discovery.discovery,
        "discovery-tables": discovery.discovery_tables,
        "discovery-scale": discovery.discovery_scaling,
    },
    "Other sources and page sizes": {
        "sources": sweeps.other_sources,
        "two": sweeps.two_scanners,
        "page-sizes": cliffs,
    },
}
GROUPS = {name: group for groups in TOPICS.values() for name, group in groups.items()}
