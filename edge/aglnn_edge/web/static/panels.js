// The rows of a chart, but for those of the channels: how each is drawn and what it reads at the cursor.
// `chart` is the Charts that owns them.
"use strict";

const FAILED = 4; // the QARTOD flag
const AXIS_WIDTH = 50;
const AXIS_HEIGHT = 20;
const RIGHT_PADDING = 10;
const TICK_SPACE = 52;
const HEAT_ROW = 15;
const FAINTEST_HEAT = 0.06; // so that a weight of 0 can be told from a missing one
const LAMBDA_RANGE = [0.5, 2]; // the network clips λ to this
const FINEST_SCALE = 0.002; // of a row's values, so that its axis needs five digits at most

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const paint = (name) => () => colour(name);
const median = (values) => Float64Array.from(values).sort()[values.length >> 1];

/** How far apart two of these times may be, and still be joined by a line. Thinning keeps one step in each `stretch`. */
function longestJoin(times, stretch = 0) {
  const gaps = times.slice(1).map((time, row) => time - times[row]).sort((a, b) => a - b);
  return Math.max(4 * (gaps[Math.floor(0.75 * gaps.length)] ?? Infinity), 2 * stretch);
}

/** uPlot's data for the steps at which the first column has a value, broken where it falls silent for long. */
function lineData({ time: times, stretch }, columns) {
  const rows = [...times.keys()].filter((row) => columns[0][row] != null);
  const longest = longestJoin(rows.map((row) => times[row]), stretch);
  const data = [[], ...columns.map(() => [])];
  const add = (time, cells) => [time, ...cells].forEach((cell, index) => data[index].push(cell));
  for (const row of rows) {
    const before = data[0].at(-1);
    if (times[row] - before > longest) add(before + 1e-3, columns.map(() => null)); // a null breaks the line
    add(times[row], columns.map((column) => column[row]));
  }
  return data;
}

/** A dot for each value that no line reaches. */
function loneValues(plot, index, shown) {
  const values = plot.data[index];
  return shown ? null : [...values.keys()].filter((row) => values[row - 1] == null && values[row + 1] == null);
}

function padded(low, high) {
  if (low == null) return [0, 1];
  const spread = high - low;
  const toFinestScale = (FINEST_SCALE * Math.abs(high) - spread) / 2;
  const margin = Math.max(0.1 * spread, toFinestScale) || 1;
  return [low - margin, high + margin];
}

const smallFont = (scale = 1) => `${11 * scale}px ${getComputedStyle(document.body).fontFamily}`;

function axisStyle() {
  return { font: smallFont(), stroke: paint("muted"), ticks: { show: false }, grid: { stroke: paint("grid"), width: 1 } };
}

function hatching(context) {
  const size = Math.round(7 * devicePixelRatio);
  const tile = Object.assign(document.createElement("canvas"), { width: size, height: size }).getContext("2d");
  tile.strokeStyle = colour("hatch");
  tile.lineWidth = devicePixelRatio;
  tile.stroke(new Path2D(`M0 ${size}L${size} 0`));
  return context.createPattern(tile.canvas, "repeat");
}

/** Fill the plot's height in each period, never so thinly that it cannot be seen, and no darker where they overlap. */
function fillPeriods(plot, spans) {
  const { left, top, width, height } = plot.bbox;
  const area = new Path2D();
  for (const span of spans) {
    const [from, to] = span.map((time) => Math.round(plot.valToPos(time, "x", true)));
    if (to < left || from > left + width) continue;
    const first = Math.max(from, left);
    area.rect(first, top, Math.max(Math.min(to, left + width) - first, 2 * devicePixelRatio), height);
  }
  plot.ctx.fill(area);
}

function shade(plot, chart) {
  const looks = {};
  for (const event of chart.series.events) {
    const { tone, faint } = chart.look(event);
    const key = `${tone} ${faint}`;
    looks[key] ??= { tone, faint, spans: [] };
    looks[key].spans.push([event.start, event.end ?? chart.view.range[1]]);
  }
  plot.ctx.save();
  plot.ctx.fillStyle = hatching(plot.ctx);
  fillPeriods(plot, chart.maintenance);
  for (const { tone, faint, spans } of Object.values(looks)) {
    Object.assign(plot.ctx, { fillStyle: colour(`${tone}-shade`), globalAlpha: faint ? 0.3 : 1 });
    fillPeriods(plot, spans);
  }
  plot.ctx.restore();
}

