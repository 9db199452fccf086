// What the goals found, before the plan and after it.

function findingsSection() {
  const groups = [...groupBy(trail.findings(), (finding) => finding.goal)];
  if (!groups.length) return nothing("Nothing was found");
  const few = sum(groups, ([, own]) => own.length) <= 30;
  return groups.map(([goal, own]) => {
    const unmet = own.filter((finding) => !finding.met);
    const mended = own.filter((finding) => finding.met);
    const summary = [
      el("strong", goal),
      mended.length > 0 && badge(`${number(mended.length)} mended`, "good"),
      unmet.length > 0 && badge(`${number(unmet.length)} unmet`, "warn"),
    ];
    const header = ["Subject", "Wants", "Before", "After", "Result"];
    const draw = () => table(`rows of ${goal}`, header, [...unmet, ...mended], findingCells);
    return disclosure(`findings of ${goal}`, summary, draw, few);
  });
}

function findingCells(finding) {
  const { subject, wants, topologyKey, domains, met } = finding;
  const over = topologyKey && domains > 1 && el("div.note", `over ${topologyKey}`);
  const result = met ? badge("mended", "good") : badge("unmet", "warn");
  const sides = domainCounts(finding) ?? finding.amounts;
  return [link(subject), [wants, over], ...sides, result];
}

/** For each side, a line for each domain. Nothing if there are too many to draw. */
function domainCounts({ before, after, domains, topologyKey, unit }) {
  if (!topologyKey || unit !== "pods" || domains < 2 || !before) return null;
  const sides = [before, after].map((counts) => new Map(Object.entries(counts)));
  const names = [...new Set(sides.flatMap((counts) => [...counts.keys()]))];
  const most = Math.max(1, ...sides.flatMap((counts) => [...counts.values()]));
  const line = (name, count = 0, side) =>
    el("div.domain", el("span.note", name), bar(count / most, side), number(count));
  return sides.map((counts, at) => names.map((name) => line(name, counts.get(name), SIDES[at])));
}
