// A station's panels on one time axis, with one view and one cursor.
"use strict";

const MARKER_WIDTH = 18; // in pixels, as are the next three
const DRAG_START = 8; // a pointer that moves less than this has only clicked
const LABEL_OVERHANG = 18; // half a tick's label, which must not run off the right edge
const PAPER_PLOT_WIDTH = 520; // as in print.css; the page's own layout comes too late to be measured
const KINDS = { water: "Water", sensor: "Sensor", limit: "Limit" };

const onPaper = () => document.documentElement.classList.contains("paper");
const allCharts = [];

function setPaper(printing) {
  document.documentElement.classList.toggle("paper", printing);
  allCharts.forEach((charts) => charts.draw());
}
addEventListener("beforeprint", () => setPaper(true));
addEventListener("afterprint", () => setPaper(false));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => allCharts.forEach((charts) => charts.draw()));

/** The periods in which a column of 0 and 1 is 1. */
function periods(times, marks) {
  const found = [];
  marks.forEach((mark, row) => {
    if (mark && !marks[row - 1]) found.push([times[row]]);
    if (mark) found.at(-1)[1] = times[row];
  });
  return found;
}

/** When the event's gravest channel read what its summary says, or else first failed. With neither, its start. */
function worstMoment(series, { start, end, cause }, channels) {
  if (cause?.at) return cause.at;
  const channel = series.channels.find(({ name }) => name === (cause?.channel ?? channels[0]));
  const during = (row) => series.time[row] >= start && series.time[row] <= (end ?? Infinity);
  const rows = [...series.time.keys()].filter(during);
  const miss = (row) => {
    if (cause) return Math.abs((channel?.value[row] ?? Infinity) - cause.value);
    return channel?.flag[row] === FAILED ? 0 : 1;
  };
  const worst = rows.reduce((best, row) => (miss(row) < miss(best) ? row : best), rows[0]);
  return series.time[worst] ?? start;
}

class Charts {
  /** `source` is the view's, with link(eventId) too, and `live` if its newest step is the present. */
  constructor(root, source) {
    const { zone, leading, focus } = JSON.parse(root.dataset.charts);
    root.replaceChildren(document.getElementById("charts").content.cloneNode(true));
    Object.assign(this, { root, source, focus, leading, zone: new Zone(zone), panels: [], markers: new Map() });
    this.worst = focus?.cause?.at ?? focus?.start;
    this.view = new View(source, focus, (notice) => this.update(notice));
    this.axis = new uPlot(this.axisOptions(), [[], []], this.part(".axis"));
    root.addEventListener("click", ({ target }) => target.matches("button") && this.press(target));
    this.part(".workings").addEventListener("toggle", () => this.draw());
    new ResizeObserver(() => this.resize()).observe(root);
    allCharts.push(this);
    this.view.open();
  }

  /** How far the axis reaches past the newest step, to hold the forecast. It takes a third of the width at most. */
  get ahead() {
    if (!this.series?.forecast_time || !this.view.current) return 0;
    const hours = this.series.channels.flatMap(({ forecast }) => forecast.map((outlook) => outlook.hours));
    const [from, to] = this.view.range;
    return Math.min(Math.max(0, ...hours) * HOUR, (to - from) / 2);
  }

  /** The times at the two ends of the axis. */
  get extent() {
    const [from, to] = this.view.range ?? [0, DAY];
    return [from, to + this.ahead];
  }

  /** On an event's page, its worst moment while that is in view, unless the user has gone back to now. */
  get anchor() {
    const [from, to] = this.view.range;
    return this.focus && !this.leftEvent && this.worst >= from && this.worst <= to ? this.worst : null;
  }

  get series() {
    return this.view.series;
  }

  part(selector) {
    return this.root.querySelector(selector);
  }

  /** Keep up with the station, its open events, and the event of an event's page, which may have ended. */
  catchUp({ leading, focus }) {
    this.leading = leading;
    if (focus) Object.assign(this.focus, focus);
    return this.view.catchUp();
  }

  async press(button) {
    const { view, source } = this;
    const { days, zoom, pan, go } = button.dataset;
    const [from, to] = view.range;
    const around = this.picked ?? this.anchor;
    const toNow = days && source.live && (!this.focus || this.leftEvent);
    if (go) this.leftEvent = go === "now";
    if (go || toNow) this.picked = null;
    if (pan) await view.pan(Number(pan));
    else if (zoom) await view.zoom((to - from) * zoom, around);
    else if (go === "event") await view.home();
    else if (go === "now") await view.show(view.onEvent ? source.days * DAY : view.length, null, null);
    else if (toNow) await view.show(days * DAY, null, null);
    else await view.zoom(days * DAY, around ?? this.worst);
    if (button.hidden) this.part(".moment").focus({ preventScroll: true });
  }

