// The card of a request that changed files: one Undo, its files, and its steps.

import { call } from "./api.js";
import { changeList, fileCard } from "./changes.js";
import { button, caution, choose, dialog, fill, icon, make, memory, named, tell } from "./dom.js";

const CALM = 500; // ms in which a button that has taken another's place cannot be pressed

export class RequestCard {
  constructor(id) {
    this.id = id;
    this.holds = 0;
    this.differs = memory();
    this.head = make(".row.top");
    this.files = make(".files");
    this.count = make("summary");
    this.list = make("ol");
    this.steps = make("details.steps", this.count, this.list);
    // A disabled fieldset disables its buttons, also those that an update brings meanwhile.
    this.body = make("fieldset", this.head, this.files, this.steps);
    this.element = make("article.card.request", this.body);
  }

  show({ headline, state, directions, gaps, rows, files, all, steps }) {
    if (this.differs("buttons", [directions, steps.map((step, at) => step.directions.Redo && at).filter(Number.isInteger)]) && this.headline) this.hold(new Promise((resolve) => setTimeout(resolve, CALM)));
    this.headline = headline;
    const words = make(".what", make("h3", headline), make("span.status", state));
    if (this.differs("head", [headline, state, directions])) fill(this.head, icon(state ? "undo" : "file-text"), words, ...this.buttons(directions));
    if (this.differs("files", [rows, files, gaps, all])) {
      const seeAll = (rows.length || files.length) && button(all, () => this.showAll(), ".quiet");
      fill(this.files, changeList({ rows }), ...files.map(fileCard), ...gaps.map((gap) => caution(gap)), seeAll);
    }
    if (!this.differs("steps", steps)) return;
    this.steps.hidden = steps.length < 2;
    this.count.textContent = `${steps.length} steps`;
    fill(this.list);
    steps.forEach(({ id, title, facts, directions }, at) => {
      const buttons = this.buttons(directions, id).map((each) => named(each, `${each.textContent} step ${at + 1}`));
      this.list.append(make("li", make(".row", make("span", title, make("small", facts)), ...buttons)));
    });
  }

  buttons(directions, step = "") {
    const press = (redo) => () => this.revert({ step, redo });
    return Object.entries(directions).map(([label, redo]) => button([icon(redo ? "redo" : "undo"), label], press(redo)));
  }

  revert(values) {
    return this.hold(revert("revert", { request: this.id, ...values }));
  }

  // No button can be pressed until this has ended.
  async hold(waiting) {
    this.hadFocus ||= this.element.contains(document.activeElement);
    this.body.disabled = ++this.holds > 0;
    try {
      await waiting;
    } finally {
      this.body.disabled = --this.holds > 0;
      if (!this.holds && this.hadFocus && document.activeElement === document.body) this.head.querySelector("button")?.focus({ preventScroll: true });
      this.hadFocus &&= this.holds > 0;
    }
  }

  // Every change in full, each with a button that takes back just that one.
  async showAll() {
    const view = dialog(this.headline, make("p.faint", "Comparing…"));
    view.classList.add("wide");
    const restore = ({ restore: { label, paths, redo } }) => make(".row", button(label, () => this.revert({ paths, redo }).then(load)));
    const load = async () => fill(view.body, changeList(await call("changes", { request: this.id }), { opened: true, first: 200, extra: restore }));
    await load();
  }
}

// Undoes or redoes, and asks about any conflicts.
export async function revert(operation, values) {
  const { said, refused, title, lines, forcing, choices } = await call(operation, values);
  const ways = Object.entries(choices).reverse().map(([way, label]) => [label, way, way === "skip" ? ".primary" : ""]);
  if (!(refused && ways.length)) return lines.length && tell([said, ...lines].join("\n"));
  const conflicts = await choose(title, [make("ul", ...lines.map((line) => make("li", line))), caution(forcing, "info")], ways);
  if (conflicts) await revert(operation, { ...values, conflicts });
}
