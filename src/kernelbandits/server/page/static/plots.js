// Draws the report's figures with Plotly, each when it first comes near the screen.

const STEP = 2; // the factor by which a button zooms
const NUDGE = 0.2; // of the view, by which an arrow key moves it
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const AXES = ["xaxis", "yaxis"];
const CONFIG = { displayModeBar: false, showTips: false, showAxisRangeEntryBoxes: false, doubleClick: false };

const plots = new Map(); // by their canvases
const zooms = new Map(); // the ranges of the axes, by the id that a canvas keeps when the report is replaced
let loading = null;

const nearby = new IntersectionObserver(
  (entries) => entries.forEach(({ isIntersecting, target }) => isIntersecting && plots.get(target)?.draw()),
  { rootMargin: "300px" },
);
const resized = new ResizeObserver((entries) => entries.forEach(({ target }) => plots.get(target)?.resize()));
addEventListener("beforeprint", () => plots.forEach((plot) => plot.draw()));

// Takes over the figures within an element that is in the page, and lets go of those that have left it.
export async function drawPlots(element) {
  for (const [canvas, plot] of plots) {
    if (!canvas.isConnected) plot.remove();
  }
  for (const canvas of element.querySelectorAll("[data-figure]")) {
    if (!plots.has(canvas)) plots.set(canvas, new Plot(canvas));
  }
}

// A failure is not remembered, so the next figure tries again.
function loadPlotly() {
  loading ??= new Promise((resolve, reject) => {
    const script = Object.assign(document.createElement("script"), { onload: resolve, onerror: reject });
    script.src = new URL("plotly.min.js", import.meta.url);
    document.head.append(script);
  }).catch((error) => {
    loading = null;
    throw error;
  });
  return loading;
}

class Plot {
  constructor(canvas) {
    this.canvas = canvas;
    this.frame = canvas.closest(".plot");
    this.drawing = null;
    this.whole = null; // the ranges that show everything, once it is drawn
    this.listenToButtons(this.frame.querySelector(".zoom"));
    this.listenToTouches();
    nearby.observe(canvas);
  }

  draw() {
    this.drawing ??= this.drawNow();
    return this.drawing;
  }

  async drawNow() {
    const { canvas } = this;
    try {
      if (!window.Plotly) await loadPlotly();
    } catch {
      canvas.textContent = "This plot could not be loaded. Reload the page to try again.";
      this.drawing = null;
      return;
    }
    if (!canvas.isConnected) return;
    canvas.replaceChildren();
    const { data, layout } = JSON.parse(canvas.dataset.figure);
    await Plotly.newPlot(canvas, data, styled(layout, canvas), CONFIG);
    if (!plots.has(canvas)) return;
    this.whole = this.ranges();
    if (zooms.has(canvas.id)) await this.show(zooms.get(canvas.id));
    if (!plots.has(canvas)) return;
    canvas.on("plotly_relayout", (change) => this.remember(change));
    canvas.on("plotly_doubleclick", () => this.zoom("reset"));
    canvas.on("plotly_hover", ({ points }) => this.explain(points[0]));
    canvas.on("plotly_unhover", () => this.hover?.remove());
    resized.observe(canvas);
    canvas.classList.add("drawn");
  }

  resize() {
    const width = this.canvas.clientWidth;
    if (width && width !== this.canvas.layout.width) Plotly.relayout(this.canvas, { width });
  }

  remove() {
    nearby.unobserve(this.canvas);
    resized.unobserve(this.canvas);
    plots.delete(this.canvas);
    this.drawing?.then(() => window.Plotly?.purge(this.canvas));
  }

  // As numbers in which each axis is linear: a date is in milliseconds, and Plotly gives a logarithm for a log axis.
  ranges() {
    return AXES.map((axis) => this.canvas.layout[axis].range.map(asNumber));
  }

  show(ranges) {
    const asGiven = (axis, end) => (this.canvas.layout[axis].type === "date" ? asDate(end) : end);
    const changes = AXES.map((axis, i) => [`${axis}.range`, ranges[i].map((end) => asGiven(axis, end))]);
    return Plotly.relayout(this.canvas, Object.fromEntries(changes));
  }

  // A view of everything is no zoom, and so grows with the results.
  remember(change) {
    if (!Object.keys(change).some((name) => name.includes("range"))) return;
    this.hover?.remove();
    const ranges = this.ranges();
    if (ranges.every((range, i) => span(range) > 0.999 * span(this.whole[i]))) zooms.delete(this.canvas.id);
    else zooms.set(this.canvas.id, ranges);
  }

