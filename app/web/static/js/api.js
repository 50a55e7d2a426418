// Calls to the JSON API, signed in by the session cookie.

export const csrfHeaders = () => ({ "X-CSRF-Token": document.querySelector("meta[name=csrf]").content });

export const UNREACHABLE = "The server did not answer. Check the connection and try again.";

/** An Error that says what the server said, and carries its `status`. */
export function refusal(status, body) {
  const detail =
    typeof body?.detail === "string" ? body.detail : `The server answered with error ${status}. Try again.`;
  return Object.assign(new Error(detail), { status });
}

export async function request(url, options = {}) {
  const response = await fetch(url, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Error(UNREACHABLE);
  });
  if (response.ok) return response;
  // A proxy's error page is not JSON.
  throw refusal(response.status, await response.json().catch(() => null));
}

const underWay = new Map();

/** A POST or a DELETE that repeats one still under way shares its answer, and is not sent twice. */
export function api(method, path, body) {
  if (method !== "POST" && method !== "DELETE") return call(method, path, body);
  const key = JSON.stringify([method, path, body]);
  if (!underWay.has(key)) underWay.set(key, call(method, path, body).finally(() => underWay.delete(key)));
  return underWay.get(key);
}

async function call(method, path, body) {
  const response = await request(path, {
    method,
    headers: {
      Accept: "application/json",
      ...csrfHeaders(),
      ...(body && { "Content-Type": "application/json" }),
    },
    body: body && JSON.stringify(body),
  });
  return response.status === 204 ? null : response.json();
}

export const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));
