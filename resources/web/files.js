// Looking at a file of the conversation, and downloading it. The server draws its pages.

import { call, request, within } from "./api.js";
import { button, dialog, fill, icon, make, picture, set } from "./dom.js";

const AT_ONCE = 3; // pages

async function fetched(path, query) {
  const response = await request(within(`${path}?${new URLSearchParams(query)}`));
  return URL.createObjectURL(await response.blob());
}

const nameIn = (link) => decodeURIComponent(link.split("#")[0].split(/[/:]/).at(-1));

export async function download(link, name = nameIn(link)) {
  const href = await fetched("file", { link });
  set(make("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export async function look(link) {
  const viewer = dialog(nameIn(link), make("p.faint", "Opening…"));
  viewer.classList.add("wide");
  const { name, download: saved, note, text, pages } = await call("look", { link }).finally(() => fill(viewer.body));
  viewer.querySelector("h2").textContent = name;
  const more = button("Show more pages", () => showPages());
  const save = button([icon("download"), "Download"], () => download(link, saved));
  fill(viewer.body, make(".row", save, make("p.faint", note)), text && make("pre", text), more);
  async function showPages() {
    more.hidden = true;
    for (const { page, sheet } of pages.splice(0, AT_ONCE)) {
      const image = picture(await fetched(`file/${page}`, { link, sheet }), sheet || `Page ${page}`);
      image.onload = () => URL.revokeObjectURL(image.src);
      more.before(make("figure.page", sheet && make("figcaption.faint", sheet), image));
    }
    more.hidden = !pages.length;
  }
  await showPages();
}
