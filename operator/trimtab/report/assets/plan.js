// The sections of a plan, in the order in which a reviewer needs them.

const isSlow = nodes.length > MOST_NODES_IN_LARGE_TILES;
const tableSection = (each) => plainSection(each, (row) => trail.hasRow(row));
const sections = [
  ...content.tables.map(tableSection),
  { title: "Pods that go", draw: movesSection },
  ...content.remaining.map(tableSection),
  { title: "In the way", draw: obstaclesSection },
  { title: "Findings", draw: findingsSection },
  { title: "Nodes", draw: nodesSection, choices: ["node", "resource"], isSlow },
  ...(use ? [{ title: "Use", draw: useSection, isSlow }] : []),
  ...(plan.quotas.length ? [{ title: "Quotas", draw: quotasSection }] : []),
  { title: "Goals", draw: goalsSection },
];

/** Gives what is known of the subject, in a few words each. */
function takeUp(key) {
  trail = new Trail(key);
  if (!key) return [];
  return [
    lostNodes.has(key) ? "lost" : counted(trail.pods.length, "pod"),
    counted(plan.moves.filter(trail.concerns).length, "eviction"),
    counted(trail.findings().length, "finding"),
  ];
}
