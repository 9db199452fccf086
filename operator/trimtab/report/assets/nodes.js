// Nodes by zone: a card for each, and among many nodes a map to pick cards from.

const MOST_NODES_WITHOUT_MAP = 12;
const MOST_NODES_IN_LARGE_TILES = 200;
const MOST_PODS_DRAWN = 30;
const SIDES = ["before", "after"];
const LOOKS = {
  stays: "stays",
  protected: "protected",
  leaves: "evicted",
  displaced: "displaced",
  failed: "finished",
  arrives: "replacement",
  starts: "Pending, starts",
};
const hasMap = nodes.length > MOST_NODES_WITHOUT_MAP;
const emptied = new Set(plan.emptied);
const zones = [...groupBy(nodes, (node) => node.zone)].sort(([a], [b]) => a.localeCompare(b, "en"));
const mappedResource = () => Math.max(0, resources.indexOf(chosen("resource")));

const tenants = (name, side) => podsOn[side]().get(name) ?? [];

function fill(group, side, resource) {
  const room = sum(group, (node) => node.room[resource]);
  return room ? sum(group, (node) => node[side][resource]) / room : 0;
}

let pickedNode = "";

function nodesSection() {
  pickedNode = chosen("node");
  const shown = zones.filter(([, group]) => !trail.node || group.some(trail.hasNode));
  const picked = shown.findIndex(([, group]) => group.some(isPicked));
  const unseated = SIDES.some((side) => tenants("", side).some(trail.includes));
  return [
    podLegend(),
    hasMap && mapLegend(),
    pagedList("zones", "div.zones", "zone", shown, Math.max(12, picked + 1), zone),
    unseated && pendingCard(),
    trail.pods.length > 0 && podList(),
  ];
}

const isPicked = (node) => node.name === pickedNode;

/** The marks on the cards have no room for names. */
function podList() {
  const place = (name) => (name ? nodeLink(name) : "-");
  const cells = (pod) => [
    podLink(pod.key),
    ...SIDES.map((side) => place(pod[side])),
    LOOKS[lookOf(pod, "before")],
  ];
  const header = ["Pod", "Before", "After", "In the plan"];
  return [el("h3", "Its pods"), table("pods", header, trail.pods, cells)];
}

const usedLooks = once(() => {
  const looks = new Set();
  for (const pod of pods) for (const side of SIDES) looks.add(lookOf(pod, side));
  return looks;
});

function podLegend() {
  const looks = Object.entries(LOOKS).filter(([look]) => usedLooks().has(look));
  return el(
    "p.legend",
    looks.map(([look, name]) => el("span", el(`i.pod.${look}`), name)),
    el("span", "Fill is requests over allocatable."),
  );
}

function mapLegend() {
  const change = (event) => choose("resource", resources[event.target.selectedIndex]);
  const options = resources.map((name) => el("option", name));
  const choice = el("select", { change, "data-key": "resource" }, options);
  choice.selectedIndex = mappedResource();
  return el(
    "p.legend",
    el("label", "A tile is a node, shaded by ", choice),
    el("span", "0", el("i.ramp"), "100%"),
    el("span", el("i.tile.losing"), "loses pods"),
    el("span", el("i.tile.gaining"), "gains pods"),
    el("span", el("i.tile.emptied"), "emptied"),
    el("span", "Pick one for its pods."),
  );
}

function zone([name, group]) {
  const shown = group.filter(trail.hasNode);
  if (hasMap) {
    const counts = (pod) => isChanged(pod) && trail.includes(pod);
    const busy = (node) => sum(SIDES, (side) => tenants(node.name, side).filter(counts).length);
    const changes = new Map(shown.map((node) => [node, busy(node)]));
    shown.sort((a, b) => changes.get(b) - changes.get(a));
  }
  const picked = el("div.picked", group.filter(isPicked).map(nodeCard));
  const others = hasMap ? shown.filter((node) => !isPicked(node)) : shown;
  const first = hasMap ? 1 : shown.length;
  const cards = pagedList(`nodes of ${name}`, "div.cards", "node", others, first, nodeCard);
  return el(
    "div.zone",
    el("h3", name ? `Zone ${name}` : "No zone", el("span.note", counted(group.length, "node"))),
    el("p.note.totals", zoneTotals(group)),
    hasMap && [SIDES.map((side) => nodeMap(name, group, side)), picked],
    shown.length ? cards : nothing("No pods here"),
  );
}

function zoneTotals(group) {
  const counts = (pod) => pod.fate !== "failed" && (!trail.workload || trail.includes(pod));
  const count = (side) =>
    number(sum(group, (node) => tenants(node.name, side).filter(counts).length));
  const share = (resource) => change(...SIDES.map((side) => percent(fill(group, side, resource))));
  const totals = [
    [trail.workload ? "its pods" : "pods", change(...SIDES.map(count))],
    ...resources.slice(0, 2).map((name, resource) => [name, share(resource)]),
  ];
  return totals.map(([name, value]) => el("span", `${name} `, el("strong", value)));
}

