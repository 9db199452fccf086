// Puts the page together, and draws it again when the address changes.

for (const section of sections) {
  section.element = el("section", { "aria-label": section.title, tabindex: -1 });
}
const following = el("div.following", { role: "status" });
const search = finder();
/** By what was followed, how far down the reader was. */
const places = new Map();

function navigation() {
  const hasSubjects = !subjects.keys().next().done;
  const jump = (section) => {
    const { title, element } = section;
    const click = () => {
      if (!section.drawnFor) drawSection(section);
      element.scrollIntoView();
      element.focus({ preventScroll: true });
    };
    return el("button", { click }, title);
  };
  const tools = el("div.tools", el("div.jumps", sections.map(jump)), hasSubjects && search);
  return el("nav", { "aria-label": "Sections" }, tools, following);
}

const wanted = () => (subjects.has(chosen("follow")) ? chosen("follow") : "");
const choicesOf = (section) => JSON.stringify([followed, ...(section.choices ?? []).map(chosen)]);

function drawSection(section) {
  section.drawnFor = choicesOf(section);
  section.element.classList.remove("undrawn");
  section.element.replaceChildren(el("div", el("h2", section.title), section.draw()));
}

/** One that is slow to draw waits until the reader comes near it, or a link points into it. */
function drawWhenNeeded(section) {
  const { element, isSlow, choices = [] } = section;
  if (!isSlow || section.isNear || choices.some(chosen)) return drawSection(section);
  section.drawnFor = null;
  element.classList.add("undrawn");
  element.replaceChildren(el("h2", section.title));
}

function drawOnApproach(section) {
  const note = (entries) => {
    section.isNear = entries.at(-1).isIntersecting;
    if (section.isNear && !section.drawnFor) drawSection(section);
  };
  new IntersectionObserver(note).observe(section.element);
}

function drawWhatChanged() {
  followed = wanted();
  const facts = takeUp(followed).map((fact) => DOT + fact);
  const subject = el("span", "Following ", el("strong", followed), el("span.note", facts));
  const back = el("button.more", { click: () => follow("") }, "Show all (Esc)");
  following.replaceChildren(...(followed ? [subject, back] : []));
  sections.filter((section) => section.drawnFor !== choicesOf(section)).forEach(drawWhenNeeded);
}

/** Sections grow and shrink, so the one being read is held in place, and keeps the focus. */
function retrace() {
  const active = document.activeElement;
  const [key, within] = [active.dataset.key, active.closest("section")];
  const elements = sections.map((section) => section.element);
  const inView = (element) => element.getBoundingClientRect().bottom > innerHeight / 3;
  const held = (key && within) || elements.find(inView) || elements[0];
  const [top, before] = [held.getBoundingClientRect().top, followed];
  places.set(before, scrollY);
  drawWhatChanged();
  if (before && !followed && places.has("")) scrollTo(0, places.get(""));
  else scrollBy(0, held.getBoundingClientRect().top - top);
  if (active.isConnected) return;
  // The focus goes to the twin of what had it, or else to the name that was being followed.
  const candidates = [...(within ?? document).querySelectorAll("[data-key]")];
  const twins = candidates.filter((each) => each.dataset.key === (key ?? before));
  const isOnScreen = (element) => element.getBoundingClientRect().top > 0;
  const next = twins.find(isOnScreen) ?? twins[0] ?? within ?? search.firstChild;
  next.focus({ preventScroll: true });
  if (next !== within) next.scrollIntoView({ block: "nearest" });
}

function drawForPrint(on) {
  isPrinting = on;
  sections.forEach(drawSection);
}

drawWhatChanged();
const main = el(
  "main",
  sections.map((section) => section.element),
);
document.getElementById("plain").replaceWith(overview(), sections.length ? navigation() : "", main);
sections.filter((section) => section.isSlow).forEach(drawOnApproach);
if (chosen("node")) document.querySelector(".picked .card")?.scrollIntoView({ block: "center" });
history.scrollRestoration = "manual";
addEventListener("hashchange", retrace);
addEventListener("keydown", (event) => event.key === "Escape" && followed && follow(""));
addEventListener("beforeprint", () => drawForPrint(true));
addEventListener("afterprint", () => drawForPrint(false));
