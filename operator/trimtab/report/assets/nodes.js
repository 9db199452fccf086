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
  failed: "Failed",
  arrives: "replacement",
  starts: "Pending, starts",
};
const hasMap = nodes.length > MOST_NODES_WITHOUT_MAP;
const emptied = new Set(plan.emptied);
const zones = [...groupBy(nodes, (node) => node.zone)].sort(([a], [b]) => a.localeCompare(b, "en"));
let mappedResource = 0;

const tenants = (name, side) => podsOn[side].get(name) ?? [];

function fill(group, side, resource) {
  const room = sum(group, (node) => node.room[resource]);
  return room ? sum(group, (node) => node[side][resource]) / room : 0;
}

function nodesSection() {
  const zonesBox = el("div");
  const shown = zones.filter(([, group]) => !trail.node || group.some(trail.hasNode));
  const draw = () => zonesBox.replaceChildren(...pagedList("div.zones", "zone", shown, 12, zone));
  draw();
  const unseated = SIDES.some((side) => tenants("", side).some(trail.includes));
  return [podLegend(), hasMap && mapLegend(draw), zonesBox, unseated && pendingCard()];
}

function podLegend() {
  const used = new Set(pods.flatMap((pod) => SIDES.map((side) => lookOf(pod, side))));
  const looks = Object.entries(LOOKS).filter(([look]) => used.has(look));
  return el(
    "p.legend",
    looks.map(([look, name]) => el("span", el(`i.pod.${look}`), name)),
    el("span", "Fill is requests over allocatable."),
  );
}

function mapLegend(redraw) {
  const choose = (event) => {
    mappedResource = event.target.selectedIndex;
    redraw();
  };
  const choice = el(
    "select",
    { change: choose },
    resources.map((name) => el("option", name)),
  );
  choice.selectedIndex = mappedResource;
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
  const picked = el("div.picked", { "aria-live": "polite" });
  const pick = (node) => picked.replaceChildren(nodeCard(node));
  const cards = pagedList("div.cards", "node", shown, hasMap ? 1 : shown.length, nodeCard);
  return el(
    "div.zone",
    el("h3", name ? `Zone ${name}` : "No zone", el("span.note", counted(group.length, "node"))),
    el("p.note.totals", zoneTotals(group)),
    hasMap && [SIDES.map((side) => nodeMap(group, side, pick)), picked],
    shown.length ? cards : nothing("No pods here"),
  );
}

function zoneTotals(group) {
  const counts = (pod) => pod.fate !== "failed" && (!podsOf.has(trail.key) || trail.hasPod(pod));
  const count = (side) =>
    number(sum(group, (node) => tenants(node.name, side).filter(counts).length));
  const share = (resource) => change(...SIDES.map((side) => percent(fill(group, side, resource))));
  const totals = [
    [podsOf.has(trail.key) ? "its pods" : "pods", change(...SIDES.map(count))],
    ...resources.slice(0, 2).map((name, resource) => [name, share(resource)]),
  ];
  return totals.map(([name, value]) => el("span", `${name} `, el("strong", value)));
}

/** Both sides have the order of the fill before, so that a node keeps its place. */
function nodeMap(group, side, pick) {
  const shareOf = (node, when) => fill([node], when, mappedResource);
  const ordered = [...group].sort((a, b) => shareOf(b, "before") - shareOf(a, "before"));
  const tiles = ordered.map((node) => {
    const shares = change(...SIDES.map((when) => percent(shareOf(node, when))));
    const title = `${node.name}: ${resources[mappedResource]} ${shares}`;
    const tile = el("button.tile", {
      title,
      tabindex: -1,
      "--share": Math.min(1, shareOf(node, side)),
    });
    const own = tenants(node.name, side).filter(trail.includes);
    tile.classList.toggle(side === "before" ? "losing" : "gaining", own.some(isChanged));
    tile.classList.toggle("emptied", side === "after" && emptied.has(node.name));
    tile.classList.toggle("faint", trail.node ? !trail.hasNode(node) : !!trail.key && !own.length);
    tile.addEventListener("click", () => pick(node));
    return tile;
  });
  tiles[0].tabIndex = 0;
  const attributes = { role: "group", "aria-label": `Nodes ${side}`, keydown: walkTiles };
  const size = { "--tile": nodes.length > MOST_NODES_IN_LARGE_TILES ? "13px" : "22px" };
  return [el("h4", side), el("div.map", attributes, size, tiles)];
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
        name,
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
  const [name, share] = [resources[resource], fill([node], side, resource)];
  const title = `${side}: ${amount(name, node[side][resource])} of ${amount(name, node.room[resource])}`;
  const text = node.room[resource] ? percent(share) : "-";
  return el("span.gauge", { title }, bar(share, share > 1 ? "over" : side), el("span", text));
}

/** The followed workload first, then those that change. */
function workloadRows(seat) {
  const here = new Set(SIDES.flatMap((side) => tenants(seat, side)));
  const weight = ([key, own]) => (key === trail.key ? 2 : Number(own.some(isChanged)));
  const workloads = [...groupBy(here, (pod) => pod.workload)].sort((a, b) => weight(b) - weight(a));
  if (!workloads.length) return note("No pods.");
  const first = workloads.length > 8 ? 6 : 8;
  return pagedList("div.tenants", "workload", workloads, first, ([key, own]) => {
    const sides = SIDES.map((side) =>
      podMarks(
        own.filter((pod) => pod[side] === seat),
        side,
      ),
    );
    const kind = key === trail.key ? "followed" : podsOf.has(trail.key) ? "faint" : "tenant";
    return cardRow(kind, link(key, shortNames.get(key)), sides);
  });
}

/** A workload's bare name, unless another has it too. */
const shortNames = new Map();
for (const [name, keys] of groupBy(podsOf.keys(), (key) => key.split("/").slice(2).join("/"))) {
  for (const key of keys) shortNames.set(key, keys.length === 1 ? name : key);
}

function podMarks(own, side) {
  const drawn = own.sort((a, b) => isChanged(b) - isChanged(a)).slice(0, MOST_PODS_DRAWN);
  const marks = drawn.map((pod) => {
    const look = lookOf(pod, side);
    return el(`i.pod.${look}`, { title: `${pod.key}: ${LOOKS[look]}` });
  });
  const label = { role: "img", "aria-label": `${counted(own.length, "pod")} ${side}` };
  const rest = own.length - drawn.length;
  return el(`span.pods.${side}`, label, marks, rest > 0 && `+${number(rest)}`);
}

function lookOf(pod, side) {
  if (pod.fate === "moves") return side === "before" ? "leaves" : "arrives";
  return pod.fate === "stays" && protectedPods.has(pod.key) ? "protected" : pod.fate;
}
