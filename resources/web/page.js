// Follows the conversation that the address names, and wires up the controls.

import { call, cited, current, listen, post, request, sentence, within } from "./api.js";
import { ASKING } from "./asking.js";
import { $, button, dismiss, fill, icon, make, set, tell } from "./dom.js";
import { look } from "./files.js";
import { showJobs } from "./jobs.js";
import { dropOldest, reveal, show, showEarlier, showLast, showRequest } from "./messages.js";
import { chooseModel } from "./models.js";
import { openSchedules, showInbox, showSchedules } from "./schedules.js";

const LOST = "The server cannot be reached. Trying again…";
const LONGEST_PASTE = 20_000; // characters; a browser takes seconds to lay out a megabyte
const box = $("box");
const text = (id) => (value) => ($(id).textContent = value);
let following, saving;
let uploads = null; // those under way, which come to whether all have arrived
let saved = ""; // the draft as the server has it

const FIXES = {
  retry: () => button("Retry", () => call("retry")),
  continue: () => button("Continue", () => call("resume")),
  model: () => button("Choose a model", () => pickModel().then((name) => name && !box.value && call("retry"))),
  settings: () => button("Retry", () => call("retry")),
};

// How each part of an update is shown, in this order.
const PARTS = {
  messages: showLast,
  changed: (messages) => messages.forEach(show),
  requests: (requests) => requests.forEach(showRequest),
  ...ASKING,
  jobs: showJobs,
  inbox: showInbox,
  scheduled: showSchedules,
  workspace: text("workspace"),
  working: text("working"),
  usage: ([textContent, title]) => set($("usage"), { textContent, title }),
  notice: tell,
  model(name) {
    $("model").value = name;
    $("model").firstChild.textContent = name || "Choose a model";
    $("first-model").hidden = !!name;
  },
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
    const row = ({ text, when }) => make("p", icon(when === "Afterwards" ? "clock" : "arrow-up"), `${when}: ${text}`);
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
      return make("li", icon("file-text"), set(make("span", name, make("small", note)), { title: size || "" }), remove);
    };
    fill($("memory"), ...entries.map(row));
  },
  tasks(tasks) {
    const icons = { done: "circle-check", running: "loader", failed: "circle-x" };
    const row = ({ title, state }) => make(`li.${state}`, icon(icons[state] ?? "circle"), make("span", title, make("small", state)));
    fill($("tasks"), ...tasks.map(row));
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
  if (atEnd && !$("asking").querySelector(".asking")) view.scrollTop = view.scrollHeight;
}

async function begin(go) {
  go(`#${await (await request("/chats", post())).json()}`);
}

// A page that hears nothing says so, and sends nothing that it could not show.
function showLost(why) {
  fill($("lost"), why && make(".banner.bad", make("span", why)));
  $("asking").inert = $("send").disabled = $("later").disabled = !!why;
}

async function follow() {
  following?.abort();
  const { signal } = (following = new AbortController());
  let wanted = cited();
  const hear = (update) => {
    if (update.messages) showLost("");
    apply(update.messages ? { working: "", ...update } : update);
    if (update.messages && box.value !== saved) saveDraft();
    if (update.messages && wanted) reveal(wanted), (wanted = "");
  };
  while (!signal.aborted) {
    let why = LOST;
    try {
      if (!current()) return await begin((address) => location.replace(address));
      await listen(signal, hear);
    } catch (error) {
      if (signal.aborted) return;
      // A conversation that nobody wrote in is not kept. What was typed here stays.
      if (error.status === 400 && current()) {
        history.replaceState(null, "", "/");
        saved = "";
        continue;
      }
      if (error.status) why = error.message;
    }
    if (signal.aborted) return;
    showLost(why);
    await new Promise((resolve) => setTimeout(resolve, 1500));
  }
}

async function send(later = false) {
  if (!box.value.trim() || box.readOnly || $("send").disabled) return;
  if (uploads && !(await arrived())) return;
  const typed = box.value;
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

// A message waits in the box for the files that were attached before it, and stays if one fails.
async function arrived() {
  const chat = current();
  let all = true;
  box.readOnly = true;
  while (uploads && chat === current()) all = (await uploads) && all;
  box.readOnly = false;
  return all && chat === current();
}

function upload(files) {
  for (const body of files) {
    const [path, before] = [within(`upload?name=${encodeURIComponent(body.name)}`), uploads];
    const chip = $("uploads").appendChild(make("span.chip", icon("loader"), `Reading ${body.name}…`));
    const mine = (uploads = (async () => {
      const earlier = (await before) ?? true;
      const sent = await request(path, { method: "POST", body }).catch(failed);
      chip.remove();
      if (uploads === mine) uploads = null;
      return earlier && !!sent;
    })());
  }
}

async function pickModel() {
  const name = await chooseModel($("model").value);
  if (name) await call("model", { name });
  return name;
}

function failed(error) {
  if (error.name !== "AbortError") tell(error instanceof DOMException ? error.message : sentence(error));
}

const drawer = (name) => (document.body.dataset.drawer = name);

// A draft that cannot be saved now is saved once the server is back.
function saveDraft() {
  const [path, typed] = [within("draft"), box.value];
  clearTimeout(saving);
  saving = setTimeout(async () => {
    const stored = await request(path, post({ text: typed })).catch(() => null);
    if (stored && path === within("draft") && box.value) saved = typed;
  }, 300);
}

box.oninput = saveDraft;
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
$("model").onclick = $("first-model").onclick = pickModel;
$("scheduled").onclick = () => (drawer(""), openSchedules());
$("messages").onclick = ({ target }) => target.closest("a.file") && look(target.closest("a.file").title);
$("messages").onkeydown = ({ key, target }) => void (key === "Enter" && target.matches("a.file") && target.click());
for (const each of document.querySelectorAll("i[data-icon]")) each.replaceWith(icon(each.dataset.icon));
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
  box.readOnly = false;
  drawer("");
  if (!matchMedia("(pointer: coarse)").matches) box.focus();
  follow();
});
follow();
