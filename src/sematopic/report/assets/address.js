// The page's state, which is a query string in the address's fragment: #view=time&is.site=Leeds&topic=3

// These parameters choose documents. The reader is open while the address has one of them.
const SELECTION_KEYS = [
  ...LEVELS,
  "alert",
  "period",
  "segment",
  "sentiment",
  "lasso",
  "document",
  "documents",
];
const READER_KEYS = [...SELECTION_KEYS, "find", "order", "page"];
const FILTER_KEY_PATTERN = /^(from$|to$|(is|has|min|max)\.)/;

let address = new URLSearchParams();

function readAddress() {
  address = new URLSearchParams(location.hash.slice(1).replace(/^topic-(\d+)$/, "topic=$1"));
}

const hasSelection = (parameters) => SELECTION_KEYS.some((key) => parameters.has(key));

/** Serialize the parameters of the address whose key passes `predicate`. */
function serializeAddress(predicate) {
  return String(new URLSearchParams([...address].filter(([key]) => predicate(key))));
}

/** Return the current address with `changes` applied. Null removes a key; an array repeats it. */
function buildHref(changes) {
  const parameters = new URLSearchParams(address);
  for (const [key, value] of Object.entries(changes)) {
    parameters.delete(key);
    for (const item of [value ?? []].flat()) parameters.append(key, item);
  }
  return `#${parameters}`;
}

const NO_SELECTION = Object.fromEntries(READER_KEYS.map((key) => [key, null]));

/** Return the address that opens the reader on `selection` alone, under the current filters. */
const buildSelectionHref = (selection) => buildHref({ ...NO_SELECTION, ...selection });

function createSelectionLink(selection, ...children) {
  return createElement("a", { href: buildSelectionHref(selection) }, children);
}

/**
 * Go to `href` and render. Each history entry records `readerDepth`, the number of entries since the one
 * from which the reader was opened; it is undefined if the page was loaded with the reader open.
 */
function navigate(href, { replace = false } = {}) {
  const previousDepth = hasSelection(address) ? history.state?.readerDepth : 0;
  const isReaderOpen = hasSelection(new URLSearchParams(href.slice(1)));
  const readerDepth = isReaderOpen && previousDepth !== undefined ? previousDepth + !replace : undefined;
  history[replace ? "replaceState" : "pushState"]({ readerDepth }, "", href);
  renderPage();
}

/** Return to the entry from which the reader was opened, so that closing it adds nothing to the history. */
function closeReader() {
  if (!hasSelection(address)) return;
  if (history.state?.readerDepth) history.go(-history.state.readerDepth);
  else navigate(buildHref(NO_SELECTION), { replace: true });
}
