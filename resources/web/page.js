// Follows the conversation that the address names, and wires up the controls.

import { Refusal, call, cited, current, lines, post, request, within } from "./api.js";
import { showApproval, showQuestion } from "./asking.js";
import { $, button, dismiss, fill, icon, make, tell } from "./dom.js";
import { dropOldest, reveal, show, showEarlier, showLast, showRequest } from "./messages.js";

const LOST = "The server cannot be reached. Trying again…";
const LONGEST_PASTE = 20_000; // characters; a browser takes seconds to lay out a megabyte
const box = $("box");
const text = (id) => (value) => ($(id).textContent = value);
let following, saving;
let saved = ""; // the draft as the server has it

const FIXES = {
  retry: () => button("Retry", () => call("retry")),
  continue: () => button("Continue", () => call("resume")),
  model: () => button("Choose a model", () => $("model").select()),
  settings: () => button("Retry", () => call("retry")),
};

// How each part of an update is shown, in this order.
const PARTS = {
  messages: showLast,
  changed: (messages) => messages.forEach(show),
  requests: (requests) => requests.forEach(showRequest),
  approval: showApproval,
  question: showQuestion,
  workspace: text("workspace"),
  working: text("working"),
  usage: text("usage"),
  notice: tell,
  model: (name) => ($("model").value = name),
  title(title) {
    $("title").textContent = title || "New conversation";
    document.title = title ? `${title} – Desktop Agent` : "Desktop Agent";
  },
  busy(busy) {
    $("stop").hidden = $("later").hidden = !busy;
    $("messages").ariaBusy = busy;
  },
  draft(draft) {
    const unsaved = box.value.startsWith(saved) ? box.value.slice(saved.length) : null;
    box.value = unsaved === null ? box.value : draft + unsaved;
    saved = draft;
  },
  budget({ left, continuous }) {
    const steps = left ? `${left} step${left > 1 ? "s" : ""} approved` : "Ask each time";
    $("budget").textContent = continuous ? "Continuous" : steps;
    $("steps").classList.toggle("on", continuous || left > 0);
  },
  failure(failure) {
    const where = failure?.fix === "settings" && " Settings are in the Desktop Agent window.";
    fill($("failure"), failure && make(".banner.bad", make("span", failure.sentence, where), FIXES[failure.fix]?.()));
  },
  queue(messages) {
    const row = ({ text, steers }) =>
      make("p", icon(steers ? "arrow-up" : "clock"), `${steers ? "Before the next action" : "Afterwards"}: ${text}`);
    fill($("queue"), ...messages.map(row));
  },
  pictures(count) {
    const remove = dismiss("Remove the pictures", () => call("drop_pictures"));
    fill($("pictures"), count && make("span.chip", icon("image"), count > 1 ? `${count} pictures` : "1 picture", remove));
  },
  memory(entries) {
    const row = ({ source, name, tokens, note }) => {
      const size = tokens && `${tokens.toLocaleString("en")} token${tokens > 1 ? "s" : ""}`;
      const remove = dismiss(`Remove ${name}`, () => call("forget", { source }));
      const facts = make("small", [size, note].filter(Boolean).join(". "));
      return make("li", icon("file-text"), make("span", name, facts), remove);
    };
    fill($("memory"), ...entries.map(row));
  },
  tasks(tasks) {
    const icons = { done: "circle-check", running: "loader", failed: "circle-x" };
    const row = ({ title, state }) => make(`li.${state}`, icon(icons[state] ?? "circle"), make("span", title, make("small", state)));
    fill($("tasks"), ...tasks.map(row));
  },
  inbox(runs) {
    const open = ({ conversation, verb }) => conversation && button(verb, () => location.assign(`#${conversation}`));
    const drop = ({ id, dismissal }) => button(dismissal, () => call("dismiss", { run: id }), ".quiet");
    const words = ({ news: [heading, text] }) => make("span", make("strong", heading), make("small", text));
    fill($("inbox"), runs.length && make("h2", "Inbox"), ...runs.map((run) => make("", words(run), make(".row", open(run), drop(run)))));
    const first = runs.find((run) => run.pressing && run.conversation !== current());
    fill($("pressing"), first && make(".banner", words(first), open(first) || drop(first)));
  },
  conversations({ listed, more }) {
    const link = ({ id, title }) =>
      Object.assign(make("a", title || "Untitled"), { href: `#${id}`, ariaCurrent: id === current() ? "page" : null });
    const showAll = async () => PARTS.conversations({ listed: await call("conversations") });
    const links = new DocumentFragment();
    for (const conversation of listed) links.append(link(conversation));
    fill($("conversations"), links, more && button("Show all", showAll, ".quiet"));
  },
};

