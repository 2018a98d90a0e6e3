// Approvals and questions. Both are state on the server, so a reconnect shows them again.

import { call, edit, lines, post } from "./api.js";
import { $, button, diff, fill, icon, make, named } from "./dom.js";

const CALM = 500; // ms without typing before a key or a click can answer
const ECHO = 1200; // ms within which the server's updates have caught up with what was sent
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
  if (approval && approval.id === open?.id) return open.show(approval);
  open?.endReview();
  open = approval && new Approval(approval);
  stirred = performance.now();
  fill($("approval"), open?.element);
  open?.element.scrollIntoView();
}

// Sends what is typed into a field, and returns a function that shows the server's text there.
function shared(field, send) {
  let sending = 0;
  let latest, timer;
  const settle = () => {
    if (!sending && !timer && field.value !== latest) field.value = latest;
  };
  field.oninput = async () => {
    sending++;
    try {
      await send(field.value);
    } catch (error) {
      field.value = latest; // what would run
      throw error;
    } finally {
      sending--;
      // Echoes of earlier keys are still on their way, and must not overwrite later ones.
      clearTimeout(timer);
      timer = setTimeout(() => ((timer = null), settle()), ECHO);
    }
  };
  return (text) => ((latest = text), settle());
}

class Approval {
  constructor(approval) {
    const { id, note, actions, choices, answers } = approval;
    const [yes, no] = answers;
    this.id = id;
    const change = (at) => (values) => edit("edit_command", { approval: id, at, ...values });
    this.steps = actions.map((action, at) => new Step(action, actions.length > 1, change(at), () => this.unfold(true)));
    this.head = make(".outcome");
    this.findings = make(".findings");
    this.terms = make(".outcome");
    this.code = make(".steps", ...this.steps.map((step) => step.element));
    this.fold = button("", () => this.unfold((localStorage.showCode = this.unfolded ? "" : "yes")), ".quiet");
    this.unfold(localStorage.showCode);
    const comment = named(make("input"), "Comment", { placeholder: "Add a comment for the agent" });
    this.showComment = shared(comment, (text) => edit("comment", { approval: id, text }));
    this.reject = Object.assign(button(no, () => this.decide(false)), { title: "Esc" });
    this.approve = Object.assign(button(yes, () => this.decide(true), ".primary"), { title: "Ctrl+Enter" });
    this.choices = choices.map((choice) => ({ ...choice, control: this.control(choice) }));
    const [buttons, boxes] = [true, false].map((kind) => this.choices.filter((choice) => choice.button === kind));
    this.hold();
    this.altered = make("p.faint", "You have changed this plan, so approved steps leave it to you.");
    this.element = make(
      "section.asking",
      this.head,
      note && make("p.caution", note),
      this.findings,
      this.code,
      make(".row", this.fold),
      this.altered,
      ...boxes.map(({ control, label }) => make("label.row", control, label)),
      this.terms,
      make(".row.choices", comment, this.reject, ...buttons.map(({ control }) => control), this.approve),
    );
    this.show(approval);
  }

  unfold(shown) {
    this.unfolded = !!shown;
    this.code.classList.toggle("folded", !shown);
    this.fold.textContent = shown ? "Hide the code" : "Show the code";
  }

  control({ key, label, button: isButton, standing }) {
    if (isButton) return button(label, () => this.decide(true, key));
    const box = Object.assign(make("input"), { type: "checkbox" });
    box.onchange = () => {
      for (const other of this.choices) if (standing && other.standing && other.key !== key) other.control.checked = false;
      this.showChoices();
    };
    return box;
  }

  show({ actions, comment, altered, explained, choices, finding, previewed }) {
    actions.forEach((action, at) => this.steps[at].show(action));
    this.showComment(comment);
    choices.forEach(({ open }, at) => (this.choices[at].open = open));
    this.altered.hidden = !altered;
    const state = JSON.stringify([actions.map(({ runs, command }) => runs && (command?.text ?? true)), explained]);
    if (state === this.reviewed) return;
    const pause = this.reviewed ? 300 : 0;
    this.reviewed = state;
    this.endReview();
    this.showFinding(finding);
    if (previewed) fill(this.findings, make("p.faint", "Trying it on a copy…"));
    if (explained) this.pause = setTimeout(() => this.review(), pause);
  }

