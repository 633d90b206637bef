// Requests to the local server.

const ACCESS_TOKEN = new URLSearchParams(location.search).get("token");
export const DISCONNECTED_MESSAGE =
  "The application does not answer. Start it again, and open the address that it prints. Your work is kept.";

/** Send a request. `body` is a file or a JSON value. Throws an Error with the server's message. */
export async function sendRequest(method, path, body, signal) {
  const request = {
    method,
    signal,
    headers: { Authorization: `Bearer ${ACCESS_TOKEN}` },
    body: body instanceof Blob ? body : JSON.stringify(body),
  };
  const response = await fetch(`/api/${path}`, request).catch((error) => {
    throw error.name === "AbortError" ? error : new Error(DISCONNECTED_MESSAGE);
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export const requestJson = async (...parameters) => (await sendRequest(...parameters)).json();

/** Yield each event of a response that has one JSON value on each line. */
export async function* readEvents(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let pending = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = chunk.value.split("\n");
    lines[0] = pending + lines[0];
    pending = lines.pop();
    for (const line of lines) yield JSON.parse(line);
  }
}

/** A canonical text of a JSON value, equal for values that differ only in the order of keys. */
export const formatKey = (value) =>
  JSON.stringify(value, (_, item) =>
    item?.constructor === Object
      ? Object.fromEntries(Object.entries(item).sort(([first], [second]) => (first < second ? -1 : 1)))
      : item,
  );

/** Keep `value` for a reload of this tab. The server has all but the undo history, so a full store is no error. */
export function storeTabState(key, value) {
  try {
    sessionStorage.setItem(key, JSON.stringify(value));
  } catch {
    sessionStorage.removeItem(key);
  }
}

export const loadTabState = (key) => JSON.parse(sessionStorage.getItem(key));
