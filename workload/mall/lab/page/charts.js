// Charts made of plain elements, which charts.css places by fractions from 0 to 1. A tone is one of bad, good,
// info and idle.

import { el, number } from "./dom.js";

const chart = (name, label, ...children) => el(`div.${name}`, { role: "img", "aria-label": label }, ...children);

export const axis = (...labels) => el("div.axis", {}, labels.map((label) => el("span", {}, label)));

/** entries: [tone, text]. */
export const legend = (...entries) => el("ul.legend", {}, entries.map(([tone, text]) => el(`li.${tone}`, {}, text)));

/** One square for each item: {tone, title, text}. */
export const squares = (label, columns, items) =>
  el(
    "div.squares",
    { role: "img", "aria-label": label, "--columns": columns },
    items.map(({ tone, title, text = "" }) => el(`i.${tone}`, { title }, text)),
  );

/** One line for each span of time: {start, end}, as fractions. */
export const lanes = (label, tone, spans) => [
  el("h4", {}, label),
  chart("lanes", label, spans.map(({ start, end }) => el(`i.${tone}`, { "--from": start, "--length": end - start }))),
];

/** A histogram, with most as its full height. */
export const histogram = (label, tone, counts, most) =>
  chart("histogram", label, counts.map((count) => el(`i.${tone}`, { "--height": count / most }, count ? el("b", {}, count) : "")));

/** Thin bars along a time axis, {at, height, tone, title}, under a line that marks a limit. */
export const timeline = (label, bars, limit) =>
  chart(
    "timeline",
    label,
    bars.map(({ at, height, tone, title }) => el(`i.${tone}`, { "--at": at, "--height": height, title })),
    el("b", { "--height": limit.height }, limit.text),
  );

/** Labelled bars, {label, value, tone, note}, with most as their full length. */
export const bars = (rows, most) =>
  el(
    "ul.bars",
    {},
    rows.map(({ label, value, tone, note = "" }) =>
      el(`li.${tone}`, { "--length": value / most }, el("span", {}, label), el("b", {}, note, " ", number(value))),
    ),
  );
