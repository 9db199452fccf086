// The pods that go, in their order.

const KINDS = {
  move: ["plain", "evicted, and replaced on the target"],
  swap: ["info", "the replacements need the room that this wave's own pods leave"],
  surge: ["info", "evicted only once its replacement is available"],
  displaced: ["warn", "gives its room up, and its replacement may stay Pending"],
  removed: ["bad", "had finished, and gets no replacement"],
  start: ["good", "is Pending, and gets room without being evicted"],
};

function kindOfMove(move) {
  if (move.displaced) return "displaced";
  if (!move.to) return "removed";
  return move.surge ? "surge" : move.swap ? "swap" : "move";
}

const kindOfStep = (step) => ("from" in step ? kindOfMove(step) : "start");
const steps = [...plan.moves, ...plan.starts].sort((a, b) => a.wave - b.wave);
const kindBadge = (kind) => badge(kind, KINDS[kind][0]);

function movesSection() {
  const own = steps.filter(trail.concerns);
  if (!own.length) return nothing("No eviction is planned");
  const kinds = new Set(own.map(kindOfStep));
  const used = Object.entries(KINDS).filter(([kind]) => kinds.has(kind));
  return [
    note("A move starts when those that it depends on are done. Waves give the order."),
    el(
      "p.legend",
      used.map(([kind, [, meaning]]) => el("span", kindBadge(kind), meaning)),
    ),
    table("moves", ["Wave", "Pod", "Kind", "Route", "Reason"], own, stepCells, 25),
  ];
}

function stepCells(step) {
  const { wave, pod, from, to, reason, discards = [] } = step;
  const kind = kindOfStep(step);
  const end = (name, otherwise) => (name ? nodeLink(name) : el("span.note", otherwise));
  const route = [end(from, "Pending"), ` ${ARROW} `, end(to, kind === "removed" ? kind : "Pending")];
  const loss = discards.length > 0 && el("div", badge("discards", "warn"), " ", discards.join(", "));
  return [number(wave), link(podNamed.get(pod)?.workload, pod), kindBadge(kind), route, [reason, loss]];
}
