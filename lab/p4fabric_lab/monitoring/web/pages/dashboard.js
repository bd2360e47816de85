// Asks for the board again and again, and replaces the cards that changed.
const PERIOD_MS = 2000;
const TIMEOUT_MS = 60000;
// The controller spends at most a fifth of its time on one reader.
const REST_PER_WORK = 4;
const GAP_PX = 14;

const main = document.querySelector("main");
const form = document.querySelector("#choices");
const pulse = document.querySelector("#pulse");
const pause = document.querySelector("#pause");
const sources = new WeakMap();
const packing = new ResizeObserver(cards => {
  for (const {target} of cards) fit(target);
});
let timer, latest, answeredAt;

function show(html) {
  const page = document.createElement("template");
  page.innerHTML = html;
  const cards = [...page.content.children];
  const former = new Map([...main.children].map(card => [card.id, card]));
  const changed = [];
  for (const [id, card] of former) {
    if (!cards.some(each => each.id === id)) discard(card);
  }
  cards.forEach((card, index) => {
    const old = former.get(card.id);
    const source = card.outerHTML;
    if (old && sources.get(old) === source) return;
    sources.set(card, source);
    if (old) card.style.cssText = old.style.cssText;
    main.insertBefore(card, old ?? main.children[index] ?? null);
    if (old) {
      keepCharts(old, card);
      discard(old);
    }
    changed.push(card);
  });
  for (const card of changed) {
    drawCharts(card);
    fit(card);
    packing.observe(card);
  }
}

function fit(card) {
  card.style.setProperty("--rows", card.offsetHeight + GAP_PX);
}

function keepCharts(old, card) {
  const drawn = [...old.querySelectorAll(".chart")];
  card.querySelectorAll(".chart").forEach((chart, index) => {
    if (!drawn[index]) return;
    drawn[index].dataset.figure = chart.dataset.figure;
    chart.replaceWith(drawn[index]);
  });
}

function discard(card) {
  card.querySelectorAll(".chart").forEach(chart => Plotly.purge(chart));
  packing.unobserve(card);
  card.remove();
}

async function refresh() {
  clearTimeout(timer);
  const turn = latest = Symbol();
  const began = performance.now();
  let html, problem = "no answer";
  try {
    // Not relative to the document's own address, which may hold a password.
    const address = new URL(`board${location.search}`, location.origin + location.pathname);
    const response = await fetch(address, {signal: AbortSignal.timeout(TIMEOUT_MS)});
    if (response.ok) html = await response.text();
    else problem = `error ${response.status}`;
  } catch {}
  if (turn !== latest) return;
  const isPaused = document.body.classList.contains("paused");
  if (!isPaused && !document.hidden) {
    timer = setTimeout(refresh, Math.max(PERIOD_MS, REST_PER_WORK * (performance.now() - began)));
  }
  document.body.classList.toggle("stale", html === undefined);
  if (html === undefined) {
    pulse.textContent = answeredAt ? `${problem} since ${answeredAt}` : problem;
    return;
  }
  answeredAt = new Date().toISOString().slice(11, 19);
  pulse.textContent = `${isPaused ? "paused" : "live"} ${answeredAt}`;
  show(html);
}

for (const [name, value] of new URLSearchParams(location.search)) {
  const field = form.elements.namedItem(name);
  if (field) field.value = value;
}
form.addEventListener("submit", event => event.preventDefault());
form.addEventListener("change", () => {
  const chosen = [...new FormData(form)].filter(([, value]) => value);
  history.replaceState(null, "", `?${new URLSearchParams(chosen)}`);
  refresh();
});
pause.addEventListener("click", () => {
  pause.textContent = document.body.classList.toggle("paused") ? "Resume" : "Pause";
  refresh();
});
document.addEventListener("visibilitychange", () => {
  if (!document.hidden && !document.body.classList.contains("paused")) refresh();
});
refresh();
