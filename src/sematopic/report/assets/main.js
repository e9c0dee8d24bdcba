// Rendering from the address, and the page's event listeners.

const VIEW_RENDERERS = {
  overview: renderOverview,
  topics: renderTopicTree,
  time: rowDays && renderTimeView,
  segments: segmentColumns.length && renderSegmentsView,
  map: report.topics.length && renderMapView,
  model: renderModelView,
};

// What the page and the reader last showed, so that opening the reader does not rebuild the page behind it.
const rendered = { page: null, view: null, reader: null };

/** Set every control that has a `data-parameter` from the address. */
function syncControls() {
  for (const control of queryAll("[data-parameter]")) {
    const value = address.get(control.dataset.parameter);
    if (control.type === "checkbox") control.checked = value !== null;
    else if (control.options) {
      const options = [...control.options];
      const selected =
        options.find((option) => option.value === value) ?? options.find((option) => option.defaultSelected);
      control.selectedIndex = selected?.index ?? 0;
    } else if (control.value !== (value ?? "")) control.value = value ?? "";
  }
}

function renderView() {
  const requestedView = Object.keys(VIEW_RENDERERS).find(
    (name) => name === address.get("view") && VIEW_RENDERERS[name],
  );
  const view = address.get("q")?.trim() ? "search" : (requestedView ?? "overview");
  for (const section of queryAll("main > .view")) section.hidden = section.id !== `${view}-view`;
  for (const tab of queryAll("[data-view]")) {
    tab.hidden = !VIEW_RENDERERS[tab.dataset.view];
    tab.href = buildHref({ ...NO_SELECTION, view: tab.dataset.view, q: null });
    tab.ariaCurrent = tab.dataset.view === view ? "page" : null;
  }
  renderHeadline();
  renderActiveFilters();
  renderFilterValues();
  (VIEW_RENDERERS[view] ?? renderSearchResults)();
  if (rendered.view !== view) scrollTo(0, 0);
  rendered.view = view;
}

/** Render what differs from the last call. `force` renders everything, after an edit. */
function renderPage({ force = false } = {}) {
  readAddress();
  syncControls();
  const pageState = serializeAddress((key) => !READER_KEYS.includes(key));
  if (force || pageState !== rendered.page) {
    // The page's links must not carry the reader's parameters.
    const fullAddress = address;
    address = new URLSearchParams(pageState);
    renderView();
    address = fullAddress;
  }
  const readerState = String(address);
  if (force || readerState !== rendered.reader) renderReader(!force);
  renderPendingEdits();
  Object.assign(rendered, { page: pageState, reader: readerState });
}

function handleControlInput({ target }) {
  const parameter = target.dataset.parameter;
  if (!parameter) return;
  const value = target.type === "checkbox" ? target.checked && "1" : target.value;
  // A date or number that is being typed has no value yet, and synchronizing would clear it.
  if (target.validity.badInput) return;
  // Typing adds one history entry, not one per character.
  const isTyped = target.tagName === "INPUT" && target.type !== "checkbox";
  navigate(buildHref({ [parameter]: value || null, page: null }), {
    replace: isTyped && address.has(parameter),
  });
}

function handleLinkClick(event) {
  const href = event.target.closest("a[href^='#']")?.getAttribute("href");
  if (!href || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  navigate(href);
}

function redrawGraphics() {
  refreshFigures();
  drawMap();
}

function initializeControls() {
  const searchBox = queryOne("#search");
  const defaultColumn = findDefaultSegmentColumn();
  setChildren(
    '[data-parameter="column"]',
    segmentColumns.map((column) =>
      createElement("option", { value: column.name, selected: column === defaultColumn }, column.name),
    ),
  );
  addEventListener("input", handleControlInput);
  addEventListener("click", handleLinkClick);
  addEventListener("popstate", () => renderPage());
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target.matches("input, select") || queryOne("dialog[open]")) return;
    event.preventDefault();
    searchBox.focus();
  });
  searchBox.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    queryOne("#search-view:not([hidden]) a")?.click();
  });
  queryOne("#expand-all").addEventListener("click", toggleAllSubtopics);
  queryOne("#toggle-theme").addEventListener("click", () => {
    document.documentElement.style.colorScheme = getColorScheme() === "dark" ? "light" : "dark";
    redrawGraphics();
  });
  prefersDark.addEventListener("change", redrawGraphics);
  let resizeTimeout;
  addEventListener("resize", () => {
    clearTimeout(resizeTimeout);
    resizeTimeout = setTimeout(redrawGraphics, 150);
  });
}

function initializeDialogs() {
  const editsDialog = queryOne("#edits");
  reader.addEventListener("close", () => reader.open || closeReader());
  for (const dialog of [reader, editsDialog]) {
    queryOne(".close", dialog).addEventListener("click", () => dialog.close());
    dialog.addEventListener(
      "pointerdown",
      ({ target, offsetX }) => target === dialog && offsetX < 0 && dialog.close(),
    );
  }
  for (const button of queryAll(".open-edits"))
    button.addEventListener("click", () => editsDialog.showModal());
  queryOne("#download-edits").addEventListener("click", downloadEdits);
  addEventListener("beforeunload", (event) => hasUnsavedEdits && event.preventDefault());
}

initializeControls();
initializeDialogs();
initializeFilterPanel();
initializeMap();
renderPage();
document.body.dataset.ready = "true";
// Prepare the search index after the first paint, so that the first keystroke does not wait for it.
setTimeout(getFoldedTexts, 50);