  showFinding({ title, subtitle, tone, alerts, counts, doubt, changes, undo, terms, needs_code }) {
    const banner = (text, kind) => text && make(`p.caution.${kind}`, text);
    this.element.dataset.tone = tone;
    if (needs_code) this.unfold(true);
    fill(this.head, make("h2", icon("shield"), title), make("p.faint", subtitle), ...alerts.map((alert) => banner(...alert)));
    fill(
      this.findings,
      counts && make("p", counts),
      banner(doubt, "warning"),
      changes.length && diff(changes.join("\n")),
      undo && banner(undo.text, undo.tone),
    );
    for (const choice of this.choices) choice.terms = terms[choice.key];
    this.showChoices();
  }

  showChoices() {
    for (const { control, open, button } of this.choices) {
      control.disabled = !open || (button && this.approve.disabled);
      control.checked &&= open;
    }
    const told = this.choices.filter(({ control, open, button }) => open && (button || control.checked));
    fill(this.terms, ...told.map(({ terms }) => make("p.faint", terms)));
  }

  async review() {
    const { signal } = (this.reviewing = new AbortController());
    for await (const found of lines("review", { ...post({ approval: this.id }), signal })) {
      if (found.notice) fill(this.findings, make("p.caution", found.notice));
      if (!found.title) continue;
      if (found.remade) this.hold(); // a click that was meant for the old preview must not land
      this.showFinding(found);
    }
  }

  hold() {
    if (this.approve.disabled) return;
    this.approve.disabled = true;
    setTimeout(() => ((this.approve.disabled = false), this.showChoices()), CALM);
  }

  endReview() {
    clearTimeout(this.pause);
    this.reviewing?.abort();
  }

  decide(approved, ...keys) {
    const choices = [...keys, ...this.choices.filter(({ control }) => control.checked).map(({ key }) => key)];
    $("box").focus();
    return call("decide", { approval: this.id, approved, choices });
  }
}

class Step {
  constructor({ title, detail, diff: change, command }, skippable, send, unfold) {
    const heading = make(".row", make("h3", title || "Run a command"));
    this.element = make(".step", heading);
    if (command) {
      this.shown = make("pre.command");
      this.facts = make("ul");
      const editor = named(make("textarea.command"), "Command", { hidden: true, spellcheck: false });
      this.showText = shared(editor, (text) => send({ text }));
      let before;
      const editing = (on) => {
        [editor.hidden, this.shown.hidden, start.hidden] = [!on, on, on];
        (on ? editor : start).focus();
      };
      const start = button("Edit", () => ((before = editor.value), unfold(), editing(true)), ".quiet");
      editor.onkeydown = (event) => {
        if (event.key !== "Escape") return;
        event.stopPropagation(); // it gives up the edit, not the plan
        if (event.isComposing) return;
        stirred = performance.now();
        editor.value = before;
        editing(false);
        return editor.oninput();
      };
      heading.append(start);
      this.element.append(this.shown, editor, this.facts);
    } else if (change || detail) {
      this.element.append(change ? diff(change) : make("pre", detail));
    }
    this.skip = button("Skip", () => send({ skipped: !this.element.classList.contains("skipped") }), ".quiet");
    if (skippable) heading.append(this.skip);
  }

  show({ command, skipped }) {
    this.element.classList.toggle("skipped", skipped);
    this.skip.textContent = skipped ? "Keep" : "Skip";
    if (!command) return;
    this.showText(command.text);
    this.shown.textContent = command.shown;
    fill(this.facts, ...command.facts.map((fact) => make(fact.startsWith("DANGER") ? "li.danger" : "li", fact)));
  }
}

export function showQuestion(question) {
  if (!question) return fill($("question"));
  const answer = (text) => call("answer", { question: question.id, text });
  const field = named(make("input"), "Your answer", { placeholder: "Your answer" });
  if (question.secret) Object.assign(field, { type: "password", placeholder: "Password", autocomplete: "off" });
  const form = make("form.row.choices", field, make("button.primary", "Answer"));
  form.onsubmit = (event) => (event.preventDefault(), answer(field.value));
  const choices = question.choices.map((choice) => button(choice, () => answer(choice)));
  fill($("question"), make("section.asking", make("h2", icon("circle-help"), question.text), choices.length && make(".row.options", ...choices), form));
  $("question").scrollIntoView();
}
