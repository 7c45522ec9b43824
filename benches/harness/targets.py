"""The workloads, and what ephemeron aims for on each."""

from collections import namedtuple

US = "ephemeron"
BASELINE = "baseline"  # ephemeron, from another checkout.

# Our value may be at most `limit` times the subject's on `workload`, which defaults to the same
# one. With no subject, the limit is absolute.
Target = namedtuple("Target", "limit subject workload", defaults=(None, None))
Workload = namedtuple("Workload", "unit targets")
SIGNAL_TARGETS = [Target(0.6, peer) for peer in ("sycamore", "preact", "alien-signals")]
WORKLOADS = {
    "alloc": Workload("ns", [Target(0.5, "dotnet"), Target(0.15, "gc-arena")]),
    "alloc_1m_live": Workload("ns", [Target(1.3, US, "alloc")]),
    "binary_trees": Workload("s", [Target(0.9, "dotnet"), Target(0.8, "jvm")]),
    "full_gc": Workload("ms", [Target(0.35, "dotnet"), Target(0.5, "gc-arena")]),
    "worst_frame": Workload("ms", [Target(0.5, "gc-arena"), Target(1, "dumpster")]),
    "scatter": Workload("ms", [Target(0.25, "jvm"), Target(0.25, "dotnet")]),
    "minor": Workload("us", []),
    "minor_1m_entries": Workload("us", [Target(2, US, "minor"), Target(0.01, "dotnet")]),
    "ephemeron_chain": Workload("ms", [Target(0.01, "boa_gc")]),
    "raise_1": Workload("ns", [Target(1.1, "vec-weak")]),
    "raise_10": Workload("ns", [Target(1.1, "vec-weak")]),
    "raise_1000": Workload("ns", [Target(0.9, "vec-weak")]),
    "raise_mixed": Workload("ns", [Target(1, "vec-weak")]),
    "scope_raise": Workload("ns", [Target(3, "vec-weak")]),
    "subscribe": Workload("ns", [Target(1.25, "vec-box-fn")]),
    "unsubscribe": Workload("ns", [Target(0.02, "vec-weak")]),
    "multicast": Workload("ns", [Target(0.9, "dotnet")]),
    "table_hit": Workload("ns", [Target(1.15, "fxhashmap")]),
    "table_insert": Workload("ns", [Target(1.25, "fxhashmap")]),
    "shared_raise": Workload("ns", [Target(0.25, "arc-mutex"), Target(0.8, "arc-swap")]),
    "shared_raise_2_threads": Workload("ns", [Target(0.65, US, "shared_raise")]),
    "queue": Workload("ns", [Target(0.8, "crossbeam-epoch")]),
    "set": Workload("ns", [Target(0.5, "crossbeam-epoch")]),
    "signal_deep": Workload("ns", SIGNAL_TARGETS),
    "signal_broad": Workload("ns", SIGNAL_TARGETS),
    "object_bytes": Workload("bytes", [Target(26)]),
    "subscription_bytes": Workload("bytes", [Target(100)]),
    "lone_subscription_bytes": Workload("bytes", [Target(128)]),
}
