// Measured use: requested against used on each node, and the day of what is followed.

const { use } = content;
const MEASURED = [0, 1];
const HOURS = [...Array(24).keys()];
const profiles = new Map(use?.workloads.map(([key, known, own]) => [key, { known, own }]));

/** By hour, what these pods use together. */
function dayOf(own, resource, level) {
  const day = HOURS.map(() => 0);
  for (const pod of own.filter((each) => each.fate !== "failed")) {
    const hours = profiles.get(pod.workload).own[resource][level];
    for (const hour of HOURS) day[hour] += hours[hour] * use.units[resource];
  }
  return day;
}

const usedShares = new Map();

/** Of its allocatable, what a node uses in its busiest hour, day after day. */
function usedShare(node, side, resource) {
  const key = `${side}${resource}/${node.name}`;
  if (!usedShares.has(key)) {
    const most = Math.max(...dayOf(tenants(node.name, side), resource, "recurring"));
    usedShares.set(key, node.room[resource] ? most / node.room[resource] : 0);
  }
  return usedShares.get(key);
}

function useSection() {
  const heat = (node) => Math.max(...MEASURED.map((each) => usedShare(node, "before", each)));
  const shown = nodes.filter(trail.hasNode).sort((a, b) => heat(b) - heat(a));
  const header = ["Node", ...MEASURED.flatMap((r) => SIDES.map((s) => `${resources[r]} ${s}`))];
  const cells = (node) => [
    nodeLink(node.name),
    ...MEASURED.flatMap((resource) => SIDES.map((side) => useGauge(node, side, resource))),
  ];
  return [
    note(`The source: ${use.summary}.`),
    trail.node || trail.workload ? followedDays() : note("Follow a node or a workload to see its day."),
    note("A bar is what the node uses in its busiest hour, and the tick what is requested."),
    table("use", header, shown, cells, 8),
  ];
}

function useGauge(node, side, resource) {
  const [used, requested] = [usedShare(node, side, resource), fill([node], side, resource)];
  const text = `${percent(used)} used, ${percent(requested)} requested`;
  return el("div.pair", bar(used, used > 1 ? "over" : side, [requested]), el("span.note", text));
}

function followedDays() {
  const node = nodes.find((each) => each.name === trail.node);
  const profile = profiles.get(trail.workload);
  if (!node && !profile?.known) return note("Its use is not known, so its requests stand in.");
  const charts = MEASURED.flatMap((resource) => {
    const name = resources[resource];
    if (!node) {
      const mark = ["request", profile.own[resource].request];
      return dayChart(`${name} of one pod`, [[{ workload: trail.workload }]], 0, resource, mark);
    }
    const sides = SIDES.map((side) => tenants(node.name, side));
    const mark = ["allocatable", node.room[resource]];
    return SIDES.map((side, at) => dayChart(`${name} ${side}`, sides, at, resource, mark));
  });
  const legend = "A column is the use that recurs from day to day, and its pale top the week's peak.";
  return [el("div.days", charts), note(legend)];
}

/** Draws one of several sets of pods, on a scale that suits them all. */
function dayChart(title, sets, drawn, resource, [markName, mark]) {
  const levels = (own) => ["recurring", "peak"].map((level) => dayOf(own, resource, level));
  const [recurring, peak] = levels(sets[drawn]);
  const top = Math.max(mark, ...sets.flatMap(levels).flat()) || 1;
  const text = (value) => amount(resources[resource], value);
  const clock = (hour) => `${String(hour).padStart(2, "0")}:00`;
  const column = (hour) => {
    const heights = { "--share": recurring[hour] / top, "--peak": peak[hour] / top };
    return el(recurring[hour] > mark && mark ? "i.over" : "i", heights);
  };
  const most = Math.max(...peak);
  const said = most ? `at most ${text(most)}, at ${clock(peak.indexOf(most))} UTC` : "no pods";
  const plot = { role: "img", "aria-label": `${title}: ${said}`, "--mark": mark / top };
  const header = ["UTC", "Daily", "Peak"];
  const cells = (hour) => [clock(hour), text(recurring[hour]), text(peak[hour])];
  const axis = [0, 6, 12, 18].map((hour) => el("span", clock(hour)));
  return el(
    "figure.day",
    el("figcaption", el("strong", title), el("div.note", said)),
    el("div.plot", plot, HOURS.map(column), el("b", el("span", `${markName} ${text(mark)}`))),
    el("div.axis", axis),
    disclosure(title, "By the hour", () => table(`hours of ${title}`, header, HOURS, cells, 24)),
  );
}
