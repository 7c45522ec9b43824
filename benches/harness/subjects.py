"""Builds each subject, and says how to run it."""

import json
import os
import shutil
import subprocess
import sys
from collections import namedtuple
from pathlib import Path

from .targets import BASELINE, US

BENCHES = Path(__file__).resolve().parent.parent
CHECKOUT = BENCHES.parent
SUITE = BENCHES / "suite"
PEERS = BENCHES / "target/peers"

RUST = [US, "gc-arena", "boa_gc", "dumpster", "rc", "vec-weak", "vec-box-fn", "fxhashmap",
        "arc-mutex", "arc-swap", "arc-swap-weak", "sycamore", "crossbeam-epoch"]
NODE = ["preact", "alien-signals"]
SUBJECTS = [*RUST, "dotnet", "jvm", *NODE]

JVM_COLLECTORS = ["Serial", "Parallel", "G1", "Z", "Shenandoah"]
# A small young generation favours pauses, and a large one throughput.
DOTNET_YOUNG_MEGABYTES = [1, 64]
# The suite's features, each with a name that a checkout's API must have for it.
FEATURES = {"queue": "AtomicGc", "set": "Tagged", "signals": "Computed"}

# The command takes a workload and a scale. The variant names its settings, if a subject has several.
Runner = namedtuple("Runner", "subject variant command")


def log(message):
    print(message, file=sys.stderr, flush=True)


def run(*command):
    if not shutil.which(command[0]) or subprocess.run(command, stdout=sys.stderr).returncode:
        sys.exit(f"compare: could not run {' '.join(map(str, command))}")


def install_peers():
    if not PEERS.exists():
        run("micromamba", "create", "--yes", "--quiet", "--prefix", PEERS, "--override-channels",
            "--channel", "conda-forge", "openjdk=25", "dotnet=10", "dotnet-sdk=10")


def build_rust(subjects):
    cargo_build(SUITE)
    return [Runner(subject, "", (SUITE / "target/release/suite", subject)) for subject in subjects]


def build_baseline(checkout):
    """Builds a copy of today's suite on the other checkout's library."""
    copy = BENCHES / "target/baseline"
    shutil.copytree(SUITE, copy, ignore=shutil.ignore_patterns("target"), dirs_exist_ok=True)
    manifest = (SUITE / "Cargo.toml").read_text()
    manifest = manifest.replace('"../.."', json.dumps(str(checkout.resolve())))
    manifest = manifest.replace('name = "suite"', f'name = "{BASELINE}"') + '\n[lib]\nname = "suite"\n'
    (copy / "Cargo.toml").write_text(manifest)
    api = (checkout / "docs/public-api.txt").read_text()
    features = [feature for feature, name in FEATURES.items() if name in api]
    cargo_build(copy, "--no-default-features", "--features", ",".join(features))
    return [Runner(BASELINE, "", (SUITE / "target/release" / BASELINE, US))]


def cargo_build(package, *options):
    run("cargo", "build", "--release", "--quiet", "--manifest-path", package / "Cargo.toml",
        "--target-dir", SUITE / "target", *options)


def build_dotnet(_):
    os.environ.update(DOTNET_CLI_TELEMETRY_OPTOUT="1", DOTNET_NOLOGO="1", DOTNET_LTTNG="0",
                      DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE="1")
    out = BENCHES / "dotnet/bin"
    run("dotnet", "build", BENCHES / "dotnet", "-c", "Release", "-o", out, "-v", "quiet",
        "--disable-build-servers")
    command = ("dotnet", out / "Peer.dll")
    tuned = [Runner("dotnet", f"gen0 {size} MB", ("env", f"DOTNET_GCgen0size={size << 20:x}", *command))
             for size in DOTNET_YOUNG_MEGABYTES]
    return [Runner("dotnet", "default", command), *tuned]


def build_jvm(_):
    out = BENCHES / "target/jvm"
    run("javac", "-Xlint:all", "-Werror", "-d", out, *(BENCHES / "jvm").glob("*.java"))
    options = ("-XX:+UnlockExperimentalVMOptions", "-XX:CompileCommand=quiet",
               "-XX:CompileCommand=blackhole,Measure::consume", "-Xlog:disable", "-cp", out)
    return [Runner("jvm", name, ("java", f"-XX:+Use{name}GC", *options, "Peer")) for name in JVM_COLLECTORS]


def build_node(subjects):
    run("npm", "install", "--prefix", BENCHES / "node", "--silent", "--no-package-lock",
        "--ignore-scripts", "--no-audit", "--no-fund")
    return [Runner(subject, "", ("node", BENCHES / "node/peer.js", subject)) for subject in subjects]


def build(subjects, other_checkout):
    """Returns the runners of those subjects whose tools are installed."""
    os.environ["PATH"] = os.pathsep.join(map(str, [PEERS / "bin", PEERS / "lib/dotnet", os.environ["PATH"]]))
    runners = build_baseline(other_checkout) if other_checkout else []
    for family, tool, builder in [(RUST, "cargo", build_rust), (["dotnet"], "dotnet", build_dotnet),
                                  (["jvm"], "javac", build_jvm), (NODE, "npm", build_node)]:
        chosen = [subject for subject in family if subject in subjects]
        if chosen and shutil.which(tool):
            runners += builder(chosen)
        elif chosen:
            log(f"{', '.join(chosen)}: not run, since {tool} is not on PATH")
    return runners
