// The graphs of breadth/src/signals/graphs.rs.
// `leaves(sources, derive)` returns the values that get effects.

const MASK = (1 << 30) - 1;
const times = (length, make) => Array.from({ length }, (_, at) => make(at));

function plus(derive, input, amount) {
  const value = derive(() => input() + amount);
  value();
  return value;
}

function chain(derive, start, length) {
  return times(length, () => 1).reduce((last, amount) => plus(derive, last, amount), start);
}

function sum(derive, inputs, isDynamic = false) {
  return derive(() => {
    let total = inputs[0]();
    const skipped = isDynamic && total % 2 ? 1 + (total % (inputs.length - 1)) : 0;
    for (let at = 1; at < inputs.length; at++) {
      if (at !== skipped) total = (total + inputs[at]()) & MASK;
    }
    return total;
  });
}

function repeat(derive, count, read) {
  return derive(() => {
    let total = 0;
    for (let left = count; left > 0; left--) total += read();
    return total;
  });
}

function branch(derive, head) {
  const [odd, even] = [derive(() => head() * 2), plus(derive, head, 1)];
  return () => (head() % 2 ? odd() : even());
}

const layers = (width, depth, inputs, dynamicOneIn) => (scale) => ({
  sources: width * scale,
  leaves(last, derive) {
    for (let layer = 1; layer < depth; layer++) {
      const near = (at) => times(inputs, (offset) => last[(at + offset) % last.length]);
      last = times(last.length, (at) => sum(derive, near(at), (at + 1) % dynamicOneIn === 0));
    }
    return last;
  },
});

export const shapes = {
  deep: (scale) => ({
    items: 100 * scale + 1,
    leaves: ([head], derive) => [chain(derive, head, 100 * scale)],
  }),
  broad: (scale) => ({
    items: 2000 * scale,
    leaves: ([head], derive) => times(1000 * scale, (at) => plus(derive, head, at)),
  }),
  diamond: (scale) => ({
    items: 5 * scale + 2,
    leaves: ([head], derive) => [sum(derive, times(5 * scale, () => plus(derive, head, 1)))],
  }),
  mux: (scale) => ({
    sources: 100 * scale,
    items: 100 * scale + 1,
    leaves(heads, derive) {
      const mux = derive(() => heads.map((head) => head()));
      return heads.map((_, at) => plus(derive, derive(() => mux()[at]), 1));
    },
  }),
  triangle: (scale) => ({
    items: 10 * scale + 1,
    leaves(values, derive) {
      while (values.length < 10 * scale) values.push(plus(derive, values.at(-1), 1));
      return [sum(derive, values)];
    },
  }),
  avoidable: (scale) => ({
    leaves([head], derive) {
      const first = plus(derive, head, 0);
      return [chain(derive, derive(() => first() >> 31), 3 * scale)];
    },
  }),
  repeated: (scale) => ({
    items: 30 * scale,
    leaves: ([head], derive) => [repeat(derive, 30 * scale, head)],
  }),
  unstable: (scale) => ({
    items: 20 * scale,
    leaves: ([head], derive) => [repeat(derive, 20 * scale, branch(derive, head))],
  }),
  switch: (scale) => ({
    items: 2000 * scale,
    leaves([head], derive) {
      const pick = branch(derive, head);
      return times(1000 * scale, () => derive(pick));
    },
  }),
  fan_in: (scale) => ({
    sources: 1000 * scale,
    items: 1000 * scale,
    leaves: (sources, derive) => [sum(derive, sources)],
  }),
  cellx: (scale) => ({
    sources: 4,
    items: 8000 * scale,
    isBatch: true,
    leaves(values, derive) {
      for (let layer = 0; layer < 1000 * scale; layer++) {
        const [a, b, c, d] = values.slice(-4);
        const [less, more] = [derive(() => a() - c()), derive(() => b() + d())];
        less(), more();
        values.push(plus(derive, b, 0), less, more, plus(derive, c, 0));
      }
      return values.slice(4);
    },
  }),
  wide_dense: layers(1000, 5, 25, Infinity),
  large_app: layers(1000, 12, 4, 20),
  very_dynamic: layers(100, 15, 6, 2),
};
