// The data blocks of data_blocks.py. A "row" is an index into the arrays of `rowData`.

const SECONDS_PER_DAY = 86_400;
const LEVELS = ["cluster", "topic", "subtopic"];

function decompressText(base64) {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < binary.length; index++) bytes[index] = binary.charCodeAt(index);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

function readBlocks(name) {
  const readBlock = async ({ type, text }) =>
    JSON.parse(type === "application/gzip" ? await decompressText(text) : text);
  return Promise.all(queryAll(`script[data-block="${name}"]`).map(readBlock));
}

const [[report], [rowData], textBlocks] = await Promise.all(["topics", "rows", "texts"].map(readBlocks));

const rowCount = rowData.topic.length;
const allRows = Uint32Array.from(rowData.topic.keys());
// The file holds the id and text of the rows below texts.length.
const texts = textBlocks.flatMap((block) => block.texts);
const documentIds = textBlocks.flatMap((block) => block.ids);
// If the rows are a sample, each stands for this many documents.
const rowWeights = rowData.weights ?? new Uint8Array(rowCount).fill(1);
// Days since 1970, or NaN.
const rowDays =
  rowData.dates &&
  Float64Array.from(rowData.dates.values, (value) =>
    value === null ? NaN : Math.floor((value * rowData.dates.unit) / SECONDS_PER_DAY),
  );

// A "group" is a cluster, a topic or a subtopic.
const groupsByLevel = { cluster: report.clusters, topic: report.topics, subtopic: report.subtopics };
const groupsById = {};
LEVELS.forEach((level, depth) => {
  groupsById[level] = new Map(groupsByLevel[level].map((group) => [String(group.id), group]));
  groupsByLevel[level].forEach((group, index) => {
    const parent = depth ? findGroup(LEVELS[depth - 1], group.parent) : null;
    Object.assign(group, { level, index, parent, children: [], color: group.color ?? parent?.color });
    parent?.children.push(group);
  });
});

function findGroup(level, id) {
  return groupsById[level].get(String(id));
}

/** Whether `group` has the same documents as a group at the topic level, which then stands for it. */
function isRedundant(group) {
  if (group.level === "topic") return false;
  return (group.level === "cluster" ? group : group.parent).children.length === 1;
}

// For each level, the index of the group that each row counts towards; -1 for outliers and rows without a topic.
const countedTopics = Int32Array.from(rowData.topic, (topic, row) => (rowData.outlier[row] ? -1 : topic));
const rowGroups = {
  cluster: countedTopics.map((topic) => (topic < 0 ? -1 : report.topics[topic].parent.index)),
  topic: countedTopics,
  subtopic: countedTopics.map((topic, row) => (topic < 0 ? -1 : rowData.subtopic[row])),
};

const columns = rowData.columns;
columns
  .filter((column) => column.kind === "text")
  .forEach((column, index) => (column.cells = textBlocks.flatMap((block) => block.cells[index])));

const findColumn = (name) => columns.find((column) => column.name === name);
const getCell = (column, row) =>
  column.cells ? (column.cells[row] ?? "") : column.values[column.codes[row]];

/** Return the segment names of `column`, and a function from a row to an index into them. */
function getSegments(column) {
  if (column.binNames)
    return { names: column.binNames, getIndex: (row) => column.valueBins[column.codes[row]] };
  return { names: column.values, getIndex: (row) => column.codes[row] };
}

function formatRowDate(row) {
  const value = rowData.dates?.values[row];
  if (value == null) return "";
  const timestamp = new Date(value * rowData.dates.unit * 1000).toISOString();
  return rowData.dates.unit === 1 ? timestamp.slice(0, 19).replace("T", " ") : timestamp.slice(0, 10);
}

// Each row's mentions, as { topic, polarity, start, end }.
const mentionsByRow = Map.groupBy(
  (rowData.mentions?.row ?? []).map((row, index) => {
    const { topic, polarity, start, end } = rowData.mentions;
    return { row, topic: topic[index], polarity: polarity[index], start: start?.[index], end: end?.[index] };
  }),
  (mention) => mention.row,
);