  update(notice) {
    this.part(".notice").textContent = notice;
    if (!this.series) return;
    this.root.classList.add("drawn");
    const [from, to] = this.view.range;
    if (!(this.picked >= from && this.picked <= to)) this.picked = null;
    if (this.view.onEvent || this.focus?.cause?.at) this.worst = worstMoment(this.series, this.focus, this.leading);
    this.maintenance = periods(this.series.time, this.series.maintenance);
    this.draw();
  }

  draw() {
    if (!this.series) return;
    const { view, zone } = this;
    this.arrange();
    this.root.classList.toggle("forecasting", this.ahead > 0);
    this.axis.setData([this.extent, [null, null]]);
    for (const panel of this.panels) panel.plot.setData(panel.data(this.series));
    this.resize();
    const atHome = view.current || !this.source.live || this.anchor != null;
    for (const button of this.root.querySelectorAll("[data-days]")) {
      button.ariaPressed = atHome && button.dataset.days * DAY === view.length;
    }
    for (const button of this.root.querySelectorAll(".resets button")) {
      button.hidden = view.neighbour(Math.sign(button.dataset.pan)) == null;
    }
    this.part(".period").textContent = view.range.map((time) => zone.format(time)).join(" to ");
    this.read();
  }

  /** Make the panels again if they have changed, or for paper. An event's own channels come first, and then the score. */
  arrange() {
    const { channels } = this.series;
    const leading = [...new Set(this.leading)].flatMap((name) => channels.filter((channel) => channel.name === name));
    const others = channels.filter((channel) => !leading.includes(channel));
    const unfolded = this.part(".workings").open;
    const layout = JSON.stringify([onPaper(), unfolded, [leading, others].map((some) => some.map(({ name }) => name))]);
    if (layout === this.layout) return;
    this.layout = layout;
    this.panels.forEach((panel) => panel.plot.destroy());
    const panelsOf = (some) => some.map((channel) => channelPanel(this, channel));
    const main = channels.length ? [...panelsOf(leading), scorePanel(this), ...panelsOf(others)] : [];
    const workings = channels.length && unfolded ? [attentionPanel(this, [...leading, ...others]), lambdaPanel(this)] : [];
    this.part(".panels").replaceChildren(...main.map((panel) => panel.root));
    this.part(".workings .panels").replaceChildren(...workings.map((panel) => panel.root));
    this.panels = [...main, ...workings];
    this.panels.forEach(({ plot }) => this.listen(plot));
  }

  resize() {
    const width = onPaper() ? PAPER_PLOT_WIDTH : this.part(".axis").clientWidth;
    if (!width || !this.series) return;
    for (const plot of [this.axis, ...this.panels.map((panel) => panel.plot)]) {
      if (width !== plot.width) plot.setSize({ width, height: plot.height });
    }
    this.drawMarkers(MARKER_WIDTH / (width - AXIS_WIDTH - RIGHT_PADDING));
  }

  /** An event's class in the style sheet. On an event's page, all others are faint. */
  look({ id, peak, minor }) {
    return { tone: minor ? "minor" : peak, chosen: id === this.focus?.id, faint: this.focus && id !== this.focus.id };
  }

  /** Where markers would cover each other, the gravest is kept. Zooming in brings the others back. */
  drawMarkers(nearest) {
    const rank = (event) => (this.look(event).chosen ? -1 : event.rank);
    const shown = [];
    for (const event of [...this.series.events].sort((one, other) => rank(one) - rank(other))) {
      const place = this.share(event.start);
      if (shown.every(([other]) => Math.abs(other - place) >= nearest)) shown.push([place, event]);
    }
    shown.sort(([one], [other]) => one - other);
    this.markers = new Map(shown.map(([place, event]) => [event.id, this.marker(event, place)]));
    keepingFocus(() => placeChildren(this.part(".lane"), [...this.markers.values()]));
  }

  marker(event, place) {
    const { tone, chosen, faint } = this.look(event);
    const link = this.markers.get(event.id) ?? element("a", "", this.part(".key svg").cloneNode(true));
    link.className = tone;
    link.classList.toggle("chosen", chosen);
    link.classList.toggle("faint", Boolean(faint));
    link.querySelector("use").setAttribute("href", `#${tone}`);
    link.href = this.source.link(event.id);
    link.title = link.ariaLabel = `${KINDS[event.kind]} event, ${tone}, ${this.zone.format(event.start)}`;
    link.style.left = `${100 * place}%`;
    return link;
  }

  /** How far along the view a time lies, from 0 to 1. */
  share(time) {
    const [from, to] = this.extent;
    return Math.min(Math.max((time - from) / (to - from), 0), 1);
  }

