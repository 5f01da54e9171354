// Keeps the view, follows the pointer and the keys, and asks Octavo for what is in sight.

import * as chart from "./chart.js";
import { $, ask, clamp, element, report, rounded, setText, swatch } from "./common.js";
import { Labels } from "./labels.js";

const POLL_MS = 200;
const RETRY_MS = 2000;
const FOLLOW_SAMPLES = 6000;
const MIN_SAMPLES = 10;
const CLICK_PIXELS = 4;
const MAX_MARKS = 200;

const decisions = [], marks = [], counts = new Map();
const labels = new Labels({ onChange: redraw, onGoTo: goTo, onClose: release });
let state = { span: [] }, samples = [], view = null, following = false, selected = null, banners = "";
let drawing = false, stale = false, drag = null;

const width = () => view.end - view.start;
const timeAt = (clientX) => view.start + chart.fractionAt(clientX) * width();

// Requests that come during a drawing are merged into one more.
async function redraw() {
  stale = true;
  if (drawing || !view) return;
  drawing = true;
  try {
    while (stale) {
      stale = false;
      const wanted = view;
      const buckets = clamp(Math.round(chart.plotWidth() / 2), 2, 4000);
      samples = await ask(`samples?${new URLSearchParams({ ...wanted, buckets })}`);
      await chart.draw(state, wanted, samples, { decisions, marks, labels: labels.spans }, selected);
      Object.assign($("stage").dataset, wanted);
      $("error").hidden = true;
    }
  } catch (error) {
    report(error);
  }
  drawing = false;
}

function show(start, length, follow = false) {
  const [first, last] = [state.span[0], state.span[1] + state.period];
  const longest = Math.max(last - first, state.live ? FOLLOW_SAMPLES * state.period : 0);
  length = Math.min(Math.max(length, MIN_SAMPLES * state.period), longest);
  start = clamp(follow ? last : start, first, last - length);
  view = { start, end: start + length };
  following = follow;
  $("follow").ariaPressed = follow;
  const percent = (time) => `${Math.min((100 * time) / (last - first), 100)}%`;
  Object.assign($("window").style, { left: percent(start - first), width: percent(length) });
  redraw();
}

// The picture holds still while a span is being labelled, and then catches up.
function release() {
  if (drag || $("dialog").open) return;
  $("selection").hidden = true;
  show(view.start, width(), following);
}

function zoom(factor, fraction = 0.5) {
  const length = Math.max(width() * factor, MIN_SAMPLES * state.period);
  show(view.start + fraction * (width() - length), length, following);
}

function goTo(span) {
  const [start, end] = [Math.max(span.start, state.span[0]), Math.min(span.end, state.span[1])];
  const extent = Math.max(end - start, 50 * state.period);
  const length = clamp(width(), 1.2 * extent, 10 * extent);
  show((start + end - length) / 2, length);
}

async function select(decision) {
  selected = decision;
  redraw();
  const whole = await ask(`decision?number=${decision.number}`);
  const cells = [
    [`triggered (${state.timeUnit})`, whole.time_s], [`decided (${state.timeUnit})`, whole.decided_s],
    ...whole.values.map(([name, value]) => [name, rounded(value)]),
    ...(whole.margin === null ? [] : [["margin", rounded(whole.margin, 3)]]),
  ];
  $("decision").replaceChildren(element("table", {},
    element("caption", {}, swatch(decision.label, decision.alarm), `${decision.channel}: ${decision.text}`),
    ...cells.map((row) => element("tr", {}, ...row.map((cell) => element("td", {}, String(cell)))))));
}

function selectNear(time, channel) {
  const own = decisions.filter((each) => each.channel === channel);
  const distance = (each) => Math.abs(time - (each.start + each.end) / 2);
  const reach = width() / 100;
  const near = (own.length ? own : decisions).filter((each) => each.start - reach <= time && time <= each.end + reach);
  if (near.length) select(near.reduce((a, b) => (distance(b) < distance(a) ? b : a))).catch(report);
}

const isSelectedInSight = () => selected && selected.end >= view.start && selected.start <= view.end;