  // The point of the `view` that lies at the shares `from` of the axes comes to lie at the shares `to`.
  move(view, factor, from = [0.5, 0.5], to = from) {
    const ranges = view.map((range, i) => {
      const [least, most] = this.whole[i];
      const length = Math.min(Math.max(span(range) / factor, (most - least) * 1e-4), most - least);
      const start = Math.min(Math.max(range[0] + from[i] * span(range) - to[i] * length, least), most - length);
      return [start, start + length];
    });
    return this.show(ranges);
  }

  async zoom(action) {
    await this.draw();
    if (this.whole) await this.move(this.ranges(), { in: STEP, out: 1 / STEP, reset: 0 }[action]);
  }

  listenToButtons(group) {
    for (const button of group.children) button.addEventListener("click", () => this.zoom(button.dataset.zoom));
    group.addEventListener("keydown", (event) => {
      if (!(event.key in ARROWS && this.whole && zooms.has(this.canvas.id)) || event.altKey) return;
      event.preventDefault();
      const from = ARROWS[event.key].map((step) => 0.5 + NUDGE * step);
      this.move(this.ranges(), 1, from, [0.5, 0.5]);
    });
  }

  // Plotly is told of no touch, so one finger scrolls the page, and a tap acts as the mouse does. Two fingers zoom.
  listenToTouches() {
    let start = null;
    const onTouch = (event) => {
      event.stopPropagation();
      if (event.touches.length !== 2 || !this.whole) {
        start = null;
        return;
      }
      if (event.cancelable) event.preventDefault();
      const area = this.area();
      const [a, b] = event.touches;
      const distance = Math.max(Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY), 1);
      const middle = [
        ((a.clientX + b.clientX) / 2 - area.left) / area.width,
        (area.bottom - (a.clientY + b.clientY) / 2) / area.height,
      ];
      if (start) this.move(start.view, distance / start.distance, start.middle, middle);
      else start = { view: this.ranges(), distance, middle };
    };
    for (const type of ["touchstart", "touchmove", "touchend", "touchcancel"]) {
      this.canvas.addEventListener(type, onTouch, { capture: true, passive: false });
    }
  }

  // The rectangle between the axes.
  area() {
    return this.canvas.querySelector(".nsewdrag").getBoundingClientRect();
  }

  // The details are set as text, so nothing in a name is read as markup.
  explain({ customdata, bbox }) {
    this.hover ??= Object.assign(document.createElement("div"), { className: "hover", role: "tooltip" });
    const { hover, frame, canvas } = this;
    hover.textContent = typeof customdata === "string" ? customdata : describe(canvas, customdata);
    frame.append(hover);
    const left = (bbox.x0 + bbox.x1 - hover.offsetWidth) / 2;
    hover.style.left = `${Math.max(0, Math.min(left, frame.clientWidth - hover.offsetWidth))}px`;
    const fitsAbove = frame.getBoundingClientRect().top + bbox.y0 > hover.offsetHeight + 8;
    hover.style.top = `${fitsAbove ? bbox.y0 - hover.offsetHeight - 8 : bbox.y1 + 8}px`;
  }
}

function describe(canvas, id) {
  const group = canvas.closest("[data-trials]");
  const { ids, columns } = (group.trials ??= JSON.parse(group.dataset.trials));
  const row = ids.indexOf(id);
  const cells = columns.map(({ name, texts, which }) => [name, texts[which ? which[row] : row]]);
  return [`Trial ${id}`, ...cells.filter(([, text]) => text).map((cell) => cell.join(": "))].join("\n");
}

function styled(layout, canvas) {
  const axis = { automargin: true, zeroline: false, showline: true, ticks: "outside", ticklen: 3 };
  const colours = { gridcolor: "#eef1f4", linecolor: "#8795a1", };
  const numbers = { exponentformat: "power", minexponent: 9, separatethousands: true };
  return {
    ...layout,
    xaxis: { ...axis, ...colours, ...numbers, ...layout.xaxis },
    yaxis: { ...axis, ...colours, ...numbers, ...layout.yaxis },
    width: canvas.clientWidth || undefined,
    height: parseFloat(canvas.style.height),
    margin: { l: 30, r: 14, t: 8, b: 24 },
    font: { family: "system-ui, sans-serif", size: 12, color: "#1c2329" },
    showlegend: false,
    hovermode: "closest",
  };
}

const span = ([start, end]) => end - start;
const asDate = (milliseconds) => new Date(milliseconds).toISOString().slice(0, -1);

function asNumber(end) {
  if (typeof end === "number") return end;
  const [day, clock = "00:00"] = end.split(/[ T]/);
  return Date.parse(`${day}T${clock.length === 2 ? `${clock}:00` : clock}Z`);
}
