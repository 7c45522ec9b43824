"""Runs the subjects in rounds, and keeps each one's median."""

import statistics
import subprocess
import time
from collections import defaultdict, namedtuple

from .subjects import log
from .targets import BASELINE, BEST, ROWS, US

UNSUPPORTED = 3  # A runner's exit status when it has no form of the workload.
TIMEOUT = 600  # Seconds for one process at scale 1.
SLOW = 3  # Seconds.
OUTCLASSED = 3  # A variant that is this many times its subject's best will not become the best.
# Nanoseconds or bytes in each unit that is not a plain count.
PER_UNIT = defaultdict(lambda: 1, us=1e3, ms=1e6, s=1e9, KB=1e3, MB=1e6)

# The variant names the settings that gave the subject its best value, if it has several.
Result = namedtuple("Result", "value variant")


class Failed(Exception):
    pass


def sample(runner, workload, scale):
    """One process's figures, by row and subject. There are none if it has no form of the workload.

    A program prints one value in nanoseconds or bytes, or lines of `ROW VALUE UNIT`. In those, a
    peer's row is written `WORKLOAD.PEER_FIGURE`.
    """
    try:
        done = subprocess.run([*runner.command, workload, str(scale)], text=True,
                              capture_output=True, timeout=TIMEOUT * max(scale, 1))
    except subprocess.TimeoutExpired:
        raise Failed("timed out") from None
    if done.returncode == UNSUPPORTED:
        log(f"{runner.subject}: {done.stderr.strip()}")
        return {}
    if done.returncode:
        raise Failed(f"failed ({done.returncode})\n{done.stderr}")
    if workload in ROWS:
        return {(workload, runner.subject): float(done.stdout) / PER_UNIT[ROWS[workload].unit]}
    printed = {name: float(value) * PER_UNIT[unit] for name, value, unit in map(str.split, done.stdout.splitlines())}
    figures = {}
    for row in (row for row in ROWS.values() if row.workload == workload):
        if row.name not in printed:
            raise Failed(f"printed no {row.name}")
        peers = {peer: row.name.replace(".", f".{peer}_") for peer in row.peers if runner.subject == US}
        for subject, name in (peers | {runner.subject: row.name}).items():
            if name in printed:
                figures[row.name, subject] = printed[name] / PER_UNIT[row.unit]
    return figures


def best(samples):
    """For each (row, subject), the variant with the lowest median."""
    medians = defaultdict(list)
    for (row, subject, variant), values in samples.items():
        medians[row, subject].append(Result(statistics.median(values), variant))
    return {pair: min(results) for pair, results in medians.items()}


def can_decide_a_target(workload, runner, samples):
    if runner.subject in (US, BASELINE):
        return True
    is_judged = {runner.subject, BEST} & set(ROWS[workload].limits)
    limit = OUTCLASSED * best(samples)[workload, runner.subject].value
    return is_judged and min(samples[workload, runner.subject, runner.variant]) <= limit


def measure(plan, rounds, scale):
    """Runs each workload's runners. Returns the results, and whether any run failed."""
    samples, dropped, failed = defaultdict(list), set(), False
    for number in range(rounds):
        for workload, runners in plan.items():
            began, slow = time.monotonic(), []
            # Alternate the order, so that no subject always runs first.
            for runner in runners[::-1 if number % 2 else 1]:
                if (workload, runner) in dropped:
                    continue
                start = time.monotonic()
                try:
                    figures = sample(runner, workload, scale)
                except Failed as failure:
                    log(f"{workload}: {runner.subject} {runner.variant} {failure}")
                    figures, failed = {}, True
                    samples.pop((workload, runner.subject, runner.variant), None)
                for (row, subject), value in figures.items():
                    samples[row, subject, runner.variant].append(value)
                if not figures:
                    dropped.add((workload, runner))
                elif time.monotonic() - start > SLOW:
                    slow.append((workload, runner))
            dropped.update(run for run in slow if not can_decide_a_target(*run, samples))
            log(f"round {number + 1} of {rounds}: {workload} took {time.monotonic() - began:.0f} s")
    return best(samples), failed
