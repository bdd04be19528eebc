// Small helpers for the document. Text enters it only as text, never as markup.

export const byId = (id) => document.getElementById(id);

/** Leaves equal text alone, so that a screen reader does not announce it again. */
export function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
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
  value.toLocaleString("en", Math.abs(value) < 100 ? { maximumSignificantDigits: 2 } : { maximumFractionDigits: 0 });

export const count = (amount, noun) => `${amount.toLocaleString("en")} ${noun}${amount === 1 ? "" : "s"}`;

/** The line under the picture. `tone` is "good", "bad" or "plain". */
export function say(text, tone = "plain") {
  byId("outcome").className = tone;
  write(byId("outcome"), text);
}