// With no pointer, the span to label is the selected decision's, or else what is in sight.
function offerLabel() {
  const { start, end, channel } = isSelectedInSight() ? selected : view;
  labels.offer(snapped(start, Math.floor), snapped(end, Math.ceil), channel);
}

function stepTo(direction, isWanted) {
  const ordered = decisions.filter((each) => isWanted(each) || each === selected).sort((a, b) => a.start - b.start);
  if (direction < 0) ordered.reverse();
  const ahead = (each) => (direction > 0 ? each.start >= view.start : each.start <= view.end);
  const found = isSelectedInSight() ? ordered[ordered.indexOf(selected) + 1] : ordered.find(ahead);
  if (found) {
    goTo(found);
    select(found).catch(report);
  }
}

function readOut(clientX) {
  const fraction = chart.fractionAt(clientX), time = timeAt(clientX);
  $("cursor").hidden = fraction < 0 || fraction > 1;
  if ($("cursor").hidden) return;
  $("cursor").style.left = `${chart.pixelOf(fraction)}px`;
  const values = samples.map(({ x, y }, number) => {
    const value = y[x.findLastIndex((at) => at <= time + state.period / 2)] ?? null;
    return `${state.rows[number].name} ${rounded(value, 4)}`;
  });
  $("readout").textContent = [`${snapped(time)} ${state.timeUnit}`, ...values].join("    ");
}

function snapped(time, round = Math.round) {
  const scale = 10 ** clamp(Math.ceil(-Math.log10(Math.max(state.period, width() / 1000))), 0, 6);
  return Number(clamp(round(time * scale) / scale, state.span[0], state.span[1] + state.period).toFixed(6));
}

function listenToPointer() {
  const stage = $("stage"), help = $("readout").textContent;
  const within = (event) => clamp(chart.fractionAt(event.clientX), 0, 1);
  stage.onpointerdown = (event) => {
    if (event.button > 1) return;
    stage.setPointerCapture(event.pointerId);
    const moves = event.shiftKey || event.button === 1;
    drag = { x: event.clientX, from: within(event), channel: chart.channelAt(event.clientY), moves, view };
    stage.classList.toggle("moving", moves);
  };
  stage.onpointermove = (event) => {
    readOut(event.clientX);
    if (drag?.moves) {
      show(drag.view.start - ((event.clientX - drag.x) / chart.plotWidth()) * width(), width());
    } else if (drag && Math.abs(event.clientX - drag.x) > CLICK_PIXELS) {
      const [left, right] = [drag.from, within(event)].sort((a, b) => a - b).map(chart.pixelOf);
      Object.assign($("selection").style, { left: `${left}px`, width: `${right - left}px` });
      $("selection").hidden = false;
    }
  };
  stage.onpointerup = (event) => {
    if (drag && !drag.moves) {
      const times = [drag.from, within(event)].sort((a, b) => a - b).map((at) => view.start + at * width());
      if ($("selection").hidden) selectNear(times[0], drag.channel);
      else labels.offer(...times.map((time) => snapped(time)), drag.channel);
    }
  };
  stage.onlostpointercapture = () => {
    drag = null;
    stage.classList.remove("moving");
    release();
  };
  stage.onpointerleave = () => {
    $("cursor").hidden = true;
    $("readout").textContent = help;
  };
  stage.addEventListener("wheel", (event) => {
    // Over the names at the left, the wheel scrolls the rows.
    if (chart.fractionAt(event.clientX) < 0) return;
    event.preventDefault();
    const sideways = event.shiftKey ? event.deltaX + event.deltaY : event.deltaX;
    if (drag) return;
    if (Math.abs(sideways) >= Math.abs(event.deltaY)) show(view.start + (sideways / chart.plotWidth()) * width(), width());
    else zoom(Math.exp(clamp(event.deltaY, -200, 200) / 300), within(event));
  }, { passive: false });

  const overview = $("overview");
  overview.onpointerdown = overview.onpointermove = (event) => {
    if (!event.buttons) return;
    overview.setPointerCapture(event.pointerId);
    const [first, last] = state.span;
    show(first + (event.offsetX / overview.clientWidth) * (last - first) - width() / 2, width());
  };
}

