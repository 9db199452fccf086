// The quota tree. The plan lists each quota before its children.

function quotasSection() {
  const depths = new Map();
  for (const { name, parent } of plan.quotas) depths.set(name, (depths.get(parent) ?? -1) + 1);
  const rows = plan.quotas.flatMap((quota) => {
    const names = Object.keys(quota.used);
    return (names.length ? names : [""]).map((resource, place) => ({ quota, resource, place }));
  });
  const own = rows.findLastIndex(({ quota }) => trail.hasQuota(quota));
  const header = [
    "Quota",
    "Resource",
    "Used",
    "Before, after",
    "Min",
    "Max",
    "Borrowed",
    "Pending pods",
  ];
  const cells = ({ quota, resource, place }) => [
    !place && quotaName(quota, depths.get(quota.name)),
    resource,
    ...quotaAmounts(quota, resource),
    !place && quota.pending + quota.pendingAfter > 0 && change(quota.pending, quota.pendingAfter),
  ];
  return [
    note("The tick is the guaranteed min. Use beyond it is borrowed, and can be taken back."),
    table("quotas", header, rows, cells, Math.max(40, own + 1)),
  ];
}

function quotaName(quota, depth) {
  const name = el(trail.hasQuota(quota) ? "mark" : "strong", link(quotaKey(quota.name), quota.name));
  const namespaces =
    quota.namespaces.length > 0 && el("span.note", ` in ${quota.namespaces.join(", ")}`);
  return el(depth ? "div.branch" : "div", { "--depth": depth }, name, namespaces);
}

function quotaAmounts(quota, resource) {
  const of = (field) => (Object.hasOwn(quota[field], resource) ? quota[field][resource] : null);
  const text = (field) => (of(field) === null ? "-" : amount(resource, of(field)));
  const most = Math.max(...["min", "max", "used", "usedAfter"].map(of));
  const ticks = of("min") ? [of("min") / most] : [];
  const bars = [
    bar(of("used") / most, "before", ticks),
    bar(of("usedAfter") / most, "after", ticks),
  ];
  const used = change(text("used"), text("usedAfter"));
  const borrowed = change(text("borrowed"), text("borrowedAfter"));
  return [used, el("div.pair", bars), text("min"), text("max"), borrowed];
}
