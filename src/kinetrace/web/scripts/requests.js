// Asking the server. A refusal becomes an error in the server's own words.

export class Refusal extends Error {}

function refusal(text) {
  let detail = null;
  try {
    ({ detail } = JSON.parse(text));
  } catch {} // the guard answers in plain text
  return new Refusal(typeof detail === "string" ? detail : "kinetrace could not do that.");
}

export async function ask(method, url, body) {
  const sent = body && { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  const answer = await fetch(url, { method, ...sent });
  if (!answer.ok) throw refusal(await answer.text());
  return answer.json();
}

/** `fetch` cannot say how far an upload has got. Calls `progressed(share)`. */
export function upload(url, file, progressed) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", `${url}?${new URLSearchParams({ name: file.name })}`);
    request.upload.onprogress = ({ loaded, total }) => progressed(loaded / total);
    request.onload = () =>
      request.status === 200 ? resolve(JSON.parse(request.response)) : reject(refusal(request.response));
    request.onerror = () => reject(new Refusal(`${file.name}: it did not arrive. The disk may be full.`));
    request.send(file);
  });
}

export const nap = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