function listenToKeys() {
  const actions = {
    "zoom-in": () => zoom(0.5),
    "zoom-out": () => zoom(2),
    whole: () => show(-Infinity, Infinity),
    follow: () => show(view.start, width(), state.live && !following),
    next: () => stepTo(1, (each) => each.notable),
    previous: () => stepTo(-1, (each) => each.notable),
    add: offerLabel,
  };
  for (const [id, action] of Object.entries(actions)) $(id).onclick = action;
  const keys = {
    "+": actions["zoom-in"], "=": actions["zoom-in"], "-": actions["zoom-out"], 0: actions.whole,
    f: actions.follow, n: actions.next, p: actions.previous, l: actions.add,
    ".": () => stepTo(1, () => true), ",": () => stepTo(-1, () => true),
    arrowleft: () => show(view.start - width() / 4, width()),
    arrowright: () => show(view.start + width() / 4, width()),
  };
  onkeydown = (event) => {
    const action = keys[event.key.toLowerCase()];
    if (!action || $("dialog").open || event.ctrlKey || event.metaKey || event.altKey) return;
    // Or the key that opens the form would be typed into it.
    event.preventDefault();
    action();
  };
}

function takeDecisions() {
  for (const [start, decided, channel, label, alarm, fault, text, value] of state.decisions) {
    const notable = alarm || Boolean(fault);
    decisions.push({ start, end: decided + state.period, channel, label, text, value, alarm, notable, number: decisions.length });
    counts.set(label, (counts.get(label) ?? 0) + 1);
    if (notable) $("next").hidden = $("previous").hidden = false;
  }
  $("legend").replaceChildren(...[...counts].map(([label, count]) =>
    element("li", {}, swatch(label, state.alarms.includes(label)), `${label} ${count.toLocaleString("en")}`)));
  if (following && state.decisions.length) select(decisions.at(-1)).catch(report);
  if (!selected) $("decision").textContent = decisions.length ? "Click a decision to see its features." : "None.";
}

function takeMarks() {
  for (const { start_s: start, end_s: end, text } of state.marks) {
    marks.push({ start, end });
    const button = element("button", { onclick: () => goTo({ start, end }) }, `${start.toFixed(2)} s: ${text}`);
    if (marks.length <= MAX_MARKS) $("marks").append(element("li", {}, button));
    $("mark-section").hidden = false;
  }
}

function takeBanners() {
  const urgent = state.banners.filter(({ kind }) => kind !== "note").map(({ text }) => text.match(/\w+/)[0]);
  document.title = [...urgent, state.name, "Octavo"].join(" – ");
  if (banners === JSON.stringify(state.banners)) return;
  banners = JSON.stringify(state.banners);
  $("banners").replaceChildren(...state.banners.map(({ kind, text }) => element("p", { className: `banner ${kind}` }, text)));
}

async function begin() {
  $("follow").hidden = !state.live;
  show(state.span[0], state.live ? FOLLOW_SAMPLES * state.period : Infinity, state.live);
  listenToPointer();
  listenToKeys();
  new ResizeObserver(() => {
    redraw();
    chart.drawOverview(state.span, { decisions, marks });
  }).observe($("scroller"));
  await labels.load(state.labelChoices);
}

async function poll() {
  const before = state.span[1];
  state = await ask(`state?decisions=${decisions.length}&marks=${marks.length}`);
  setText($("name"), state.name);
  setText($("facts"), state.facts.join(" · "));
  setText($("status"), state.status);
  takeBanners();
  if (!view && state.span.length) begin().catch(report);
  takeDecisions();
  takeMarks();
  if (view && (state.span[1] !== before || state.decisions.length)) {
    release();
    chart.drawOverview(state.span, { decisions, marks });
  }
}

async function keepPolling() {
  let delay = POLL_MS;
  try {
    await poll();
    if (state.more) delay = 0;
    else if (!state.live || state.ended) return;
  } catch (error) {
    report(error);
    delay = RETRY_MS;
  }
  setTimeout(keepPolling, delay);
}

keepPolling();
