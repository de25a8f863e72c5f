// The shop's own products and cache. Prices and orders go through the public API and count against its rate
// limit. Watching does not.

import { button, call, commands, el, number, once, sleep } from "./dom.js";

const tiers = { local: "In process", redis: "Redis", database: "Database" };
const money = (cents) => (cents / 100).toLocaleString("en", { style: "currency", currency: "USD" });

function card(id, refresh) {
  const [name, price, stock, ttl] = [el("bdi"), el("strong.price"), el("span.stock"), el("span.ttl")];
  const [meter, message] = [el("div.meter"), el("p.message", { role: "status" })];
  const tallies = Object.fromEntries(Object.keys(tiers).map((tier) => [tier, el("b", {}, "0")]));
  const steps = Object.entries(tiers).map(([tier, label]) => el("li", { "data-tier": tier }, tallies[tier], label));
  const input = el("input", { type: "number", min: 0, step: 0.01, required: "", inputmode: "decimal", "aria-label": `New price of product ${id}` });
  let expires = 0;
  let fullLife = 1;

  async function read() {
    const { product, tier, millis } = await call("GET", `/api/scenarios/products/${id}`);
    name.textContent = product.name;
    price.textContent = money(product.priceCents);
    input.placeholder = (product.priceCents / 100).toFixed(2);
    tallies[tier].textContent = Number(tallies[tier].textContent) + 1;
    for (const step of steps) step.ariaCurrent = String(step.dataset.tier === tier);
    return `${tiers[tier]} answered in ${number(millis, millis < 1 ? 3 : 1)} ms.`;
  }

  async function setPrice() {
    await call("PUT", `/api/products/${id}/price?priceCents=${Math.round(input.valueAsNumber * 100)}`);
    input.value = "";
    return `Price changed. ${await read()}`;
  }

  async function order() {
    const placed = await call("POST", "/api/orders", { productId: id, qty: 1 });
    // With the storefront's cookie, the order belongs to that session.
    return `Order ${placed.id} placed${placed.state === "unpaid" ? ": pay for it in the storefront" : ""}. ${number(placed.stockLeft)} left.`;
  }

  const reporting = (action) => async () => {
    try {
      message.replaceChildren(await action());
      await refresh();
    } catch (error) {
      message.replaceChildren(el("span.error", {}, error.message));
    }
  };

  const change = el("button", { type: "submit" }, "Set price");
  const node = el(
    "article.card.product",
    { "data-product": id },
    el("div.heading", {}, el("h3", {}, name), el("code", {}, `product:${id}`)),
    el("p.headline", {}, price, " ", stock),
    el("p.life", {}, "TTL in Redis", ttl),
    meter,
    el("h4", {}, "Your reads, by what answered"),
    el("ol.tiers", {}, steps),
    el("div.actions", {}, button("button.primary.read", "Read", reporting(read)), button("button.order", "Order one", reporting(order))),
    el("form.actions", { onsubmit: once(change, reporting(setPrice)) }, input, change),
    message,
  );

  function tick() {
    const left = Math.max(expires - Date.now(), 0) / 1000;
    ttl.textContent = left > 0 ? `${number(Math.ceil(left))} s` : "not cached";
    meter.style.setProperty("--length", left / fullLife);
  }

  function update(state) {
    const next = Date.now() + state.ttl * 1000;
    // A change of more than the network's delay is a new value in Redis.
    if (Math.abs(next - expires) > 1000) [expires, fullLife] = [next, state.ttl || 1];
    stock.textContent = `${number(state.stock)} in stock`;
    tick();
  }

  return { node, tick, update, start: reporting(read) };
}

export function products() {
  const cards = new Map();
  const [shelf, failure, total] = [el("div.shelf"), el("p.error", { role: "alert" }), el("strong")];
  const section = el(
    "section",
    {},
    el(
      "div.intro",
      {},
      el(
        "div",
        {},
        el("h2", {}, "Products and cache"),
        el(
          "p",
          {},
          "A read tries this process, then Redis, then the database, and fills the cache on its way back. Read a product a few times to see it move up, then change its price and watch the next read go to the database.",
        ),
      ),
      el("p.total", {}, total, "product queries by this replica"),
    ),
    failure,
    shelf,
    el("div.card", {}, commands(["redis-cli GET product:1001", "redis-cli TTL product:1001", "redis-cli DEL product:1001"])),
  );

  async function refresh() {
    try {
      const { items, queries } = await call("GET", "/api/scenarios/products");
      failure.textContent = "";
      total.textContent = number(queries);
      for (const item of items) {
        if (!cards.has(item.id)) {
          cards.set(item.id, card(item.id, refresh));
          shelf.append(cards.get(item.id).node);
          cards.get(item.id).start();
        }
        cards.get(item.id).update(item);
      }
    } catch (error) {
      if (failure.textContent !== error.message) failure.textContent = error.message;
    }
  }

  (async () => {
    for (let asked = 0; ; await sleep(100)) {
      if (document.hidden || !section.checkVisibility()) continue;
      for (const { tick } of cards.values()) tick();
      if (Date.now() - asked < 2000) continue;
      await refresh();
      asked = Date.now();
    }
  })();
  return section;
}
