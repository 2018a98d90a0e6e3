// Schedules: the inbox of their runs, their list, and the form that adds or edits one.

import { current, schedules, sentence } from "./api.js";
import { $, button, choose, dialog, facts, fill, icon, make, memory, named, set } from "./dom.js";
import { chooseModel } from "./models.js";

let view = null; // the open list
let unfolded = ""; // the schedule whose details it shows
let asked = 0;

const visit = (conversation) => (view?.close(), location.assign(`#${conversation}`));

export function showInbox(runs) {
  const open = ({ conversation, verb }) => conversation && button(verb, () => visit(conversation));
  const drop = ({ id, dismissal }) => button(dismissal, () => schedules("change", { id, how: "dismiss" }), ".quiet");
  const words = ({ title, text }) => make("span", make("strong", title), make("small", text));
  fill($("inbox"), runs.length && make("h2", "Inbox"), ...runs.map((run) => make("", words(run), make(".row", open(run), drop(run)))));
  const first = runs.find((run) => run.pressing && run.conversation !== current());
  fill($("pressing"), first && make(".banner", words(first), open(first) || drop(first)));
  $("show-history").classList.toggle("news", runs.length > 0);
}

export function openSchedules() {
  view = set(dialog("Scheduled"), { differs: memory() });
  view.addEventListener("close", () => (view = null));
  return showSchedules();
}

export async function showSchedules() {
  if (!view) return;
  const turn = ++asked;
  const overview = await schedules("overview");
  const { rows, empty, footnote } = overview;
  const opened = rows.find(({ id }) => id === unfolded);
  const shown = opened && (await schedules("details", { id: opened.id }));
  if (turn !== asked || !view?.differs("list", [rows, shown])) return;
  const row = (each) => {
    const words = [icon(each.icon), make("span.gap", each.title, make("small", each.status)), icon("chevron-right", "arrow")];
    const head = button(words, () => ((unfolded = each === opened ? "" : each.id), showSchedules()), ".quiet.entry");
    return make(".schedule", set(head, { ariaExpanded: each === opened }), each === opened && details(each, shown, overview));
  };
  const buttons = () => [...view.body.querySelectorAll("button")];
  const focused = buttons().indexOf(document.activeElement);
  const add = button([icon("plus"), "New"], () => edit(overview.form, overview), ".primary");
  fill(view.body, !rows.length && make("", make("h3", empty[0]), make("p", empty[1])), ...rows.map(row), make(".row", make("p.faint.gap", footnote), add));
  buttons()[focused]?.focus();
}

function details({ id, title }, { text, terms, changes, removing, runs, form }, overview) {
  const change = (how) => schedules("change", { id, how });
  const remove = async () => (await choose(removing[0], [make("h3", title), make("p", removing[1])], [["Remove", "yes", ".primary"]])) && change("remove");
  const run = ({ look, title, text, conversation }) =>
    set(button([icon(...look), make("span.gap", title, make("small", text))], () => visit(conversation), ".quiet.entry"), { disabled: !conversation });
  const buttons = Object.entries(changes).map(([how, label]) => button(label, () => change(how)));
  buttons.push(button("Edit", () => edit({ ...overview.form, ...form }, overview)), button("Remove", remove, ".quiet"));
  return make(".details", text && make("p.sentences", text), facts(terms), make(".row.options", ...buttons), runs.length && make("h3", "Recent runs"), ...runs.map(run));
}

// Saving is the approval of the terms that it shows.
function edit(values, { words, most_steps }) {
  const field = (tag, name, more) => set(make(tag), { name, ...more, value: values[name] });
  const labelled = (text, control) => make("label", text, named(control, text));
  const kind = make("select", ...Object.entries(words.kinds).map(([value, text]) => set(make("option", text), { value })));
  set(kind, { name: "kind", value: values.kind });
  const model = field("input", "model");
  const pick = button("Choose…", async () => ((model.value = (await chooseModel(model.value)) || model.value), check()));
  const limits = make(
    ".details",
    labelled("Folders, one on each line", field("textarea", "folders", { rows: 1, placeholder: "The workspace" })),
    make(".row.fields", labelled("Model for its runs", model), pick),
    make(
      ".row.fields",
      labelled("Steps without asking", field("input", "steps", { type: "number", min: 0, max: most_steps, required: true })),
      labelled("Cost cap for a run, in $", field("input", "cost_cap", { type: "number", min: 0, step: "any", required: true })),
    ),
  );
  const terms = make("");
  const form = make(
    "form.details",
    labelled("Kind", kind),
    labelled("What", field("textarea", "text", { required: true })),
    labelled("When", field("input", "when", { required: true, placeholder: "every Monday at 9" })),
    limits,
    terms,
    make(".row.choices", button("Cancel", () => editing.close()), make("button.primary", values.id ? "Save" : "Add")),
  );
  const editing = dialog(values.id ? "Edit schedule" : "New schedule", make("p.faint", words.about), form);
  const filled = () => ({ form: { ...Object.fromEntries(new FormData(form)), id: values.id } });
  let checked = 0;

  async function check() {
    const turn = ++checked;
    limits.hidden = kind.value !== "work";
    const told = form.elements.when.value.trim() ? await schedules("check", filled()).then(facts, (error) => make("p.faint", sentence(error))) : make("p.faint", words.when);
    if (turn === checked) fill(terms, told);
  }

  form.oninput = check;
  form.onsubmit = async (event) => {
    event.preventDefault();
    form.inert = true;
    unfolded = await schedules("save", filled()).finally(() => (form.inert = false));
    editing.close();
    await showSchedules();
  };
  return check();
}
