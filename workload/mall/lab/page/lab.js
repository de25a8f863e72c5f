// The tabs. The address's fragment names the one that is open.

import { comparison } from "./comparison.js";
import { el } from "./dom.js";
import { products } from "./products.js";
import * as scenarios from "./scenarios.js";

const tabs = [
  ["products", "Products and cache", products()],
  ["penetration", "Penetration", comparison(scenarios.penetration)],
  ["stampede", "Stampede", comparison(scenarios.stampede)],
  ["avalanche", "Avalanche", comparison(scenarios.avalanche)],
  ["overselling", "Overselling", comparison(scenarios.overselling)],
  ["rate-limit", "Rate limit", comparison(scenarios.rateLimit)],
  ["keys", "Big and hot keys", [comparison(scenarios.bigKey), comparison(scenarios.hotKey)]],
].map(([name, title, content]) => ({
  name,
  tab: el("button", { id: `tab-${name}`, type: "button", role: "tab", "aria-controls": `panel-${name}`, onclick: () => go(name) }, title),
  panel: el("div", { id: `panel-${name}`, role: "tabpanel", "aria-labelledby": `tab-${name}` }, content),
}));

const current = () => Math.max(tabs.findIndex(({ name }) => location.hash === `#${name}`), 0);

function show() {
  tabs.forEach(({ tab, panel }, i) => {
    const open = i === current();
    tab.ariaSelected = String(open);
    tab.tabIndex = open ? 0 : -1;
    panel.hidden = !open;
  });
}

function go(name) {
  location.hash = name;
  show();
}

const list = document.querySelector("#tabs");
list.addEventListener("keydown", (event) => {
  const index = { ArrowRight: current() + 1, ArrowLeft: current() - 1, Home: 0, End: -1 }[event.key];
  if (index === undefined || event.altKey || event.metaKey) return;
  event.preventDefault();
  const { name, tab } = tabs.at(index % tabs.length);
  go(name);
  tab.focus();
});
list.append(...tabs.map(({ tab }) => tab));
document.querySelector("main").append(...tabs.map(({ panel }) => panel));
addEventListener("hashchange", show);
show();
