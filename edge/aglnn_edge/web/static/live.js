// Keeps a dashboard page up to date, says so when it cannot, and sends an operator's changes.
"use strict";

const REFRESH_MS = 5000;
const TIMEOUT_MS = 10000;
const SAVE_TIMEOUT_MS = 60000;
const MESSAGE_MS = 15000; // long enough to read, before a page that is up to date takes its place
const CHART_STEPS = 3000;

/** An answer that says no. Any other failure means that no answer came. */
class Refusal extends Error {
  constructor(status, cause) {
    const text = cause.replaceAll("`", "").replace(/\.?$/, ".");
    super(text[0].toUpperCase() + text.slice(1));
    this.status = status;
  }
}

const parsePage = (text) => new DOMParser().parseFromString(text, "text/html");

async function ask(address, { timeout = TIMEOUT_MS, ...options } = {}) {
  // Built on the origin, because fetch refuses an address that holds the user's name and password.
  const url = new URL(address, location.origin + location.pathname);
  const response = await fetch(url, { ...options, signal: AbortSignal.timeout(timeout) }).catch(() => {
    throw new Error("The service did not answer.");
  });
  if (response.ok) return response;
  const json = response.headers.get("Content-Type")?.includes("json");
  const cause = json ? (await response.json()).error : parsePage(await response.text()).querySelector(".why")?.textContent;
  if (!cause && response.status > 500) throw new Error("The service did not answer."); // a proxy's own page
  throw new Refusal(response.status, cause || `the service answered ${response.status}`);
}

function storeSource({ station, days }) {
  const steps = async (query) => (await ask(`api/v1/steps?${new URLSearchParams({ station, ...query })}`)).json();
  return {
    days,
    live: true,
    remembered: history.state?.view,
    remember: (view) => history.replaceState({ view }, ""),
    epochs: async () => (await steps({ since: 0, until: 0 })).epochs,
    load: (epoch, from, to) => steps({ epoch: epoch + 1, since: Math.floor(from), until: Math.ceil(to), max: CHART_STEPS }),
    link: (id) => `event?${new URLSearchParams({ id })}`,
  };
}

function announce(id, text) {
  const banner = document.getElementById(id);
  banner.hidden = !text;
  const words = banner.querySelector("span");
  if (words.textContent !== text) words.textContent = text;
}

const failure = Number(document.querySelector("[data-error]")?.dataset.error ?? 0); // an error page's status
const chartSettings = (page) => JSON.parse(page.querySelector("[data-charts]")?.dataset.charts ?? null);
const chartsRoot = document.querySelector("[data-charts]");
const charts = chartsRoot && new Charts(chartsRoot, storeSource(chartSettings(document)));
let heard = Date.now();
let refreshes = 0;
let lockedOut = false;
let lastSent; // the button whose change is not yet answered, so that a double tap on Extend counts once
let answered = 0; // when the last change was answered, or given up

async function refresh() {
  const turn = ++refreshes;
  let fresh;
  try {
    fresh = parsePage(await (await ask(location.search)).text());
    if (!fresh.querySelector("[data-live]")) throw new Error("Something else answered, such as a network's login page.");
  } catch (error) {
    if (turn === refreshes && !failure) showOutdated(error);
    return;
  }
  if (failure) return location.reload();
  if (turn !== refreshes) return;
  heard = Date.now();
  document.title = fresh.title;
  document.body.classList.remove("lost");
  announce("lost", "");
  if (heard - answered > MESSAGE_MS) announce("saving", "");
  keepingFocus(() => {
    for (const part of document.querySelectorAll("[data-live]")) {
      morph(part, fresh.querySelector(`[data-live="${part.dataset.live}"]`));
    }
  });
  await charts?.catchUp(chartSettings(fresh));
}

