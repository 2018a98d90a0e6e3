// The transcript. Only what has changed is replaced, so a selection outlives a streaming reply.

import { call, request, within } from "./api.js";
import { ToolCard } from "./cards.js";
import { $, fill, icon, iconButton, make } from "./dom.js";
import { RequestCard } from "./requests.js";

const MOST = 100; // messages, unless the person scrolls back
const shown = new Map();
const cards = new Map(); // of requests
const tools = new WeakMap(); // the card of a tool call, by its element
let first, last; // ids of the messages that are shown
let kept = 0; // blocks of the streaming reply that the server does not send again

export function showLast(messages) {
  shown.clear();
  cards.clear();
  last = messages.at(-1)?.id ?? null;
  fill($("messages"));
  showBefore(messages);
}

export async function showEarlier() {
  const asked = first;
  const { messages, requests } = await call("earlier", { message: asked });
  if (asked !== first) return;
  const view = $("scroller");
  const below = view.scrollHeight - view.scrollTop;
  showBefore(messages);
  requests.forEach(showRequest);
  view.scrollTop = view.scrollHeight - below;
}

export async function reveal(id) {
  for (let before; !shown.has(id) && !$("earlier").hidden && before !== first; ) {
    before = first;
    await showEarlier();
  }
  shown.get(id)?.scrollIntoView();
}

// So that a page which stays open does not grow heavier with every turn.
export function dropOldest() {
  const all = $("messages").children;
  while (all.length > MOST || all[0]?.matches(".request")) {
    (all[0].matches(".request") ? cards : shown).delete(all[0].dataset.id);
    all[0].remove();
    first = all[0].dataset.id;
    $("earlier").hidden = false;
  }
}

function showBefore(messages) {
  first = messages[0]?.id;
  $("earlier").hidden = !messages[0]?.parent;
  $("messages").prepend(...messages.map(added));
}

export function show(message) {
  const known = shown.get(message.id);
  if (known) {
    if (message.card) tools.get(known).show(message);
    else patch(known, article(message), message.adds ? kept : 0);
    if (message.role === "assistant") kept = (message.adds ? kept : 0) + blocks(message.settled).childElementCount;
    media(message, known);
  } else if (message.parent === last) {
    last = message.id;
    $("messages").append(added(message));
  }
}

export function showRequest(request) {
  const card = cards.get(request.id) ?? new RequestCard(request.id);
  const place = shown.get(request.after);
  if (!place) return cards.delete(request.id), card.element.remove();
  cards.set((card.element.dataset.id = request.id), card);
  card.show(request);
  if (!card.element.isConnected || card.place !== place) place.after(card.element);
  card.place = place;
}

function added(message) {
  const element = article(message);
  if (message.settled) kept = blocks(message.settled).childElementCount;
  element.dataset.id = message.id;
  shown.set(message.id, element);
  media(message, element);
  return element;
}

function patch(old, fresh, skipped) {
  if (old.nodeName !== fresh.nodeName) return old.replaceWith(fresh);
  if (old.nodeType === Node.TEXT_NODE) {
    if (fresh.data.startsWith(old.data)) old.appendData(fresh.data.slice(old.length));
    else old.data = fresh.data;
    return;
  }
  if (old.matches("figure") || (!skipped && old.isEqualNode(fresh))) return;
  if (old.matches("a, button, ol, [dir]") && !old.cloneNode().isEqualNode(fresh.cloneNode())) return old.replaceWith(fresh);
  const prose = old.matches(".prose");
  const olds = prose ? [...old.children].slice(skipped) : [...old.childNodes];
  const news = [...(prose ? fresh.children : fresh.childNodes)];
  Object.assign(old, { className: fresh.className, onclick: fresh.onclick });
  news.forEach((node, at) => (olds[at] ? patch(olds[at], node, prose ? 0 : skipped) : old.append(node)));
  olds.slice(news.length).forEach((node) => node.remove());
}

const article = (message) => (message.card ? card : message.role === "assistant" ? reply : said)(message);

// The server's own rendering, in which a reply's HTML is text.
function blocks(html = "") {
  const prose = Object.assign(make(".prose"), { innerHTML: html });
  // Browsers lend the clipboard only to a local or encrypted page.
  if (navigator.clipboard) prose.querySelectorAll("pre").forEach((pre) => pre.prepend(iconButton("copy", "Copy", copyCode)));
  for (const link of prose.querySelectorAll("a.file")) link.tabIndex = 0;
  return prose;
}

async function confirmed(pressed, copying) {
  await copying;
  fill(pressed, icon("check"));
  setTimeout(() => fill(pressed, icon("copy")), 1500);
}

const copyCode = ({ currentTarget: pressed }) => confirmed(pressed, navigator.clipboard.writeText(pressed.parentNode.textContent));

// As formatted text for mail and documents, and as Markdown for what takes no other.
function copyReply(pressed, message) {
  const forms = call("copy", { message });
  const form = (type) => [type, forms.then((texts) => new Blob([texts[type]], { type }))];
  return confirmed(pressed, navigator.clipboard.write([new ClipboardItem(Object.fromEntries(["text/plain", "text/html"].map(form)))]));
}

function said({ role, text }) {
  // Chat commands answer in two padded columns, which a narrow page would break up.
  const rows = role === "notice" ? text.split("\n").map((line) => line.match(/^(\S.*?)(?:  +(.*))?$/)) : [];
  const table = rows.every(Boolean) && rows.filter((row) => row[2]).length > 1;
  const pair = ([, name, about]) => make("", make("dt", name), make("dd", about));
  const body = make(table ? "dl" : "p", !table && text);
  body.dir = "auto";
  if (table) rows.forEach((row) => body.append(pair(row)));
  return make(`article.${role}`, make("figure"), body);
}

function reply(message) {
  const prose = blocks((message.settled ?? "") + message.html);
  const thought = message.reasoning && make("details", make("summary", "Reasoning"), make("p", message.reasoning));
  const cut = !["running", "done"].includes(message.state);
  const ending = cut && make("p.faint", `This reply ${message.state === "failed" ? "" : "was "}${message.state}.`);
  const copy = message.last && navigator.clipboard && iconButton("copy", "Copy reply", (event) => copyReply(event.currentTarget, message.id));
  return make("article.assistant", make("", thought), prose, ending, copy);
}

function card(message) {
  const made = new ToolCard();
  made.show(message);
  tools.set(made.element, made);
  return made.element;
}

async function media(message, element) {
  const figure = element.querySelector(":scope > figure");
  const count = (message.card ?? message).media;
  for (let number = figure?.children.length; number < count; number++) {
    const place = figure.appendChild(make("span"));
    const blob = await (await request(within(`media/${message.id}/${number}`))).blob();
    const element = blob.type.startsWith("audio/") ? make("audio") : make("img");
    place.append(Object.assign(element, { src: URL.createObjectURL(blob), controls: true, alt: "Picture" }));
    number = figure.children.length - 1;
  }
}
