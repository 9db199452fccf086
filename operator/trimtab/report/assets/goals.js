// Each goal's score, and how near it comes to what is possible.

function goalsSection() {
  const rows = plan.goals.flatMap((goal, index) => {
    const name = el("strong", `${index + 1}. ${goal.name}`);
    const ranks = goal.ranks.filter((rank) => rank.before || rank.after);
    if (!ranks.length) return [[name, { ...goal, name: "" }]];
    return ranks.map((rank, place) => [place ? el("span.note", goal.name) : name, rank]);
  });
  return [
    note(
      "In order of weight. A score of 0 is met. " +
        "Under these protections, no plan can go below the bound.",
    ),
    table("goals", ["Goal", "Rank", "Score", "Before, after", "Bound", "Result"], rows, scoreCells, 20),
  ];
}

function scoreCells([goal, { name, before, after, bound }]) {
  const most = Math.max(before, after);
  const ticks = bound ? [bound / most] : [];
  const bars = el("div.pair", bar(before / most, "before"), bar(after / most, "after", ticks));
  const score = change(number(before), number(after));
  return [goal, name, score, most > 0 && bars, number(bound), verdict(before, after, bound)];
}

function verdict(before, after, bound) {
  if (!after) return badge(before ? "met" : "met already", "good");
  if (after <= bound) return badge("at its bound");
  if (plan.optimal && !plan.cutShort.length) return badge("proved best");
  return badge(`${number(after - bound)} above its bound`, "warn");
}
