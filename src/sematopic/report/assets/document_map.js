// The Map view: a canvas of documents with topic labels, zoom, and lasso selection.

const MAP_PADDING = 24;
const MAP_HIT_RADIUS = 10;
const MAX_MAP_ZOOM = 60;
const MAX_MAP_STRETCH = 1.8; // The largest ratio between the two axes' scales.
const MAX_LASSO_POINTS = 60;
const MIN_DRAG_DISTANCE = 5;
const LABEL_WIDTH = 130;
const LABEL_LINE_HEIGHT = 14;

const mapCanvas = queryOne("#map-canvas");
// `bounds` is [minX, minY, maxX, maxY] of all documents, whatever the filters.
const map = { rows: [], labels: [], labelBoxes: [], bounds: null, zoom: 1, center: null, gesture: null };

const computeMedian = (numbers) => numbers.sort((a, b) => a - b)[numbers.length >> 1];

function computeMapBounds() {
  const bounds = [Infinity, Infinity, -Infinity, -Infinity];
  for (const row of allRows) {
    [rowData.x[row], rowData.y[row]].forEach((value, axis) => {
      bounds[axis] = Math.min(bounds[axis], value - 1);
      bounds[axis + 2] = Math.max(bounds[axis + 2], value + 1);
    });
  }
  return bounds;
}

function getMapTransform() {
  const [minX, minY, maxX, maxY] = map.bounds;
  const { clientWidth: width, clientHeight: height } = mapCanvas;
  const fittingScales = [
    (width - 2 * MAP_PADDING) / (maxX - minX),
    (height - 2 * MAP_PADDING) / (maxY - minY),
  ];
  const [scaleX, scaleY] = fittingScales.map(
    (scale) => map.zoom * Math.min(scale, MAX_MAP_STRETCH * Math.min(...fittingScales)),
  );
  const [centerX, centerY] = map.center ?? [(minX + maxX) / 2, (minY + maxY) / 2];
  return {
    scales: [scaleX, scaleY],
    center: [centerX, centerY],
    toPixel: (x, y) => [(x - centerX) * scaleX + width / 2, (y - centerY) * scaleY + height / 2],
    toData: (x, y) => [(x - width / 2) / scaleX + centerX, (y - height / 2) / scaleY + centerY],
  };
}

/** Place each group's label at its document nearest the median, since the median can lie between patches. */
function computeMapLabels(level) {
  const rowsByGroup = Map.groupBy(map.rows, (row) => groupsByLevel[level][rowGroups[level][row]]);
  const groups = [...rowsByGroup.keys()].filter((group) => group && !isRedundant(group));
  return sortBySize(groups).map((group) => {
    const rows = rowsByGroup.get(group);
    const [x, y] = [rowData.x, rowData.y].map((values) => computeMedian(rows.map((row) => values[row])));
    const getDistance = (row) => Math.abs(rowData.x[row] - x) + Math.abs(rowData.y[row] - y);
    return { group, row: rows.reduce((best, row) => (getDistance(row) < getDistance(best) ? row : best)) };
  });
}

function wrapLabel(context, text) {
  const lines = [""];
  for (const word of text.slice(0, 60).split(" ")) {
    const extended = `${lines.at(-1)} ${word}`.trim();
    if (lines.at(-1) && context.measureText(extended).width > LABEL_WIDTH) lines.push(word);
    else lines[lines.length - 1] = extended;
  }
  return lines;
}

