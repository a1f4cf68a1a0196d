// Open human tasks and action gates, and the forms to vote on them.
import { caseLink, parseExactly, post } from "./api.js";
import { Facts, Meter, Problem, Relative, State, asText, capital } from "./parts.js";
import { html, useRef, useState } from "./view.js";

const ballotKey = ({ task, opened }) => JSON.stringify([task.definition, task.key, task.item, opened]);

const names = (text) =>
  text
    .split(",")
    .map((name) => name.trim())
    .filter(Boolean);
const isMap = (value) => Object.getPrototypeOf(value ?? 0) === Object.prototype;

// Under `dev` only. It lasts as long as the tab, and fills every form in it.
export function useVoter() {
  const [voter, setVoter] = useState(JSON.parse(sessionStorage.voter ?? '{"name": "u1", "groups": ""}'));
  const change = (part) => (event) => {
    const changed = { ...voter, [part]: event.target.value };
    sessionStorage.voter = JSON.stringify(changed);
    setVoter(changed);
  };
  const fields = html`
    <label class="field"><span>Vote as</span><input size="12" value=${voter.name} onInput=${change("name")} /></label>
    <label class="field"><span>In groups</span><input size="16" placeholder="none" value=${voter.groups} onInput=${change("groups")} /></label>`;
  return [{ voter: voter.name.trim(), groups: names(voter.groups) }, fields];
}

function Given({ value }) {
  if (value === undefined) return null;
  const entries = isMap(value) ? Object.entries(value) : [["Input", value]];
  return html`<dl class="given" tabindex="0">${entries.map(([name, part]) => html`<dt>${name}</dt><dd>${asText(part)}</dd>`)}</dl>`;
}

// A ballot that closes keeps its place, or the next one's buttons would slide under someone's pointer.
export function Ballots({ approvals, children, ...rest }) {
  const seen = useRef(new Map()).current;
  const [, redraw] = useState();
  const open = new Set(approvals.map(ballotKey));
  for (const approval of approvals) seen.set(ballotKey(approval), approval);
  if (!seen.size) return children;
  return html`
    <ul class="rows">
      ${[...seen].map(([key, approval]) => html`<${Ballot} key=${key} approval=${approval} isGone=${!open.has(key)} ...${rest} />`)}
    </ul>
    ${seen.size > open.size && html`<button class="more" onClick=${() => (seen.clear(), redraw({}))}>Clear those that are done</button>`}`;
}

function Ballot({ approval, chosen, onVoted, inCase, isGone }) {
  const { task, opened, votes, refusal } = approval;
  const { definition, key, item, proposal } = task;
  const candidates = [...(task.candidateUsers ?? []), ...(task.candidateGroups ?? []).map((name) => `group ${name}`)];
  const [note, setNote] = useState("");
  const [sent, setSent] = useState({});
  const [nonce] = useState(() => crypto.getRandomValues(new Uint32Array(3)).join("-"));

  async function vote(outcome) {
    setSent({ isBusy: true });
    try {
      // Until this vote shows, another click has the same id, and so counts once.
      const id = `${nonce}-${votes.length}`;
      const body = { definition, key, item, outcome, opened, id, data: dataOf(note), ...chosen };
      const { voter } = await post("votes", "application/json", JSON.stringify(body));
      setSent({ after: votes.length, voter });
      setNote("");
      onVoted?.({ task, outcome, voter });
    } catch ({ message }) {
      setSent({ error: message });
    }
  }

  const isOnItsWay = sent.after === votes.length && (!chosen || chosen.voter === sent.voter);
  return html`<li class="ballot ${isGone ? "gone" : ""}" data-key=${key}>
    ${isGone && html`<p class="closing">No longer waiting here. ${!inCase && html`<a href=${caseLink(task)}>See the case</a>`}</p>`}
    <div class="about">
      <h3>${task.title}</h3>
      <p class="muted">
        ${!inCase && html`<a href=${caseLink(task)}>${key}</a> · ${definition} · `}${item}
        ${proposal && ` · proposes ${proposal.type}`}
      </p>
      ${proposal?.description && proposal.description !== task.title && html`<p>${proposal.description}</p>`}
      <${Given} value=${proposal ? proposal.parameters : task.input} />
      <${Facts} facts=${[
        ["Opened", html`<${Relative} time=${opened} />`],
        ["Expires", task.expires && html`<${Relative} time=${task.expires} />`],
        ["May vote", candidates.join(", ") || "anyone"],
        ["Excluded", task.excludeUsers?.join(", ")],
        ["Scope", task.scope],
      ]} />
    </div>
    <div class="voting">
      <${Meter} meter=${task.quorum} />
      ${votes.map(
        (cast) => html`<p>
        <${State} state=${cast.outcome === "reject" ? "REJECTED" : "COMPLETED"} label=${`${cast.voter}: ${cast.outcome}`} />
        ${" "}<span class="muted">${asText(cast.data?.note ?? cast.data)}</span>
      </p>`,
      )}
      ${
        refusal
          ? html`<p class="muted">${refusal}</p>`
          : html`<input aria-label="Note" placeholder="A note or a JSON object (optional)" value=${note}
                onInput=${(event) => setNote(event.target.value)} />
              <div class="buttons">
                ${task.outcomes.map(
                  (outcome) => html`
                  <button class=${outcome === "reject" ? "danger" : "primary"} disabled=${sent.isBusy || isOnItsWay}
                    onClick=${() => vote(outcome)}>${capital(outcome)}</button>`,
                )}
                <span class="muted" role="status">${isOnItsWay && "Sent"}</span>
              </div>`
      }
      ${sent.error && html`<${Problem}>${sent.error}<//>`}
    </div>
  </li>`;
}

function dataOf(note) {
  const text = note.trim();
  if (!text.startsWith("{")) return text ? { note: text } : null;
  try {
    return parseExactly(text);
  } catch ({ message }) {
    throw new Error(`The note starts like JSON, and is not: ${message}`);
  }
}
