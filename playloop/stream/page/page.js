// Asks the server for one picture after another, and keeps the run's state true when none comes.

import { decodePictures, drawShapes, html, px, setText } from "./shapes.js";

const LEAST_WIDE_WINDOW = 1200; // In a narrower window, or a zoomed one, the 16:9 layout's text would shrink.
const SILENCE_SECONDS = 15; // The server repeats the state more often than this.
const NOTICES = {
  Ended: "Ended. Waiting for the next stream",
  Crashed: "The run has crashed. Waiting for the next stream",
  "Not responding": "The run is not responding",
  Disconnected: "Disconnected. Reconnecting",
};

const root = document.documentElement;
const byId = (id) => document.getElementById(id);
const [frame, sheet, toolbar, connection] = ["frame", "sheet", "toolbar", "connection"].map(byId);
const [pauseButton, textButton] = ["pause", "as-text"].map(byId);
const isOverlay = location.pathname.endsWith("/overlay");
const hidden = new Set((new URLSearchParams(location.search).get("hide") ?? "").toLowerCase().split(/[, ]+/));
let shown = null; // The reply that is on the screen.
let status = null; // The run's state, as last heard.
let socket = null;

root.classList.toggle("overlay", isOverlay);

const sleep = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
const backoff = (failures) => sleep(Math.min(0.25 * 2 ** failures, 3));
const isPressed = (button) => button.ariaPressed === "true";
const isSelecting = () => !getSelection().isCollapsed && getSelection().containsNode(sheet, true);
const isPaused = () => shown && (isPressed(pauseButton) || isSelecting());
const wantedWidth = () => (isOverlay || innerWidth >= LEAST_WIDE_WINDOW ? "" : String(root.clientWidth));

function showStatus() {
  if (!status) return;
  const paused = isPressed(pauseButton) ? "The view is paused" : "The view is paused while text is selected";
  setText(connection, NOTICES[status.state] ?? (isPaused() ? paused : ""));
  root.classList.toggle("moving", status.is_moving);
  root.classList.toggle("halted", status.state in NOTICES);
  for (const badge of document.querySelectorAll(".badge")) setText(badge, status.state);
  document.title = `${status.state in NOTICES ? `${status.state}: ` : ""}${status.title} - Playloop`;
}

// A picture that was slow to arrive must not bring back a stream that has ended.
function hear(news) {
  if (!(status?.is_final && news.stream === status.stream)) status = news;
  showStatus();
}

function hearNothing() {
  if (status) hear({ ...status, state: "Disconnected", is_moving: false });
}

// The state has a socket of its own, so that it reaches a hidden tab and never queues behind a picture.
async function followStatus() {
  for (let failures = 0; ; await backoff(failures++)) {
    let wasOpen = false;
    let silence;
    socket = new WebSocket(new URL("status", location.href.replace(/^http/, "ws")));
    await new Promise((lost) => {
      silence = setTimeout(lost, 1000 * SILENCE_SECONDS);
      socket.onclose = lost;
      socket.onmessage = ({ data }) => {
        [wasOpen, failures] = [true, 0];
        clearTimeout(silence);
        silence = setTimeout(lost, 1000 * SILENCE_SECONDS);
        if (data !== "null") hear(JSON.parse(data));
      };
    });
    clearTimeout(silence);
    socket.close();
    if (wasOpen) hearNothing();
  }
}

function drawPanel(name, shapes, { heading, lines }) {
  let section = byId(name);
  if (!section) {
    section = sheet.appendChild(html("section", { id: name, ariaLabel: heading }));
    const words = section.appendChild(html("div", { className: "words" }));
    words.append(html("h2", { textContent: heading }), html("ul"));
    section.append(html("div", { className: "shapes" }));
  }
  drawShapes(section.lastChild, shapes);
  const list = section.querySelector("ul");
  lines.forEach((line, index) => setText(list.children[index] ?? list.appendChild(html("li")), line));
  while (list.children.length > lines.length) list.lastChild.remove();
}

function fit() {
  root.classList.toggle("narrow", wantedWidth() !== "");
  if (!shown) return;
  const { width, height, is_wide } = shown;
  const across = root.clientWidth / width;
  const down = (innerHeight - toolbar.offsetHeight) / height;
  // In a low window the page scrolls, rather than shrinking its text. An overlay cannot scroll.
  const scale = is_wide ? Math.min(across, isOverlay ? down : Math.max(down, 0.93)) : across;
  Object.assign(sheet.style, { width: px(width), height: px(height), transform: `scale(${scale})` });
  Object.assign(frame.style, { width: px(Math.floor(scale * width)), height: px(Math.floor(scale * height)) });
}

async function draw(reply) {
  const panels = Object.entries(reply.panels).filter(([name]) => !hidden.has(name));
  await decodePictures(panels.flatMap(([, shapes]) => shapes));
  // A tab that is out of sight gets no animation frames, so it stops asking and costs the run nothing.
  await new Promise(requestAnimationFrame);
  for (const [name, shapes] of panels) drawPanel(name, shapes, reply.words[name]);
  const isResized = shown?.width !== reply.width || shown?.height !== reply.height;
  shown = reply;
  if (isResized) fit();
  showStatus();
}

async function followPictures() {
  for (let failures = 0, lastWidth = null; ; ) {
    while (isPaused()) await sleep(0.1);
    try {
      const width = wantedWidth();
      const query = new URLSearchParams({ after: width === lastWidth ? shown.tag : "", width });
      const response = await fetch(`next?${query}`, { signal: AbortSignal.timeout(1000 * SILENCE_SECONDS) });
      if (!response.ok) throw new Error(response.statusText);
      if (response.status === 204) continue;
      const reply = await response.json();
      // Some proxies pass no sockets. Then the state comes with the pictures.
      if (!status || socket.readyState !== WebSocket.OPEN) hear(reply.status);
      if (isPaused()) continue;
      await draw(reply);
      [failures, lastWidth] = [0, width];
    } catch {
      if (socket.readyState !== WebSocket.OPEN) hearNothing();
      await backoff(failures++);
    }
  }
}

for (const button of [pauseButton, textButton]) {
  button.addEventListener("click", () => {
    button.ariaPressed = String(!isPressed(button));
    root.classList.toggle("as-text", isPressed(textButton));
    showStatus();
  });
}
document.addEventListener("selectionchange", showStatus);
new ResizeObserver(fit).observe(toolbar);
addEventListener("resize", fit);
fit();
followStatus();
followPictures();
