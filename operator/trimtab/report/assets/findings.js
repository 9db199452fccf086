// What the goals found, and what keeps the plan from mending the rest.

const MOST_DOMAINS_DRAWN = 8;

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
    return disclosure(summary, () => table(header, [...unmet, ...mended], findingCells), few);
  });
}

function findingCells(finding) {
  const { subject, wants, topologyKey, domains, met, obstacles } = finding;
  const over = topologyKey && domains > 1 && el("div.note", `over ${topologyKey}`);
  const result = met ? badge("mended", "good") : [badge("unmet", "warn"), note(obstacles[0])];
  const charts = histograms(finding);
  const sides = finding.amounts.map((text, side) => el("div.beside", charts[side], text));
  return [link(subject), [wants, over], ...sides, result];
}

function histograms({ before, after, domains }) {
  if (domains < 2 || domains > MOST_DOMAINS_DRAWN) return [];
  const sides = [before, after].map((counts) => new Map(Object.entries(counts)));
  const names = [...new Set(sides.flatMap((counts) => [...counts.keys()]))];
  const most = Math.max(1, ...sides.flatMap((counts) => [...counts.values()]));
  const column = (name, count = 0) =>
    el("i", { "--share": count / most, title: `${name}: ${count}` });
  return sides.map((counts, side) =>
    el(
      `span.histogram.${SIDES[side]}`,
      names.map((name) => column(name, counts.get(name))),
    ),
  );
}

const blockersSection = () => [
  el("h3", "Obstacles"),
  obstacles(),
  el("h3", "Protected pods"),
  refusals(),
];

/** By obstacle, since one limit or budget often accounts for many findings. */
function obstacles() {
  const pairs = trail
    .findings()
    .flatMap((finding) => finding.obstacles.map((text) => [text, finding]));
  const groups = largestFirst(groupBy(pairs, ([text]) => text));
  if (!groups.length) return nothing("Nothing is in the way");
  return table(
    ["Obstacle", "Findings", "Of"],
    groups,
    ([text, own]) => {
      const subjects = [
        ...groupBy(
          own.map(([, finding]) => finding),
          (finding) => finding.subject,
        ),
      ];
      const item = ([subject, alike]) => {
        const goals = new Set(alike.map((finding) => finding.goal));
        return el("li", link(subject), " ", el("span.note", [...goals].join(", ")));
      };
      return [text, number(own.length), pagedList("ul.subjects", "subject", subjects, 3, item)];
    },
    8,
  );
}

function refusals() {
  const groups = largestFirst(groupBy(plan.refusals.filter(trail.concerns), (each) => each.reason));
  if (!groups.length) return nothing("No pod is protected");
  const cells = ({ pod, message }) => [link(podNamed.get(pod)?.workload, pod), message];
  return groups.map(([reason, own]) => {
    const count = new Set(own.map((refusal) => refusal.pod)).size;
    const summary = [
      el("strong", reason),
      badge(counted(count, "pod")),
      el("span.note", own[0].message),
    ];
    if (own.some((refusal) => refusal.message !== own[0].message)) summary[2].prepend("such as: ");
    return disclosure(
      summary,
      () => table(["Pod", "Stays because"], own, cells),
      podsOf.has(trail.key),
    );
  });
}
