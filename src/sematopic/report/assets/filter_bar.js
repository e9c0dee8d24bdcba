// The filter panel, the list of active filters, and the page's headline.

const MAX_LISTED_VALUES = 60;

function renderHeadline() {
  const { filters, rows, countedRows, sizes, total } = getScope();
  const topicCount = sizes.topic.filter((size) => size > 0).length;
  const outlierCount = countDocuments(rows) - total;
  const range = findDayRange(countedRows);
  const hasDateFilter = address.has("from") || address.has("to");
  const undatedCount =
    rowDays && hasDateFilter && countDocuments(allRows.filter((row) => Number.isNaN(rowDays[row])));
  setChildren(
    "h1",
    `${formatCount(topicCount, "topic")} in `,
    createSelectionLink({ documents: "counted" }, formatCount(total, "document")),
  );
  setChildren(
    "#scope-summary",
    range && createElement("span", { id: "date-range" }, formatDayRange(...range)),
    outlierCount >= 0.5 &&
      createSelectionLink(
        { documents: "outliers" },
        `Not counted: ${formatCount(outlierCount, "document")} outside every topic`,
      ),
    undatedCount &&
      createElement(
        "span",
        {},
        `The date filter excludes ${formatCount(undatedCount, "document")} without a date`,
      ),
    filters.map(({ error }) => error && createElement("b.warning", {}, error)),
    !report.hasTexts && createElement("span", {}, "This report holds no document's text"),
  );
  const { totalCount } = rowData;
  const heldShare = formatShare(texts.length, totalCount);
  setChildren(
    "#coverage",
    report.hasTexts &&
      texts.length < totalCount &&
      `This file holds the text of ${formatInteger(texts.length)} of ${formatCount(totalCount, "document")} (${heldShare}), sampled from every subtopic. “sematopic explore” opens them all. `,
    rowData.weights &&
      `Counts by date, column and filter are estimates from ${formatCount(rowCount, "document")}.`,
  );
}

function renderActiveFilters() {
  const { filters } = getScope();
  const createChip = ({ key, text }) =>
    createElement(
      "a.chip",
      { href: buildHref({ [key]: null }), "aria-label": `Remove filter ${text}` },
      createElement("bdi", {}, text),
      " ×",
    );
  const clearHref = buildHref(Object.fromEntries(filters.map(({ key }) => [key, null])));
  setChildren(
    "#active-filters",
    filters.map(createChip),
    filters.length > 1 && createElement("a.clear", { href: clearHref }, "Clear all"),
  );
}

function createParameterField(label, parameter, type) {
  const input = createElement("input", {
    type,
    step: type === "number" && "any",
    "data-parameter": parameter,
  });
  return createElement("label", {}, `${label} `, input);
}

/** Create the controls for the column that is chosen in the filter panel. */
function createFilterControls() {
  const column = columns[queryOne("#filter-column").value];
  const isRange = column?.kind === "number" || column?.kind === "date";
  setChildren(
    "#filter-controls",
    column?.kind === "text" && createParameterField("Contains", `has.${column.name}`, "search"),
    isRange && createParameterField("At least", `min.${column.name}`, column.kind),
    isRange && createParameterField("At most", `max.${column.name}`, column.kind),
    column?.kind === "category" &&
      column.values.length > MAX_LISTED_VALUES / 4 &&
      createElement("input", {
        id: "value-search",
        type: "search",
        placeholder: "Find a value",
        "aria-label": "Find a value",
        oninput: renderFilterValues,
      }),
  );
  syncControls();
  renderFilterValues();
}

/** List the chosen column's values as checkboxes, with their counts under the other filters. */
function renderFilterValues() {
  const column = columns[queryOne("#filter-column").value];
  if (queryOne("#filter-panel").hidden || !["category", "ordinal"].includes(column?.kind))
    return setChildren("#filter-values");
  const key = `is.${column.name}`;
  const checkedValues = address.getAll(key);
  const otherFilters = getScope().filters.filter((filter) => filter.key !== key);
  const rows = otherFilters.reduce((kept, { test }) => kept.filter(test), allRows);
  const counts = countByIndex(rows, column.values.length, (row) =>
    rowGroups.topic[row] < 0 ? -1 : column.codes[row],
  );
  const query = foldText(queryOne("#value-search")?.value ?? "");
  const codes = [...column.values.keys()].filter(
    (code) =>
      (counts[code] || checkedValues.includes(column.values[code])) &&
      foldText(column.values[code]).includes(query),
  );
  if (column.kind === "category") codes.sort((a, b) => counts[b] - counts[a]);
  const createCheckbox = (code) => {
    const value = column.values[code];
    const onchange = ({ target }) => {
      const others = checkedValues.filter((other) => other !== value);
      navigate(buildHref({ [key]: target.checked ? [...others, value] : others }));
      queryOne(`#filter-values [data-code="${code}"]`)?.focus();
    };
    const input = createElement("input", {
      type: "checkbox",
      checked: checkedValues.includes(value),
      "data-code": code,
      onchange,
    });
    return createElement(
      "label",
      {},
      input,
      createElement("bdi", {}, formatValue(value)),
      createElement("small", {}, formatInteger(counts[code])),
    );
  };
  const omittedCount = codes.length - MAX_LISTED_VALUES;
  setChildren(
    "#filter-values",
    codes.slice(0, MAX_LISTED_VALUES).map(createCheckbox),
    omittedCount > 0 && createNote(`${formatCount(omittedCount, "more value")}: type to find them.`),
  );
}

function initializeFilterPanel() {
  const [button, panel, picker] = ["#toggle-filters", "#filter-panel", "#filter-column"].map((id) =>
    queryOne(id),
  );
  button.hidden = !rowDays && !columns.length;
  picker.closest("label").hidden = !columns.length;
  picker.append(...columns.map((column, index) => createElement("option", { value: index }, column.name)));
  picker.value = findDefaultSegmentColumn() ? columns.indexOf(findDefaultSegmentColumn()) : 0;
  picker.addEventListener("change", createFilterControls);
  button.addEventListener("click", () => {
    panel.hidden = !panel.hidden;
    button.setAttribute("aria-expanded", !panel.hidden);
    createFilterControls();
    if (!panel.hidden) panel.scrollIntoView({ block: "nearest" });
  });
}
