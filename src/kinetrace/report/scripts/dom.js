// Helpers for elements, canvases, colours and number formatting.

export const FONT = getComputedStyle(document.body).fontFamily;

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export const themeColour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

export const css = (rgb, alpha = 1) => `rgb(${rgb.map(Math.round).join(" ")} / ${alpha})`;

export const isPressed = (button) => button?.getAttribute("aria-pressed") === "true";

export function onToggle(button, changed) {
  button?.addEventListener("click", () => {
    button.setAttribute("aria-pressed", !isPressed(button));
    changed(isPressed(button));
  });
}

/** Returns a function that clears the canvas and calls `paint(context, width, height)`, as a resize does too. */
export function createPainter(canvas, paint) {
  const context = canvas.getContext("2d");
  let [width, height] = [0, 0];
  function repaint() {
    if (!width || !height) return;
    context.setTransform(canvas.width / width, 0, 0, canvas.height / height, 0, 0);
    context.clearRect(0, 0, width, height);
    context.save();
    context.lineCap = context.lineJoin = "round";
    paint(context, width, height);
    context.restore();
  }
  new ResizeObserver(([{ contentRect }]) => {
    ({ width, height } = contentRect);
    const pixelRatio = Math.min(devicePixelRatio, 2);
    [canvas.width, canvas.height] = [Math.round(width * pixelRatio), Math.round(height * pixelRatio)];
    repaint();
  }).observe(canvas);
  return repaint;
}

/** Calls `moved(event, dx, dy)` from pointer down until pointer up. */
export function onDrag(target, moved) {
  let last = null;
  target.addEventListener("pointerdown", (event) => {
    if (event.button || event.target.closest("button")) return;
    target.setPointerCapture(event.pointerId);
    last = event;
    if (event.pointerType !== "touch") moved(event, 0, 0); // A touch may be the start of a scroll.
  });
  target.addEventListener("pointermove", (event) => {
    if (!last) return;
    moved(event, event.clientX - last.clientX, event.clientY - last.clientY);
    last = event;
  });
  target.addEventListener("pointerup", (event) => last && moved(event, 0, 0));
  target.addEventListener("lostpointercapture", () => (last = null));
}

export function drawBadge(context, text, x, y, fill, textColour = "#10131c") {
  context.font = `600 12px ${FONT}`;
  const width = Math.max(20, context.measureText(text).width + 12);
  context.beginPath();
  context.roundRect(x - width / 2, y - 10, width, 20, 10);
  context.fillStyle = fill;
  context.fill();
  Object.assign(context, { fillStyle: textColour, textAlign: "center", textBaseline: "middle" });
  context.fillText(text, x, y + 0.5);
}

export function formatTime(seconds, decimals) {
  const size = Number(Math.abs(seconds).toFixed(decimals));
  const secondsText = (size % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");
  return `${seconds < 0 && size ? "-" : ""}${Math.floor(size / 60)}:${secondsText}`;
}

export const formatDegrees = (value) => (Number.isFinite(value) ? `${Math.round(value)}°`.replace("-", "−") : "–");
