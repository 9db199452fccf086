// A plan's cluster, and what the reader follows through it.

const { plan, holders } = content;
const { resources, nodes } = content.seating;

const protectedPods = new Set(plan.refusals.map((refusal) => refusal.pod));
const nameOf = (number) => nodes[number]?.name ?? "";
const [pods, podsOf, podNamed] = [[], new Map(), new Map()];
for (const [workload, namespace, rows] of content.seating.pods) {
  const own = rows.map(([name, from, to = from, fate = "stays"]) => {
    return { key: `${namespace}/${name}`, workload, before: nameOf(from), after: nameOf(to), fate };
  });
  podsOf.set(workload, own);
  for (const pod of own) {
    pods.push(pod);
    podNamed.set(pod.key, pod);
  }
}
/** By node. Under "" are the Pending pods, which a finished one never is. */
const seated = (side) =>
  groupBy(
    pods.filter((p) => p[side] || p.fate !== "failed"),
    (p) => p[side],
  );
const podsOn = { before: once(() => seated("before")), after: once(() => seated("after")) };
const findings = plan.findings.map((each, index) => ({ ...each, amounts: content.amounts[index] }));
const isChanged = (pod) => pod.fate === "moves" || pod.before !== pod.after;

const nodeKey = (name) => `node/${name}`;
const podKey = (key) => `pod/${key}`;
const quotaKey = (name) => `quota/${name}`;
const nodeLink = (name) => link(nodeKey(name), name);
const podLink = (key) => link(podKey(key), key);

const nodeKeys = new Set(nodes.map((node) => nodeKey(node.name)));
const lostNodes = new Map(content.lost.map(([name, ran]) => [nodeKey(name), new Set(ran)]));
const quotaNamed = new Map(plan.quotas.map((quota) => [quotaKey(quota.name), quota]));
const holderNamed = new Map(holders.map((each) => [each.key, each]));
const podWithKey = (key) => key?.startsWith(podKey("")) && podNamed.get(key.slice(4));

/** All that can be followed. Pods are too many to copy, so their keys are made on request. */
const named = [podsOf, nodeKeys, lostNodes, quotaNamed, holderNamed];
const subjects = {
  has: (key) => named.some((each) => each.has(key)) || Boolean(podWithKey(key)),
  *keys() {
    for (const each of named) yield* each.keys();
    for (const pod of pods) yield podKey(pod.key);
  },
};

function namespacesUnder(quota) {
  const children = plan.quotas.filter((each) => each.parent === quota.name);
  return [...quota.namespaces, ...children.flatMap(namespacesUnder)];
}

/** The test for the pods that belong to a subject. */
function podTest(key) {
  const name = key.slice(nodeKey("").length);
  if (!key) return () => true;
  if (podsOf.has(key)) return (pod) => pod.workload === key;
  if (nodeKeys.has(key)) return (pod) => [pod.before, pod.after].includes(name);
  if (lostNodes.has(key)) return (pod) => lostNodes.get(key).has(pod.workload);
  if (quotaNamed.has(key)) {
    const namespaces = new Set(namespacesUnder(quotaNamed.get(key)));
    return (pod) => namespaces.has(pod.key.split("/")[0]);
  }
  const keys = new Set(holderNamed.get(key)?.pods ?? [podWithKey(key).key]);
  return (pod) => keys.has(pod.key);
}

/** A subject that is followed, or with no key, everything. */
class Trail {
  constructor(key) {
    this.key = key;
    this.node = nodeKeys.has(key) ? key.slice(nodeKey("").length) : null;
    this.workload = podsOf.has(key) ? key : (podWithKey(key)?.workload ?? null);
    this.includes = podTest(key);
    this.pods = key ? pods.filter(this.includes) : [];
    this.podKeys = new Set(this.pods.map((pod) => pod.key));
    this.workloads = new Set(this.pods.map((pod) => pod.workload));
    this.nodes = new Set(this.node ? [this.node] : this.pods.flatMap((p) => [p.before, p.after]));
  }

  /** For moves, starts and refusals. */
  concerns = (item) => !this.key || this.podKeys.has(item.pod);

  hasNode = (node) => !this.key || this.nodes.has(node.name);

  hasQuota = (quota) =>
    this.key === quotaKey(quota.name) ||
    quota.namespaces.some((name) => this.workload?.startsWith(`${name}/`));

  hasRow = (row) =>
    row.flat().some((cell) => cell === this.key || (!this.node && this.workloads.has(cell)));

  /** Its own, and those of the nodes, workloads and quota that its moves or its pods bear on. */
  findings() {
    if (!this.key) return findings;
    const about = new Set([this.key, ...(this.node ? [] : this.workloads)]);
    for (const pod of this.pods.filter(isChanged)) {
      about.add(this.node ? pod.workload : nodeKey(pod.before));
    }
    for (const quota of plan.quotas.filter(this.hasQuota)) about.add(quotaKey(quota.name));
    const namesPod = (text) => text.split(/[\s,:]+/).some((word) => this.podKeys.has(word));
    return findings.filter((each) => about.has(each.subject) || each.obstacles.some(namesPod));
  }
}

let trail = new Trail("");
