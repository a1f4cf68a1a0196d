import { link, useLive } from "../api.js";
import { PlanPanel } from "../graph.js";
import { Inspector } from "../inspector.js";
import { Empty, Facts, Loaded, Panel, Relative, Some, short, useTitle } from "../parts.js";
import { html, useState } from "../view.js";

export const RARELY = 15_000;
export const versionName = ({ label, version }) => (label ? `${label} (${short(version)})` : short(version));

export function DefinitionsPage() {
  useTitle("Definitions");
  return html`
    <div class="heading"><h1>Definitions</h1></div>
    <${Loaded} from=${useLive("definitions", {}, RARELY)}>${({ versions }) => html`
      ${!versions.length && html`<div class="panel"><${Empty} title="Nothing is deployed">A worker deploys its definitions as it starts.<//></div>`}
      ${[...Map.groupBy(versions, ({ name }) => name)].map(
        ([name, own]) => html`
        <${Panel} key=${name} title=${name} tools=${html`
          <span class="muted grows">${own[0].title}</span><a href=${link("cases", { definition: name })}>Cases</a>`}>
          <${Some} of=${own} first=${4}>${(shown) => html`<ul class="rows versions">
            ${shown.map(
              (found, index) => html`<li class="padded">
              <a class="mono" href=${link("definition", { version: found.version })}>${versionName(found)}</a>
              ${found.current && html`<span class="tag good">Current</span>`}
              <span class="muted grows">${found.current ? "deployed" : "replaced"} <${Relative} time=${found.changed} /></span>
              ${own[index + 1] && html`<a href=${link("diff", { old: own[index + 1].version, new: found.version })}>What changed</a>`}
            </li>`,
            )}
          </ul>`}<//>
        <//>`,
      )}`}
    <//>`;
}

export function DefinitionPage({ query: { version } }) {
  const found = useLive("definition", { version }, RARELY);
  const [selected, select] = useState();
  useTitle(found.data?.graph.definition ?? "Definition");
  return html`
    <nav class="crumbs" aria-label="Breadcrumb"><a href=${link("definitions")}>Definitions</a></nav>
    <${Loaded} from=${found}>${({ graph, projection }) => html`
      <div class="title"><h1>${graph.definition}</h1></div>
      <${Facts} facts=${[
        ["Version", html`<span class="mono">${short(version)}</span>`],
        ["Description", projection.description],
        ["Cases", html`<a href=${link("cases", { definition: graph.definition })}>Of all versions</a>`],
      ]} />
      <${PlanPanel} graph=${graph} selected=${selected} onSelect=${select}>
        <${Inspector} graph=${graph} id=${selected} onClose=${() => select(null)} />
      <//>`}
    <//>`;
}
