import { go, link, useLive } from "../api.js";
import { PlanPanel } from "../graph.js";
import { Inspector } from "../inspector.js";
import { Empty, Loaded, Panel, Select, Some, State, plural, useTitle } from "../parts.js";
import { html, useState } from "../view.js";
import { RARELY, versionName } from "./definitions.js";

export function DiffPage({ query }) {
  useTitle("Before and after");
  const found = useLive("diff", { old: query.old, new: query.new }, RARELY);
  const name = found.data?.diff.newName;
  const options = (useLive("definitions", {}, RARELY).data?.versions ?? [])
    .filter((version) => !name || version.name === name || version.version === query.old)
    .map((version) => [version.version, versionName(version) + (version.current ? ", current" : "")]);
  const choice = (label, side) => html`
    <${Select} label=${label} value=${query[side]} options=${options} onChange=${(version) => go("diff", { ...query, [side]: version })} />`;
  return html`
    <nav class="crumbs" aria-label="Breadcrumb"><a href=${link("definitions")}>Definitions</a> / Before and after</nav>
    <div class="heading">
      <h1>${name}</h1>
      <div class="filters">${choice("Before", "old")}${choice("After", "new")}</div>
    </div>
    <${Loaded} from=${found}>${({ diff: { changes }, before, after }) => html`
      <${Changes} changes=${changes} />
      <${Side} title="Before" graph=${before} changes=${changes} />
      <${Side} title="After" graph=${after} changes=${changes} />`}
    <//>`;
}

// In a long list, each run of members that the other version also has is only counted.
function brief(text, other) {
  if (text === null) return "none";
  const [own, others] = [text, other ?? ""].map((list) => list.match(/^\[(".*")\]$/)?.[1].split(/(?<="),(?=")/) ?? []);
  const [mine, shared] = [new Set(own), new Set(others)];
  const isReordered = own.every((member) => shared.has(member)) && others.every((member) => mine.has(member));
  if (own.length < 8 || isReordered) return text;
  const runs = [];
  for (const member of own) {
    if (!shared.has(member)) runs.push(member);
    else runs.push(typeof runs.at(-1) === "number" ? runs.pop() + 1 : 1);
  }
  return `[${runs.map((run) => (typeof run === "number" ? `…${run} the same…` : run)).join(", ")}]`;
}

const Changes = ({ changes }) => html`<${Panel} title=${plural(changes.length, "change")}>
  ${!changes.length && html`<${Empty} title="These versions say the same" />`}
  <${Some} of=${changes} first=${8}>${(shown) => html`<ul class="rows">
    ${shown.map(
      ({ change, kind, name, differences }) => html`<li class="padded change">
      <${State} state=${change.toUpperCase()} />
      <span><b>${name}</b> <span class="muted">${kind}</span></span>
      <div>${differences.map(
        ({ field, before, after }) => html`<p>
        <span class="muted">${field} </span>
        ${change !== "added" && html`<del>${brief(before, after)}</del>`}
        ${change === "changed" && " → "}
        ${change !== "removed" && html`<ins>${brief(after, before)}</ins>`}
      </p>`,
      )}</div>
    </li>`,
    )}
  </ul>`}<//>
<//>`;

function Side({ title, graph, changes }) {
  const [selected, select] = useState();
  const fates = new Map(changes.map(({ node, change }) => [node, change.toUpperCase()]));
  const marked = { ...graph, nodes: graph.nodes.map((node) => ({ ...node, state: fates.get(node.id) })) };
  return html`<${PlanPanel} title=${title} graph=${marked} selected=${selected} onSelect=${select}>
    <${Inspector} graph=${marked} id=${selected} onClose=${() => select(null)} />
  <//>`;
}
