// Pending renames, merges and moves, and the file in the format of schema/edits.py that holds them.

const EDITS_FILE_NAME = "sematopic-edits.yaml";
const EDITS_STORAGE_KEY = `sematopic-edits-${report.storageKey}`;

// An edit is { action, level, id, value }. The value is a label for "rename", and a target id for "merge" and
// "move". The level of a "move" is "document".
let pendingEdits = accessStorage(() => JSON.parse(sessionStorage.getItem(EDITS_STORAGE_KEY))) ?? [];
let hasUnsavedEdits = false;

/** A sandboxed frame, such as MLflow's artifact viewer, denies storage. Edits then last until a reload. */
function accessStorage(operation) {
  try {
    return operation();
  } catch {
    return null;
  }
}

function findEdit(action, level, id) {
  return pendingEdits.find((edit) => edit.action === action && edit.level === level && edit.id === id);
}

/** Replace the edit of the same action and subject. A null `value` only removes it. */
function setEdit(action, level, id, value) {
  const replaced = findEdit(action, level, id);
  pendingEdits = pendingEdits.filter((edit) => edit !== replaced);
  if (value !== null) pendingEdits.push({ action, level, id, value });
  accessStorage(() => sessionStorage.setItem(EDITS_STORAGE_KEY, JSON.stringify(pendingEdits)));
  hasUnsavedEdits = pendingEdits.length > 0;
  renderPage({ force: true });
}

const getLabel = (group) => findEdit("rename", group.level, group.id)?.value ?? group.label;

/** Return the label of `group` for a list that includes complaints, which omits words such as "Friendly". */
const getNeutralLabel = (group) =>
  (group.level === "topic" && report.complaintLabels[group.id]) || getLabel(group);

/** Follow pending merges from `id` to the id that remains. */
function resolveMergeTarget(level, id) {
  const merge = findEdit("merge", level, id);
  return merge ? resolveMergeTarget(level, merge.value) : id;
}

function describePendingMerge({ level, id }) {
  const target = resolveMergeTarget(level, id);
  return target !== id && `to merge into ${getLabel(findGroup(level, target))}`;
}

function describeEdit({ action, level, id, value }) {
  if (action === "move") return `Move document ${id} to “${getLabel(findGroup("topic", value))}”`;
  const subject = `${level} ${id} “${findGroup(level, id).label}”`;
  return action === "rename"
    ? `Rename ${subject} to “${value}”`
    : `Merge ${subject} into “${getLabel(findGroup(level, value))}”`;
}

function serializeEdits() {
  // A JSON string is a YAML scalar once the characters that YAML forbids or folds are escaped.
  const escapeCharacter = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const quoteString = (text) =>
    JSON.stringify(text).replace(/[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g, escapeCharacter);
  const buildSection = (key, lines) => (lines.length ? [`${key}:`, ...lines.map((line) => `  ${line}`)] : []);
  const selectEdits = (action, level) =>
    pendingEdits.filter((edit) => edit.action === action && edit.level === level);
  const serializeLevel = (level) => {
    // A group that is merged into another ceases to exist, so its new label is dropped.
    const renames = selectEdits("rename", level).filter(({ id }) => !findEdit("merge", level, id));
    const merges = Map.groupBy(selectEdits("merge", level), ({ id }) => resolveMergeTarget(level, id));
    return [
      ...buildSection(
        "rename",
        renames.map(({ id, value }) => `${id}: ${quoteString(value)}`),
      ),
      ...buildSection(
        "merge",
        [...merges].map(([target, edits]) => `- [${[target, ...edits.map(({ id }) => id)].join(", ")}]`),
      ),
    ];
  };
  const moves = selectEdits("move", "document").map(
    ({ id, value }) => `${quoteString(id)}: ${resolveMergeTarget("topic", value)}`,
  );
  return [
    `# Apply with: sematopic edit import ${EDITS_FILE_NAME}`,
    ...serializeLevel("topic"),
    ...buildSection("subtopics", serializeLevel("subtopic")),
    ...buildSection("move", moves),
    "",
  ].join("\n");
}

function downloadEdits() {
  downloadFile(EDITS_FILE_NAME, "application/yaml", [serializeEdits()]);
  hasUnsavedEdits = false;
}

function renderPendingEdits() {
  for (const button of queryAll(".open-edits")) {
    button.hidden = !pendingEdits.length;
    button.textContent = `Save ${formatCount(pendingEdits.length, "edit")}`;
  }
  const createItem = (edit) =>
    createElement(
      "li",
      {},
      createElement("span", {}, describeEdit(edit)),
      createButton("Undo", () => setEdit(edit.action, edit.level, edit.id, null)),
    );
  setChildren("#edit-list", pendingEdits.map(createItem));
  if (!pendingEdits.length) queryOne("#edits").close();
}

/** A button that replaces itself with a one-field form. `createField` runs only then. */
function createEditControl(buttonText, key, createField, onSubmit) {
  const button = createButton(buttonText, openForm, { "data-focus-key": key });
  function openForm() {
    const field = createField();
    const onsubmit = (event) => {
      event.preventDefault();
      onSubmit(field.value);
      queryOne(`[data-focus-key="${key}"]`)?.focus();
    };
    const closeForm = () => {
      form.replaceWith(button);
      button.focus();
    };
    const submitButton = createElement("button.action.primary", {}, "Apply");
    const form = createElement(
      "form.edit-form",
      { onsubmit },
      field,
      submitButton,
      createButton("Cancel", closeForm),
    );
    button.replaceWith(form);
    field.focus();
  }
  return button;
}

function createGroupPicker(label, groups) {
  const sorted = groups.toSorted((a, b) => getLabel(a).localeCompare(getLabel(b)));
  const options = sorted.map((group) => createElement("option", { value: group.id }, getLabel(group)));
  return createElement(
    "select",
    { "aria-label": label, required: true },
    createElement("option", { value: "" }, `${label}…`),
    options,
  );
}

function createGroupEditControls(group) {
  const { level, id } = group;
  if (level === "cluster") return [];
  const createNameField = () =>
    createElement("input", { "aria-label": "New name", value: getLabel(group), required: true });
  const applyName = (name) =>
    setEdit("rename", level, id, ["", group.label].includes(name.trim()) ? null : name.trim());
  // Subtopics merge only within their topic. A group with a pending merge is no target, which prevents cycles.
  const candidates = level === "topic" ? report.topics : group.parent.children;
  const targets = candidates.filter((other) => other !== group && !findEdit("merge", level, other.id));
  const merge = (target) => setEdit("merge", level, id, Number(target));
  return [
    createEditControl("Rename", "rename", createNameField, applyName),
    targets.length &&
      createEditControl("Merge", "merge", () => createGroupPicker("Merge into", targets), merge),
  ];
}

function createMoveControl(row) {
  const id = documentIds[row];
  const pending = findEdit("move", "document", id);
  const move = (target) => setEdit("move", "document", id, Number(target));
  return [
    pending && createTag(`to move to ${getLabel(findGroup("topic", pending.value))}`, "warning"),
    createEditControl("Move", `move-${row}`, () => createGroupPicker("Move to", report.topics), move),
  ];
}
