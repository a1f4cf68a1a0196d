// The frame around every page, and which page the address names.
import { link, useLive } from "./api.js";
import { ApprovalsPage } from "./pages/approvals.js";
import { CasePage } from "./pages/case.js";
import { CasesPage } from "./pages/cases.js";
import { DeadLettersPage } from "./pages/dead-letters.js";
import { DefinitionPage, DefinitionsPage } from "./pages/definitions.js";
import { DiffPage } from "./pages/diff.js";
import { SendPage } from "./pages/send.js";
import { Empty, Loaded, number } from "./parts.js";
import { html, render, useEffect, useRef, useState } from "./view.js";

const SECTIONS = [
  ["cases", "Cases"],
  ["approvals", "Approvals"],
  ["definitions", "Definitions"],
  ["dead-letters", "Dead letters"],
  ["send", "Send"],
];
const PAGES = new Map([
  ["cases", [CasesPage, "cases"]],
  ["case", [CasePage, "cases"]],
  ["approvals", [ApprovalsPage, "approvals"]],
  ["definitions", [DefinitionsPage, "definitions"]],
  ["definition", [DefinitionPage, "definitions"]],
  ["diff", [DiffPage, "definitions"]],
  ["dead-letters", [DeadLettersPage, "dead-letters"]],
  ["send", [SendPage, "send"]],
]);

const NoPage = () =>
  html`<${Empty} title="There is no such page">Start from <a href=${link("cases")}>the cases</a>.<//>`;

function Console() {
  const [address, setAddress] = useState(location.hash);
  const main = useRef();
  const session = useLive("session", {}, 3000);
  const [, page, search] = address.match(/^#?\/?([^?]*)\??(.*)$/);
  const query = Object.fromEntries(new URLSearchParams(search));
  const [Page, section] = PAGES.get(page || "cases") ?? [NoPage];
  const place = JSON.stringify(page === "case" ? query : [page, query.cursor]);

  useEffect(() => {
    addEventListener("hashchange", () => setAddress(location.hash));
    setAddress(location.hash);
  }, []);
  useEffect(() => {
    scrollTo(0, 0);
    main.current.focus({ preventScroll: true });
  }, [place]);

  const { user, prefix, embedded, casesWithBallots } = session.data ?? {};
  return html`
    <header class="top">
      <a class="brand" href=${link("cases")}><img src="icon.svg" alt="" width="20" height="20" />quorumbus</a>
      <nav aria-label="Sections">
        ${SECTIONS.map(
          ([name, title]) => html`
          <a href=${link(name)} aria-current=${name === section ? "page" : null}>
            ${title}${name === "approvals" && casesWithBallots > 0 && html`<span class="count">${number(casesWithBallots)}</span>`}
          </a>`,
        )}
      </nav>
      <span class="who">
        <span>${embedded ? "dev: nothing is kept" : prefix}</span>
        ${user && html`<b>${user}</b>`}
        <a href="api/openapi.json">API</a>
      </span>
    </header>
    <main ref=${main} tabindex="-1">
      <${Loaded} from=${session.data ? { data: session.data } : session}>
        ${(data) => html`<${Page} key=${place} query=${query} session=${data} />`}
      <//>
    </main>`;
}

render(html`<${Console} />`, document.body.appendChild(document.createElement("div")));
