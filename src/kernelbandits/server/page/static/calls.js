// Talking to the server. All HTML comes from its templates, which escape it.

export const one = (selector, within = document) => within.querySelector(selector);
export const all = (selector, within = document) => [...within.querySelectorAll(selector)];

export class Unreachable extends Error {}

// The body is a file's bytes, or JSON as text.
export async function call(path, query = {}, body = undefined) {
  const url = new URL(path, location.origin + location.pathname);
  url.search = new URLSearchParams(query);
  const isFile = body instanceof ArrayBuffer;
  const headers = { "Content-Type": isFile ? "application/octet-stream" : "application/json" };
  const options = body ? { method: "POST", headers, body } : { cache: "no-store" };
  let response, reply;
  try {
    response = await fetch(url, options);
    reply = await response.json();
  } catch {
    throw new Unreachable("The server cannot be reached.");
  }
  if (!response.ok) throw Object.assign(new Error(reply.detail), { status: response.status });
  return reply;
}

export function parsed(html) {
  const holder = document.createElement("div");
  holder.innerHTML = html;
  return holder;
}

// The address of a route of the study's JSON interface.
export const api = (route) => one("[data-api]").dataset.api + route;
