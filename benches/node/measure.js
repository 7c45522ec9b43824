// The command line, `WORKLOAD [SCALE]`, and the sampling of breadth/src/measure.rs.
//
// Times are the CPU time of the process, so they include the collector's helper threads.

const [name, factor = "1"] = process.argv.slice(2);
const UNSUPPORTED = 3;
const SAMPLES = 5;
const SAMPLE_NANOS = 100e6 * Math.min(Number(factor), 1);

function cpu(work) {
  const start = process.cpuUsage();
  work();
  const { user, system } = process.cpuUsage(start);
  return Math.max(user + system, 1) * 1e3;
}

/** Calls `step` with 1, 2, 3 and so on. Returns the best sample's nanoseconds for each item. */
export function steady(items, step) {
  let [done, steps] = [0, 1];
  const sample = () => {
    for (let left = steps; left > 0; left--) step(++done);
  };
  let time = cpu(sample);
  while (time < SAMPLE_NANOS * 0.7) {
    steps = Math.ceil(steps * Math.min(SAMPLE_NANOS / time, 8));
    time = cpu(sample);
  }
  for (let left = SAMPLES; left > 0; left--) time = Math.min(time, cpu(sample));
  return time / steps / items;
}

/** Prints the figure of the workload that the command line names, in nanoseconds or bytes. */
export function main(workloads) {
  if (!Object.hasOwn(workloads, name)) {
    console.error(`no workload ${name}`);
    process.exit(UNSUPPORTED);
  }
  console.log(workloads[name](Math.ceil(Number(factor))));
}
