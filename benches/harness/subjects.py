"""Builds the programs that the chosen rows need, and says how to run each subject."""

import functools
import json
import os
import shutil
import subprocess
import sys
from collections import namedtuple

from .targets import BASELINE, BENCHES, FOREIGN, RELEASE, US

CHECKOUT = BENCHES.parent
TARGET = BENCHES / "target"
PEERS = TARGET / "peers"

PROFILES = {"suite": "lto", "shapes": "lto", "breadth": "release"}
# The programs that give the figures of a row's peers in the same process as ours.
WITH_THEIR_PEERS = {"shapes"}
JVM_COLLECTORS = ["Serial", "Parallel", "G1", "Z", "Shenandoah"]
# A small young generation favours pauses, and a large one throughput.
DOTNET_YOUNG_MEGABYTES = [1, 64]
# The programs' features, each with a name that a checkout's API must have for it.
FEATURES = {"suite": {"queue": "AtomicGc", "set": "Tagged"}, "breadth": {"operators": "group_by"},
            "shapes": {"dead-owners": "OwnerClosing"}}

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


@functools.cache
def checkout_of(name):
    """The folder itself, if it is a checkout, or else a copy of the commit of that name."""
    if os.path.isfile(os.path.join(name, "docs/public-api.txt")):
        return BENCHES / os.path.abspath(name)
    git = ("git", "-C", CHECKOUT)
    found = subprocess.run([*git, "rev-parse", "--quiet", "--verify", "--end-of-options", f"{name}^{{commit}}"],
                           text=True, capture_output=True)
    if found.returncode:
        sys.exit(f"compare: {name} is neither a checkout of {US} nor a commit of this repository")
    folder = TARGET / "commits" / found.stdout.strip()
    if not folder.exists():
        partial = folder.with_suffix(".partial")
        partial.mkdir(parents=True, exist_ok=True)
        run(*git, "archive", "--output", partial / "all.tar", folder.name)
        run("tar", "-xf", partial / "all.tar", "-C", partial)
        (partial / "all.tar").unlink()
        partial.rename(folder)
    return folder


def cargo_build(workspace, program, binary, *options):
    run("cargo", "build", "--quiet", "--manifest-path", workspace / "Cargo.toml", "--package", program,
        "--profile", PROFILES[program], "--target-dir", TARGET, *options)
    return TARGET / PROFILES[program] / binary


@functools.cache
def build_rust(program):
    return cargo_build(BENCHES, program, program)


@functools.cache
def build_baseline(program, checkout):
    """Builds a copy of today's program on the other checkout's library."""
    copy, binary = TARGET / BASELINE, f"{program}-{BASELINE}"
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(BENCHES, copy, ignore=shutil.ignore_patterns("target", "node", "dotnet"))
    workspace, package = copy / "Cargo.toml", copy / program / "Cargo.toml"
    workspace.write_text(workspace.read_text().replace('".."', json.dumps(str(checkout))))
    package.write_text(f'{package.read_text()}\n[[bin]]\nname = "{binary}"\npath = "src/main.rs"\n')
    api = (checkout / "docs/public-api.txt").read_text()
    features = [feature for feature, name in FEATURES.get(program, {}).items() if name in api]
    return cargo_build(copy, program, binary, "--no-default-features", "--features", ",".join(features))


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
    out = TARGET / "jvm"
    run("javac", "-Xlint:all", "-Werror", "-d", out, *(BENCHES / "jvm").glob("*.java"))
    options = ("-XX:+UnlockExperimentalVMOptions", "-XX:CompileCommand=quiet",
               "-XX:CompileCommand=blackhole,Measure::consume", "-Xlog:disable", "-cp", out)
    return [Runner("jvm", name, ("java", f"-XX:+Use{name}GC", *options, "Peer")) for name in JVM_COLLECTORS]


def build_node(subject):
    run("npm", "install", "--prefix", BENCHES / "node", "--silent", "--no-package-lock",
        "--ignore-scripts", "--no-audit", "--no-fund")
    script = BENCHES / "node" / f"{subject.removesuffix('-js')}.js"
    return [Runner(subject, "", ("node", "--expose-gc", script))]


@functools.cache
def build_foreign(subject):
    """Returns no runner if the subject's tool is not installed."""
    tool = FOREIGN[subject]
    os.environ["PATH"] = os.pathsep.join(map(str, [PEERS / "bin", PEERS / "lib/dotnet", os.environ["PATH"]]))
    if not shutil.which(tool):
        log(f"{subject}: not run, since {tool} is not on PATH")
        return []
    return {"dotnet": build_dotnet, "javac": build_jvm, "npm": build_node}[tool](subject)


def runners(row, subject, against):
    """The ways to get a subject's figure for a row, built and ready to run."""
    if subject in FOREIGN:
        return build_foreign(subject)
    if row.program == "weight":
        checkout = checkout_of(against or RELEASE) if subject == BASELINE else CHECKOUT
        return [Runner(subject, "", (sys.executable, BENCHES / "weight/measure.py", checkout))]
    if subject == BASELINE:
        return [Runner(subject, "", (build_baseline(row.program, checkout_of(against)), US))]
    if row.program in WITH_THEIR_PEERS:
        subject = US
    return [Runner(subject, "", (build_rust(row.program), subject))]
