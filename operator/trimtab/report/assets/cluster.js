// The content that page.py embeds, and what the reader follows through it.

const content = JSON.parse(document.getElementById("content").textContent);
const { plan } = content;
const { resources, nodes } = content.seating;

const protectedPods = new Set(plan.refusals.map((refusal) => refusal.pod));
const pods = content.seating.pods.map(([key, workload, before, after, fate]) => {
  return { key, workload, before, after, fate };
});
const podNamed = new Map(pods.map((pod) => [pod.key, pod]));
const podsOf = groupBy(pods, (pod) => pod.workload);
/** By node. Under "" are the Pending pods, which a Failed one never is. */
const seated = (side) =>
  groupBy(
    pods.filter((p) => p[side] || p.fate !== "failed"),
    (p) => p[side],
  );
const podsOn = { before: seated("before"), after: seated("after") };
const nodeKey = (name) => `node/${name}`;
const nodeKeys = new Set(nodes.map((node) => nodeKey(node.name)));
const findings = plan.findings.map((each, index) => ({ ...each, amounts: content.amounts[index] }));
const isFollowable = (key) => podsOf.has(key) || nodeKeys.has(key);
const isChanged = (pod) => pod.fate === "moves" || pod.before !== pod.after;

/** What is followed: a workload's key, node/NAME, or "" for everything. */
class Trail {
  constructor(key) {
    this.key = isFollowable(key) ? key : "";
    this.node = nodeKeys.has(key) ? key.slice(nodeKey("").length) : null;
    this.pods = this.key ? pods.filter((pod) => this.hasPod(pod)) : pods;
    this.podKeys = new Set(this.pods.map((pod) => pod.key));
    this.nodes = new Set(this.node ? [this.node] : this.pods.flatMap((p) => [p.before, p.after]));
  }

  hasPod(pod) {
    return this.node
      ? pod.before === this.node || pod.after === this.node
      : pod.workload === this.key;
  }

  includes = (pod) => !this.key || this.hasPod(pod);

  /** For moves, starts and refusals. */
  concerns = (item) => !this.key || this.podKeys.has(item.pod);

  hasNode = (node) => !this.key || this.nodes.has(node.name);

  hasQuota = (quota) =>
    podsOf.has(this.key) && quota.namespaces.some((name) => this.key.startsWith(`${name}/`));

  /** Its own, and those of the nodes, workloads and quota that its moves or its pods bear on. */
  findings() {
    if (!this.key) return findings;
    const subjects = new Set([this.key]);
    for (const pod of this.pods.filter(isChanged)) {
      subjects.add(this.node ? pod.workload : nodeKey(pod.before));
    }
    for (const quota of plan.quotas.filter(this.hasQuota)) subjects.add(`quota/${quota.name}`);
    const namesPod = (text) => text.split(/[\s,:]+/).some((word) => this.podKeys.has(word));
    return findings.filter((each) => subjects.has(each.subject) || each.obstacles.some(namesPod));
  }
}

// It lives in the address, so that Back works and a link can be passed on.
const trailInAddress = () => new Trail(new URLSearchParams(location.hash.slice(1)).get("follow"));
let trail = trailInAddress();

function follow(key) {
  location.hash = new URLSearchParams({ follow: key });
}

/** A button that follows `key`, or plain text if there is no such workload or node. */
function link(key, text = key) {
  if (!isFollowable(key)) return el("span", text);
  const pressed = key === trail.key;
  const click = () => follow(pressed ? "" : key);
  return el("button.link", { click, "data-key": key, "aria-pressed": pressed, title: key }, text);
}

const nodeLink = (name) => link(nodeKey(name), name);
const nothing = (text) => note(trail.key ? `${text} for ${trail.key}.` : `${text}.`);
