"""Tables and a chart of the results, each of which maps (workload, subject) to a `Result`."""

import math
import re
from collections import namedtuple

from .targets import BASELINE, US, WORKLOADS

# The variant names the settings that gave the subject its best value, if it has several.
Result = namedtuple("Result", "value variant")

# One target as judged. `load` is the measured figure over the limit: above 1 is a miss.
Row = namedtuple("Row", "workload value peer peer_value ratio target load")


def figure(value, unit):
    if value is None:
        return "not run"
    digits = f"{value:,.0f}" if value >= 100 else f"{float(f'{value:.3g}'):.9f}".rstrip("0").rstrip(".")
    return digits + unit if unit == "x" else f"{digits} {unit.replace('us', 'µs')}"


def value_of(results, workload, subject):
    return results[workload, subject].value if (workload, subject) in results else None


def judge(results, workloads):
    for name in workloads:
        unit, targets = WORKLOADS[name]
        ours = value_of(results, name, US)
        for limit, subject, workload in targets:
            if subject is None:
                load = None if ours is None else ours / limit
                yield Row(name, figure(ours, unit), "", "", "", figure(limit, unit), load)
                continue
            theirs = value_of(results, workload or name, subject)
            ratio = ours / theirs if ours is not None and theirs else None
            yield Row(name, figure(ours, unit), f"our {workload}" if workload else subject,
                      figure(theirs, unit), "" if ratio is None else figure(ratio, "x"),
                      figure(limit, "x"), None if ratio is None else ratio / limit)


def verdict(row):
    return "not run" if row.load is None else "ok" if row.load <= 1 else "MISS"


def table(header, rows):
    widths = [max(map(len, column)) for column in zip(header, *rows)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "".join("| " + " | ".join(map(str.ljust, line, widths)) + " |\n" for line in lines)


def target_table(rows):
    return table(["workload", US, "peer", "peer's value", "ratio", "target", "result"],
                 [[*row[:-1], verdict(row)] for row in rows])


def ranking_table(results, workloads):
    def ranking(name):
        ran = sorted((value, f"{subject} ({variant})" if variant else subject)
                     for (workload, subject), (value, variant) in results.items() if workload == name)
        return ", ".join(f"{label} {figure(value, WORKLOADS[name].unit)}" for value, label in ran)

    return table(["workload", "every subject, best first"],
                 [[name, ranking(name) or "not run"] for name in workloads])


def baseline_table(results, workloads):
    def row(name):
        ours, theirs = value_of(results, name, US), value_of(results, name, BASELINE)
        ratio = figure(ours / theirs, "x") if ours is not None and theirs else ""
        return [name, figure(ours, WORKLOADS[name].unit), figure(theirs, WORKLOADS[name].unit), ratio]

    return table(["workload", US, BASELINE, "ratio"], [row(name) for name in workloads])


def update_docs(docs, results):
    """Rewrites the two tables of performance.md, which it finds by their headers, and the chart."""
    rows = list(judge(results, WORKLOADS))
    page = (docs / "performance.md").read_text()
    for header, new in [(rf"{US} +\| peer", target_table(rows)),
                        ("every subject", ranking_table(results, WORKLOADS))]:
        unpadded = re.sub("-{3,}", "---", re.sub(r" +\|", " |", new))
        page, found = re.subn(rf"(?m)^\| workload +\| {header}.*\n(\|.*\n)+", unpadded, page)
        if found != 1:
            raise SystemExit(f"compare: performance.md needs one table headed {new.splitlines()[0]}")
    (docs / "performance.md").write_text(page)
    (docs / "performance.svg").write_text(chart(rows))


def chart(rows):
    """An SVG with a bar for each target, from the limit to the measured figure, on a log scale."""
    left, half, top, step, width = 330, 190, 62, 22, 930
    centre, bottom = left + half, top + step * len(rows)
    # Each row's distance from its limit, in doublings. The axis is symmetric.
    offsets = [None if row.load is None else math.log2(max(row.load, 2**-10)) for row in rows]
    reach = max([2, *(math.ceil(abs(offset)) for offset in offsets if offset is not None)])
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {bottom + 14}" '
             'font-family="sans-serif" font-size="13">',
             '<rect width="100%" height="100%" fill="white"/>']

    def text(x, y, anchor, content, colour="#222"):
        parts.append(f'<text x="{x:.1f}" y="{y}" text-anchor="{anchor}" fill="{colour}">{content}</text>')

    text(centre, 22, "middle", "Measured figure over its target (log scale, left is better)")
    for power in range(-reach, reach + 1):
        if power % math.ceil(reach / 4) == 0:
            x = centre + half * power / reach
            label = "target" if power == 0 else f"{2**power}x" if power > 0 else f"1/{2**-power}"
            text(x, top - 10, "middle", label)
            parts.append(f'<path d="M{x:.1f} {top - 4}V{bottom}" stroke="{"#ddd" if power else "#222"}"/>')
    for index, (row, offset) in enumerate(zip(rows, offsets)):
        y = top + step * index
        text(left - 14, y + 15, "end", f"{row.workload} vs {row.peer}" if row.peer else row.workload)
        if offset is None:
            text(left + 2 * half + 14, y + 15, "start", "not run", "#666")
            continue
        colour, length = "#b8400b" if offset > 0 else "#0b66a8", half * offset / reach
        parts.append(f'<rect x="{centre + min(length, 0):.1f}" y="{y + 3}" '
                     f'width="{max(abs(length), 1):.1f}" height="{step - 6}" fill="{colour}"/>')
        text(left + 2 * half + 14, y + 15, "start",
             f"{verdict(row)}: {row.ratio or row.value} of {row.target}", colour)
    return "\n".join([*parts, "</svg>\n"])