function apply(update) {
  const view = $("scroller");
  const atEnd = update.messages || (view.scrollHeight - view.scrollTop - view.clientHeight < 40 && getSelection().isCollapsed);
  for (const [name, showPart] of Object.entries(PARTS)) if (name in update) showPart(update[name]);
  if (atEnd) dropOldest();
  if (atEnd && !$("approval").firstChild) view.scrollTop = view.scrollHeight;
}

async function begin(go) {
  go(`#${await (await request("", post())).json()}`);
}

async function follow() {
  following?.abort();
  const { signal } = (following = new AbortController());
  if (!current()) return begin((address) => location.replace(address));
  let wanted = cited();
  while (!signal.aborted) {
    try {
      for await (const update of lines("events", { signal })) {
        apply(update.messages ? { working: "", ...update } : update);
        if (update.messages && wanted) {
          reveal(wanted);
          wanted = "";
        }
      }
    } catch (error) {
      if (signal.aborted) return;
      // A conversation that nobody wrote in is not kept.
      if (error.status === 400) return begin((address) => location.replace(address));
      if (error instanceof Refusal) throw error;
    }
    $("working").textContent = LOST;
    await new Promise((resolve) => setTimeout(resolve, 1500));
  }
}

async function send(later = false) {
  const typed = box.value;
  if (!typed.trim()) return;
  clearTimeout(saving);
  box.value = saved = "";
  tell("");
  $("scroller").scrollTop = $("scroller").scrollHeight;
  try {
    await call("send", { text: typed, later });
  } catch (error) {
    box.value = typed + box.value;
    throw error;
  }
}

async function upload(files) {
  const paths = files.map((file) => within(`upload?name=${encodeURIComponent(file.name)}`));
  for (const [at, body] of files.entries()) {
    $("working").textContent = `Reading ${body.name}…`;
    await request(paths[at], { method: "POST", body }).catch(failed);
    $("working").textContent = "";
  }
}

function failed(error) {
  if (error.name !== "AbortError") tell(error instanceof Refusal ? error.message : "The server cannot be reached.");
}

const drawer = (name) => (document.body.dataset.drawer = name);

box.oninput = () => {
  const [path, typed] = [within("draft"), box.value];
  clearTimeout(saving);
  saving = setTimeout(async () => {
    await request(path, post({ text: typed }));
    if (path === within("draft") && box.value) saved = typed;
  }, 300);
};
box.onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.ctrlKey || event.metaKey || event.isComposing) return;
  if (matchMedia("(pointer: coarse)").matches) return; // a phone has no other key for a new line
  event.preventDefault();
  send();
};
box.onpaste = (event) => {
  const [files, pasted] = [[...event.clipboardData.files], event.clipboardData.getData("text")];
  if (pasted.length > LONGEST_PASTE) {
    event.preventDefault();
    files.push(new File([pasted], "Pasted text.txt"));
    tell("That is a long text, so it goes into memory as a file.");
  }
  upload(files);
};
$("earlier").onclick = showEarlier;
$("send").onclick = () => send();
$("later").onclick = () => send(true);
$("stop").onclick = () => call("stop");
$("new").onclick = () => begin((address) => location.assign(address));
$("attach").onclick = () => $("files").click();
$("files").onchange = ({ target }) => (upload([...target.files]), (target.value = ""));
$("model").onchange = ({ target }) => call("model", { name: target.value });
$("steps").onchange = async ({ target }) => {
  const chosen = target.value;
  target.value = "";
  const noSandbox = await (chosen === "continuous" ? call(chosen) : call("steps", { more: Number(chosen) }));
  if (noSandbox) tell(`${noSandbox} Commands that change anything still ask, unless Settings say otherwise.`);
};
$("show-history").onclick = () => drawer("history");
$("show-side").onclick = () => drawer("side");
$("shade").onclick = () => drawer("");

// The end stays in view when a phone's keyboard, a banner or a longer draft takes room.
let height = 0;
new ResizeObserver(([{ target: view }]) => {
  if (view.scrollHeight - view.scrollTop - height < 40) view.scrollTop = view.scrollHeight;
  height = view.clientHeight;
}).observe($("scroller"));

addEventListener("keydown", (event) => {
  if (event.key !== "Escape" || !document.body.dataset.drawer) return;
  event.stopPropagation(); // or it would reject an approval too
  drawer("");
}, true);
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  if (event.dataTransfer.files.length) event.preventDefault();
  upload([...event.dataTransfer.files]);
});
addEventListener("unhandledrejection", (event) => (event.preventDefault(), failed(event.reason)));
addEventListener("hashchange", ({ oldURL }) => {
  if (new URL(oldURL).hash) box.value = saved = "";
  drawer("");
  box.focus();
  follow();
});
follow();