function drawMapLabels(context, toPixel) {
  const { color, backgroundColor, fontFamily } = getComputedStyle(document.body);
  const { clientWidth, clientHeight } = mapCanvas;
  Object.assign(context, {
    globalAlpha: 1,
    textAlign: "center",
    textBaseline: "middle",
    lineJoin: "round",
    lineWidth: 3.5,
  });
  Object.assign(context, { fillStyle: color, strokeStyle: backgroundColor });
  map.labelBoxes = [];
  for (const { group, row } of map.labels) {
    let [x, y] = toPixel(rowData.x[row], rowData.y[row]);
    if (
      (group.level === "subtopic" && map.zoom < 2.5) ||
      x < 0 ||
      y < 0 ||
      x > clientWidth ||
      y > clientHeight
    )
      continue;
    context.font = `${group.level === "topic" ? "600 12px" : "11px"} ${fontFamily}`;
    const lines = wrapLabel(context, getLabel(group));
    const width = computeMax(lines.map((line) => context.measureText(line).width)) + 8;
    const height = LABEL_LINE_HEIGHT * lines.length + 4;
    x = clamp(x, width / 2, clientWidth - width / 2);
    const overlapsLabel = (box) =>
      Math.abs(box.x - x) < (box.width + width) / 2 && Math.abs(box.y - y) < (box.height + height) / 2;
    if (map.labelBoxes.some(overlapsLabel)) continue;
    map.labelBoxes.push({ group, x, y, width, height });
    lines.forEach((line, index) => {
      const lineY = y + LABEL_LINE_HEIGHT * (index - (lines.length - 1) / 2);
      context.strokeText(line, x, lineY);
      context.fillText(line, x, lineY);
    });
  }
}

function drawMap() {
  if (!mapCanvas.clientWidth || !map.bounds) return;
  mapCanvas.width = mapCanvas.clientWidth * devicePixelRatio;
  mapCanvas.height = mapCanvas.clientHeight * devicePixelRatio;
  // At rest the page keeps vertical swipes. The map takes them while it is zoomed or the lasso is on.
  mapCanvas.style.touchAction = map.zoom > 1 || isLassoActive() ? "none" : "pan-y pinch-zoom";
  const context = mapCanvas.getContext("2d");
  const { toPixel } = getMapTransform();
  const radius = clamp(
    Math.sqrt((map.zoom * mapCanvas.clientWidth * mapCanvas.clientHeight) / map.rows.length) / 5,
    1.3,
    4.5,
  );
  context.scale(devicePixelRatio, devicePixelRatio);
  context.globalAlpha = 0.75;
  for (const row of map.rows) {
    context.fillStyle = report.topics[rowGroups.topic[row]].color;
    context.beginPath();
    context.arc(...toPixel(rowData.x[row], rowData.y[row]), radius, 0, 2 * Math.PI);
    context.fill();
  }
  drawMapLabels(context, toPixel);
  if (map.gesture?.isLasso) {
    Object.assign(context, { strokeStyle: context.fillStyle, lineWidth: 1.5 });
    context.setLineDash([5, 4]);
    context.beginPath();
    map.gesture.points.forEach((point) => context.lineTo(...point));
    context.closePath();
    context.stroke();
  }
}

const isLassoActive = () => queryOne("#map-lasso").ariaPressed === "true";

/** Multiply the zoom by `factor`, keeping the data under the pixel `anchor` in position. */
function zoomMap(factor, anchor = [mapCanvas.clientWidth / 2, mapCanvas.clientHeight / 2]) {
  const before = getMapTransform().toData(...anchor);
  map.zoom = clamp(map.zoom * factor, 1, MAX_MAP_ZOOM);
  const { toData, center } = getMapTransform();
  map.center =
    map.zoom === 1 ? null : toData(...anchor).map((value, axis) => center[axis] + before[axis] - value);
  drawMap();
}

/** Return the label under the pixel as { group }, else the nearest dot as { group, row }, else null. */
function findMapTarget([x, y]) {
  const label = map.labelBoxes.find(
    (box) => Math.abs(box.x - x) < box.width / 2 && Math.abs(box.y - y) < box.height / 2,
  );
  if (label) return { group: label.group };
  const { toData, scales } = getMapTransform();
  const [dataX, dataY] = toData(x, y);
  let [nearestRow, minDistance] = [-1, MAP_HIT_RADIUS];
  for (const row of map.rows) {
    const distance = Math.hypot((rowData.x[row] - dataX) * scales[0], (rowData.y[row] - dataY) * scales[1]);
    if (distance < minDistance) [nearestRow, minDistance] = [row, distance];
  }
  return nearestRow < 0 ? null : { group: report.topics[rowGroups.topic[nearestRow]], row: nearestRow };
}

