import { useLive, caseLink } from "../api.js";
import { Empty, Facts, Loaded, Pager, Relative, instant, plural, useTitle } from "../parts.js";
import { html } from "../view.js";

export function DeadLettersPage({ query }) {
  useTitle("Dead letters");
  return html`
    <div class="heading">
      <h1>Dead letters</h1>
      <p class="muted">Inputs that could have no effect. <code>quorumbus dead-letters</code> replays them.</p>
    </div>
    <${Loaded} from=${useLive("dead-letters", { cursor: query.cursor }, 5000)}>${({ letters, total, next }) => html`
      <div class="panel rows">
        ${!letters.length && html`<${Empty} title="No dead letters">An input that cannot be used shows here, with the reason.<//>`}
        ${letters.map((letter) => html`<${Letter} key=${letter.position} letter=${letter} />`)}
      </div>
      <${Pager} page="dead-letters" query=${query} next=${next}>
        ${letters.length > 0 && `${letters.length} of ${plural(total, "dead letter")}, the newest first`}
      <//>`}
    <//>`;
}

function Letter({ letter }) {
  const isCut = letter.size > new Blob([letter.value ?? ""]).size;
  return html`<details class="letter">
    <summary>
      <span class="grows">${letter.reason}</span>
      <span class="muted origin">${letter.key ?? letter.recordKey}</span>
      <span class="muted when"><${Relative} time=${letter.time} /></span>
    </summary>
    <div class="padded">
      <${Facts} facts=${[
        ["Time", instant(letter.time)],
        ["Position", letter.position],
        ["Came from", `${letter.topic}, partition ${letter.partition}, offset ${letter.offset}`],
        ["Record key", letter.recordKey],
        [
          "Case",
          letter.definition && letter.key && html`<a href=${caseLink(letter)}>${letter.definition} ${letter.key}</a>`,
        ],
        ["Size", plural(letter.size, "byte") + (isCut ? ", shown in part" : "")],
      ]} />
      <pre tabindex="0">${[...letter.headers.map(([name, value]) => `${name}: ${value ?? ""}`), "", letter.value].join("\n").trim()}</pre>
    </div>
  </details>`;
}