  plotOptions(height) {
    return {
      width: 300,
      height,
      padding: [6, RIGHT_PADDING, 6, 0],
      legend: { show: false },
      cursor: { show: false },
      scales: { x: { time: false, range: () => this.extent } },
      hooks: {},
    };
  }

  /** uPlot's own time axis goes through the browser's zone, and is an hour out when that changes its clocks. */
  timeAxis(labelled) {
    const ticks = ({ width }) => {
      const key = `${this.extent} ${width}`;
      const count = (width - AXIS_WIDTH - RIGHT_PADDING) / TICK_SPACE;
      if (key !== this.ticks?.key) this.ticks = { key, labels: this.zone.ticks(...this.extent, count) };
      return this.ticks.labels;
    };
    const fits = (plot, time) => plot.valToPos(time, "x") < plot.width - AXIS_WIDTH - LABEL_OVERHANG;
    const values = (plot) => [...ticks(plot)].map(([time, label]) => (labelled && fits(plot, time) ? label : null));
    return { ...axisStyle(), size: labelled ? AXIS_HEIGHT : 0, gap: 4, splits: (plot) => [...ticks(plot).keys()], values };
  }

  axisOptions() {
    const axes = [this.timeAxis(true), { show: false }];
    return { ...this.plotOptions(AXIS_HEIGHT + 1), padding: [0, RIGHT_PADDING, 0, AXIS_WIDTH], axes, series: [{}, {}] };
  }

  /**
   * A mouse reads where it points, and zooms by dragging. A click, a tap or a sideways slide picks a moment.
   * A finger that scrolls the page gives neither a click nor a slide, and so changes nothing.
   */
  listen(plot) {
    const timeAt = ({ clientX }) => {
      const { left, width } = plot.over.getBoundingClientRect();
      const [from, to] = this.extent;
      return Math.min(from + (to - from) * Math.max((clientX - left) / width, 0), this.view.range[1]);
    };
    const select = (...times) => {
      const [low, high] = times.map((time) => 100 * this.share(time)).sort((one, other) => one - other);
      plot.over.style.setProperty("--selected", times.length ? `0 ${100 - high}% 0 ${low}%` : "");
    };
    let start; // the press of the main button, for as long as it is held
    let dragged;
    const handlers = {
      pointerdown: (event) => {
        start = event.button ? null : event;
        dragged = false;
        plot.over.setPointerCapture(event.pointerId);
      },
      pointermove: (event) => {
        const mouse = event.pointerType === "mouse";
        if (mouse) this.hovered = timeAt(event);
        if (!start) return;
        const across = Math.abs(event.clientX - start.clientX);
        const down = Math.abs(event.clientY - start.clientY);
        dragged ||= across > DRAG_START && (mouse || across > 2 * down);
        if (!dragged) return;
        if (mouse) select(timeAt(start), this.hovered);
        else this.picked = timeAt(event);
      },
      pointerup: (event) => {
        if (start && dragged && event.pointerType === "mouse") {
          const ends = [start, event].map(timeAt);
          this.view.show(Math.abs(ends[1] - ends[0]), Math.max(...ends));
        }
      },
      lostpointercapture: () => {
        start = null;
        select();
      },
      pointerleave: () => (this.hovered = null),
      click: (event) => {
        if (!dragged) this.picked = timeAt(event);
      },
      dblclick: () => {
        this.picked = null;
        this.leftEvent = false;
        this.view.home();
      },
    };
    for (const [type, handle] of Object.entries(handlers)) {
      plot.over.addEventListener(type, (event) => {
        handle(event);
        this.read();
      });
    }
  }

  /** Fill the read-outs from the step nearest to the cursor, or else the last in view, and say which that is. */
  read() {
    const { view, source, series } = this;
    const pointed = this.hovered ?? this.picked;
    const cursor = pointed ?? this.anchor;
    const distance = (row) => Math.abs(series.time[row] - (cursor ?? view.range[1]));
    const row = series.time.reduce((best, _, other) => (distance(other) < distance(best) ? other : best), 0);
    const time = series.time[row] ?? view.range[1];
    const past = source.live && (!view.current || time < view.range[1]);
    let tag = "";
    if (this.anchor != null && pointed == null) tag = this.leading.length ? "Worst moment" : "Its start";
    else if (past) tag = "In the past";
    else if (source.live) tag = "Newest";
    this.root.classList.toggle("past", past);
    this.root.style.setProperty("--cursor", cursor == null ? "" : `${100 * this.share(time)}%`);
    this.part(".moment").textContent = this.zone.format(time);
    this.part(".place .tag").textContent = tag;
    this.part("[data-go=now]").hidden = !source.live || (view.current && this.anchor == null && this.picked == null);
    this.part("[data-go=event]").hidden = !this.focus || (view.onEvent && this.picked == null);
    for (const panel of this.panels) panel.show(series, row);
  }
}
