// The content that page.py embeds, and what the reader has chosen in it.

const content = JSON.parse(document.getElementById("content").textContent);

// The choices live in the address, so that Back works and a link can be passed on.
const chosen = (name) => new URLSearchParams(location.hash.slice(1)).get(name) ?? "";

function choose(name, value) {
  const choices = new URLSearchParams(location.hash.slice(1));
  if (value) choices.set(name, value);
  else choices.delete(name);
  location.hash = choices;
}

let followed = "";
const follow = (key) => choose("follow", key);

/** How far each list was opened while each subject was followed, so that Back finds it so. */
const opened = new Map();
const openedKey = (id) => JSON.stringify([followed, id]);

/** Paper has no buttons, so for print all is opened, as far as a printer can bear. */
let isPrinting = false;
const MOST_ROWS_PRINTED = 1000;
