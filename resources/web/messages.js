// The transcript. Only what has changed is replaced, so a selection outlives a streaming reply.

import { call, request, within } from "./api.js";
import { $, button, diff, fill, icon, make, tell } from "./dom.js";

const shown = new Map();

export function showAll(messages) {
  shown.clear();
  fill($("messages"));
  messages.forEach(show);
}

export function show(message) {
  const fresh = message.card ? card(message) : message.role === "assistant" ? reply(message) : said(message);
  const known = shown.get(message.id);
  if (known) {
    patch(known, fresh);
  } else {
    shown.set(message.id, fresh);
    $("messages").append(fresh);
  }
  media(message, known ?? fresh);
}

function patch(old, fresh) {
  if (old.nodeName !== fresh.nodeName) return old.replaceWith(fresh);
  if (old.nodeType === Node.TEXT_NODE) {
    if (fresh.data.startsWith(old.data)) old.appendData(fresh.data.slice(old.length));
    else old.data = fresh.data;
    return;
  }
  if (old.matches("figure") || old.isEqualNode(fresh)) return;
  if (old.matches("a, button, ol") && !old.cloneNode().isEqualNode(fresh.cloneNode())) return old.replaceWith(fresh);
  const following = old.matches(".output") && old.scrollHeight - old.scrollTop - old.clientHeight < 20;
  const [olds, news] = [[...old.childNodes], [...fresh.childNodes]];
  Object.assign(old, { className: fresh.className, onclick: fresh.onclick });
  news.forEach((node, at) => (olds[at] ? patch(olds[at], node) : old.append(node)));
  olds.slice(news.length).forEach((node) => node.remove());
  if (following) old.scrollTop = old.scrollHeight;
}

const said = (message) => make(`article.${message.role}`, make("figure"), make("p", message.text));

function reply(message) {
  const prose = make(".prose");
  prose.innerHTML = message.html; // the server's own rendering, in which a reply's HTML is text
  const thought = message.reasoning && make("details", make("summary", "Reasoning"), make("p", message.reasoning));
  const cut = !["running", "done"].includes(message.state);
  return make("article.assistant", make("", thought), prose, cut && make("p.faint", `This reply ${message.state === "failed" ? "" : "was "}${message.state}.`));
}

function card({ id, state, card }) {
  const facts = [state !== "done" && state, card.status, card.confined && "confined", card.undone && "undone"];
  const undoable = card.undoable && state !== "running";
  return make(
    `article.card.${state}`,
    make(
      ".row",
      icon(card.command ? "terminal" : "wrench"),
      make(card.command ? "code.what" : "span.what", card.command || card.title),
      make("span.status", [...new Set(facts.filter(Boolean))].join(" · ")),
      undoable && button(card.undone ? "Redo" : "Undo", () => undo(id)),
    ),
    make("", card.output && make("pre.output", card.output)),
    make("", card.diff && diff(card.diff)),
    make("", card.changes.length && make("pre.changes", card.changes.join("\n"))),
    make("figure"),
  );
}

async function media(message, article) {
  const figure = article.querySelector("figure");
  const count = (message.card ?? message).media;
  for (let number = figure?.children.length; number < count; number++) {
    const place = figure.appendChild(make("span"));
    const blob = await (await request(within(`media/${message.id}/${number}`))).blob();
    const element = blob.type.startsWith("audio/") ? make("audio") : make("img");
    place.append(Object.assign(element, { src: URL.createObjectURL(blob), controls: true, alt: "Picture" }));
    number = figure.children.length - 1;
  }
}

async function undo(message, conflicts = "ask") {
  const left = await call("undo", { message, conflicts });
  if (!left.length) return;
  if (conflicts !== "ask") return tell(`Not put back:\n${left.join("\n")}`);
  const choice = (label, how, kind) => button(label, () => (dialog.close(), how && undo(message, how)), kind);
  const dialog = make(
    "dialog",
    make("h2", "Some files have changed since"),
    make("pre", left.join("\n")),
    make(".row.choices", choice("Cancel"), choice("Revert them too", "force"), choice("Leave them, undo the rest", "skip", ".primary")),
  );
  dialog.onclose = () => dialog.remove();
  document.body.appendChild(dialog).showModal();
}
