// The search box, which finds every subject of the page by a part of its name.

const FIRST_MATCHES = 8;

function finder() {
  const matches = el("div.matches");
  const label = "Find by name";
  const attributes = { type: "search", placeholder: label, "aria-label": label, input: search };
  const input = el("input", attributes);
  function clear() {
    input.value = "";
    matches.replaceChildren();
    input.focus({ preventScroll: true });
  }
  function choice(key) {
    const click = () => {
      clear();
      follow(key);
    };
    return el("button", { click }, key);
  }
  function search() {
    const typed = input.value.trim().toLowerCase();
    if (!typed) return matches.replaceChildren();
    const [whole, partly] = [[], []];
    for (const key of subjects.keys()) {
      const name = `/${key.toLowerCase()}`;
      if (name.includes(typed)) (name.endsWith(`/${typed}`) ? whole : partly).push(key);
    }
    const found = whole.concat(partly);
    const listed = pagedList(`found ${typed}`, "div", "result", found, FIRST_MATCHES, choice);
    matches.replaceChildren(...(found.length ? listed : [note("Nothing has this in its name.")]));
  }
  function keydown(event) {
    const stops = [input, ...matches.querySelectorAll("button:not([hidden])")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) stops[stops.indexOf(event.target) + step]?.focus();
    else if (event.key === "Enter" && event.target === input) stops[1]?.click();
    else if (event.key === "Escape" && input.value) clear();
    else return;
    event.preventDefault();
    event.stopPropagation();
  }
  return el("div.finder", { keydown, role: "search" }, input, matches);
}
