// A channel's row: its readings, what they are compared with, its levels and its forecast.
"use strict";

const RED_LEVELS = ["harmful", "critical"];

/**
 * The band is what the model expected one step ahead, so it follows a spill and would make it look expected. While the
 * channel drives an event, the level that the event's summary calls expected takes its place. Where events overlap,
 * that is the one of the page, or else the gravest.
 */
function expectations(series, name, focus) {
  const channel = series.channels.find((one) => one.name === name);
  const low = [...channel.low];
  const high = [...channel.high];
  const level = series.time.map(() => null);
  const rank = (event) => (event.id === focus?.id ? -1 : event.rank);
  const driven = series.events.filter((event) => Object.hasOwn(event.expected, name));
  for (const { start, end, expected } of driven.sort((one, other) => rank(other) - rank(one))) {
    const first = series.time.findIndex((time) => time >= start);
    for (let row = first; series.time[row] <= (end ?? Infinity); row++) {
      level[row] = expected[name];
      if (row > first) low[row] = high[row] = null;
    }
  }
  return { ...channel, low, high, level };
}

/** The readings, the usual range and the forecast set the scale, and a level does if it is near. */
function channelRange([, usualLows, usualHighs, lows, highs], low, high, levels, outlooks) {
  if (low == null) return [0, 1];
  // The expected band gets only its usual width, since after a jump it can grow far past the readings.
  const reach = median(highs.map((cell, row) => cell - lows[row]).filter((width) => width > 0)) / 2 || 0;
  const floors = [...usualLows, ...outlooks.map((one) => one.low)];
  const ceilings = [...usualHighs, ...outlooks.map((one) => one.high)];
  const bottom = floors.reduce((least, cell) => Math.min(least, cell ?? least), low - reach);
  const top = ceilings.reduce((most, cell) => Math.max(most, cell ?? most), high + reach);
  const near = levels.map(({ bound }) => bound).filter((bound) => Math.max(bottom - bound, bound - top) <= top - bottom);
  return padded(Math.min(bottom, ...near), Math.max(top, ...near));
}

function channelPanel(chart, { name, label, unit }) {
  let shown = { levels: [], forecast: [], value: [], flag: [] };
  const levels = () => shown.levels.filter(({ channel }) => channel === name);
  const remark = () => {
    if (levels().length) return "";
    return shown.levels.length ? "judged by its un-ionised part" : "no level set";
  };
  const outlooks = () => (chart.ahead ? shown.forecast : []);
  return new Panel(chart, {
    title: label,
    unit,
    height: chart.leading.includes(name) ? 150 : 104,
    series: [unseen, unseen, unseen, unseen, dashed("line"), line("line")],
    bands: [
      { series: [2, 1], fill: paint("usual") },
      { series: [4, 3], fill: paint("band") },
    ],
    data(series) {
      shown = expectations(series, name, chart.focus);
      const { value, flag, usual_low, usual_high, low, high, level } = shown;
      const working = value.map((cell, row) => (flag[row] === FAILED ? null : cell));
      const [times, values, ...expected] = lineData(series, [working, usual_low, usual_high, low, high, level]);
      return [times, ...expected, values];
    },
    range: (plot, low, high) => channelRange(plot.data, low, high, levels(), outlooks()),
    beneath: (plot) => plot.data[0].length && drawLevels(plot, levels(), remark()),
    draw(plot) {
      if (plot.data[0].length) drawForecast(plot, chart.series.forecast_time, outlooks());
      markFailures(plot, chart.series.time, shown);
    },
    read: ({ time }, step) => readChannel(shown, time, step, step === time.length - 1 ? outlooks() : []),
  });
}

/** The channel at a step, or at its last reading before that, to no more digits than its sensor can tell. */
function readChannel({ value, flag, usual_low, usual_high, low, high, level, decimals }, times, step, outlooks) {
  const row = value.findLastIndex((cell, at) => at <= step && cell != null);
  if (row < 0) return { value: "–", remarks: ["no reading in view"] };
  const failed = flag[row] === FAILED;
  const text = `${failed ? "× " : ""}${measured(value[row], decimals)}`;
  if (row < step) {
    const age = `read ${duration(times[step] - times[row])} earlier`;
    return { value: text, remarks: [failed && "failed", age], old: true };
  }
  let expected = "";
  if (level[row] != null) expected = figure(level[row], 3);
  else if (low[row] != null) expected = between(low[row], high[row], decimals);
  const usual = usual_low[row] != null && `usual ${between(usual_low[row], usual_high[row], decimals)}`;
  const outlook = outlooks[Math.floor(outlooks.length / 2)];
  const ahead = outlook && `in ${outlook.hours} h: ${between(outlook.low, outlook.high, decimals)}`;
  const remarks = [failed ? "failed" : expected && `expected ${expected}`, usual, ahead];
  return { value: text, remarks };
}

