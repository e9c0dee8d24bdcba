// DOM construction and number formatting.
// The scripts of this directory are concatenated into one module, in the order of html.py's SCRIPT_NAMES.
// They never parse markup, so text from the corpus can only become text nodes and attribute values.

const queryOne = (selector, parent = document) => parent.querySelector(selector);
const queryAll = (selector, parent = document) => [...parent.querySelectorAll(selector)];

/** Flatten nested children, dropping the falsy values that `condition && child` gives. */
const flattenChildren = (children) => children.flat(Infinity).filter(Boolean);

/**
 * Create an element from "tag.class1.class2". An attribute named "on..." adds an event listener, and one
 * whose value is false, null or undefined is omitted.
 */
function createElement(selector, attributes = {}, ...children) {
  const [tag, ...classNames] = selector.split(".");
  const element = document.createElement(tag);
  if (classNames.length) element.className = classNames.join(" ");
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...flattenChildren(children));
  return element;
}

function setChildren(selector, ...children) {
  queryOne(selector).replaceChildren(...flattenChildren(children));
}

const createTag = (text, className = "plain", title = null) =>
  createElement(`span.tag.${className}`, { title }, text);
const createNote = (...children) => createElement("p.note", {}, children);
const createButton = (text, onclick, attributes = {}) =>
  createElement("button.action", { type: "button", onclick, ...attributes }, text);

const integerFormat = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const formatInteger = (number) => integerFormat.format(number);
const formatCount = (count, noun) => `${formatInteger(count)} ${noun}${Math.round(count) === 1 ? "" : "s"}`;

/** Format `count / total` as a percentage, rounding once. */
function formatShare(count, total = 1) {
  const percent = total ? (100 * count) / total : 0;
  if (percent > 0 && percent < 0.1) return "<0.1%";
  if (percent >= 99.5 && count < total) return ">99%";
  return `${percent.toFixed(percent > 0 && percent < 9.95 ? 1 : 0)}%`;
}

const computeSum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const computeMax = (numbers) => numbers.reduce((largest, number) => Math.max(largest, number), 0);
const clamp = (number, lower, upper) => Math.min(Math.max(number, lower), upper);

/** Return a function that recomputes `compute(key)` only when `key` differs from that of the last call. */
function memoizeLast(compute) {
  let last = null;
  return (key) => (last = last?.key === key ? last : { key, value: compute(key) }).value;
}

function downloadFile(name, mediaType, parts) {
  const href = URL.createObjectURL(new Blob(parts, { type: mediaType }));
  createElement("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
