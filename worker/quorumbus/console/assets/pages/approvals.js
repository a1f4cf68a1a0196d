import { caseLink, useLive } from "../api.js";
import { Ballots, useVoter } from "../ballot.js";
import { Empty, Loaded, Pager, number, plural, useTitle } from "../parts.js";
import { html, useState } from "../view.js";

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
      <div class="panel">
        <${Ballots} approvals=${approvals} chosen=${session.choosesVoter ? voter : null} onVoted=${setLast}>
          <${Empty} title="Nothing waits for a vote">Human tasks and action gates show here as they open.<//>
        <//>
      </div>
      <${Pager} page="approvals" query=${query} next=${next}>
        ${approvals.length > 0 && `${plural(approvals.length, "open ballot")} here, the longest wait first.`}
        ${omitted > 0 && ` These cases have ${number(omitted)} more, which show as these close.`}
      <//>`}
    <//>
    <div role="status">${
      last &&
      html`<p class="toast">
      Sent the vote of ${last.voter} to ${last.outcome} <a href=${caseLink(last.task)}>${last.task.key}</a>.
    </p>`
    }</div>`;
}
