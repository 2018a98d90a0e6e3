// The card of one tool call: its outcome, and folded beneath that its code and output.

import { call } from "./api.js";
import { changeList } from "./changes.js";
import { button, diff, fill, icon, make, memory, set } from "./dom.js";
import { revert } from "./requests.js";

const ICONS = { running: "loader", done: "circle-check", failed: "circle-x", interrupted: "triangle-alert" };

export class ToolCard {
  constructor() {
    this.differs = memory();
    this.head = button([], () => this.toggle(), ".head");
    this.undo = make(".row");
    this.code = make("pre.command");
    this.output = make("pre.output");
    this.changes = make("");
    this.element = make("article", make(".row", this.head, this.undo), this.code, this.output, this.changes, make("figure"));
  }

  show({ id, state, card }) {
    this.card = card;
    this.element.className = `card ${state}`;
    this.hasBody = card.command || card.output || card.diff.length || card.changes.rows.length;
    set(this.head, { title: card.tip, disabled: !this.hasBody });
    fill(
      this.head,
      icon(ICONS[state] ?? "ban"),
      make("span.what", card.title, " ", card.reason && make("small", card.reason)),
      card.limited && make("span.badge", icon("shield-check"), make("span", card.limited)),
      card.status && make("span.status", card.status),
      this.hasBody && icon("chevron-right", "arrow"),
    );
    const press = (redo) => (event) => event.detail < 2 && revert("revert_rewind", { message: id, redo });
    fill(this.undo, ...Object.entries(card.directions).map(([label, redo]) => button(label, press(redo))));
    this.showBody();
  }

  toggle() {
    this.chosen = this.head.ariaExpanded !== "true";
    this.showBody();
    if (this.card.folds_code) return call("fold", { shown: this.chosen });
  }

  showBody() {
    const { card, output } = this;
    const open = this.chosen ?? card.unfolded;
    this.head.ariaExpanded = this.hasBody ? open : null;
    this.code.hidden = !(open && card.command);
    output.hidden = !(card.output && (open || (card.folds_code && card.shows_output)));
    output.classList.toggle("sentences", card.prose);
    this.changes.hidden = !open;
    if (this.differs("code", card.command)) this.code.textContent = card.command;
    if (open && this.differs("changes", [card.diff, card.changes])) fill(this.changes, diff(card.diff), changeList(card.changes));
    if (output.hidden) return;
    // Only the new end is added, so that a selection outlives it.
    const following = output.scrollHeight - output.scrollTop - output.clientHeight < 20;
    const had = output.textContent;
    if (card.output.startsWith(had)) output.append(card.output.slice(had.length));
    else output.textContent = card.output;
    if (following && card.command) output.scrollTop = output.scrollHeight;
  }
}
