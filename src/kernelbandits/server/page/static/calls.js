// Talking to the server. All HTML comes from its templates, which escape it.

const UNAUTHORIZED = 401;
const CONFLICT = 409;
const STUDY_HEADER = "Study";

export const one = (selector, within = document) => within.querySelector(selector);
export const all = (selector, within = document) => [...within.querySelectorAll(selector)];

export class Refused extends Error {}
export class Unreachable extends Error {}
export class SignedOut extends Error {}
export class Replaced extends Error {} // the page's study, by another at its address

// A text that no other study has; undefined on a page that is about no one study.
export const identity = () => one("[data-identity]")?.dataset.identity;

// The body is a file's bytes, or JSON as text. An error has the reply's `status`, and the `field` that is at fault.
export async function call(path, query = {}, body = undefined, signal = undefined) {
  const url = new URL(path, location.origin + location.pathname);
  url.search = new URLSearchParams(query);
  const headers = identity() ? { [STUDY_HEADER]: identity() } : {};
  if (body) headers["Content-Type"] = body instanceof ArrayBuffer ? "application/octet-stream" : "application/json";
  let response, reply;
  try {
    response = await fetch(url, { method: body ? "POST" : "GET", headers, body, signal, cache: "no-store" });
    if (response.status !== UNAUTHORIZED) reply = await response.json();
  } catch {
    throw new Unreachable("The server cannot be reached.");
  }
  if (response.ok) return reply;
  throw Object.assign(refusal(response.status, reply), { status: response.status, field: reply?.field });
}

function refusal(status, reply) {
  if (status === UNAUTHORIZED) return new SignedOut("You are no longer signed in. Reload the page to sign in again.");
  const { detail, field } = reply;
  if (status === CONFLICT && field === STUDY_HEADER) {
    const stopped = "Another study is now served at this address, so this page has stopped and records nothing.";
    return new Replaced(`${stopped} Reload it to see that study.`);
  }
  // It may start with the name of the request's field, which only a program knows.
  return new Refused(field && detail.startsWith(`${field}: `) ? detail.slice(field.length + 2) : detail);
}

export function parsed(html) {
  const holder = document.createElement("div");
  holder.innerHTML = html;
  return holder;
}
