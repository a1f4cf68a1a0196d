// The small pieces that pages share.
import { link } from "./api.js";
import { html, useEffect, useState } from "./view.js";

const RING = "M8 2.25a5.75 5.75 0 1 0 0 11.5a5.75 5.75 0 0 0 0-11.5";
const LOOKS = {
  PENDING: ["idle", RING],
  RUNNING: ["active", "M5 3.2v9.6l8-4.8z"],
  WORKING: ["active", "M5 3.2v9.6l8-4.8z"],
  WAITING: ["active", `${RING}M8 5v3.2l2.2 1.3`],
  STALLED: ["warn", "M5.5 3.5v9M10.5 3.5v9"],
  COMPLETED: ["good", "M3 8.5l3.3 3.3L13 4.7"],
  FAULTED: ["bad", "M4 4l8 8M12 4l-8 8"],
  REJECTED: ["warn", `${RING}M5.5 8h5`],
  CANCELLED: ["idle", `${RING}M4 12l8-8`],
  SKIPPED: ["idle", "M3.5 4l4 4-4 4M8.5 4l4 4-4 4"],
  FIRED: ["idle", "M2.5 8h10M9 4.5L12.5 8 9 11.5"],
  VOTED: ["active", "M2.5 2.5h11v11h-11zM5.3 8.2l2 2 3.5-4"],
  ADDED: ["good", "M8 3v10M3 8h10"],
  REMOVED: ["bad", "M3 8h10"],
  CHANGED: ["warn", "M8 3l5.5 9.5h-11z"],
};
const UNITS = [
  ["d", 86400],
  ["h", 3600],
  ["m", 60],
  ["s", 1],
];

export const toneOf = (state) => LOOKS[state]?.[0] ?? "plain";
export const capital = (text) => text[0].toUpperCase() + text.slice(1);
export const word = (state) => capital(state.toLowerCase());
export const number = (count) => count.toLocaleString("en");
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const short = (version) => version.slice(0, 8);
export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

export function span(milliseconds) {
  if (milliseconds < 1000) return `${Math.max(0, Math.round(milliseconds))}ms`;
  const seconds = Math.floor(milliseconds / 1000);
  const first = UNITS.findIndex(([, size]) => seconds >= size);
  const [[unit, size], [smaller, part] = []] = UNITS.slice(first);
  const rest = part ? Math.floor((seconds % size) / part) : 0;
  return `${Math.floor(seconds / size)}${unit}${rest ? ` ${rest}${smaller}` : ""}`;
}

function useNow() {
  const [, tick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => tick(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  return Date.now();
}

export function Relative({ time, late = "ago" }) {
  const age = useNow() - Date.parse(time);
  const text = Math.abs(age) < 1000 ? "just now" : age < 0 ? `in ${span(-age)}` : `${span(age)} ${late}`;
  return html`<time datetime=${time} title=${time}>${text}</time>`;
}

export const Elapsed = ({ since }) => span(Math.max(useNow() - Date.parse(since), 1000));
export const instant = (time) => `${time.slice(0, 10)} ${time.slice(11, 19)} UTC`;

export const Icon = ({ state }) =>
  html`<svg class="icon ${toneOf(state)}" viewBox="0 0 16 16" aria-hidden="true"><path d=${LOOKS[state][1]} /></svg>`;

export const State = ({ state, reason, label }) =>
  html`<span class="state ${toneOf(state)}">
    <${Icon} state=${state} />${label ?? word(state)}${reason && reason !== "rejected" && html`<span class="reason">${reason}</span>`}
  </span>`;

// Seats fill from the left as members complete, and are struck from the right as they are lost.
export function Meter({ meter, live = true }) {
  const { required, of, lost, verdict } = meter;
  const completed = meter.agreeing ?? meter.completed;
  const label = `needs ${meter.label ?? `${required} of ${of}`}`;
  const reading = `${number(completed)} in${lost ? `, ${number(lost)} lost` : ""}`;
  const whole = live && of ? `${label}: ${reading}${verdict ? `, ${verdict}` : ""}` : label;
  const share = (count) => `${(100 * count) / of}%`;
  return html`<span class="meter ${verdict}" role="img" aria-label=${whole} title=${whole}>
    <span class="reading"><b>${label}</b>${live && of > 0 && html`<span>${reading}</span>`}</span>
    <span class="bar">
      ${
        of > 0 &&
        html`
        <i class="in" style=${{ width: share(completed) }} />
        <i class="lost" style=${{ width: share(lost) }} />
        ${of <= 16 && Array.from({ length: of - 1 }, (_, seat) => html`<i class="gap" style=${{ left: share(seat + 1) }} />`)}
        <i class="mark" style=${{ left: share(required) }} />`
      }
    </span>
  </span>`;
}

export const Panel = ({ title, tools, children }) =>
  html`<section class="panel" aria-label=${title}>
    <header><h2>${title}</h2>${tools}</header>
    ${children}
  </section>`;

export const Empty = ({ title, children }) => html`<div class="empty"><b>${title}</b><p>${children}</p></div>`;
export const Problem = ({ children }) => html`<p class="problem" role="alert">${capital(children)}</p>`;
export const Json = ({ value }) => html`<pre tabindex="0">${JSON.stringify(value, null, 2)}</pre>`;

export const Facts = ({ facts }) =>
  html`<dl class="facts">
    ${facts.filter(([, value]) => value).map(([name, value]) => html`<div><dt>${name}</dt><dd>${value}</dd></div>`)}
  </dl>`;

// What was last loaded stays in view under an error, marked as old.
export const Loaded = ({ from: { data, error }, children }) =>
  html`${error && html`<${Problem}>${capital(error) + (data ? " What you see may be out of date." : "")}<//>`}
  ${data ? children(data) : !error && html`<p class="loading" role="status">Loading…</p>`}`;

export const Pager = ({ page, query, next, children }) =>
  html`<nav class="pager" aria-label="Pages">
    <span>${children}</span>
    ${query.cursor && html`<a class="button" href=${link(page, { ...query, cursor: null })}>First page</a>`}
    ${next && html`<a class="button" href=${link(page, { ...query, cursor: next })}>Next page</a>`}
  </nav>`;

export const Select = ({ label, value, options, onChange }) =>
  html`<label class="field">
    <span>${label}</span>
    <select aria-label=${label} value=${value} onChange=${(event) => onChange(event.target.value)}>
      ${options.map(([option, text]) => html`<option value=${option}>${text}</option>`)}
    </select>
  </label>`;

export const Toggle = ({ label, value, options, onChange }) =>
  html`<span class="toggle" role="group" aria-label=${label}>
    ${options.map((option) => html`<button aria-pressed=${option === value} onClick=${() => onChange(option)}>${option}</button>`)}
  </span>`;

// A long list starts short.
export function Some({ of, first, children }) {
  const [all, showAll] = useState(false);
  const isCut = !all && of.length > first + 2;
  return html`${children(isCut ? of.slice(0, first) : of)}
  ${isCut && html`<button class="more" onClick=${() => showAll(true)}>Show all ${number(of.length)}</button>`}`;
}

export function useTitle(title) {
  useEffect(() => void (document.title = `${title} · quorumbus`), [title]);
}
