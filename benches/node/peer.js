// `node peer.js <subject> <workload> [scale]` prints one value, in nanoseconds.
// The shapes are documented in benches/suite/src/workloads/signals.rs.

import assert from "node:assert/strict";

const UNSUPPORTED = 3;
const UPDATES = 1_000_000;

let total = 0;

// Each library is called in its own style, so that no wrapper runs inside an update.
const SUBJECTS = {
  async preact() {
    const { signal, computed, effect } = await import("@preact/signals-core");
    const source = signal(0);
    return {
      source,
      set: (value) => { source.value = value; },
      plus: (input, amount) => computed(() => input.value + amount),
      listen: (input) => effect(() => { total += input.value; }),
    };
  },
  async "alien-signals"() {
    const { signal, computed, effect } = await import("alien-signals");
    const source = signal(0);
    return {
      source,
      set: (value) => source(value),
      plus: (input, amount) => computed(() => input() + amount),
      listen: (input) => effect(() => { total += input(); }),
    };
  },
};

// Each builds its graph, and returns its size and what the effects add up to for a value.
const WORKLOADS = {
  signal_deep({ source, plus, listen }) {
    const length = Math.ceil(100 * scale);
    let last = source;
    for (let i = 0; i < length; i++) last = plus(last, 1);
    listen(last);
    return { nodes: length + 1, heard: (value) => value + length };
  },
  signal_broad({ source, plus, listen }) {
    const pairs = Math.ceil(1_000 * scale);
    for (let i = 0; i < pairs; i++) listen(plus(source, i));
    return { nodes: 2 * pairs, heard: (value) => value * pairs + (pairs * (pairs - 1)) / 2 };
  },
};

function median(sample) {
  // Long enough for the JIT to reach its last tier.
  const warm = performance.now() + 1000 * Math.min(scale, 1);
  do sample(); while (performance.now() < warm);
  const values = [];
  const end = performance.now() + 200;
  while (values.length < 3 || performance.now() < end) values.push(sample());
  return values.sort((a, b) => a - b)[values.length >> 1];
}

function update(set, { nodes, heard }) {
  assert.equal(total, heard(0));
  const writes = Math.max(Math.floor(UPDATES / nodes), 2);
  let expected = 0;
  for (let value = 1; value <= writes; value++) expected += heard(value);
  return median(() => {
    total = 0;
    const start = performance.now();
    for (let value = 1; value <= writes; value++) set(value);
    const nanos = (performance.now() - start) * 1e6;
    assert.equal(total, expected);
    return nanos / writes / nodes;
  });
}

const [subject, workload, factor = "1"] = process.argv.slice(2);
const scale = Number(factor);
if (!workload || !(scale > 0)) {
  console.error("usage: node peer.js <subject> <workload> [scale]");
  process.exit(2);
}
if (!Object.hasOwn(SUBJECTS, subject) || !Object.hasOwn(WORKLOADS, workload)) {
  console.error(`no workload ${workload} for subject ${subject}`);
  process.exit(UNSUPPORTED);
}
const library = await SUBJECTS[subject]();
console.log(update(library.set, WORKLOADS[workload](library)));
