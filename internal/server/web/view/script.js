// Every page works without this. It adds live updates, search as you type, and keys.
"use strict";
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const phone = matchMedia("(max-width: 44rem)");
const say = (text) => (document.getElementById("stale").textContent = text);

// get returns null, and says why, unless the answer is the page that was asked for.
async function get(url) {
  const response = await fetch(url, { redirect: "manual" }).catch(() => null);
  const text = response?.ok ? await response.text().catch(() => null) : null;
  if (text !== null) say("");
  else if (response?.type === "opaqueredirect") say("Your session has ended. Reload to go on.");
  else if (response?.status === 404) say("This has been replaced or removed. Reload to go on.");
  else say("Terrace does not answer. Trying again…");
  return text === null ? null : { text, headers: response.headers };
}

// A region is replaced only when the server's version changes, and keeps its focus, folds and scrolling.
const served = new Map(all("[data-region]").map((region) => [region.id, region.innerHTML]));

function replace(region, fresh) {
  const identity = (element) => element.getAttribute("href") ?? element.textContent;
  const focusable = "a[href], button, summary, [tabindex]";
  const focused = region.contains(document.activeElement) ? identity(document.activeElement) : null;
  const folds = new Map(all("summary", region).map((summary) => [identity(summary), summary.parentNode.open]));
  const scrolls = all(".scroll", region).map((box) => [box.scrollLeft, box.scrollTop]);
  region.replaceChildren(...fresh.childNodes);
  for (const summary of all("summary", region)) summary.parentNode.open = folds.get(identity(summary)) ?? summary.parentNode.open;
  all(".scroll", region).forEach((box, i) => scrolls[i] && box.scrollTo(...scrolls[i]));
  if (focused !== null) all(focusable, region).find((element) => identity(element) === focused)?.focus({ preventScroll: true });
}

async function refresh() {
  const url = location.href;
  const log = document.getElementById("log"); // it is followed apart, and need not come again
  const answer = await get(log ? `${location.search}&from=${log.dataset.pieces}` : url);
  if (!answer || url !== location.href) return;
  const end = all("[data-follow]")[0]?.getBoundingClientRect().bottom;
  const atEnd = scrollY > 0 && end > 0 && end < innerHeight + 120;
  const page = new DOMParser().parseFromString(answer.text, "text/html");
  for (const fresh of all("[data-region]", page)) {
    if (served.has(fresh.id) && served.get(fresh.id) !== fresh.innerHTML) {
      served.set(fresh.id, fresh.innerHTML);
      const region = document.getElementById(fresh.id);
      replace(region, fresh);
      if (atEnd && "follow" in fresh.dataset) region.lastElementChild.scrollIntoView({ block: "nearest" });
    }
  }
}

async function keepFresh(every) {
  while (every > 0) {
    await pause(every);
    if (!document.hidden) await refresh();
  }
}
keepFresh(Number(document.getElementById("main").dataset.refresh));

async function follow(log) {
  log.scrollTop = log.scrollHeight;
  while (log.classList.contains("running")) {
    await pause(1000);
    const answer = !document.hidden && (await get(`${log.dataset.source}&from=${log.dataset.pieces}`));
    if (!answer) continue;
    const atEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
    log.append(answer.text);
    log.dataset.pieces = answer.headers.get("Terrace-Pieces");
    log.classList.toggle("running", answer.headers.get("Terrace-Running") === "true");
    if (atEnd) log.scrollTop = log.scrollHeight;
  }
}
all("#log").forEach(follow);

function onTyping(input, act) {
  let timer;
  input.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(act, 150);
  });
}

for (const form of all("form[role=search]")) {
  const search = () => {
    history.replaceState(null, "", "?" + new URLSearchParams(new FormData(form)));
    refresh();
  };
  onTyping(form.elements.q, search);
  form.addEventListener("submit", (event) => (event.preventDefault(), search()));
}

// shownText is what a reader sees of an element, without line numbers and words that are only read aloud.
function shownText(element) {
  const unseen = ".unseen, .diff a, .alarms details > ul, details.card > pre" + (phone.matches ? ", .wide" : "");
  const text = (node) => (node.matches?.(unseen) ? "" : node.data ?? [...node.childNodes].map(text).join(""));
  return text(element).toLowerCase();
}

