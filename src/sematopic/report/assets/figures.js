// The plotly figures of the Model view and of a topic's details. Plotly and the figures load on first use.

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
// An interactive plotly figure captures touch gestures, which would stop the page from scrolling.
const prefersStaticPlots = matchMedia("(pointer: coarse), (max-width: 40rem)");
const getColorScheme = () =>
  document.documentElement.style.colorScheme || (prefersDark.matches ? "dark" : "light");

let figureLibrary = null;

async function loadFigureLibrary() {
  const payload = queryOne("#plotly").text;
  if (payload) document.head.append(createElement("script", {}, await decompressText(payload)));
  return (await readBlocks("figures"))[0];
}

/** Draw the figure that `figure.dataset.figure` names, unless it is already drawn for this theme and width. */
async function drawFigure(figure) {
  const { figures, themes } = await (figureLibrary ??= loadFigureLibrary());
  const chart = figures[figure.dataset.figure];
  const state = [figure.dataset.figure, getColorScheme(), figure.clientWidth].join();
  if (figure.dataset.state === state || !figure.clientWidth) return;
  figure.dataset.state = state;
  purgePlots(figure);
  if (!chart) return figure.replaceChildren();
  const caption = createElement(
    "figcaption",
    {},
    createElement("h3", {}, chart.title),
    createNote(chart.caption),
  );
  if (!window.Plotly) {
    const message =
      "This copy was stored without plotly.js. The report in the output directory draws this figure.";
    return figure.replaceChildren(caption, createNote(message));
  }
  const plot = createElement("div.plot");
  figure.replaceChildren(
    caption,
    createElement("div.frame", { tabindex: 0, role: "img", "aria-label": chart.title }, plot),
  );
  const { data, layout } = structuredClone(chart);
  const config = { displaylogo: false, showSendToCloud: false, showTips: false, typesetMath: false };
  config.staticPlot = prefersStaticPlots.matches;
  await Plotly.newPlot(
    plot,
    data,
    { ...layout, width: plot.clientWidth, template: themes[getColorScheme()] },
    config,
  );
  plot.on("plotly_click", ({ points: [point] }) => {
    const topic = point.data.meta?.topics?.[point.pointNumber];
    if (topic !== undefined) navigate(buildSelectionHref({ topic }));
  });
  if (layout.meta?.min_scales) {
    plot.on("plotly_relayout", () => updateLabelVisibility(plot));
    updateLabelVisibility(plot);
  }
}

function purgePlots(container) {
  queryAll(".js-plotly-plot", container).forEach((plot) => Plotly.purge(plot));
}

function updateLabelVisibility(plot) {
  const { xaxis, annotations, meta, width } = plot.layout;
  const scale = width / Math.abs(xaxis.range[1] - xaxis.range[0]);
  const updated = annotations.map((label, index) => ({ ...label, visible: meta.min_scales[index] <= scale }));
  if (updated.some((label, index) => label.visible !== annotations[index].visible)) {
    Plotly.relayout(plot, { annotations: updated });
  }
}

const figureObserver = new IntersectionObserver(
  (entries) => entries.forEach((entry) => entry.isIntersecting && drawFigure(entry.target)),
  { rootMargin: "400px" },
);

/** Observe every figure again, which draws those near the viewport now and the others when they approach it. */
function refreshFigures() {
  figureObserver.disconnect();
  queryAll("[data-figure]").forEach((figure) => figureObserver.observe(figure));
}

function renderModelView() {
  for (const figure of queryAll("[data-figure-prefix]")) {
    const { figurePrefix, choice } = figure.dataset;
    figure.dataset.figure = `${figurePrefix}:${queryOne(`[data-parameter="${choice}"]`).value}`;
  }
  for (const link of queryAll("a[data-topic]")) link.href = buildSelectionHref({ topic: link.dataset.topic });
  refreshFigures();
}
