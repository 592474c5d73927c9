// Asks the server for one picture after another, and draws its shapes. Text is only ever set as text.

const root = document.documentElement;
const [frame, sheet, connection] = ["frame", "sheet", "connection"].map((id) => document.getElementById(id));
const isOverlay = location.pathname.endsWith("/overlay");
const hidden = new Set((new URLSearchParams(location.search).get("hide") ?? "").toLowerCase().split(/[, ]+/));
const SHIFTS = { start: "0", middle: "-50%", end: "-100%" };
let shown = null;

root.classList.toggle("overlay", isOverlay);

const px = (number) => `${number}px`;
const svg = (name) => document.createElementNS("http://www.w3.org/2000/svg", name);
const place = ({ x, y, width, height }) => ({ left: px(x), top: px(y), width: px(width), height: px(height) });
const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
const isTall = () => !isOverlay && root.clientWidth < 900 && root.clientWidth < 1.2 * innerHeight;

const KINDS = {
  box: {
    make: () => document.createElement("div"),
    draw(element, shape) {
      Object.assign(element.style, place(shape), { background: shape.color, borderRadius: px(shape.radius) });
    },
  },
  text: {
    make: () => document.createElement("span"),
    draw(element, { x, y, text, size, color, anchor }) {
      element.textContent = text;
      const transform = `translateX(${SHIFTS[anchor]})`;
      Object.assign(element.style, { left: px(x), top: px(y), fontSize: px(size), color, transform });
    },
  },
  line: {
    make() {
      const element = svg("svg");
      element.append(svg("polygon"), svg("polyline"));
      return element;
    },
    draw({ children: [shade, line] }, { points, color, thickness, floor }) {
      const outline = floor === null ? [] : [...points, [points.at(-1)[0], floor], [points[0][0], floor]];
      shade.setAttribute("points", outline.join(" "));
      line.setAttribute("points", points.join(" "));
      Object.assign(shade.style, { fill: color, opacity: 0.16 });
      Object.assign(line.style, { fill: "none", stroke: color, strokeWidth: thickness });
    },
  },
  picture: {
    make: () => document.createElement("canvas"),
    draw(element, shape) {
      const { bitmap } = shape;
      if (element.width !== bitmap.width || element.height !== bitmap.height) {
        Object.assign(element, { width: bitmap.width, height: bitmap.height });
      }
      element.getContext("2d", { alpha: false }).drawImage(bitmap, 0, 0);
      const isSmooth = shape.smooth || shape.width < bitmap.width;
      Object.assign(element.style, place(shape), { imageRendering: isSmooth ? "auto" : "pixelated" });
    },
  },
};

async function decode(shape) {
  const text = atob(shape.pixels);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  shape.bitmap = await createImageBitmap(new Blob([bytes]));
}

// Elements are kept from one picture to the next, and touched only where their shape has changed.
function drawPanel(name, shapes) {
  let section = document.getElementById(name);
  if (!section) {
    section = sheet.appendChild(Object.assign(document.createElement("section"), { id: name, ariaLabel: name }));
  }
  shapes.forEach((shape, index) => {
    let element = section.children[index];
    if (element?.dataset.kind !== shape.kind) {
      const made = KINDS[shape.kind].make();
      made.dataset.kind = shape.kind;
      element ? element.replaceWith(made) : section.append(made);
      element = made;
    }
    const description = JSON.stringify(shape);
    if (element.description !== description) KINDS[shape.kind].draw(element, shape);
    element.description = description;
    shape.bitmap?.close();
  });
  while (section.children.length > shapes.length) section.lastChild.remove();
}

function fit() {
  if (!shown) return;
  const { width, height } = shown;
  const across = root.clientWidth / width;
  const scale = height > width ? Math.min(across, 1.6) : Math.min(across, innerHeight / height);
  Object.assign(sheet.style, { width: px(width), height: px(height), transform: `scale(${scale})` });
  Object.assign(frame.style, { width: px(Math.floor(scale * width)), height: px(Math.floor(scale * height)) });
}

async function draw(reply) {
  const panels = Object.entries(reply.panels).filter(([name]) => !hidden.has(name));
  await Promise.all(panels.flatMap(([, shapes]) => shapes.filter(({ kind }) => kind === "picture")).map(decode));
  // A tab that is out of sight gets no animation frames, so it stops asking and costs the run nothing.
  await new Promise(requestAnimationFrame);
  for (const [name, shapes] of panels) drawPanel(name, shapes);
  const isResized = shown?.width !== reply.width || shown?.height !== reply.height;
  if (shown?.title !== reply.title) document.title = `${reply.title} - Playloop`;
  shown = reply;
  if (isResized) fit();
}

function setTrouble(text) {
  if (connection.textContent !== text) connection.textContent = text;
  root.classList.toggle("offline", text !== "");
}

async function follow() {
  for (let failures = 0; ; ) {
    try {
      const query = new URLSearchParams({ after: shown?.tag ?? "", layout: isTall() ? "tall" : "wide" });
      const response = await fetch(`next?${query}`, { signal: AbortSignal.timeout(15_000) });
      if (!response.ok) throw new Error(response.statusText);
      if (response.status === 204) continue;
      await draw(await response.json());
      failures = 0;
      setTrouble("");
    } catch {
      setTrouble(shown?.state === "Ended" ? "Ended. Waiting for the next stream" : "Reconnecting");
      await pause(Math.min(0.25 * 2 ** failures++, 3));
    }
  }
}

new ResizeObserver(fit).observe(root);
addEventListener("resize", fit);
follow();
