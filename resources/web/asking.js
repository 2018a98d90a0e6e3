// Approvals and questions. Both are state on the server, so a reconnect shows them again.

import { call, edit } from "./api.js";
import { changeList } from "./changes.js";
import { $, button, caution, diff, facts, fill, icon, make, memory, named, picture, set } from "./dom.js";

const CALM = 500; // ms without typing before a key or a click can answer
const ECHO = 1200; // ms within which the server's updates have caught up with what was sent
const SLOW = 2000; // ms of waiting for a preview, after which there is only the code to judge by
let stirred = 0;
let open = null; // the approval
let skip = null; // the button that leaves the question unanswered
let showsCode = false;

addEventListener("input", () => (stirred = performance.now()));
addEventListener("keydown", (event) => {
  if (event.repeat || event.isComposing || performance.now() - stirred < CALM) return;
  if (document.querySelector("dialog") || $("asking").inert) return;
  if (event.key === "Escape") (open?.reject ?? skip)?.click();
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) open?.approve.click();
});

// How each part of an update is shown, in this order.
export const ASKING = {
  shows_code: (shown) => (showsCode = shown),
  approval(approval) {
    if (approval && approval.id === open?.id) return open.show(approval);
    open = approval && new Approval(approval);
    stirred = performance.now();
    fill($("approval"), open?.element);
  },
  finding: (finding) => finding && open.showFinding(finding),
  comment: (comment) => comment && open.showComment(comment[1]),
  screen: (src) => open && fill(open.screen, picture(src, "The page in the browser")),
  question: showQuestion,
};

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

const heading = (glyph, title, subtitle) => make(".heading", make(".tile", icon(glyph)), make("", make("h2", title), make("p.faint", subtitle)));

function details({ title, facts: known, texts, diff: lines, picture: src, changes }) {
  const part = ([name, text, prose]) => make("", name && make("h3", name), make(prose ? "p.sentences" : "pre", text));
  return make(".details", title && make("pre", title), picture(src, "Picture"), facts(known), ...texts.map(part), diff(lines), changes && changeList(changes));
}

class Approval {
  constructor(approval) {
    const { id, note, steps, no, hint, fold } = approval;
    set(this, { id, folds: fold, differs: memory(), choices: new Map() });
    const change = (at) => (values) => edit("edit_command", { approval: id, at, ...values });
    this.steps = steps.map((step, at) => new Step(step, (at + 1) * (steps.length > 1), change(at), () => this.unfold(true)));
    this.ownDiff = approval.details?.diff.length;
    this.head = make(".outcome");
    this.remarks = make(".findings");
    this.changes = make(".findings");
    this.screen = make(".details");
    this.undo = make(".outcome");
    this.boxes = make(".outcome");
    this.terms = make(".outcome");
    this.code = make(".steps", ...this.steps.map((step) => step.element));
    this.fold = button("", () => ((this.chosen = true), this.unfold(!this.unfolded), call("fold", { shown: this.unfolded })), ".quiet");
    this.unfold(showsCode);
    const comment = named(make("input"), "Comment", { placeholder: hint });
    this.showComment = shared(comment, (text) => edit("comment", { approval: id, text }));
    comment.onkeydown = ({ key, ctrlKey, metaKey, isComposing }) => {
      if (key === "Enter" && !(ctrlKey || metaKey || isComposing) && comment.value.trim()) this.decide(false);
    };
    this.reject = set(button(no, () => this.decide(false)), { title: "Esc" });
    this.approve = set(button("", () => this.decide(true), ".primary"), { title: "Ctrl+Enter" });
    this.element = make(
      "section.asking",
      this.head,
      caution(note, "info"),
      this.remarks,
      this.changes,
      approval.details && details(approval.details),
      this.screen,
      steps.length && make(".row", make("p.faint.gap", approval.heading), this.fold),
      steps.length && this.code,
      this.undo,
      this.boxes,
      this.terms,
      make(".row.choices", comment, this.reject, this.approve),
    );
    this.hold();
    this.show(approval);
  }

  unfold(shown) {
    this.unfolded = shown;
    this.code.classList.toggle("folded", !shown);
    fill(this.fold, icon(shown ? "chevron-up" : "chevron-down"), this.folds[Number(shown)]);
  }

  show({ steps, yes, can_run }) {
    steps.forEach((step, at) => this.steps[at].show(step));
    this.approve.textContent = yes;
    this.canRun = can_run;
    this.showChoices();
  }