/** What was green a while ago may not be now. */
function showOutdated(error) {
  lockedOut = error.status === 401; // asking again would count as guessing
  if (lockedOut) {
    announce("lost", "The password is no longer accepted. Reload the page to give it again. This page is out of date.");
  } else {
    const why = error instanceof Refusal ? error.message : "No contact with the service.";
    announce("lost", `${why} What is shown here is ${duration((Date.now() - heard) / 1000)} old.`);
  }
  document.title = "Out of date · aglnn-edge";
  document.body.classList.add("lost");
  for (const light of document.querySelectorAll(".light.ok")) {
    light.className = "light stale";
    light.querySelector("use").setAttribute("href", "#stale");
    light.lastElementChild.textContent = light.textContent.replace("Normal", "Unknown").replace("normal", "unknown");
  }
}

async function keepRefreshing() {
  try {
    if (!lockedOut) await refresh();
  } finally {
    setTimeout(keepRefreshing, REFRESH_MS);
  }
}

if (!failure || failure >= 500) {
  setTimeout(keepRefreshing, REFRESH_MS);
  document.addEventListener("visibilitychange", () => {
    if (!document.hidden && !lockedOut) refresh(); // a phone that wakes
  });
}

const signature = (name) => document.querySelector(`.signature [name=${name}]`);

/** Each button sets a state and none toggles, so a double tap does no harm. */
async function save(address, body) {
  answered = Infinity;
  announce("saving", "Saving…");
  try {
    const headers = { "Content-Type": "application/json" };
    const answer = await ask(address, { method: "POST", headers, body, timeout: SAVE_TIMEOUT_MS });
    announce("saving", answer.status === 202 ? "That is saved, and the service will act on it when it can." : "");
    signature("note").value = "";
  } catch (error) {
    const unsure = "No answer came, so that may or may not be saved. Check this page when the service is back.";
    const refused = error instanceof Refusal && error.status !== 504; // that one is the office's, for a silent board
    announce("saving", refused ? `That was not saved. ${error.message}` : unsure);
  }
  answered = Date.now();
  lastSent = null;
  await refresh();
}

let saving = Promise.resolve(); // one after another, so that the last tap is the one that stays
document.addEventListener("click", ({ target }) => {
  if (target.matches("#saving button")) return announce("saving", "");
  if (!target.dataset?.post || target.ariaDisabled === "true" || target === lastSent) return;
  const fields = [...target.parentElement.querySelectorAll(":scope > select"), signature("by"), signature("note")];
  const typed = Object.fromEntries(fields.map(({ name, value }) => [name, value.trim()]));
  const body = JSON.stringify({ ...typed, ...JSON.parse(target.dataset.body) });
  const send = () => save(target.dataset.post, body);
  lastSent = target;
  saving = saving.then(send, send);
});

// A name is typed once on each device.
if (signature("by")) {
  signature("by").value ||= localStorage.getItem("by") ?? "";
  signature("by").addEventListener("change", ({ target }) => localStorage.setItem("by", target.value));
}

// An event's page leads back to the list that it was opened from, with that list's filter and at the same place in it.
const back = document.querySelector(".back");
for (const list of back ? document.querySelectorAll(".top nav a") : []) {
  const [from, to] = [document.referrer || "about:blank", list.href].map((address) => new URL(address));
  if (from.origin + from.pathname !== to.origin + to.pathname) continue;
  Object.assign(back, { href: from.pathname + from.search, textContent: `‹ ${list.textContent}` });
  if (history.length <= 1) continue;
  back.onclick = (click) => {
    click.preventDefault();
    history.back();
  };
}

// After Back, a browser fills a form as it was last left, which is the filter of the list that came next.
const filters = document.querySelector(".filters");
if (filters) {
  const keepInOrder = () => (filters.elements.to.min = filters.elements.from.value);
  filters.addEventListener("input", keepInOrder);
  addEventListener("pageshow", () => {
    filters.reset();
    keepInOrder();
  });
}

// The banners stay at the top of the window, and the charts' ruler stays under them.
const banners = document.querySelector(".banners");
new ResizeObserver(() => document.body.style.setProperty("--banners", `${banners.offsetHeight}px`)).observe(banners);