function showMapTooltip(target, [x, y] = [0, 0]) {
  const tooltip = queryOne("#map-tooltip");
  tooltip.hidden = !target;
  mapCanvas.style.cursor = isLassoActive() ? "crosshair" : target ? "pointer" : "";
  if (!target) return;
  const text = texts[target.row] ?? target.group.description;
  setChildren(
    "#map-tooltip",
    createElement("b", {}, getLabel(target.group)),
    text.length > 220 ? `${text.slice(0, 220)}…` : text,
  );
  tooltip.style.left = `${clamp(x + 14, 0, mapCanvas.clientWidth - tooltip.offsetWidth)}px`;
  tooltip.style.top = `${y + tooltip.offsetHeight + 14 > mapCanvas.clientHeight ? y - tooltip.offsetHeight - 14 : y + 14}px`;
}

function handleMapPointerMove({ offsetX, offsetY, pointerType }) {
  const [point, gesture] = [[offsetX, offsetY], map.gesture];
  if (!gesture) return pointerType === "mouse" && showMapTooltip(findMapTarget(point), point);
  const [start, previous] = [gesture.points[0], gesture.points.at(-1)];
  gesture.isDrag ||= Math.hypot(offsetX - start[0], offsetY - start[1]) > MIN_DRAG_DISTANCE;
  gesture.points.push(point);
  if (!gesture.isLasso && map.zoom > 1) {
    const { center, scales } = getMapTransform();
    map.center = center.map((value, axis) => value - (point[axis] - previous[axis]) / scales[axis]);
  }
  drawMap();
}

function handleMapPointerUp({ type }) {
  const { gesture } = map;
  map.gesture = null;
  drawMap();
  if (!gesture || type === "pointercancel") return;
  if (!gesture.isDrag) {
    const target = findMapTarget(gesture.points[0]);
    if (target)
      navigate(
        buildSelectionHref(
          target.row < texts.length ? { document: documentIds[target.row] } : selectGroup(target.group),
        ),
      );
  } else if (gesture.isLasso) {
    const { toData } = getMapTransform();
    const step = Math.ceil(gesture.points.length / MAX_LASSO_POINTS);
    const polygon = gesture.points
      .filter((_, index) => index % step === 0)
      .flatMap((point) => toData(...point));
    navigate(buildSelectionHref({ lasso: polygon.map(Math.round).join("_") }));
  }
}

function initializeMap() {
  mapCanvas.addEventListener("pointerdown", ({ offsetX, offsetY, shiftKey, pointerId, button }) => {
    if (button) return;
    map.gesture = { points: [[offsetX, offsetY]], isLasso: shiftKey || isLassoActive(), isDrag: false };
    mapCanvas.setPointerCapture(pointerId);
    showMapTooltip(null);
  });
  mapCanvas.addEventListener("pointermove", handleMapPointerMove);
  mapCanvas.addEventListener("pointerup", handleMapPointerUp);
  mapCanvas.addEventListener("pointercancel", handleMapPointerUp);
  mapCanvas.addEventListener("pointerleave", () => showMapTooltip(null));
  mapCanvas.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoomMap(Math.exp(-clamp(event.deltaY, -40, 40) / 100), [event.offsetX, event.offsetY]);
  });
  for (const button of queryAll("[data-zoom]"))
    button.addEventListener("click", () => zoomMap(Number(button.dataset.zoom)));
  queryOne("#map-lasso").addEventListener("click", ({ currentTarget }) => {
    currentTarget.ariaPressed = !isLassoActive();
    drawMap();
  });
}

function renderMapView() {
  const { countedRows, total } = getScope();
  map.bounds ??= computeMapBounds();
  map.rows = Array.from(countedRows.subarray(0, report.mapSize));
  map.labels = [...computeMapLabels("topic"), ...computeMapLabels("subtopic")];
  const isSample = map.rows.length < Math.round(total);
  const extent = isSample
    ? `A sample of ${formatInteger(map.rows.length)} of ${formatCount(total, "document")}`
    : formatCount(total, "document");
  setChildren(
    "#map-caption",
    `${extent}, by ${report.projection}. Only short distances are meaningful. A dot, a label or a lasso opens its documents`,
    isSample ? ", and a lasso includes those that are not drawn." : ".",
  );
  drawMap();
}
