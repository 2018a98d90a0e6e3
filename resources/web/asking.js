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
    const { id, note, actions, offers, finish, heading, answers } = approval;
    const [yes, no] = answers;
    this.id = id;
    const change = (at) => (values) => edit("edit_command", { approval: id, at, ...values });
    this.steps = actions.map((action, at) => new Step(action, actions.length > 1, change(at)));
    this.findings = make(".findings");
    const comment = named(make("input"), "Comment", { placeholder: "Add a comment for the agent" });
    this.showComment = shared(comment, (text) => edit("comment", { approval: id, text }));
    this.always = named(make("select", new Option("Just this once", "")), "Allow", { hidden: !offers.length });
    offers.forEach((offer, at) => this.always.add(new Option(offer[0].toUpperCase() + offer.slice(1), at)));
    this.reject = Object.assign(button(no, () => this.decide(false)), { title: "Esc" });
    this.approve = Object.assign(button(yes, () => this.decide(true), ".primary"), { title: "Ctrl+Enter" });
    this.finish = Object.assign(button(finish.label, () => this.decide(true, true)), { hidden: !finish.terms });
    this.hold();
    this.altered = make("p.faint", "You have changed this plan, so approved steps leave it to you.");
    this.element = make(
      "section.asking",
      make("h2", icon("shield"), heading),
      note && make("p.caution", note),
      ...this.steps.map((step) => step.element),
      this.findings,
      this.altered,
      finish.terms && make("p.faint", finish.terms),
      make(".row.choices", comment, this.always, this.reject, this.finish, this.approve),
    );
    this.show(approval);
  }

  show({ actions, comment, altered, explained }) {
    actions.forEach((action, at) => this.steps[at].show(action));
    this.showComment(comment);
    this.always.disabled = altered;
    this.finish.disabled = altered || this.approve.disabled;
    this.altered.hidden = !altered;
    const plan = actions.filter((action) => action.command && action.runs).map((action) => action.command.text);
    const state = JSON.stringify([plan, explained]);
    if (state === this.reviewed) return;
    const pause = this.reviewed ? 300 : 0;
    this.reviewed = state;
    this.endReview();
    fill(this.findings, plan.length && make("p.faint", "Trying it on a copy…"));
    if (explained) this.pause = setTimeout(() => this.review(), pause);
  }

  async review() {
    const { signal } = (this.reviewing = new AbortController());
    let previewed = false;
    for await (const { preview, undo, notice } of lines("review", { ...post({ approval: this.id }), signal })) {
      if (notice) fill(this.findings, make("p.caution", notice));
      if (!preview) continue;
      if (previewed) this.hold(); // a click that was meant for the old preview must not land
      previewed = true;
      const [summary, ...changes] = preview;
      const note = undo.text && make(undo.certain ? "p.caution.certain" : "p.caution", undo.text);
      fill(this.findings, summary && make("p", summary), changes.length && diff(changes.join("\n")), note);
    }
  }

  hold() {
    if (this.approve.disabled) return;
    this.approve.disabled = this.finish.disabled = true;
    setTimeout(() => {
      this.approve.disabled = false;
      this.finish.disabled = this.always.disabled;
    }, CALM);
  }

  endReview() {
    clearTimeout(this.pause);
    this.reviewing?.abort();
  }

  decide(approved, finish = false) {
    const always = this.always.value ? Number(this.always.value) : null;
    $("box").focus();
    return call("decide", { approval: this.id, approved, always, finish });
  }
}

class Step {
  constructor({ title, detail, diff: change, caution, command }, skippable, send) {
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
      const start = button("Edit", () => ((before = editor.value), editing(true)), ".quiet");
      editor.onkeydown = (event) => {
        if (event.key !== "Escape") return;
        event.stopPropagation(); // it gives up the edit, not the plan
        if (event.isComposing) return;
        stirred = performance.now();
        editor.value = before;
        editing(false);
        return editor.oninput();
      };
      this.skip = button("Skip", () => send({ skipped: !this.element.classList.contains("skipped") }), ".quiet");
      heading.append(start, skippable ? this.skip : "");
      this.element.append(this.shown, editor, this.facts);
    } else if (change || detail) {
      this.element.append(change ? diff(change) : make("pre", detail));
    }
    if (caution) this.element.append(make("p.caution", caution));
  }

  show({ command, skipped }) {
    if (!command) return;
    this.element.classList.toggle("skipped", skipped);
    this.skip.textContent = skipped ? "Keep" : "Skip";
    this.showText(command.text);
    this.shown.textContent = command.shown;
    fill(this.facts, ...command.facts.map((fact) => make(fact.startsWith("DANGER") ? "li.danger" : "li", fact)));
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