/** Both sides have the order of the fill before, so that a node keeps its place. */
function nodeMap(zoneName, group, side) {
  const resource = mappedResource();
  const shareOf = (node, when) => fill([node], when, resource);
  const before = new Map(group.map((node) => [node, shareOf(node, "before")]));
  const ordered = [...group].sort((a, b) => before.get(b) - before.get(a));
  const tiles = ordered.map((node) => {
    const shares = change(...SIDES.map((when) => percent(shareOf(node, when))));
    const tile = el("button.tile", {
      "aria-label": `${node.name}: ${resources[resource]} ${shares}`,
      "data-key": `${side} ${node.name}`,
      tabindex: -1,
      click: () => choose("node", node.name),
      "--share": Math.min(1, shareOf(node, side)),
    });
    const own = tenants(node.name, side).filter(trail.includes);
    tile.classList.toggle(side === "before" ? "losing" : "gaining", own.some(isChanged));
    tile.classList.toggle("emptied", side === "after" && emptied.has(node.name));
    tile.classList.toggle("faint", trail.node ? !trail.hasNode(node) : !!trail.key && !own.length);
    return tile;
  });
  const picked = ordered.findIndex(isPicked);
  tiles[Math.max(0, picked)].tabIndex = 0;
  tiles[picked]?.setAttribute("aria-current", true);
  // A screen reader has the tile's own label.
  const readout = el("span.note", { "aria-hidden": true });
  const read = ({ target }) => (readout.textContent = target.matches(".tile") ? target.ariaLabel : "");
  const label = `Nodes ${side}${zoneName && ` in zone ${zoneName}`}`;
  const events = { keydown: walkTiles, focusin: read, mouseover: read };
  const size = { "--tile": nodes.length > MOST_NODES_IN_LARGE_TILES ? "13px" : "22px" };
  return [
    el("div.caption", el("h4", side), readout),
    el(`div.map.${side}`, { role: "group", "aria-label": label }, events, size, tiles),
  ];
}

/** A map is one stop for Tab, and the arrow keys move within it. */
function walkTiles(event) {
  const tiles = [...event.currentTarget.children];
  const row = tiles.filter((tile) => tile.offsetTop === tiles[0].offsetTop).length;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -row, ArrowDown: row }[event.key];
  if (!step) return;
  event.preventDefault();
  const next = tiles[tiles.indexOf(event.target) + step];
  if (!next) return;
  for (const tile of tiles) tile.tabIndex = tile === next ? 0 : -1;
  next.focus();
}

function nodeCard(node) {
  const meters = resources.map((name, resource) => {
    const amounts = SIDES.map((side) => node[side][resource]);
    const worthShowing = resource < 2 || (name === "pods" ? hasMap : amounts.some(Boolean));
    return (
      worthShowing &&
      cardRow(
        "meter",
        `${name} (${amount(name, node.room[resource])})`,
        SIDES.map((side) => meter(node, side, resource)),
      )
    );
  });
  const marks = [
    emptied.has(node.name) && badge("emptied", "good"),
    node.marks.map((m) => badge(m)),
  ];
  return card([nodeLink(node.name), marks], meters, node.name);
}

const pendingCard = () => [el("h3", "Without a node"), el("div.cards", card("Pending", [], ""))];

function card(title, meters, seat) {
  const head = cardRow(
    "sides",
    "",
    SIDES.map((side) => el("span", side)),
  );
  return el("article.card", el("h4", title), head, meters, workloadRows(seat));
}

const cardRow = (kind, name, sides) => el(`div.line.${kind}`, el("span.name", name), sides);

function meter(node, side, resource) {
  const share = fill([node], side, resource);
  const text = node.room[resource] ? percent(share) : "-";
  return el("span.gauge", bar(share, share > 1 ? "over" : side), el("span", text));
}

/** The followed workload first, then those that change. */
function workloadRows(seat) {
  const here = new Set(SIDES.flatMap((side) => tenants(seat, side)));
  const weight = ([key, own]) => (key === trail.workload ? 2 : Number(own.some(isChanged)));
  const workloads = [...groupBy(here, (pod) => pod.workload)].sort((a, b) => weight(b) - weight(a));
  if (!workloads.length) return note("No pods.");
  const first = workloads.length > 8 ? 6 : 8;
  return pagedList(`workloads on ${seat}`, "div.tenants", "workload", workloads, first, ([key, own]) => {
    const sides = SIDES.map((side) =>
      podMarks(
        own.filter((pod) => pod[side] === seat),
        side,
      ),
    );
    const kind = key === trail.workload ? "followed" : trail.workload ? "faint" : "tenant";
    return cardRow(kind, link(key, shortNames().get(key)), sides);
  });
}

/** A workload's bare name, unless another has it too. */
const shortNames = once(() => {
  const alike = groupBy(podsOf.keys(), (key) => key.split("/").slice(2).join("/"));
  const pairs = ([name, keys]) => keys.map((key) => [key, keys.length === 1 ? name : key]);
  return new Map([...alike].flatMap(pairs));
});

function podMarks(own, side) {
  const drawn = own.sort((a, b) => isChanged(b) - isChanged(a)).slice(0, MOST_PODS_DRAWN);
  const marks = drawn.map((pod) => el(`i.pod.${lookOf(pod, side)}`));
  const label = { role: "img", "aria-label": `${counted(own.length, "pod")} ${side}` };
  const rest = own.length - drawn.length;
  return el(`span.pods.${side}`, label, marks, rest > 0 && `+${number(rest)}`);
}

function lookOf(pod, side) {
  if (pod.fate === "moves") return side === "before" ? "leaves" : "arrives";
  return pod.fate === "stays" && protectedPods.has(pod.key) ? "protected" : pod.fate;
}
