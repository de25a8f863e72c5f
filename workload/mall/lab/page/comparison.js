// One scenario, with its wrong way and its right way side by side.

import { button, call, commands, el, number } from "./dom.js";

function side(naive, method) {
  const time = el("span.time");
  const body = el("div.result", { "aria-live": "polite" }, el("p.waiting", {}, "Not run yet"));
  const node = el(
    `article.card.side.${naive ? "wrong" : "right"}`,
    {},
    el("div.heading", {}, el("h3", {}, naive ? "Wrong way" : "Right way"), time),
    el("p.method", {}, method),
    body,
  );
  return { naive, node, time, body };
}

async function measure(route, side) {
  try {
    return await call("POST", `/api/scenarios/${route}?naive=${side.naive}`);
  } catch (error) {
    side.body.replaceChildren(el("p.error", { role: "alert" }, error.message));
  }
}

async function run(scenario, sides) {
  for (const { body, time } of sides) {
    time.textContent = "";
    body.replaceChildren(el("p.waiting.busy", {}, "Running…"));
  }
  // One side after the other, so that neither waits for the other's database connections.
  const outcomes = [];
  for (const side of sides) outcomes.push(await measure(scenario.route, side));
  const results = outcomes.filter(Boolean).map((outcome) => outcome.result);
  outcomes.forEach((outcome, i) => {
    if (!outcome) return;
    const { figure, caption, drawing } = scenario.draw(outcome.result, results, outcome.naive);
    sides[i].time.textContent = `ran in ${number(outcome.millis)} ms`;
    sides[i].body.replaceChildren(
      el("p.headline", {}, el("strong", {}, number(figure)), " ", el("span", {}, caption)),
      el("div.drawing", {}, drawing),
      commands(outcome.check),
    );
  });
}

export function comparison(scenario) {
  const sides = [side(true, scenario.wrong), side(false, scenario.right)];
  return el(
    "section",
    { "data-scenario": scenario.route },
    el(
      "div.intro",
      {},
      el("div", {}, el("h2", {}, scenario.title), el("p", {}, scenario.explanation)),
      button("button.primary.run", "Run both ways", () => run(scenario, sides)),
    ),
    el("div.sides", {}, sides.map(({ node }) => node)),
  );
}
