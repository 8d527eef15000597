// Requests to the console's own routes.

export class HttpError extends Error {
  constructor({ detail, status }) {
    super(detail);
    this.status = status;
  }
}

/** Fetch `url`, and throw HttpError on an error status. `X-Console` makes errors JSON instead of HTML. */
export async function sendRequest(url, options = {}) {
  const response = await fetch(url, { ...options, headers: { "X-Console": "1" } });
  if (!response.ok) throw new HttpError(await response.json());
  return response;
}

export async function postJson(url, body) {
  return (await sendRequest(url, { method: "POST", body: JSON.stringify(body) })).json();
}

export function parseHtml(html) {
  return new DOMParser().parseFromString(html, "text/html");
}