/** A fan from the channel's last reading, through the likely range at each hour that is forecast. */
function drawForecast(plot, madeAt, outlooks) {
  if (!outlooks.length) return;
  const { ctx } = plot;
  const { left, top, width, height } = plot.bbox;
  const point = (time, value) => `${plot.valToPos(time, "x", true)} ${plot.valToPos(value, "y", true)}`;
  const start = point(plot.data[0].at(-1), plot.data.at(-1).at(-1));
  const along = (part) => outlooks.map((outlook) => point(madeAt + outlook.hours * HOUR, outlook[part]));
  ctx.save();
  ctx.clip(new Path2D(`M${left} ${top}h${width}v${height}h${-width}z`));
  ctx.fillStyle = colour("hatch");
  ctx.fillRect(Math.round(plot.valToPos(madeAt, "x", true)), top, devicePixelRatio, height); // where the readings end
  ctx.fillStyle = colour("fan");
  ctx.fill(new Path2D(`M${[start, ...along("high"), ...along("low").reverse()].join("L")}z`));
  ctx.setLineDash([4 * devicePixelRatio, 2 * devicePixelRatio]);
  Object.assign(ctx, { strokeStyle: colour("heat"), lineWidth: 1.5 * devicePixelRatio });
  ctx.stroke(new Path2D(`M${[start, ...along("median")].join("L")}`));
  ctx.restore();
}

/** A dotted line for each level on the scale. One that is off the scale is named at that edge, as is any remark. */
function drawLevels(plot, levels, remark) {
  const { ctx } = plot;
  const { left, top, width, height } = plot.bbox;
  const pixel = devicePixelRatio;
  ctx.save();
  Object.assign(ctx, { font: smallFont(pixel), textAlign: "left", textBaseline: "middle" });
  const written = [];
  const write = (text, tone, y) => {
    const row = Math.min(Math.max(y, top + 2 * pixel), top + height - 2 * pixel);
    const x = Math.max(left, ...written.filter((other) => Math.abs(other.row - row) < 12 * pixel).map(({ end }) => end));
    written.push({ text, tone, x, row, end: x + ctx.measureText(text).width + 8 * pixel });
  };
  if (remark) write(remark, colour("muted"), top);
  for (const { bound, reason } of levels) {
    const y = plot.valToPos(bound, "y", true);
    let arrow = "";
    if (y < top) arrow = " ↑";
    if (y > top + height) arrow = " ↓";
    const tone = colour(RED_LEVELS.includes(reason) ? "red" : "orange");
    write(`${reason} ${figure(bound, 6)}${arrow}`, tone, y);
    if (arrow) continue;
    ctx.setLineDash([2 * pixel, 3 * pixel]);
    Object.assign(ctx, { strokeStyle: tone, lineWidth: 1.5 * pixel }).stroke(new Path2D(`M${left} ${y}h${width}`));
  }
  for (const { text, tone, x, row, end } of written) {
    Object.assign(ctx, { fillStyle: colour("card"), globalAlpha: 0.8 }).fillRect(x, row - 6 * pixel, end - x, 12 * pixel);
    Object.assign(ctx, { fillStyle: tone, globalAlpha: 1 }).fillText(text, x + 4 * pixel, row);
  }
  ctx.restore();
}

/** A failed reading such as -9999 would flatten the rest, so it is a cross, at the edge if it lies beyond. */
function markFailures(plot, times, { value, flag }) {
  const { left, top, width, height } = plot.bbox;
  const arm = 3 * devicePixelRatio;
  const crosses = new Path2D();
  let free = left; // where the next cross may start without touching the last
  flag.forEach((mark, row) => {
    if (mark !== FAILED) return;
    const x = plot.valToPos(times[row], "x", true);
    if (!(x >= free && x <= left + width)) return;
    const y = Math.min(Math.max(plot.valToPos(value[row] ?? -Infinity, "y", true), top + arm), top + height - arm);
    crosses.addPath(new Path2D(`M${x - arm} ${y - arm}l${2 * arm} ${2 * arm}m0 ${-2 * arm}l${-2 * arm} ${2 * arm}`));
    free = x + 3 * arm;
  });
  plot.ctx.save();
  Object.assign(plot.ctx, { strokeStyle: colour("ink"), lineWidth: 1.3 * devicePixelRatio }).stroke(crosses);
  plot.ctx.restore();
}
