// Documents as cards with their matches marked, and as CSV.

// A longer text is collapsed to an excerpt of EXCERPT_LENGTH characters around its matches.
const MAX_EXPANDED_LENGTH = 1500;
const EXCERPT_LENGTH = 700;
const MAX_VISIBLE_CELLS = 10;
// The rule of results/writers.py: a spreadsheet would evaluate a cell that starts like this.
const FORMULA_PATTERN = /^(\s*[=+\-@＝＋－＠]|[\t\r])/;

const titleColumn = columns.find((column) => column.isTitle && column.kind === "text");
// A column with one value in every row is omitted from the cards.
const cardColumns = columns.filter(
  (column) =>
    column !== titleColumn && (column.cells || column.values.length > 2 || column.codes.includes(0)),
);
const selectReadableRows = (rows) => Array.from(rows.filter((row) => row < texts.length));

function sortRows(rows, order) {
  const dates = rowData.dates?.values;
  const getKey = {
    newest: (row) => -(dates?.[row] ?? -Number.MAX_SAFE_INTEGER),
    oldest: (row) => dates?.[row] ?? Number.MAX_SAFE_INTEGER,
    typical: (row) => -rowData.typicality[row],
    atypical: (row) => rowData.typicality[row],
  }[order];
  return rows.sort((a, b) => getKey(a) - getKey(b));
}

/** Return the nodes of text[start:end], with each of the sorted `spans` in a <mark>. */
function createMarkedText(text, spans, start = 0, end = text.length) {
  const nodes = [];
  let position = start;
  for (const [spanStart, spanEnd] of spans) {
    const [markStart, markEnd] = [Math.max(spanStart, position), Math.min(spanEnd, end)];
    if (markStart >= markEnd) continue;
    nodes.push(text.slice(position, markStart), createElement("mark", {}, text.slice(markStart, markEnd)));
    position = markEnd;
  }
  return [...nodes, text.slice(position, end)];
}

/** Return the [start, end) of the excerpt that holds the most spans, cut at spaces where there are any. */
function selectExcerpt(text, spans) {
  let [bestStart, bestCount, last] = [0, 0, 0];
  spans.forEach(([start], first) => {
    while (last < spans.length && spans[last][0] < start + EXCERPT_LENGTH - 150) last++;
    if (last - first > bestCount) [bestStart, bestCount] = [start, last - first];
  });
  const moveToSpace = (position) => position + text.slice(position, position + 30).indexOf(" ") + 1;
  const start = bestStart < 150 ? 0 : moveToSpace(bestStart - 100);
  return [start, Math.min(moveToSpace(start + EXCERPT_LENGTH), text.length)];
}

function createDocumentText(text, spans, isExpanded) {
  const paragraph = createElement("p.text", { dir: "auto" });
  const expandText = () => paragraph.replaceChildren(...flattenChildren(createMarkedText(text, spans)));
  if (isExpanded || text.length <= MAX_EXPANDED_LENGTH) {
    expandText();
    return paragraph;
  }
  const [start, end] = selectExcerpt(text, spans);
  const excerpt = [start > 0 && "… ", createMarkedText(text, spans, start, end), end < text.length && "… "];
  paragraph.append(
    ...flattenChildren(excerpt),
    createButton(`Show all ${formatCount(text.length, "character")}`, expandText),
  );
  return paragraph;
}

function createCellList(row) {
  const items = cardColumns
    .filter((column) => getCell(column, row))
    .map((column) =>
      createElement(
        "div",
        {},
        createElement("dt", {}, column.name),
        createElement("dd", { dir: "auto" }, getCell(column, row)),
      ),
    );
  const overflow = items.splice(MAX_VISIBLE_CELLS);
  const summary = createElement("summary", {}, formatCount(overflow.length, "more column"));
  return [
    items.length && createElement("dl.cells", {}, items),
    overflow.length && createElement("details", {}, summary, createElement("dl.cells", {}, overflow)),
  ];
}

/** `findSpans(row)` gives the spans of the row's text to mark. */
function createDocumentCard(row, findSpans, isExpanded = false) {
  const topic = report.topics[rowData.topic[row]];
  const subtopic = report.subtopics[rowGroups.subtopic[row]];
  const title = titleColumn ? getCell(titleColumn, row) : "";
  let [text, spans] = [texts[row], findSpans(row)];
  let titleNodes = title;
  // The reader of a corpus puts the title before the text. It is shown once, as the heading.
  if (title && text.startsWith(title)) {
    const offset = text.length - text.slice(title.length).replace(/^\.?\s*/, "").length;
    titleNodes = createMarkedText(text, spans, 0, title.length);
    spans = spans.map((span) => span.map((position) => position - offset)).filter(([, end]) => end > 0);
    text = text.slice(offset);
  }
  return createElement(
    "article.document",
    {},
    title && createElement("h4", { dir: "auto" }, titleNodes),
    createDocumentText(text, spans, isExpanded),
    createElement(
      "div.document-details",
      {},
      formatRowDate(row) && createElement("time", {}, formatRowDate(row)),
      // In a list of mentions, the document's main topic would mislabel the marked passage.
      !address.has("sentiment") && [
        rowGroups.topic[row] < 0 && createTag(topic ? "outlier, nearest to" : "no topic", "warning"),
        topic && createGroupLink(topic),
        subtopic && !isRedundant(subtopic) && createGroupLink(subtopic),
      ],
      createElement(
        "a.document-id",
        { href: buildSelectionHref({ document: documentIds[row] }) },
        documentIds[row],
      ),
      createMoveControl(row),
    ),
    createCellList(row),
  );
}

/** Return the spans of `mentions` in UTF-16 units. They are stored as offsets in code points. */
function convertMentionSpans(text, mentions) {
  const characters = [...text];
  const convertOffset = (offset) => characters.slice(0, offset).join("").length;
  return mentions
    .map(({ start, end }) => [convertOffset(start), convertOffset(end)])
    .sort((a, b) => a[0] - b[0]);
}

function downloadCsv(rows) {
  const fields = [
    ["id", (row) => documentIds[row]],
    ...(rowDays ? [["date", formatRowDate]] : []),
    ["text", (row) => texts[row]],
    ...["topic", "subtopic"].flatMap((level) => [
      [level, (row) => groupsByLevel[level][rowData[level][row]]?.id ?? -1],
      [`${level}_label`, (row) => groupsByLevel[level][rowData[level][row]]?.label ?? ""],
    ]),
    ["outlier", (row) => (rowData.outlier[row] ? "True" : "False")],
  ];
  const ownNames = fields.map(([name]) => name);
  for (const column of columns) {
    fields.push([
      ownNames.includes(column.name) ? `${column.name} (corpus)` : column.name,
      (row) => getCell(column, row),
    ]);
  }
  const formatField = (value) => {
    if (/^-?\d+(\.\d+)?$/.test(value)) return value;
    return `"${value.replace(FORMULA_PATTERN, "'$&").replaceAll('"', '""')}"`;
  };
  const formatLine = (values) => `${values.map(formatField).join(",")}\r\n`;
  const lines = rows.map((row) => formatLine(fields.map(([, getValue]) => getValue(row))));
  // Without the byte order mark, Excel reads UTF-8 as the local code page.
  downloadFile("documents.csv", "text/csv", [
    "\ufeff",
    formatLine(fields.map(([name]) => name)),
    lines.join(""),
  ]);
}
