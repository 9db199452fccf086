// Building blocks. Text enters the page only as text nodes and attribute values, never as markup.

const ARROW = "\u2192";
const DOT = " \u00b7 ";

/** `el("p.note", {title: "x"}, "text", child, [more])`. Children that are false are left out. */
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const child of children.flat(Infinity)) {
    if (child?.constructor === Object) setAttributes(element, child);
    else if (child || child === 0) element.append(child);
  }
  return element;
}

function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else element.setAttribute(name, value);
  }
}

const number = new Intl.NumberFormat("en", { maximumFractionDigits: 2 }).format;
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share) => `${Math.round(100 * share)}%`;
const sum = (items, amountOf) => items.reduce((total, each) => total + amountOf(each), 0);
const change = (before, after) => (before === after ? before : `${before} ${ARROW} ${after}`);
const badge = (text, tone = "plain") => el(`span.badge.${tone}`, text);
const note = (...text) => el("p.note", text);

function amount(resource, value) {
  const inBytes = /^(memory|ephemeral-storage|hugepages-.*|storageclass\..*)$/.test(resource);
  if (!inBytes || !value) return number(value);
  const power = Math.min(5, Math.floor(Math.log2(value) / 10));
  return number(value / 1024 ** power) + ["", "Ki", "Mi", "Gi", "Ti", "Pi"][power];
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

/** For what a large plan needs only once a section is drawn. */
function once(make) {
  let made;
  return () => (made ??= make());
}

const largestFirst = (groups) => [...groups].sort((a, b) => b[1].length - a[1].length);

/** A bar, with ticks at some shares of its length. */
function bar(share, tone, ticks = []) {
  const at = (value) => ({ "--share": Math.min(1, value) || 0 });
  return el(
    `span.bar.${tone}`,
    el("i", at(share)),
    ticks.map((tick) => el("b", at(tick))),
  );
}

/** Draws the first items into `list` and more on request, which keeps a large plan quick. */
function paged(id, list, items, first, draw, noun) {
  const key = openedKey(id);
  let shown = 0;
  const nextStep = () => Math.max(shown, 10);
  const more = el("button.more", { click: showMore });
  function show(count) {
    list.append(...items.slice(shown, (shown += count)).map(draw));
    const left = items.length - shown;
    more.hidden = left <= 0;
    if (more.hidden) return more.replaceChildren();
    const part = left > nextStep() ? `${number(nextStep())} of ` : "";
    const rest = counted(left, `more ${noun}`);
    more.textContent = isPrinting ? `${rest} are only in the file` : `Show ${part}${rest}`;
  }
  function showMore() {
    const last = list.lastElementChild;
    show(nextStep());
    opened.set(key, shown);
    const fresh = last ? last.nextElementSibling : list.firstElementChild;
    if (!fresh.matches("button")) fresh.tabIndex = -1;
    fresh.focus({ preventScroll: true });
  }
  const isPrinted = isPrinting && noun !== "node";
  show(Math.max(opened.get(key) ?? first, isPrinted ? MOST_ROWS_PRINTED : 0));
  return more;
}

/** `id` tells the list from the others on the page, from one drawing to the next. */
function pagedList(id, selector, noun, items, first, draw) {
  const list = el(selector);
  return [list, paged(id, list, items, first, draw, noun)];
}

/** Its content is drawn when it is first opened. */
function disclosure(id, summary, draw, open = false) {
  const [key, details] = [openedKey(id), el("details", el("summary", summary))];
  const fill = () => details.children.length > 1 || details.append(el("div.inside", draw()));
  details.open = isPrinting || (opened.get(key) ?? open);
  if (details.open) fill();
  // Not on toggle, which also fires for one that is drawn open.
  details.firstChild.addEventListener("click", () => {
    opened.set(key, !details.open);
    fill();
  });
  return details;
}

/** A button that follows `key`, or plain text if the page has no such subject. */
function link(key, text = key) {
  if (!subjects.has(key)) return el("span", text);
  const pressed = key === followed;
  const click = () => follow(pressed ? "" : key);
  return el("button.link", { click, "data-key": key, "aria-pressed": pressed }, text);
}

const nothing = (text) => note(followed ? `${text} for ${followed}.` : `${text}.`);
