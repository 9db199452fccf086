// Everything that keeps the plan from mending the rest.

function obstaclesSection() {
  const parts = [
    ["Budgets and rules", holdersTable()],
    ["What stays unmet, and why", unmetTable()],
    ["Protected pods", refusalLists()],
  ].filter(([, part]) => part);
  if (!parts.length) return nothing("Nothing is in the way");
  return parts.map(([title, part]) => [el("h3", title), part]);
}

function holdersTable() {
  const own = holders.filter((each) => each.pods.some((pod) => trail.concerns({ pod })));
  const cells = ({ key, pods: held, reasons }) => {
    const workloads = [...new Set(held.map((pod) => podNamed.get(pod)?.workload))];
    const item = (workload) => el("li", link(workload));
    const listed = pagedList(`held by ${key}`, "ul", "workload", workloads, 3, item);
    return [link(key), number(held.length), listed, bullets(reasons)];
  };
  return own.length > 0 && table("holders", ["Name", "Pods held", "Of", "Why"], own, cells, 25);
}

function unmetTable() {
  const unmet = trail.findings().filter((finding) => !finding.met);
  // A node that stays in use is the usual case, and would bury the rest.
  unmet.sort((a, b) => (a.wants === "empty") - (b.wants === "empty"));
  const bySubject = [...groupBy(unmet, (finding) => finding.subject)];
  const cells = ([subject, own]) => {
    const goals = new Set(own.map((finding) => finding.goal));
    const obstacles = new Set(own.flatMap((finding) => finding.obstacles));
    return [link(subject), [...goals].join(", "), bullets([...obstacles])];
  };
  const header = ["Subject", "Goal", "Obstacles"];
  return bySubject.length > 0 && table("unmet", header, bySubject, cells, 25);
}

function refusalLists() {
  const groups = largestFirst(groupBy(plan.refusals.filter(trail.concerns), (each) => each.reason));
  const cells = ({ pod, message }) => [podLink(pod), message];
  const list = ([reason, own]) => {
    const count = new Set(own.map((refusal) => refusal.pod)).size;
    const varies = own.some((refusal) => refusal.message !== own[0].message);
    const example = el("span.note", varies && "such as: ", own[0].message);
    const summary = [el("strong", reason), badge(counted(count, "pod")), example];
    const draw = () => table(`rows of ${reason}`, ["Pod", "Stays because"], own, cells);
    return disclosure(`protected as ${reason}`, summary, draw, Boolean(trail.workload));
  };
  return groups.length > 0 && groups.map(list);
}
