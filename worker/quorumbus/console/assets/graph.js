// A plan as a graph or as a list. `state` on a node is a live state, or in a diff what became of it.
import { heightOf, isMessage, place } from "./layout.js";
import { Empty, Icon, Meter, Panel, Some, State, Toggle, number, toneOf, word } from "./parts.js";
import { html, useLayoutEffect, useMemo, useRef, useState } from "./view.js";

const SMALLEST_FIT = 0.7;
const SCROLLED = 0.85; // the scale of a plan that does not fit anyway
const MANY = 12;

const pixels = ({ left, top, width, height }) => ({
  left: `${left}px`,
  top: `${top}px`,
  width: `${width}px`,
  height: `${height}px`,
});
const stateLabel = (node) =>
  node.kind === "event" && node.state === "COMPLETED" ? "Arrived" : node.state && word(node.state);
export const runsOf = (node) =>
  Object.entries(node.runs)
    .map(([state, count]) => `${number(count)} ${state.toLowerCase()}`)
    .join(", ");

export const NodeState = ({ node }) =>
  node.state && html`<${State} state=${node.state} reason=${node.reason} label=${stateLabel(node)} />`;

export function PlanPanel({ graph, title = "Plan", selected, onSelect, children }) {
  const [view, setView] = useState(innerWidth < 700 ? "List" : "Graph");
  const [zoom, setZoom] = useState(1);
  const shape = JSON.stringify([graph.version, graph.nodes.map(heightOf)]);
  const placed = useMemo(() => view === "Graph" && place(graph), [shape, view]);
  const states = Map.groupBy(
    graph.nodes.filter((node) => node.state && !isMessage(node)),
    (node) => node.state,
  );
  const tools = html`
    ${
      graph.nodes.length > MANY &&
      html`<span class="tally">
      ${[...states].sort().map(([state, { length }]) => html`<${State} state=${state} label=${`${number(length)} ${state.toLowerCase()}`} />`)}
    </span>`
    }
    ${
      placed &&
      html`<span class="toggle">
      <button aria-label="Zoom out" disabled=${zoom < 0.3} onClick=${() => setZoom(zoom / 1.25)}>−</button>
      <button aria-label="Zoom in" disabled=${zoom > 2} onClick=${() => setZoom(zoom * 1.25)}>+</button>
    </span>`
    }
    <${Toggle} label="View" value=${view} options=${["Graph", "List"]} onChange=${setView} />`;
  const shared = { graph, selected, onSelect };
  return html`<${Panel} title=${title} tools=${tools}>
    ${
      view === "List"
        ? html`<${NodeList} ...${shared} />`
        : placed
          ? html`<${Drawing} ...${shared} placed=${placed} zoom=${zoom} />`
          : html`<${Empty} title="This plan is too large to draw">The list shows all of it.<//>`
    }
    ${children}
  <//>`;
}

