// Draws each kind of shape as an element. painting.py does the same for video. Text is only ever set as text.

const SHIFTS = { start: "0", middle: "-50%", end: "-100%" };

export const px = (number) => `${number}px`;
export const html = (name, properties) => Object.assign(document.createElement(name), properties);
const svg = (name) => document.createElementNS("http://www.w3.org/2000/svg", name);
const place = ({ x, y, width, height }) => ({ left: px(x), top: px(y), width: px(width), height: px(height) });

// Setting the same text again would drop a selection, and make a screen reader repeat it.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// A readout follows the newest point until a viewer chooses another.
function showPoint(element) {
  const { children: [slider, marker, label], shape: { x, y, points, texts } } = element;
  const index = Math.min(element.chosen ?? Infinity, points.length - 1);
  Object.assign(slider, { max: points.length - 1, value: index });
  // A screen reader speaks each change, so a slider with the focus changes only when it is moved.
  if (document.activeElement !== slider || element.spoken !== index) slider.ariaValueText = texts[index];
  element.spoken = index;
  setText(label, texts[index]);
  Object.assign(marker.style, { left: px(points[index][0] - x), top: px(points[index][1] - y) });
}

const KINDS = {
  box: {
    make: () => html("div"),
    draw(element, shape) {
      Object.assign(element.style, place(shape), { background: shape.color, borderRadius: px(shape.radius) });
    },
  },
  text: {
    make: () => html("span"),
    draw(element, { x, y, text, size, color, anchor }) {
      setText(element, text);
      const transform = `translate(${SHIFTS[anchor]}, -50%)`;
      Object.assign(element.style, { left: px(x), top: px(y), fontSize: px(size), color, transform });
    },
  },
  // page.js gives the badge its text, since the state can change when no more pictures come.
  badge: {
    make: () => html("div", { className: "badge" }),
    draw: (element, { right, y }) => Object.assign(element.style, { left: px(right), top: px(y) }),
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
    make: () => html("canvas"),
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
  readout: {
    make() {
      const element = html("div", { className: "readout" });
      const slider = html("input", { type: "range" });
      element.append(slider, html("i"), html("p", { ariaHidden: "true" }));
      const choose = (index) => {
        element.chosen = index;
        showPoint(element);
      };
      // Points are not evenly spaced, so the pointer chooses the nearest one itself.
      const chooseNearest = (event) => {
        const { x, width, points } = element.shape;
        const bounds = slider.getBoundingClientRect();
        const pointed = x + (width * (event.clientX - bounds.left)) / bounds.width;
        const distances = points.map(([pointX]) => Math.abs(pointX - pointed));
        choose(distances.indexOf(Math.min(...distances)));
      };
      for (const name of ["pointermove", "pointerup"]) slider.addEventListener(name, chooseNearest);
      for (const name of ["input", "focus"]) slider.addEventListener(name, () => choose(slider.valueAsNumber));
      slider.addEventListener("blur", () => choose(null));
      return element;
    },
    draw(element, shape) {
      element.shape = shape;
      element.firstChild.ariaLabel = shape.name;
      Object.assign(element.style, place(shape));
      showPoint(element);
    },
  },
};

export async function decodePictures(shapes) {
  const pictures = shapes.filter(({ kind }) => kind === "picture");
  await Promise.all(
    pictures.map(async (shape) => {
      const text = atob(shape.pixels);
      const bytes = new Uint8Array(text.length);
      for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
      shape.bitmap = await createImageBitmap(new Blob([bytes]));
    }),
  );
}

// Elements are kept from one picture to the next, and touched only where their shape has changed.
export function drawShapes(parent, shapes) {
  shapes.forEach((shape, index) => {
    let element = parent.children[index];
    if (element?.dataset.kind !== shape.kind) {
      const made = KINDS[shape.kind].make();
      made.dataset.kind = shape.kind;
      // Scattered labels mean little when read aloud. Screen readers get each panel's words instead.
      if (!["readout", "badge"].includes(shape.kind)) made.ariaHidden = "true";
      element ? element.replaceWith(made) : parent.append(made);
      element = made;
    }
    const description = JSON.stringify(shape);
    if (element.description !== description) KINDS[shape.kind].draw(element, shape);
    element.description = description;
    shape.bitmap?.close();
  });
  while (parent.children.length > shapes.length) parent.lastChild.remove();
}
