// The groups `updates` and `nodes`, on the npm package alien-signals. It needs `--expose-gc`.
// Sums wrap at 30 bits, which keeps every value a small integer.

import assert from "node:assert/strict";
import { computed, effect, effectScope, endBatch, signal, startBatch } from "alien-signals";
import { shapes } from "./graphs.js";
import { main, steady } from "./measure.js";

function update({ sources: count = 1, items = 1, isBatch = false, leaves }) {
  const sources = Array.from({ length: count }, () => signal(0));
  const values = leaves([...sources], computed);
  const seen = values.map(() => 0);
  values.forEach((value, at) => effect(() => void (seen[at] = value())));
  const time = steady(items, (step) => {
    if (!isBatch) return sources[step % count](step);
    startBatch();
    sources.forEach((source, at) => source(step << (2 * at)));
    endBatch();
  });
  const once = (formula) => {
    const value = formula();
    return () => value;
  };
  assert.deepEqual(seen, leaves(sources.map(once), once).map((value) => value()));
  return time;
}

function fill(kind, count) {
  let total = 0;
  const kept = [];
  const dispose = effectScope(() => {
    for (let value = 1; value <= count; value++) {
      const source = signal(value);
      kept.push(source);
      if (kind === "computed") kept.push(computed(() => source()));
      if (kind === "effect") effect(() => void (total += source()));
    }
  });
  if (kind === "signal") kept.forEach((source) => (total += source()));
  if (kind === "computed") kept.forEach((value, at) => at % 2 && (total += value()));
  assert.equal(total, (count * (count + 1)) / 2);
  return { kept, dispose };
}

function bytes(kind, count) {
  const used = () => (globalThis.gc(), process.memoryUsage().heapUsed);
  const [before, made, after] = [used(), fill(kind, count), used()];
  made.dispose();
  return (after - before) / count;
}

const workloads = {};
for (const [name, shape] of Object.entries(shapes)) {
  workloads[name] = (scale) => update(shape(scale));
}
for (const kind of ["signal", "computed", "effect"]) {
  const create = (count) => steady(count, () => fill(kind, count).dispose());
  workloads[`create_${kind}`] = (scale) => create(1000 * scale);
  workloads[`${kind}_bytes`] = (scale) => bytes(kind, 50_000 * scale);
}

main(workloads);
