// Links to a session's saved files. The server ends with the session, and a served page may not open `file:` URLs, so
// the files are fetched at once and opened from memory.

import { element } from "../../report/scripts/dom.js";

async function download(url) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(response.statusText);
  return response.blob();
}

async function withVideos(page, videos) {
  let text = (await page.text()).replace("media-src ", "media-src blob: ");
  for (const { name, url } of videos) {
    text = text.replaceAll(`"${name}"`, `"${URL.createObjectURL(await download(url))}"`);
  }
  return new Blob([text], { type: "text/html" });
}

async function createLink({ label, name, url, videos }) {
  const [file, isPage] = [await download(url), name.endsWith(".html")];
  const href = URL.createObjectURL(isPage ? await withVideos(file, videos) : file);
  return element("a", { className: "button", href, ...(isPage ? { target: "_blank" } : { download: name }) }, label);
}

/** Returns an anchor for each file that could be fetched. The banner names their folder in any case. */
export async function collectLinks(links) {
  const results = await Promise.allSettled(links.map(createLink));
  return results.flatMap(({ value }) => value ?? []);
}
