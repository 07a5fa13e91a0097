// Every page works without this. It keeps pages current, asks before what cannot be undone, and locks an idle screen.

const BACKGROUND = { "Chartgate-Background": "1" };
const LEAST_MS_BETWEEN_REFRESHES = 1000;
const SESSION_CHECK_MS = 10_000;
// After a list has moved, a click that was already on its way must not land on another patient.
const SETTLING_MS = 700;
const COUNT_IN_TITLE = /^(\(\d+\) )?/;

const byId = (id) => document.getElementById(id);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));
const address = () => document.querySelector("[data-address]")?.dataset.address ?? location.pathname + location.search;

function signInAgain() {
  document.body.replaceChildren();
  location.replace(`/sign-in?ended=1&next=${encodeURIComponent(home)}`);
}

function showConnection(isLive) {
  byId("offline").hidden = isLive;
  if (byId("live")) byId("live").hidden = !isLive;
}

// Refreshing

let isStale = false;
let isRefreshing = false;

async function refresh() {
  isStale = true;
  if (isRefreshing) return;
  isRefreshing = true;
  while (isStale) {
    try {
      isStale = false;
      await fetchAndSwap();
    } catch {
      isStale = true;
      showConnection(false);
    }
    await pause(LEAST_MS_BETWEEN_REFRESHES);
  }
  isRefreshing = false;
}

async function fetchAndSwap() {
  const response = await fetch(home, { headers: BACKGROUND });
  if (response.redirected) return signInAgain();
  if (!response.ok) throw new Error(response.statusText);
  swapRegions(await response.text());
  showConnection(!stream || stream.readyState === EventSource.OPEN);
}

function swapRegions(html) {
  const fresh = new DOMParser().parseFromString(html, "text/html");
  document.title = fresh.title.match(COUNT_IN_TITLE)[0] + document.title.replace(COUNT_IN_TITLE, "");
  if (fresh.getElementById("alarm") && !byId("alarm")) byId("announcer").textContent = "An emergency is on the board";
  for (const region of all("[data-live]")) swap(region, fresh.getElementById(region.id));
}

function swap(region, fresh) {
  if (!fresh) return;
  if (region.dataset.asRead) {
    byId("outdated").hidden = region.dataset.asRead === fresh.dataset.asRead;
    return;
  }
  if (all("textarea", region).some((box) => box.value)) return;
  const buttons = (root) => all("button", root).map((button) => button.id).join();
  const focused = region.contains(document.activeElement) && document.activeElement.id;
  const arrivals = all(".case", fresh).filter((card) => !byId(card.id));
  if (buttons(region) !== buttons(fresh)) {
    fresh.classList.add("settling");
    setTimeout(() => fresh.classList.remove("settling"), SETTLING_MS);
  }
  for (const card of arrivals) card.classList.add("arrived");
  region.replaceWith(fresh);
  if (focused) byId(focused)?.focus({ preventScroll: true });
  const news = arrivals.map((card) => card.dataset.announce).filter(Boolean);
  if (news.length) byId("announcer").textContent = news.join(". ");
}

// The event stream

let stream = null;
let lastPosition = null;
let heardAt = Date.now();

function listen() {
  stream?.close();
  stream = null;
  // A browser allows a site few connections, so a tab that nobody can see gives its own up.
  if (!document.body.dataset.stream || document.hidden) return;
  const url = new URL(document.body.dataset.stream, location.href);
  if (lastPosition) url.searchParams.set("after", lastPosition);
  const heard = (event) => {
    [lastPosition, heardAt] = [event.lastEventId, Date.now()];
    if (event.type === "change") refresh();
  };
  heardAt = Date.now();
  stream = new EventSource(url);
  stream.addEventListener("open", () => showConnection(true));
  stream.addEventListener("error", () => setTimeout(checkStream, 3000));
  stream.addEventListener("change", heard);
  stream.addEventListener("heartbeat", heard);
  stream.addEventListener("signed-out", signInAgain);
}

function checkStream() {
  if (!stream || (stream.readyState === EventSource.OPEN && Date.now() - heardAt < 30_000)) return;
  showConnection(false);
  listen();
}