  showFinding({ icon, title, subtitle, tone, alerts, counts, doubt, changes, waiting, remade, undo, choices, needs_code }) {
    const isFirst = !this.head.firstChild;
    this.element.dataset.tone = tone;
    clearTimeout(this.slow);
    if (needs_code && !this.chosen) this.unfold(true);
    if (waiting) this.slow = setTimeout(() => this.chosen || this.unfold(true), SLOW);
    fill(this.head, heading(icon, title, subtitle), ...alerts.map((alert) => caution(...alert)));
    fill(this.remarks, caution(remade, "info"), counts && make("p", counts), caution(doubt), waiting && make("p.faint", waiting));
    if (this.differs("changes", changes)) {
      if (remade) this.hold(); // a click that was meant for the old preview must not land
      const rows = this.ownDiff ? changes.rows.map((row) => ({ ...row, diff: null })) : changes.rows;
      fill(this.changes, changeList({ ...changes, rows }, { opened: true }));
    }
    fill(this.undo, undo && caution(undo.text, undo.tone));
    for (const known of this.choices.values()) known.open = false;
    for (const choice of choices) this.choices.set(choice.key, { ...choice, control: this.choices.get(choice.key)?.control ?? this.control(choice) });
    this.showChoices();
    // It is read from its head down to its buttons, so that they cover nothing of it.
    if (isFirst || this.element.getBoundingClientRect().top >= $("scroller").getBoundingClientRect().top) {
      this.element.scrollIntoView();
    }
  }

  control({ key, label, button: isButton, standing }) {
    if (isButton) return this.approve.parentNode.insertBefore(button(label, () => this.decide(true, key)), this.approve);
    const box = set(make("input"), { type: "checkbox" });
    box.onchange = () => {
      for (const other of this.choices.values()) if (standing && other.standing && other.key !== key) other.control.checked = false;
      this.showChoices();
    };
    this.boxes.append(make("label.row", box, label));
    return box;
  }

  showChoices() {
    const choices = [...this.choices.values()];
    this.approve.disabled = this.held || !this.canRun;
    for (const { control, open, button } of choices) {
      control.disabled = !open || (button && this.approve.disabled);
      control.checked &&= open;
    }
    const taken = choices.filter(({ control, open, button }) => open && (button || control.checked));
    const told = taken.filter(({ key }) => taken.every(({ replaces }) => replaces !== key));
    fill(this.terms, ...told.map(({ terms }) => make("p.faint", terms)));
  }

  hold() {
    clearTimeout(this.holding);
    this.held = true;
    this.holding = setTimeout(() => ((this.held = false), this.showChoices()), CALM);
  }

  decide(approved, ...keys) {
    const ticked = [...this.choices.values()].filter(({ control }) => control.checked);
    if (!matchMedia("(pointer: coarse)").matches) $("box").focus(); // which would raise a phone's keyboard
    return call("decide", { approval: this.id, approved, choices: [...keys, ...ticked.map(({ key }) => key)] });
  }
}

// One step of a plan. `number` is its place there, or 0 if it is alone.
class Step {
  constructor({ command }, number, send, unfold) {
    this.differs = memory();
    this.title = make("h3");
    this.state = make("span.badge");
    this.about = make(".details");
    const head = make(".row", number && make("span.number", `${number}`), this.title, this.state);
    this.element = make(".step", head);
    if (command) {
      this.shown = make("pre.command");
      const editor = named(make("textarea.command"), "Command", { hidden: true, spellcheck: false, autocapitalize: "off" });
      this.showText = shared(editor, (text) => send({ text }));
      let before;
      const editing = (on) => {
        [editor.hidden, this.shown.hidden, start.textContent] = [!on, on, on ? "Done" : "Edit"];
        (on ? editor : start).focus();
      };
      const start = button("Edit", () => ((before = editor.value), unfold(), editing(editor.hidden)), ".quiet");
      head.append(start);
      this.element.append(this.shown, editor);
      this.element.onkeydown = (event) => {
        if (event.key !== "Escape" || editor.hidden) return;
        event.stopPropagation(); // it gives up the edit, not the plan
        if (event.isComposing) return;
        stirred = performance.now();
        editor.value = before;
        editing(false);
        return editor.oninput();
      };
    }
    this.element.append(this.about);
    this.skip = button("", () => send({ skipped: !this.element.classList.contains("skipped") }), ".quiet");
    if (number) head.append(this.skip);
  }

  show({ title, state, command, skipped, details: told }) {
    this.element.classList.toggle("skipped", skipped);
    this.title.textContent = title;
    this.state.textContent = state;
    this.skip.textContent = skipped ? "Include" : "Skip";
    if (!command) return this.differs("details", told) && fill(this.about, details(told));
    this.showText(command.text);
    this.shown.textContent = command.shown;
    const fact = ([glyph, tone, word, detail]) => [make(`span.row.${tone}`, icon(glyph), word), detail];
    fill(this.about, command.summary && make("p", command.summary), facts(command.facts.map(fact)));
  }
}

function showQuestion(question) {
  skip = null;
  if (!question) return fill($("question"));
  const answer = (text) => call("answer", { question: question.id, text });
  const field = named(make("input"), "Your answer", { placeholder: question.hint, required: true });
  if (question.secret) set(field, { type: "password", autocomplete: "off" });
  skip = set(button(question.skip, () => answer(""), ".quiet"), { title: question.skip_tip });
  const form = make("form.row.choices", field, skip, make("button.primary", question.send));
  form.onsubmit = (event) => (event.preventDefault(), answer(field.value));
  const choices = question.choices.map((choice) => button(choice, () => answer(choice)));
  const head = heading(question.icon, question.title, question.subtitle);
  stirred = performance.now();
  fill($("question"), make("section.asking", head, make("p.sentences", question.text), choices.length && make(".row.options", ...choices), form));
  $("question").scrollIntoView();
}
