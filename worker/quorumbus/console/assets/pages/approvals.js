import { caseLink, useLive } from "../api.js";
import { Ballot, ballotKey, useVoter } from "../ballot.js";
import { Empty, Loaded, Pager, number, plural, useTitle } from "../parts.js";
import { html, useRef, useState } from "../view.js";

export function ApprovalsPage({ query, session }) {
  useTitle("Approvals");
  const page = useLive("approvals", { cursor: query.cursor });
  const [voter, fields] = useVoter();
  const [last, setLast] = useState();
  return html`
    <div class="heading">
      <h1>Approvals</h1>
      ${session.choosesVoter && html`<div class="filters">${fields}</div>`}
    </div>
    <${Loaded} from=${page}>${({ approvals, omitted, next }) => html`
      <${Inbox} approvals=${approvals} chosen=${session.choosesVoter ? voter : null} onVoted=${setLast} />
      <${Pager} page="approvals" query=${query} next=${next}>
        ${approvals.length > 0 && `${plural(approvals.length, "open ballot")} here, the longest wait first.`}
        ${omitted > 0 && ` These cases have ${number(omitted)} more, which show as these close.`}
      <//>`}
    <//>
    <div role="status">${last && html`<p class="toast">
      Sent the vote of ${last.voter} to ${last.outcome} <a href=${caseLink(last.task)}>${last.task.key}</a>.
    </p>`}</div>`;
}

// A ballot that closes keeps its place, or the next one's buttons would slide under someone's pointer.
function Inbox({ approvals, chosen, onVoted }) {
  const seen = useRef(new Map()).current;
  const open = new Set(approvals.map(ballotKey));
  for (const approval of approvals) seen.set(ballotKey(approval), approval);
  if (!seen.size) {
    return html`<div class="panel"><${Empty} title="Nothing waits for a vote">Human tasks and action gates show here as they open.<//></div>`;
  }
  return html`<ul class="panel rows">
    ${[...seen].map(([key, approval]) => html`
      <${Ballot} key=${key} approval=${approval} isClosed=${!open.has(key)} chosen=${chosen} onVoted=${onVoted} />`)}
  </ul>`;
}
