// Talks to the JSON API, and names the console's own pages.
import { useEffect, useState } from "./view.js";

// A 64-bit id or a long decimal must reach an approver's eyes as it was sent.
export const parseExactly = (text) =>
  JSON.parse(text, (_, value, { source } = {}) =>
    typeof value === "number" && source && String(value) !== source ? JSON.rawJSON(source) : value,
  );

export function withQuery(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value);
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

export const link = (page, query) => `#/${withQuery(page, query)}`;
export const caseLink = ({ definition, key }) => link("case", { definition, key });
export const go = (page, query) => location.assign(link(page, query));

async function call(path, options) {
  // Not relative, since fetch refuses a page's address if that holds a password.
  const url = new URL(`api/${path}`, location.origin + location.pathname);
  const response = await fetch(url, options).catch(() => {
    throw new Error("The console's server cannot be reached.");
  });
  if (response.status === 304) return null;
  const isJson = response.headers.get("content-type") === "application/json";
  const body = isJson ? parseExactly(await response.text()) : {};
  if (!response.ok || !isJson) throw new Error(body.error ?? `The server answered ${response.status}.`);
  return { body, tag: response.headers.get("etag") };
}

export const post = async (path, type, body) =>
  (await call(path, { method: "POST", headers: { "content-type": type }, body })).body;

// Keeps a resource fresh: one request at a time, none from a hidden tab, and fewer if answers are slow.
// A new `revision` makes it ask at once.
export function useLive(path, query, every = 2000, revision = null) {
  const url = withQuery(path, query);
  const [found, setFound] = useState({});
  useEffect(() => {
    let timer, tag, isOver, isAsking;
    async function ask() {
      clearTimeout(timer);
      if (isAsking || (document.hidden && timer)) return;
      isAsking = true;
      const began = performance.now();
      let update;
      try {
        const answer = await call(url, { headers: tag ? { "if-none-match": tag } : {} });
        if (answer) [tag, update] = [answer.tag, () => ({ url, data: answer.body })];
      } catch ({ message }) {
        [tag, update] = [null, (last) => ({ url, data: last.url === url ? last.data : null, error: message })];
      }
      isAsking = false;
      if (isOver) return;
      if (update) setFound(update);
      timer = setTimeout(ask, Math.max(every, Math.min(5 * (performance.now() - began), 30_000)));
    }
    ask();
    document.addEventListener("visibilitychange", ask);
    return () => {
      isOver = true;
      clearTimeout(timer);
      document.removeEventListener("visibilitychange", ask);
    };
  }, [url, every, revision]);
  return found.url === url ? found : {};
}
