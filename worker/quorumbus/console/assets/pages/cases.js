import { caseLink, go, link, useLive } from "../api.js";
import { Elapsed, Empty, Icon, Loaded, Pager, Relative, Select, State } from "../parts.js";
import { number, plural, span, useTitle, word } from "../parts.js";
import { html } from "../view.js";

const TABS = ["", "RUNNING", "STALLED", "COMPLETED", "FAULTED", "CANCELLED"];
const OPEN = ["WORKING", "WAITING", "STALLED"];
const AGES = [
  ["", "Any"],
  ...["15m", "1h", "1d"].map((age) => [`newer_than ${age}`, `Under ${age}`]),
  ...["15m", "1h", "1d"].map((age) => [`older_than ${age}`, `Over ${age}`]),
];

export function CasesPage({ query }) {
  useTitle("Cases");
  const { definition = "", state = "", age = "", order = "", key = "", cursor } = query;
  const bound = age ? Object.fromEntries([age.split(" ")]) : {};
  const page = useLive("cases", { definition, state, key, cursor, oldest_first: order === "oldest", ...bound });
  const counts = useLive("counts", bound).data?.definitions;
  const names = Object.keys(counts ?? {}).sort();
  const filtered = (change) => ({ ...query, cursor: null, ...change });
  const count = (tab) =>
    Object.entries(counts ?? {})
      .flatMap(([name, found]) => (!definition || name === definition ? Object.entries(found) : []))
      .filter(([status]) => !tab || status === tab || (tab === "RUNNING" && OPEN.includes(status)))
      .reduce((sum, [, cases]) => sum + cases, 0);

  function find(event) {
    event.preventDefault();
    go("cases", filtered({ key: new FormData(event.currentTarget.closest("form")).get("key").trim() }));
  }

  return html`
    <div class="heading">
      <h1>Cases</h1>
      <div class="filters">
        <${Select} label="Definition" value=${definition} onChange=${(name) => go("cases", filtered({ definition: name }))}
          options=${[["", "All"], ...names.map((name) => [name, name])]} />
        <${Select} label="Age" value=${age} options=${AGES} onChange=${(value) => go("cases", filtered({ age: value }))} />
        <${Select} label="Order" value=${order} options=${[
          ["", "Newest first"],
          ["oldest", "Oldest first"],
        ]}
          onChange=${(value) => go("cases", filtered({ order: value }))} />
        <form onSubmit=${find}>
          <label class="field"><span>Key</span>
            <input name="key" type="search" defaultValue=${key} placeholder="The whole key" onChange=${find} />
          </label>
        </form>
      </div>
    </div>
    <nav class="tiles" aria-label="States">
      ${TABS.map(
        (tab) => html`
        <a href=${link("cases", filtered({ state: tab }))} aria-current=${tab === state ? "true" : null}>
          <span>${tab && html`<${Icon} state=${tab} />`}${tab ? word(tab) : "All"}</span>
          <b>${counts ? number(count(tab)) : "–"}</b>
        </a>`,
      )}
    </nav>
    <${Loaded} from=${page}>${({ cases, next }) => html`
      <div class="panel">
        ${
          cases.length
            ? html`<${Table} cases=${cases} />`
            : definition || state || age || key || cursor
              ? html`<${Empty} title="No case matches"><a href=${link("cases")}>Show all cases</a><//>`
              : html`<${Empty} title="No cases yet">A case starts with its first event. <a href=${link("send")}>Send one</a>.<//>`
        }
      </div>
      <${Pager} page="cases" query=${query} next=${next}>
        ${cases.length > 0 && counts && `${cases.length} of ${plural(Math.max(count(state), cases.length), "case")}`}
      <//>`}
    <//>`;
}

const Table = ({ cases }) => html`<table class="cases">
  <thead><tr><th>Key</th><th>State</th><th>Definition</th><th>Detail</th><th class="end">Ran for</th><th class="end">Since</th></tr></thead>
  <tbody>
    ${cases.map(
      (row) => html`<tr key=${`${row.definition}/${row.key}`}>
      <td><a href=${caseLink(row)} title=${row.key}>${row.key}</a></td>
      <td><${State} state=${row.status} /></td>
      <td class="muted">${row.definition}</td>
      <td class="muted" title=${row.error}>${row.ended ? (row.error ?? row.reason) : plural(row.openParticipants, "open item")}</td>
      <td class="end muted">
        ${row.ended ? span(Date.parse(row.ended) - Date.parse(row.started)) : html`<${Elapsed} since=${row.started} />`}
      </td>
      <td class="end muted"><${Relative} time=${row.ended ?? row.started} /></td>
    </tr>`,
    )}
  </tbody>
</table>`;
