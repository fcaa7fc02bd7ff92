// Shows one view of the report at a time, and feeds its charts from the series that are packed in the page.
"use strict";

const unpacked = new Map();

async function unpack(station) {
  const holder = [...document.querySelectorAll("[data-series]")].find((one) => JSON.parse(one.dataset.series) === station);
  const bytes = Uint8Array.from(atob(holder.textContent), (char) => char.charCodeAt(0));
  const series = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  return { ...series, stretch: Number(holder.dataset.stretch) };
}

function cut(series, from, to) {
  const first = series.time.findIndex((time) => time >= from);
  const last = series.time.findLastIndex((time) => time <= to);
  const slice = (columns) =>
    Object.fromEntries(
      Object.entries(columns).map(([name, cells]) => [name, Array.isArray(cells) ? cells.slice(first, last + 1) : cells]),
    );
  const events = series.events.filter(({ start, end }) => start <= to && (end ?? Infinity) >= from);
  const channels = series.channels.map((channel) => ({ ...slice(channel), levels: channel.levels }));
  return { ...slice(series), channels, events };
}

function packedSource(station) {
  if (!unpacked.has(station)) unpacked.set(station, unpack(station));
  const series = unpacked.get(station);
  return {
    days: Infinity,
    live: false,
    epochs: async () => (await series).epochs,
    load: async (_epoch, from, to) => cut(await series, from, to),
    link: (id) => `#event-${id}`,
  };
}

let cameFrom; // the last view that was not an event's

function showView() {
  const views = [...document.querySelectorAll(".view")];
  const chosen = views.find((view) => `#${view.id}` === location.hash) ?? views[0];
  for (const view of views) view.hidden = view !== chosen;
  const back = chosen.querySelector(".back");
  if (!back) cameFrom = chosen;
  else if (cameFrom) Object.assign(back, { href: `#${cameFrom.id}`, textContent: `‹ ${cameFrom.dataset.name}` });
  for (const root of chosen.querySelectorAll("[data-charts]")) {
    root.charts ??= new Charts(root, packedSource(JSON.parse(root.dataset.charts).station));
  }
  scrollTo(0, chosen.scrolled ?? 0);
  onscroll = () => {
    const stillShown = `#${chosen.id}` === (location.hash || "#summary");
    if (stillShown) chosen.scrolled = scrollY;
  };
}

history.scrollRestoration = "manual";
addEventListener("hashchange", showView);
showView();
