import { caseLink, link, useLive } from "../api.js";
import { Ballots, useVoter } from "../ballot.js";
import { PlanPanel } from "../graph.js";
import { Inspector } from "../inspector.js";
import { Elapsed, Facts, Json, Loaded, Panel, Relative, Some, State } from "../parts.js";
import { capital, instant, number, short, span, useTitle } from "../parts.js";
import { html, useState } from "../view.js";

const ONLY_ON_CHANGE = 3_600_000;

export function CasePage({ query: { definition, key }, session }) {
  useTitle(key);
  const found = useLive("case", { definition, key }, 500);
  const [selected, select] = useState();
  const [voter, fields] = useVoter();
  const state = found.data?.explanation.status;
  return html`
    <nav class="crumbs" aria-label="Breadcrumb">
      <a href=${link("cases")}>Cases</a> / <a href=${link("cases", { definition })}>${definition}</a>
    </nav>
    <div class="title"><h1>${key}</h1>${state && html`<${State} state=${state} />`}</div>
    <${Loaded} from=${found}>${({ explanation, graph, approvals, approvalsOmitted, parent }) => {
      const revision = explanation.now;
      return html`
        <${Summary} explanation=${explanation} parent=${parent} />
        ${explanation.faults.length > 0 && html`<${Faults} faults=${explanation.faults} />`}
        <${PlanPanel} graph=${graph} selected=${selected} onSelect=${select}>
          <${Inspector} graph=${graph} id=${selected} onClose=${() => select(null)}>
            <${Data} key=${selected} of=${{ definition, key, item: selected }} revision=${revision} />
          <//>
        <//>
        ${
          approvals.length > 0 &&
          html`
          <${Panel} title="Votes" tools=${session.choosesVoter && html`<div class="filters inline">${fields}</div>`}>
            <${Ballots} approvals=${approvals} chosen=${session.choosesVoter ? voter : null} inCase />
            <${Omitted} count=${approvalsOmitted} />
          <//>`
        }
        <div class="columns">
          ${explanation.open.length > 0 && html`<${Waits} explanation=${explanation} />`}
          <${Timeline} explanation=${explanation} />
        </div>
        <${Context} of=${{ definition, key }} revision=${revision} />`;
    }}<//>`;
}

function Summary({ explanation: { started, ended, version, summary }, parent }) {
  // The summary opens with the state and an age, which are shown apart so that the age can tick.
  const remark = summary.replace(/^[^:;]*[:;]? ?/, "");
  return html`
    <${Facts} facts=${[
      ["Started", instant(started)],
      ["Ended", ended && instant(ended)],
      ["Ran for", ended ? span(Date.parse(ended) - Date.parse(started)) : html`<${Elapsed} since=${started} />`],
      ["Version", html`<a class="mono" href=${link("definition", { version })}>${short(version)}</a>`],
      ["Parent", parent && html`<a href=${caseLink(parent)}>${parent.key}</a>`],
    ]} />
    ${remark && html`<p class="remark">${remark.replace(/^(stalled|still open|every participant)/, capital)}</p>`}`;
}

const Omitted = ({ count }) => count > 0 && html`<p class="padded muted">${number(count)} more are left out.</p>`;
const nameOf = ({ item, run }) => (item ?? "The case") + (run > 1 ? ` (run ${run})` : "");

const Faults = ({ faults }) => html`<${Panel} title="What failed, and why">
  <${Some} of=${faults} first=${3}>${(shown) => html`<ul class="rows">
    ${shown.map(
      ({ chain, omitted, count }) => html`<li class="padded"><ol class="chain">
      ${chain.map(
        (moment, index) => html`<li>
        <span class="tag ${index === chain.length - 1 ? "bad" : ""}">
          ${index === chain.length - 1 ? "First cause" : index ? "Because" : "Effect"}
        </span>
        <div>
          <b>${nameOf(moment)}</b> <${State} state=${moment.state} reason=${moment.reason} />
          ${index === 0 && count > 1 && html` <span class="muted">and ${number(count - 1)} like it</span>`}
          <p>${moment.message}</p>
          ${index === chain.length - 2 && omitted > 0 && html`<p class="muted">${number(omitted)} links are left out.</p>`}
        </div>
      </li>`,
      )}
    </ol></li>`,
    )}
  </ul>`}<//>
<//>`;

const Waits = ({ explanation: { open, openOmitted } }) => html`<${Panel} title="Waiting for">
  <${Some} of=${open} first=${6}>${(shown) => html`<ul class="rows">
    ${shown.map(
      ({ item, state, since, waits, deadline, companion, count }) => html`<li class="padded wait" key=${item}>
      <div><b>${item}</b> <${State} state=${state} /> <span class="muted">for <${Elapsed} since=${since} />
        ${count > 1 && `, ${number(count)} runs`}${companion && ", companion"}</span></div>
      ${waits.map(
        ({ kind, text, names: [definition, key] }) => html`<p>
        Waits for ${kind === "child" ? html`<a href=${caseLink({ definition, key })}>${text}</a>` : text}
      </p>`,
      )}
      ${
        deadline
          ? html`<p class="muted">Until ${instant(deadline.at)} (<${Relative} time=${deadline.at} late="overdue" />), by ${deadline.source}</p>`
          : !companion && html`<p class="muted">No deadline</p>`
      }
    </li>`,
    )}
  </ul>`}<//>
  <${Omitted} count=${openOmitted} />
<//>`;

const Timeline = ({ explanation: { timeline, timelineOmitted, started } }) => html`<${Panel} title="Timeline">
  <${Some} of=${timeline} first=${18}>${(shown) => html`<ol class="timeline">
    ${shown.map(
      (moment) => html`<li>
      <time class="muted" datetime=${moment.time} title=${moment.time}>+${span(Date.parse(moment.time) - Date.parse(started))}</time>
      <span>${nameOf(moment)}</span>
      <${State} state=${moment.state} reason=${moment.reason} />
      ${moment.message && html`<p class="muted">${moment.message}</p>`}
    </li>`,
    )}
  </ol>`}<//>
  <${Omitted} count=${timelineOmitted} />
<//>`;

function Context(props) {
  const [isOpen, setOpen] = useState(false);
  return html`<details class="panel" onToggle=${(event) => setOpen(event.target.open)}>
    <summary><h2>Context</h2></summary>
    ${isOpen && html`<div class="padded"><${Data} ...${props} /></div>`}
  </details>`;
}

// Values can be large, so they are read only while they are in view, and only when the case has changed.
const Data = ({ of, revision }) => html`<${Loaded} from=${useLive("case/data", of, ONLY_ON_CHANGE, revision)}>
  ${({ value, child }) => html`
    ${child && html`<p><a href=${caseLink(child)}>Open the child case</a></p>`}
    ${value !== null && html`${of.item && html`<h4>Output</h4>`}<${Json} value=${value} />`}`}
<//>`;
