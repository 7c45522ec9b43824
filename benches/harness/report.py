"""Holds results against the targets, and writes them as Markdown tables.

Results map (row, subject) to a `Result`.
"""

import re
import statistics
from collections import namedtuple

from .targets import ASIDES, BEST, FOREIGN, MAX, ROWS, US

# Our figure over a peer's, or the figure itself for the peer `MAX`. Either number may be None.
Comparison = namedtuple("Comparison", "peer ratio limit")


def digits(value):
    return f"{value:,.0f}" if value >= 100 else f"{float(f'{value:.3g}'):.9f}".rstrip("0").rstrip(".")


def value_of(results, row, subject):
    if row.is_mean and subject == US:
        ratios = [ratio(results, ROWS[name], best_rust_peer(results, ROWS[name])) for name in row.needs]
        return None if None in ratios else statistics.geometric_mean(ratios)
    return results[row.name, subject].value if (row.name, subject) in results else None


def lowest(results, row, peers):
    ran = [peer for peer in peers if (row.name, peer) in results and peer not in ASIDES]
    return min(ran, key=lambda peer: results[row.name, peer], default=None)


def best_rust_peer(results, row):
    return lowest(results, row, [peer for peer in row.peers if peer not in FOREIGN]) or BEST


def ratio(results, row, peer):
    ours = value_of(results, row, US)
    if peer == MAX:
        return ours
    theirs = value_of(results, ROWS[peer[1:]], US) if peer.startswith("@") else value_of(results, row, peer)
    return ours / theirs if ours is not None and theirs else None


def comparisons(results, row):
    """One for each target, and one for the strongest peer if no target names it."""
    limits = {}
    for key, limit in row.limits.items():
        peer = best_rust_peer(results, row) if key == BEST else key
        limits[peer] = min(limit, limits.get(peer, limit))
    if strongest := lowest(results, row, row.peers):
        limits.setdefault(strongest, None)
    return [Comparison(peer, ratio(results, row, peer), limit) for peer, limit in limits.items()]


def misses(comparison):
    return None not in comparison and comparison.ratio > comparison.limit


def describe(comparison):
    peer, value, limit = comparison
    if peer == MAX:
        text = f"(≤{digits(limit)})"
    else:
        text = f"{digits(value)}× {peer.replace('@', 'our ')}" + (f" (≤{digits(limit)})" if limit else "")
    return f"**{text}**" if misses(comparison) else text


def table(results, group, rows):
    lines = [[group.capitalize(), US, "Ratio to peer (target)"], ["---"] * 3]
    for row in rows:
        ours = value_of(results, row, US)
        unit = {"us": " µs", "x": "×"}.get(row.unit, f" {row.unit}")
        measured = [describe(each) for each in comparisons(results, row) if each.ratio is not None]
        lines.append([row.name, "not run" if ours is None else digits(ours) + unit, ", ".join(measured)])
    return "".join(f"| {' | '.join(line)} |\n".replace("|  |", "| |") for line in lines)


def tables(results, rows):
    """Each group's table, in which a missed target is bold."""
    groups = dict.fromkeys(row.group for row in rows)
    return {group: table(results, group, [row for row in rows if row.group == group]) for group in groups}


def summary(results, rows):
    targets = [(row, each) for row in rows for each in comparisons(results, row) if each.limit]
    missed = [row.name for row, each in targets if misses(each)]
    unknown = sum(each.ratio is None for _, each in targets)
    counts = f"Targets: {len(targets) - len(missed) - unknown} met, {len(missed)} missed, {unknown} not run."
    return counts + (f" Missed in: {' '.join(dict.fromkeys(missed))}" if missed else "")


def update_docs(page, new_tables):
    """Rewrites the groups' tables in the page, which it finds by their headers."""
    text = page.read_text()
    for new in new_tables.values():
        header = new.splitlines()[0]
        text, found = re.subn(rf"(?m)^{re.escape(header)}\n(\|.*\n)+", new, text)
        if found != 1:
            raise SystemExit(f"compare: {page} needs one table headed {header}")
    page.write_text(text)
