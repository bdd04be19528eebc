// Small helpers for the document. Text enters it only as text, never as markup.

export const byId = (id) => document.getElementById(id);

export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

/** Leaves equal text alone, so that a screen reader does not announce it again. */
export function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

export function html(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  element.append(...children);
  return setAttributes(element, attributes);
}

/** Wraps a drawing function so that it runs only when its arguments have changed. */
export function onChange(draw) {
  let drawn;
  return (...values) => {
    const key = JSON.stringify(values);
    if (key !== drawn) draw(...values);
    drawn = key;
  };
}

export const number = (value) =>
  value.toLocaleString(
    "en",
    Math.abs(value) < 100 ? { maximumSignificantDigits: 2 } : { maximumFractionDigits: 0 },
  );

export const count = (amount, noun) => `${amount.toLocaleString("en")} ${noun}${amount === 1 ? "" : "s"}`;

export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** A double click is one press: by its second half the button may mean something else. */
export function onPress(button, action) {
  button.addEventListener("click", (event) => event.detail > 1 || action());
  return button;
}

/**
 * A button that asks first: in place, because a dialog would block Stop. "Keep" appears under the pointer,
 * and the button that confirms beside it.
 */
export function askingButton(label, subject, action) {
  const [ask, confirm] = ["", "danger"].map((className) => html("button", { type: "button", className }));
  function show(asking) {
    confirm.hidden = !asking;
    write(ask, asking ? "Keep" : label);
    ask.ariaLabel = `${ask.textContent} ${subject}`;
  }
  write(confirm, `Yes, ${label.toLowerCase()}`);
  show(false);
  onPress(ask, () => show(confirm.hidden));
  onPress(confirm, () => {
    ask.focus();
    show(false);
    action();
  });
  return html("span", { className: "asking" }, confirm, ask);
}

/** Hands `blob` to the browser as a download. */
export function save(blob, name) {
  const href = URL.createObjectURL(blob);
  html("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}
