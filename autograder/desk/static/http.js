// HTTP requests to the desk's server.

const TIMEOUT_MS = 30_000;

/** Return the XSRF token. The cookie takes precedence, since a login in another tab renews it. */
function getXsrfToken() {
  return document.cookie.match(/\b_xsrf=([^;]*)/)?.[1] ?? document.body.dataset.xsrf;
}

/**
 * Send a GET to `url`, or a POST if `body` is given. Return the parsed JSON or the text. Throw an
 * Error whose message can be displayed, with `isRejected` set if the server responded with 400.
 */
export async function sendRequest(url, body, options = {}) {
  let response, reply;
  try {
    response = await fetch(url, {
      method: body ? "POST" : "GET",
      body: body instanceof FormData ? body : JSON.stringify(body),
      headers: { "X-XSRFToken": getXsrfToken() },
      redirect: "error", // a redirect leads to the login page
      signal: AbortSignal.timeout(TIMEOUT_MS),
      ...options,
    });
    const isJson = response.headers.get("Content-Type")?.includes("json");
    reply = await (isJson ? response.json() : response.text());
  } catch {
    throw new Error("The server cannot be reached.");
  }
  if (!response.ok || (body && typeof reply === "string")) {
    const error = new Error(reply.message ?? `The server responded with status ${response.status}.`);
    throw Object.assign(error, { isRejected: response.status === 400 });
  }
  return reply;
}
