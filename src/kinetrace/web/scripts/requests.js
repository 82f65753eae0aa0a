// Requests to the server. An error response becomes a `ServerError` with the server's message.

export class ServerError extends Error {}

function toServerError(text) {
  let detail = null;
  try {
    ({ detail } = JSON.parse(text));
  } catch {} // The access guard responds in plain text.
  return new ServerError(typeof detail === "string" ? detail : "kinetrace could not complete the request.");
}

export async function request(method, url, body) {
  const payload = body && { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  const response = await fetch(url, { method, ...payload });
  if (!response.ok) throw toServerError(await response.text());
  return response.json();
}

/**
 * Uses XMLHttpRequest, because `fetch` does not report upload progress. Calls `onProgress(fraction)`.
 * If the connection breaks or `signal` aborts it, the error is not a `ServerError`.
 */
export function upload(url, file, onProgress, signal) {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const xhr = new XMLHttpRequest();
    signal.onabort = () => xhr.abort();
    xhr.open("POST", `${url}?${new URLSearchParams({ name: file.name })}`);
    xhr.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
    xhr.onload = () => (xhr.status === 200 ? resolve(JSON.parse(xhr.response)) : reject(toServerError(xhr.response)));
    xhr.onerror = xhr.onabort = reject;
    xhr.send(file);
  });
}

export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