function Drawing({ graph, placed, zoom, selected, onSelect }) {
  const viewport = useRef();
  const [room, setRoom] = useState(placed.width);
  useLayoutEffect(() => {
    const port = viewport.current;
    const observer = new ResizeObserver(() => requestAnimationFrame(() => setRoom(port.offsetWidth - 16)));
    observer.observe(port);
    setRoom(port.offsetWidth - 16);
    return () => observer.disconnect();
  }, []);
  const scale = zoom * (room / placed.width < SMALLEST_FIT ? SCROLLED : Math.min(1, room / placed.width));
  // A tall plan opens where it begins, which is seldom at its top.
  useLayoutEffect(() => {
    const first = [...placed.nodes.values()].reduce((a, b) => (b.left < a.left ? b : a), { left: Infinity, top: 0 });
    viewport.current.scrollTop = first.top * scale - viewport.current.clientHeight / 2;
  }, [graph.version, room]);
  const size = (factor) => ({ width: `${placed.width * factor}px`, height: `${placed.height * factor}px` });
  return html`<div class="viewport" ref=${viewport}>
    <div class="scaled" style=${size(scale)}>
      <div class="drawing" style=${{ ...size(1), transform: `scale(${scale})` }}>
        ${placed.frames.map((frame) => html`<div class="frame" style=${pixels(frame)}><span>${frame.label}</span></div>`)}
        <svg width=${placed.width} height=${placed.height} aria-hidden="true">
          <marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="7" markerHeight="7" markerUnits="userSpaceOnUse" orient="auto">
            <path d="M0 0L8 4L0 8z" />
          </marker>
          ${placed.edges.map(
            ({ kind, path, source, target }) => html`
            <path class="edge ${kind} ${[source, target].includes(selected) ? "near" : ""}" d=${path} marker-end="url(#arrow)" />`,
          )}
        </svg>
        ${placed.edges
          .filter((edge) => edge.label)
          .map(
            ({ label, x, y }) => html`
          <span class="edge-label" title=${label} style=${{ left: `${x}px`, top: `${y}px` }}>${label}</span>`,
          )}
        ${graph.nodes.map(
          (node) => html`
          <${Node} key=${node.id} node=${node} seat=${placed.nodes.get(node.id)} live=${graph.key !== null}
            isSelected=${node.id === selected} onSelect=${onSelect} />`,
        )}
      </div>
    </div>
  </div>`;
}

function Node({ node, seat, live, isSelected, onSelect }) {
  const isSmall = seat.isChip || isMessage(node);
  const classes = [
    "node",
    toneOf(node.state),
    isMessage(node) && "message",
    isSmall && "small",
    node.companion && "companion",
  ];
  return html`<button class=${classes.filter(Boolean).join(" ")} style=${pixels(seat)} data-item=${node.id}
    title=${[node.label, stateLabel(node), ...node.details].filter(Boolean).join("\n")}
    aria-pressed=${isSelected} onClick=${() => onSelect(isSelected ? null : node.id)}>
    ${
      isSmall
        ? html`${node.state && html`<${Icon} state=${node.state} />`}${isMessage(node) && node.kind !== "event" && html`<span class="muted">${node.kind}</span>`}
          <b>${node.label}</b><span class="unseen">${stateLabel(node)}</span>`
        : html`<b>${node.label}</b>
          ${node.state ? html`<${NodeState} node=${node} />` : html`<span class="detail">${node.details[0] ?? node.kind}</span>`}
          ${node.meters.map((meter) => html`<${Meter} meter=${meter} live=${live} />`)}`
    }
  </button>`;
}

function NodeList({ graph, selected, onSelect }) {
  const [filter, setFilter] = useState("");
  const nameOf = (node) => (/[:#]/.test(node.id) ? node.label : node.id);
  const nodes = graph.nodes.filter((node) =>
    `${nameOf(node)} ${stateLabel(node) ?? ""}`.toLowerCase().includes(filter.trim().toLowerCase()),
  );
  // A quorum must not be hidden behind its hundreds of members.
  if (nodes.length > 3 * MANY) nodes.sort((a, b) => b.meters.length - a.meters.length);
  return html`
    ${
      graph.nodes.length > MANY &&
      html`<div class="padded ruled">
      <input type="search" aria-label="Filter by name or state" placeholder="Filter by name or state"
        value=${filter} onInput=${(event) => setFilter(event.target.value)} />
    </div>`
    }
    ${!nodes.length && html`<${Empty} title="No item matches" />`}
    <${Some} of=${nodes} first=${15}>${(shown) => html`<ul class="rows items">
      ${shown.map(
        (node) => html`<li key=${node.id}>
        <button class="bare" data-item=${node.id} aria-pressed=${node.id === selected}
          onClick=${() => onSelect(node.id === selected ? null : node.id)}>
          <span class="name"><b>${nameOf(node)}</b> <span class="muted">${node.kind}</span></span>
          <${NodeState} node=${node} />
          ${node.meters.map((meter) => html`<${Meter} meter=${meter} live=${graph.key !== null} />`)}
        </button>
      </li>`,
      )}
    </ul>`}<//>`;
}
