// The card of a request that changed files: one Undo, one diff, and its steps.

import { call } from "./api.js";
import { button, diff, fill, icon, make, named, tell } from "./dom.js";

const CALM = 500; // ms after a click in which the button that takes its place cannot be pressed

export class RequestCard {
  constructor(id) {
    this.id = id;
    this.head = make(".row");
    this.gaps = make("");
    this.changes = make("");
    this.diff = make("details", make("summary", "Show the diff"), this.changes);
    this.diff.ontoggle = () => this.loadDiff();
    this.count = make("summary");
    this.list = make("ol");
    this.steps = make("details", this.count, this.list);
    // A disabled fieldset disables its buttons, also those that an update brings meanwhile.
    this.body = make("fieldset", this.head, this.gaps, this.diff, this.steps);
    this.element = make("article.card.request", this.body);
  }

  show({ headline, state, directions, gaps, steps }) {
    const focused = this.element.contains(document.activeElement);
    fill(this.head, icon("file-text"), make(".what", make("h3", headline), make("span.status", state)), ...this.buttons(directions));
    fill(this.gaps, ...gaps.map((gap) => make("p.caution", gap)));
    this.steps.hidden = steps.length < 2;
    this.count.textContent = `${steps.length} steps`;
    fill(this.list);
    steps.forEach(({ id, line, directions }, at) => {
      const buttons = this.buttons(directions, id).map((each) => named(each, `${each.textContent} step ${at + 1}`));
      this.list.append(make("li", make(".row", make("span", line), ...buttons)));
    });
    if (steps.length !== this.size) this.loadDiff();
    this.size = steps.length;
    if (focused && !this.element.contains(document.activeElement)) this.head.querySelector("button")?.focus();
  }

  buttons(directions, step = "") {
    const press = (redo) => () => this.revert({ request: this.id, step, redo });
    return Object.entries(directions).map(([label, redo]) => button(label, press(redo)));
  }

  async revert(values) {
    this.body.disabled = true;
    const calm = new Promise((resolve) => setTimeout(resolve, CALM));
    try {
      await revert("revert", values);
    } finally {
      await calm;
      this.body.disabled = false;
      if (document.activeElement === document.body) this.head.querySelector("button")?.focus({ preventScroll: true });
    }
  }

  async loadDiff() {
    if (this.diff.open) fill(this.changes, diff(await call("diff", { request: this.id })));
  }
}

// Undoes or redoes, and asks about any conflicts.
export async function revert(operation, values) {
  const { said, refused, lines, choices } = await call(operation, values);
  if (!refused) return lines.length && tell([said, ...lines].join("\n"));
  const conflicts = await choose(said, lines, choices);
  if (conflicts) await revert(operation, { ...values, conflicts });
}

function choose(title, lines, choices) {
  const choice = (label, way, kind) => button(label, () => dialog.close(way), kind);
  const ways = Object.entries(choices).reverse().map(([way, label]) => choice(label, way, way === "skip" ? ".primary" : ""));
  const cancel = Object.assign(choice("Cancel", ""), { autofocus: true });
  const dialog = make("dialog", make("h2", title), make("pre", lines.join("\n")), make(".row.choices", cancel, ...ways));
  // The second half of a double click on Undo must not answer a question that nobody has read.
  dialog.addEventListener("click", (event) => event.detail > 1 && event.stopPropagation(), true);
  document.body.appendChild(dialog).showModal();
  return new Promise((resolve) => (dialog.onclose = () => (dialog.remove(), resolve(dialog.returnValue))));
}