// The session. Typing, clicking and scrolling count as activity; nothing that the page does by itself does.

let wasUsed = false;
let aliveAt = Date.now();

// The answer also brings the counts, so an emergency shows on any page, and in the title of a hidden tab.
async function checkSession() {
  const headers = wasUsed ? {} : BACKGROUND;
  if (wasUsed) aliveAt = Date.now();
  wasUsed = false;
  const { section, idleMinutes } = document.body.dataset;
  const response = await fetch(`/frame?section=${section}`, { headers, signal: AbortSignal.timeout(SESSION_CHECK_MS) }).catch(() => null);
  if (response?.ok) aliveAt = Date.now();
  if (response?.redirected || Date.now() - aliveAt > idleMinutes * 60_000) return signInAgain();
  if (response?.ok) swapRegions(await response.text());
  if (!stream && !isStale) showConnection(Boolean(response?.ok));
}

// Forms and keys

function confirmFirst(event) {
  const form = event.target;
  if (form.method === "dialog") return;
  if (form.ariaBusy === "true") return event.preventDefault();
  if (!form.dataset.confirm) {
    if (form.method === "post") form.ariaBusy = "true";
    return;
  }
  event.preventDefault();
  const dialog = byId("confirm");
  byId("confirm-question").textContent = form.dataset.confirm;
  byId("confirm-subject").textContent = form.dataset.subject;
  byId("confirm-yes").textContent = event.submitter.textContent;
  dialog.returnValue = "";
  // A copy is sent, since the page goes on refreshing behind the question.
  const copy = Object.assign(form.cloneNode(true), { hidden: true });
  dialog.onclose = () => dialog.returnValue && document.body.appendChild(copy).submit();
  dialog.showModal();
}

function guardTyping(event) {
  const isUnsaved = (box) => box.value !== box.defaultValue && box.form?.ariaBusy !== "true";
  if (all("textarea").some(isUnsaved)) event.preventDefault();
}

function pointAtEvidence({ target }) {
  for (const pointed of all(".pointed")) pointed.classList.remove("pointed");
  byId(`evidence-${target.dataset?.cites}`)?.classList.add("pointed");
}

function jumpToSearch(event) {
  const box = document.querySelector("[data-shortcut]");
  if (box?.dataset.shortcut !== event.key || event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  box.focus();
}

function bringIntoTree(current) {
  const tree = current.closest(".tree");
  const room = Math.min(tree.clientHeight, innerHeight - tree.getBoundingClientRect().top);
  if (current.offsetTop + current.offsetHeight > room) tree.scrollTop = current.offsetTop - room / 2;
}

// Ages are counted from the server's, since a tablet's own clock may be wrong.
function updateAges() {
  for (const time of all("time[data-age]")) {
    time.dataset.seenAt ??= Date.now();
    const seconds = Number(time.dataset.age) + (Date.now() - time.dataset.seenAt) / 1000;
    const [unit, size] = [["d", 86400], ["h", 3600], ["min", 60]].find(([, size]) => seconds >= size) ?? [];
    time.textContent = unit ? `${Math.floor(seconds / size)} ${unit} ago` : "just now";
  }
}

async function refreshRegularly() {
  for (let region; (region = document.querySelector("[data-every]")); ) {
    await pause(region.dataset.every * 1000);
    if (!document.hidden) await refresh();
  }
}

const url = new URL(location.href);
if (url.searchParams.has("done")) {
  url.searchParams.delete("done");
  history.replaceState(null, "", url);
}
const home = address();
for (const name of ["keydown", "pointerdown", "wheel"]) addEventListener(name, () => (wasUsed = true), { passive: true });
for (const name of ["pointerover", "focusin"]) addEventListener(name, pointAtEvidence);
addEventListener("keydown", jumpToSearch);
addEventListener("submit", confirmFirst);
addEventListener("beforeunload", guardTyping);
addEventListener("pageshow", (event) => event.persisted && location.reload());
document.addEventListener("visibilitychange", listen);
for (const current of all(".tree [aria-current]")) bringIntoTree(current);
setInterval(checkSession, SESSION_CHECK_MS);
setInterval(checkStream, 10_000);
setInterval(updateAges, 5_000);
listen();
refreshRegularly();
