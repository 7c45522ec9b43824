// `deep` and `broad` on Preact's signals. They are written in its own style, and not through
// graphs.js, so that no wrapper runs inside an update.

import assert from "node:assert/strict";
import { computed, effect, signal } from "@preact/signals-core";
import { main, steady } from "./measure.js";

const source = signal(0);
const plus = (input, amount) => computed(() => input.value + amount);

/** Gives each leaf an effect, and times a write. Leaf `at` is `above(at)` more than the source. */
function update(items, leaves, above) {
  const seen = leaves.map(() => 0);
  leaves.forEach((leaf, at) => effect(() => void (seen[at] = leaf.value)));
  const time = steady(items, (step) => void (source.value = step));
  assert.deepEqual(seen, leaves.map((_, at) => source.value + above(at)));
  return time;
}

main({
  deep(scale) {
    let last = source;
    for (let left = 100 * scale; left > 0; left--) last = plus(last, 1);
    return update(100 * scale + 1, [last], () => 100 * scale);
  },
  broad(scale) {
    const leaves = Array.from({ length: 1000 * scale }, (_, at) => plus(source, at));
    return update(2000 * scale, leaves, (at) => at);
  },
});
