import { link, parseExactly, post, useLive, withQuery } from "../api.js";
import { Problem, Select, useTitle } from "../parts.js";
import { html, useState } from "../view.js";
import { RARELY } from "./definitions.js";

const newId = () => [...crypto.getRandomValues(new Uint32Array(4))].map((part) => part.toString(36)).join("");

export function SendPage({ session: { topics } }) {
  useTitle("Send an event");
  const versions = useLive("definitions", {}, RARELY).data?.versions.filter(({ current }) => current) ?? [];
  const [form, setForm] = useState({ topic: topics[0], type: "", subject: "", data: "{}", id: newId() });
  const [outcome, setOutcome] = useState({});
  // The id changes only with the event, so that a second click or a retry counts once.
  const change = (part, value) => setForm((last) => ({ ...last, [part]: value, id: newId() }));
  const bound = (part) => ({ value: form[part], onInput: (event) => change(part, event.target.value) });

  async function send(submission) {
    submission.preventDefault();
    const { topic, id, type, subject } = form;
    setOutcome({});
    try {
      const data = form.data.trim() ? parseExactly(form.data) : undefined;
      const event = { specversion: "1.0", id, source: "/quorumbus/console", type: type.trim(), data };
      if (subject.trim()) event.subject = subject.trim();
      await post(withQuery("events", { topic }), "application/cloudevents+json", JSON.stringify(event));
      setOutcome({ sent: event });
    } catch (error) {
      setOutcome({ error: error instanceof SyntaxError ? `The data is not JSON: ${error.message}` : error.message });
    }
  }

  return html`
    <div class="heading"><h1>Send an event</h1></div>
    <form class="panel send" onSubmit=${send}>
      ${
        topics.length > 1 &&
        html`<${Select} label="Topic" value=${form.topic} options=${topics.map((name) => [name, name])}
        onChange=${(topic) => change("topic", topic)} />`
      }
      <label class="field"><span>Type</span><input required list="types" autocomplete="off" ...${bound("type")} /></label>
      <datalist id="types">
        ${[...new Set(versions.flatMap(({ eventTypes }) => eventTypes))].map((type) => html`<option value=${type} />`)}
      </datalist>
      <label class="field"><span>Subject, by default the case's key</span><input autocomplete="off" ...${bound("subject")} /></label>
      <label class="field"><span>Data, as JSON</span><textarea rows="9" spellcheck=${false} ...${bound("data")} /></label>
      <div class="buttons">
        <button class="primary">Send</button>
        <span role="status">${outcome.sent && html`${outcome.sent.type} is on ${form.topic}. <a href=${link("cases")}>See the cases</a>`}</span>
      </div>
      ${outcome.error && html`<${Problem}>${outcome.error}<//>`}
    </form>
    <p class="muted">Programs post CloudEvents to <code>${location.origin + location.pathname}api/events</code>, in binary, structured or batch mode.</p>`;
}
