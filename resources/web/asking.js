// Approvals and questions. Both are state on the server, so a reconnect shows them again.

import { call, lines, post } from "./api.js";
import { $, button, diff, fill, icon, make, named } from "./dom.js";

const CALM = 500; // ms without typing before a key or a click can answer
let stirred = 0;
let open = null;

addEventListener("input", () => (stirred = performance.now()));
addEventListener("keydown", (event) => {
  if (!open || event.repeat || event.isComposing || performance.now() - stirred < CALM) return;
  if (document.querySelector("dialog")) return;
  if (event.key === "Escape") open.reject.click();
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) open.approve.click();
});

export function showApproval(approval) {
  open?.reviewing?.abort();
  open = approval && new Approval(approval);
  stirred = performance.now();
  fill($("approval"), open?.element);
  open?.element.scrollIntoView();
}

class Approval {
  constructor({ id, note, actions, offers }) {
    this.id = id;
    this.steps = actions.map((action) => new Step(action, actions.length > 1, () => this.review()));
    this.findings = make(".findings");
    this.comment = named(make("input"), "Comment", { placeholder: "Add a comment for the agent" });
    this.always = named(make("select", new Option("Just this once", "")), "Allow", { hidden: !offers.length });
    offers.forEach((offer, at) => this.always.add(new Option(offer[0].toUpperCase() + offer.slice(1), at)));
    this.reject = Object.assign(button("Reject", () => this.decide(false)), { title: "Esc" });
    this.approve = Object.assign(button("Approve", () => this.decide(true), ".primary"), { title: "Ctrl+Enter", disabled: true });
    setTimeout(() => (this.approve.disabled = false), CALM);
    this.element = make(
      "section.asking",
      make("h2", icon("shield"), actions.length > 1 ? `Approve these ${actions.length} steps?` : "Approve this?"),
      note && make("p.caution", note),
      ...this.steps.map((step) => step.element),
      this.findings,
      make(".row.choices", this.comment, this.always, this.reject, this.approve),
    );
    this.review();
  }

  get edited() {
    return this.steps.some((step) => step.edited);
  }

  async review() {
    this.reviewing?.abort();
    const kept = this.steps.filter((step) => step.text);
    this.always.disabled = this.edited;
    fill(this.findings, kept.length && make("p.faint", "Trying it on a copy…"));
    if (!kept.length) return;
    const { signal } = (this.reviewing = new AbortController());
    const asked = post({ approval: this.id, commands: kept.map((step) => step.text) });
    for await (const { commands, preview, gaps, notice } of lines("review", { ...asked, signal })) {
      commands?.forEach((command, at) => kept[at].explain(command));
      if (notice) fill(this.findings, make("p.caution", notice));
      if (!preview) continue;
      const [summary, ...changes] = preview;
      const cautions = gaps.map((gap) => make("p.caution", gap));
      fill(this.findings, make("p", summary), changes.length && diff(changes.join("\n")), ...cautions);
    }
  }

  decide(approved) {
    const commands = this.edited ? this.steps.map((step) => step.text) : null;
    const always = this.always.value && !this.edited ? Number(this.always.value) : null;
    $("box").focus();
    return call("decide", { approval: this.id, approved, comment: this.comment.value, commands, always });
  }
}

class Step {
  constructor({ title, detail, diff: change, caution, command }, skippable, changed) {
    const heading = make(".row", make("h3", title || "Run a command"));
    this.element = make(".step", heading);
    if (command) {
      this.original = this.typed = command.text;
      this.shown = make("pre.command");
      this.facts = make("ul");
      this.explain(command);
      const editor = named(make("textarea.command"), "Command", { value: command.text, hidden: true, spellcheck: false });
      editor.oninput = () => {
        this.typed = editor.value;
        fill(this.facts);
        clearTimeout(this.pause);
        this.pause = setTimeout(() => editor.isConnected && changed(), 400);
      };
      const edit = button("Edit", () => {
        [editor.hidden, this.shown.hidden, edit.hidden] = [false, true, true];
        editor.focus();
      }, ".quiet");
      const skip = button("Skip", () => {
        this.skipped = this.element.classList.toggle("skipped");
        skip.textContent = this.skipped ? "Keep" : "Skip";
        changed();
      }, ".quiet");
      heading.append(edit, skippable ? skip : "");
      this.element.append(this.shown, editor, this.facts);
    } else if (change || detail) {
      this.element.append(change ? diff(change) : make("pre", detail));
    }
    if (caution) this.element.append(make("p.caution", caution));
  }

  get text() {
    return this.skipped || !this.typed?.trim() ? null : this.typed;
  }

  get edited() {
    return this.original !== undefined && this.text !== this.original;
  }

  explain({ shown, facts }) {
    this.shown.textContent = shown;
    fill(this.facts, ...facts.map((fact) => make(fact.startsWith("DANGER") ? "li.danger" : "li", fact)));
  }
}

export function showQuestion(question) {
  if (!question) return fill($("question"));
  const answer = (text) => call("answer", { question: question.id, text });
  const field = named(make("input"), "Your answer", { placeholder: "Your answer" });
  const form = make("form.row.choices", field, make("button.primary", "Answer"));
  form.onsubmit = (event) => (event.preventDefault(), answer(field.value));
  const choices = question.choices.map((choice) => button(choice, () => answer(choice)));
  fill($("question"), make("section.asking", make("h2", icon("circle-help"), question.text), choices.length && make(".row.options", ...choices), form));
  $("question").scrollIntoView();
}
