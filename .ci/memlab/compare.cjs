// Has memlab compare the find_leak example's three snapshots, which it does by the ids of objects.
const assert = require('node:assert/strict');
const path = require('node:path');
const { config, findLeaksBySnapshotFilePaths } = require('@memlab/api');

async function main(dir) {
  const files = ['before', 'leak', 'later'].map((name) => path.join(dir, `${name}.heapsnapshot`));

  // memlab offers its filter each object that is new in the second file and still in the third.
  const leaked = [];
  config.externalLeakFilter = {
    leakFilter(node) {
      leaked.push(node.name);
      return node.name === 'Page';
    },
  };
  const options = { workDir: path.join(dir, 'memlab'), consoleMode: 'SILENT' };
  const traces = await findLeaksBySnapshotFilePaths(...files, options);

  assert.deepEqual(leaked.sort(), ['Button', 'Button', 'Page', 'Tooltip']);
  assert.equal(traces.length, 1, 'the number of retainer traces');
  assert.match(JSON.stringify(traces[0]), /Page::on_theme/);
  console.log('memlab: the first visit leaked ' + leaked.join(', '));
}

main(process.argv[2]).catch((error) => {
  console.error(error);
  process.exit(1);
});