// filter leaves the layers, plans and resources that show a text, and says how many there are.
function filter(wanted) {
  const has = (element) => shownText(element).includes(wanted);
  for (const row of all("tr[data-searchable]")) row.hidden = !has(row);
  let lines = 0;
  for (const plan of all(".plan")) {
    const named = has(plan.firstElementChild);
    for (const resource of all("[data-searchable]", plan)) {
      const found = [...resource.children].filter((line) => line.classList.toggle("match", wanted !== "" && has(line)));
      lines += found.length;
      resource.hidden = !named && found.length === 0;
    }
    plan.hidden = !named && ![...plan.children].some((part) => (part.matches(".diff") ? all(".match", part).length : has(part)));
    if (wanted) plan.open = !plan.hidden;
  }
  const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
  const [layers, plans] = ["tr[data-searchable]", ".plan"].map((kind) => all(`${kind}:not([hidden])`).length);
  all("[data-results]").forEach((section, i) => (section.hidden = wanted !== "" && [layers, plans][i] === 0));
  document.getElementById("overview").hidden = wanted !== "";
  document.getElementById("matches").textContent = !wanted ? "" : layers + plans === 0 ? "Nothing matches."
    : `Found ${count(layers, "layer")}, ${count(plans, "plan")} and ${count(lines, "line")}.`;
}

// A saved report has no server, so it searches itself.
for (const input of all("#filter")) {
  onTyping(input, () => filter(input.value.trim().toLowerCase()));
  const openTarget = () => all(".plan:target").forEach((plan) => ((plan.hidden = false), (plan.open = true)));
  addEventListener("hashchange", openTarget);
  openTarget();
}

// neighbour is the unit that an arrow key leads to in the grid.
function neighbour(unit, key) {
  const cell = unit.closest("td");
  const cells = {
    ArrowLeft: () => [...cell.parentNode.cells].reverse(),
    ArrowRight: () => [...cell.parentNode.cells],
    ArrowDown: () => all("tbody tr:not([hidden])", cell.closest("table")).map((row) => row.cells[cell.cellIndex]),
  };
  const units = cells[key === "ArrowUp" ? "ArrowDown" : key]?.().flatMap((each) => all(".unit", each)) ?? [];
  if (key === "ArrowUp") units.reverse();
  const rest = units.slice(units.indexOf(unit) + 1);
  return rest.find((other) => key === "ArrowUp" || key === "ArrowDown" || other.parentNode !== cell);
}

// nextLine is the line that an arrow key leads to from the search box or from a line: the next found, if any are.
function nextLine(from, key) {
  const lines = all(all(".diff .hit").length ? ".diff .hit" : ".diff a[href]");
  return lines[lines.indexOf(from) + { ArrowDown: 1, ArrowUp: -1 }[key]];
}

function destination({ target, key }) {
  if (target.matches("input[type=search], .diff a") && key.startsWith("Arrow")) return nextLine(target, key);
  if (target.matches("input")) return null;
  if (key === "/") return all("input[type=search], #command")[0];
  return target.matches(".grid .unit") && neighbour(target, key);
}

addEventListener("keydown", (event) => {
  const next = !(event.ctrlKey || event.metaKey || event.altKey) && destination(event);
  if (next) {
    event.preventDefault();
    next.focus();
  }
});

// The keyboard goes on from the line that a link leads to.
for (const type of ["load", "hashchange"]) {
  addEventListener(type, () => requestAnimationFrame(() => all(".diff :target > a")[0]?.focus({ preventScroll: true })));
}

// A graph that does not fit starts at the box that most needs attention.
for (const canvas of all(".canvas")) {
  const [frame, box] = [canvas, canvas.querySelector(".box")].map((element) => element.getBoundingClientRect());
  canvas.scrollTo(box.x - frame.x - (frame.width - box.width) / 2, box.y - frame.y - (frame.height - box.height) / 2);
}

// The box under the pointer or in focus lights its arrows.
for (const type of ["pointerover", "focusin"]) {
  addEventListener(type, (event) => {
    const box = event.target.closest?.("[data-box]")?.dataset.box;
    for (const arrow of all(".arrow")) arrow.classList.toggle("lit", arrow.dataset.ends.split(" ").includes(box));
  });
}
