// Loads the find_leak example's snapshot with memlab, and checks what memlab says retains the page.
const assert = require('node:assert/strict');
const { getFullHeapFromFile } = require('@memlab/heap-analysis');

/** The edges of memlab's shortest path from the root to `node`. */
function retainerPath(node) {
  const edges = [];
  for (let edge = node.pathEdge; edge; edge = edge.fromNode.pathEdge) edges.unshift(edge);
  return edges;
}

async function main(file) {
  const heap = await getFullHeapFromFile(file);
  const named = (name) => {
    const found = [];
    heap.nodes.forEach((node) => void (node.name === name && found.push(node)));
    assert.equal(found.length, 1, `the number of ${name} objects`);
    return found[0];
  };

  const page = named('Page');
  const path = retainerPath(page);
  assert.deepEqual(path.map((edge) => edge.toNode.name), ['App', 'Theme', 'Page']);
  assert.match(path[0].name_or_index, /^Root made at examples.find_leak\.rs:\d+$/);
  assert.equal(path[1].name_or_index, 'theme');
  assert.match(path[2].name_or_index, /^changed \/ Page::on_theme \/ examples.find_leak\.rs:\d+$/);
  assert.ok(page.retainedSize > page.self_size, 'the page retains its buttons');

  const retainers = (node) => node.referrers.map((e) => `${e.fromNode.name} ${e.type}`).sort();
  assert.deepEqual(retainers(named('StatusBar')), ['App property', 'Theme weak']);
  assert.deepEqual(retainers(named('Tooltip')), ['App internal', 'Button internal']);

  console.log('memlab: ' + path.map((e) => `[${e.name_or_index}] ${e.toNode.name}`).join(' '));
}

main(process.argv[2]).catch((error) => {
  console.error(error);
  process.exit(1);
});