/** A row with a title and a read-out beside its plot. On paper each has a time axis, since any may start a page. */
class Panel {
  constructor(chart, { title, unit = "", height, data, read, series, bands, range, beneath, draw, axis, shaded = true }) {
    Object.assign(this, { data, read, readout: element("div", "readout"), holder: element("div", "plot") });
    const heading = element("h3", "", element("bdi", "", title), " ", element("span", "unit", unit));
    this.root = element("div", "panel", element("div", "legend", heading, this.readout), this.holder);
    this.holder.setAttribute("role", "img");
    this.holder.ariaLabel = `Chart of ${title}`;
    const values = (plot, ticks) => (plot.data[0].length ? ticks.map(axisFigure) : []);
    const options = {
      ...chart.plotOptions(height + (onPaper() ? AXIS_HEIGHT : 0)),
      series: [{}, ...series],
      bands,
      axes: [chart.timeAxis(onPaper()), { ...axisStyle(), size: AXIS_WIDTH, gap: 3, space: 24, values, ...axis }],
    };
    options.scales.y = { range: range ?? ((_, low, high) => padded(low, high)) };
    options.hooks.drawAxes = [shaded && ((plot) => shade(plot, chart)), beneath].filter(Boolean); // under the lines
    options.hooks.draw = draw ? [draw] : [];
    this.plot = new uPlot(options, [[], ...series.map(() => [])], this.holder);
  }

  /** `read` gives the value at a step, remarks on it, and whether it is really that of an earlier step. */
  show(series, row) {
    const { value, remarks = [], old } = this.read(series, row);
    const lines = remarks.filter(Boolean).map((remark) => element("span", "", remark));
    this.readout.replaceChildren(element("b", old ? "old" : "", value), element("small", "", ...lines));
  }
}

const line = (name, more) => ({
  stroke: paint(name),
  width: 1.5,
  points: { size: 4, space: 9, fill: paint(name), filter: loneValues },
  ...more,
});
const dashed = (name) => line(name, { dash: [5, 4], width: 1.2, points: { show: false } });
const unseen = { stroke: "transparent", points: { show: false }, auto: false };

function explainBlank(plot, blank, why) {
  plot.root.parentElement.dataset.blank = blank ? why : "";
}

function scorePanel(chart) {
  return new Panel(chart, {
    title: "Score",
    height: 120,
    series: [line("ink"), dashed("red")],
    data: (series) => lineData(series, [series.score, series.threshold]),
    draw: (plot) => explainBlank(plot, chart.series?.time.length && !plot.data[0].length, "No score until the warm-up ends"),
    read: ({ score, threshold }, row) => ({
      value: figure(score[row], 3),
      remarks: [score[row] == null ? "no score" : `threshold ${figure(threshold[row], 3)}`],
    }),
  });
}

function attentionPanel(chart, channels) {
  const attention = (series) => channels.map(({ name }) => series.channels.find((one) => one.name === name).attention);
  const panel = new Panel(chart, {
    title: "Attention",
    unit: "α",
    height: HEAT_ROW * channels.length + 12,
    series: [unseen],
    shaded: false,
    range: () => [0, 1],
    axis: { values: [], grid: { show: false } },
    data: ({ time }) => [time, time.map(() => null)],
    draw: (plot) => drawHeat(plot, chart.series, attention(chart.series)),
    read(series, row) {
      const weights = attention(series).map((column) => column[row]);
      cells.forEach((cell, index) => (cell.textContent = weights[index]?.toFixed(2) ?? "–"));
      const top = Math.max(...weights);
      const leaders = channels.filter((_, index) => weights[index] === top);
      return { value: "", remarks: [leaders.length === 1 && `most on ${leaders[0].label}`] };
    },
  });
  const cells = channels.map(() => element("span", ""));
  const names = channels.map(({ label }, index) => element("li", "", element("bdi", "", label), cells[index]));
  panel.holder.append(element("ul", "rows", ...names));
  panel.root.classList.add("attention");
  return panel;
}

/** One cell for each step, or for each pixel's mean where steps crowd together. */
function drawHeat(plot, { time: times, stretch }, columns) {
  const { left, top, width, height } = plot.bbox;
  const longest = longestJoin(times, stretch);
  const rowHeight = height / columns.length;
  const pixels = times.map((time) => Math.round(Math.min(Math.max(plot.valToPos(time, "x", true), left), left + width)));
  plot.ctx.save();
  plot.ctx.fillStyle = colour("heat");
  for (let first = 0, next = 1; next < times.length; next++) {
    if (pixels[next] === pixels[first]) continue;
    const broken = times[next] - times[next - 1] > longest;
    const right = broken ? pixels[first] + 1 : pixels[next];
    columns.forEach((column, index) => {
      const weights = column.slice(first, next).filter((weight) => weight != null);
      const mean = weights.reduce((sum, one) => sum + one, 0) / weights.length;
      plot.ctx.globalAlpha = weights.length ? FAINTEST_HEAT + (1 - FAINTEST_HEAT) * mean : 0;
      const y = Math.round(top + index * rowHeight);
      plot.ctx.fillRect(pixels[first], y, right - pixels[first], Math.round(rowHeight - devicePixelRatio));
    });
    first = next;
  }
  plot.ctx.restore();
}

function lambdaPanel(chart) {
  return new Panel(chart, {
    title: "Time constant",
    unit: "λ",
    height: 80,
    series: [line("heat")],
    range: () => LAMBDA_RANGE,
    axis: { splits: [LAMBDA_RANGE[0], 1, LAMBDA_RANGE[1]] },
    data: (series) => lineData(series, [series.lambda]),
    read: (series, row) => ({ value: figure(series.lambda[row], 3), remarks: ["lower reacts faster"] }),
  });
}
