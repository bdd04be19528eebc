// The options' form. The console describes it, from the same models as the command line's flags.

import { byId, html } from "../dom.js";
import { ask, autosave } from "./study.js";

const controls = new Map();
const controlOfLabel = new Map();
const changes = new Map();

const saver = autosave(async () => {
  const options = Object.fromEntries(changes);
  await ask("PATCH", "/options", { options });
  for (const name in options) if (changes.get(name) === options[name]) changes.delete(name);
});

const valueOf = (control) => (control.type === "checkbox" ? (control.checked ? "true" : "") : control.value);

export function buildForm(fields) {
  for (const [title, own] of Map.groupBy(fields, (field) => field.section)) {
    const summary = html("summary", {}, title, html("span", { className: "note" }));
    const section = html("details", {}, summary, html("div", { className: "fields" }, ...own.map(build)));
    byId("option-sections").append(section);
  }
  byId("option-sections").firstElementChild.open = true;
}

function build({ name, label, help, kind, choices, default: usual }) {
  const typed = { placeholder: usual, maxLength: 2000, spellcheck: false, autocapitalize: "off" };
  const others = choices.filter((choice) => choice !== usual).map((choice) => new Option(choice));
  const control = {
    text: () => html("input", typed),
    lines: () => html("textarea", typed),
    switch: () => html("input", { type: "checkbox" }),
    choice: () => html("select", {}, new Option(usual || "automatic", ""), ...others),
  }[kind]();
  control.id = `option-${name}`;
  control.setAttribute("aria-describedby", `help-${name}`);
  control.oninput = () => {
    changes.set(name, valueOf(control));
    saver.edited();
  };
  controls.set(name, control);
  controlOfLabel.set(label, control);
  const note = html("p", { className: "note", id: `help-${name}` }, help);
  const field = kind === "switch" ? html("span", { className: "switch" }, control) : control;
  return html("div", {}, html("label", { htmlFor: control.id }, label), field, note);
}

export function showOptions(typed) {
  for (const [name, control] of controls) {
    const value = typed[name] ?? "";
    if (saver.unsaved || control === document.activeElement || valueOf(control) === value) continue;
    Object.assign(control, control.type === "checkbox" ? { checked: Boolean(value) } : { value });
  }
  for (const section of byId("option-sections").children) {
    const set = [...controlOfLabel].filter(([, control]) => section.contains(control) && valueOf(control));
    section.querySelector("summary .note").textContent = set.map(([label]) => label).join(", ");
  }
}

/** A message's parts, in which each option that it names leads to its field. */
export function withLinks(message) {
  return message.split(/(“[^”]*”)/).map((part) => {
    const control = controlOfLabel.get(part.slice(1, -1));
    if (!control) return part;
    const onclick = (event) => {
      event.preventDefault();
      control.closest("details").open = true;
      control.focus();
    };
    return html("a", { href: `#${control.id}`, onclick }, part);
  });
}
