"""Reads benches/targets.txt."""

from collections import namedtuple
from pathlib import Path

BENCHES = Path(__file__).resolve().parent.parent
US = "ephemeron"
BASELINE = "baseline"  # ephemeron, from another commit or checkout.
RELEASE = "a325849"  # The baseline that the targets refer to.
BEST, MAX = "best", "max"
# The peers that are not written in Rust, each with the tool that builds it.
FOREIGN = {"dotnet": "dotnet", "jvm": "javac", "alien-js": "npm", "preact": "npm"}
# Figures that explain a row, and are no rival to it.
ASIDES = {"no_close", "empty_heap", "live"}


class Row(namedtuple("Row", "name group program unit peers limits")):
    """`limits` maps a peer, `BEST`, `MAX` or `@ROW` to its target."""

    @property
    def workload(self):
        """What one process runs. Rows that differ only after a dot share it."""
        return self.name.partition(".")[0]

    @property
    def is_mean(self):
        return self.name == f"{self.group}.mean"

    @property
    def needs(self):
        """The names of the other rows that this one is judged by."""
        if self.is_mean:
            return [row.name for row in ROWS.values() if row.group == self.group and BEST in row.limits]
        return [key[1:] for key in self.limits if key.startswith("@")]


def read(lines):
    for name, *fields in filter(None, (line.partition("#")[0].split() for line in lines)):
        if name.startswith("["):
            group, [program] = name.strip("[]"), fields
            continue
        unit, entries = fields[0], [field.partition("=") for field in fields[1:]]
        peers = [key for key, _, _ in entries if key not in (BEST, MAX) and not key.startswith("@")]
        yield Row(name, group, program, unit, peers, {key: float(most) for key, _, most in entries if most})


ROWS = {row.name: row for row in read((BENCHES / "targets.txt").read_text().splitlines())}
GROUPS = list(dict.fromkeys(row.group for row in ROWS.values()))
SUBJECTS = list(dict.fromkeys([US, *(peer for row in ROWS.values() for peer in row.peers)]))
