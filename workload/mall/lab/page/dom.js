// What every tab needs: elements, requests and numbers.

/** Builds an element from "tag.class.class". Children that are strings stay text. */
export function el(name, attributes = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("--")) node.style.setProperty(key, value);
    else if (key.startsWith("on")) node.addEventListener(key.slice(2), value);
    else node.setAttribute(key, value);
  }
  node.append(...children.flat());
  return node;
}

/** Returns the JSON that the mall answers, or throws an error that a visitor can read. */
export async function call(method, path, body) {
  let response;
  try {
    response = await fetch(path, {
      method,
      cache: "no-store",
      ...(body && { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } }),
    });
  } catch {
    throw new Error("The mall did not answer. Is it still running?");
  }
  if (response.ok) return response.json();
  const problem = await response.json().catch(() => ({}));
  throw new Error(`${response.status} ${problem.title ?? response.statusText}: ${problem.detail ?? "no reason was given"}`);
}

/**
 * Returns a handler that runs work once at a time. The button is marked, not disabled, since a disabled
 * button would lose the keyboard's focus.
 */
export function once(button, work) {
  return async (event) => {
    event.preventDefault();
    if (button.ariaDisabled === "true") return;
    button.ariaDisabled = "true";
    try {
      await work();
    } finally {
      button.ariaDisabled = "false";
    }
  };
}

export function button(name, label, work) {
  const node = el(name, { type: "button" }, label);
  node.addEventListener("click", once(node, work));
  return node;
}

/** Lists shell commands, each of which one click selects. */
export function commands(lines) {
  return el("div.commands", {}, el("h4", {}, "Check it yourself"), lines.map((line) => el("code", {}, line)));
}

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export const number = (n, digits = 0) => n.toLocaleString("en", { maximumFractionDigits: digits });

export const plural = (n, one, many) => (n === 1 ? one : many);

export const size = (bytes) => (bytes < 1 << 20 ? `${number(bytes / 1024, 1)} KiB` : `${number(bytes / (1 << 20), 2)} MiB`);
