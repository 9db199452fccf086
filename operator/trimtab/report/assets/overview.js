// The first screen: the conclusion, and the four questions of a change request.

const QUESTIONS = {
  wrong: "What is wrong",
  action: "What will be done",
  gain: "What that gains",
  risk: "What it risks",
};

function overview() {
  const { title, premise } = content.overview;
  const paragraphs = (lines) => lines.map((line) => el("p", line));
  const answers = Object.entries(QUESTIONS).map(([name, question]) =>
    el(`div.${name}`, el("h2", question), paragraphs(content.overview[name])),
  );
  return el(
    "header",
    el("p.eyebrow", el("strong", "Trimtab"), DOT, content.facts.join(DOT)),
    premise.length > 0 && el("div.premise", paragraphs(premise)),
    el("h1", title),
    el("div.answers", answers),
  );
}
