// What is known of the node that was picked in a plan.
import { NodeState, runsOf } from "./graph.js";
import { Facts } from "./parts.js";
import { html, useEffect, useRef } from "./view.js";

const rule = ({ kind, label, mandatory, cancels, verdict }) =>
  [`${kind}: ${label}`, mandatory.length && `mandatory ${mandatory.join(", ")}`, cancels && "cancels the rest", verdict]
    .filter(Boolean)
    .join(" · ");

export function Inspector({ graph, id, onClose, children }) {
  const own = useRef();
  const node = graph.nodes.find((candidate) => candidate.id === id);
  useEffect(() => void own.current?.scrollIntoView({ block: "nearest" }), [id]);
  if (!node) return null;
  const sources = (...kinds) =>
    graph.edges.filter(({ target, kind }) => target === id && kinds.includes(kind)).map((edge) => edge.source);
  const members = sources("requires", "member");
  return html`<div class="inspector" ref=${own} role="region" aria-label="Selected item" aria-live="polite">
    <header>
      <h3>${node.label}</h3>
      <${NodeState} node=${node} />
      <button onClick=${onClose}>Close</button>
    </header>
    <${Facts} facts=${[
      ["Kind", node.kind + (node.companion ? ", companion" : "")],
      [
        "Trigger",
        sources("trigger")
          .join(", ")
          .replace(/^event:/, ""),
      ],
      ["Details", node.details.join(" · ")],
      ...node.meters.map((meter) => ["Quorum", rule(meter)]),
      ["Members", members.length <= 20 && members.join(", ")],
      ["Runs", runsOf(node)],
      ["Error", node.error],
    ]} />
    ${children}
  </div>`;
}
