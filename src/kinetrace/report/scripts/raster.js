// Draws lit solids with a depth buffer, in plain JavaScript, so that the figure needs no WebGL and no GPU.

import { add, cross, length, subtract, unit } from "./vectors.js";

const DENSITY = 2; // buffer pixels for each CSS pixel; on an ordinary screen, this smooths the edges
const NEAREST = 0.3;
const FIELDS = 6; // of a vertex: x, y, nearness, red, green, blue
const KEY_LIGHT = unit([-0.45, -0.65, -0.62]); // towards it, in the camera's axes: x right, y down, z ahead
const GLINT = unit(add(KEY_LIGHT, [0, 0, -1]));

export class Raster {
  #canvas = document.createElement("canvas");
  #corners = new Float32Array(3 * 512);
  #vertices = new Float32Array(FIELDS * 512);

  /** Draws `parts` of mannequin.js, each with a `colour`, onto the context. */
  draw(context, camera, parts, alpha) {
    this.#resize(Math.ceil(camera.width * DENSITY), Math.ceil(camera.height * DENSITY));
    this.dirty = [this.width, this.height, 0, 0];
    for (const part of parts) this.#drawPart(camera, part);
    const [left, top, right, bottom] = this.dirty;
    if (right <= left || bottom <= top) return;
    const area = [left, top, right - left, bottom - top];
    this.#canvas.getContext("2d").putImageData(this.image, 0, 0, ...area);
    context.globalAlpha = alpha;
    context.drawImage(this.#canvas, ...area, ...area.map((pixels) => pixels / DENSITY));
    context.globalAlpha = 1;
    for (let row = top * this.width; row < bottom * this.width; row += this.width) {
      this.pixels.fill(0, row + left, row + right);
      this.nearness.fill(0, row + left, row + right);
    }
    this.#canvas.getContext("2d").clearRect(...area);
  }

  #resize(width, height) {
    if (width === this.width && height === this.height) return;
    Object.assign(this.#canvas, { width, height });
    Object.assign(this, {
      width,
      height,
      image: new ImageData(width, height),
      nearness: new Float32Array(width * height),
    });
    this.pixels = new Uint32Array(this.image.data.buffer);
  }

  #drawPart(camera, { outline, start, end, left, girth, colour }) {
    const [from, to] = [camera.toEye(start), camera.toEye(end)];
    if (Math.min(from[2], to[2]) < NEAREST + 0.3) return;
    const large = camera.focal / from[2] > 70;
    const [sections, around] = large ? [outline.fine, 16] : [outline.coarse, 8];
    const along = subtract(to, from);
    const facing = cross(camera.turn(left), along);
    const front = unit(length(facing) > 1e-6 ? facing : cross([0.6, 0.8, 0], along));
    const side = unit(cross(along, front));
    let at = 0;
    for (const [share, width, depth, shift] of sections) {
      for (let step = 0; step < around; step++) {
        const angle = (2 * Math.PI * step) / around;
        const [out, ahead] = [girth * width * Math.cos(angle), girth * (depth * Math.sin(angle) + shift)];
        for (let axis = 0; axis < 3; axis++) {
          this.#corners[at++] = from[axis] + share * along[axis] + out * side[axis] + ahead * front[axis];
        }
      }
    }
    this.#light(camera, sections.length, around, colour);
    for (let ring = 0; ring < (sections.length - 1) * around; ring += around) {
      for (let step = 0; step < around; step++) {
        const [here, next] = [FIELDS * (ring + step), FIELDS * (ring + ((step + 1) % around))];
        this.#fill(here, next, next + FIELDS * around);
        this.#fill(here, next + FIELDS * around, here + FIELDS * around);
      }
    }
  }

  /** Projects and shades each corner. Its normal comes from its neighbours; a tip takes those of the next ring. */
  #light(camera, rings, around, [red, green, blue]) {
    const [p, v] = [this.#corners, this.#vertices];
    for (let ring = 0; ring < rings; ring++) {
      const open = Math.min(Math.max(ring, 1), rings - 2) * around;
      for (let step = 0; step < around; step++) {
        const before = 3 * (open + ((step + around - 1) % around)),
          after = 3 * (open + ((step + 1) % around));
        const below = 3 * (Math.max(ring - 1, 0) * around + step),
          above = 3 * (Math.min(ring + 1, rings - 1) * around + step);
        const ax = p[above] - p[below],
          ay = p[above + 1] - p[below + 1],
          az = p[above + 2] - p[below + 2];
        const bx = p[after] - p[before],
          by = p[after + 1] - p[before + 1],
          bz = p[after + 2] - p[before + 2];
        let nx = ay * bz - az * by,
          ny = az * bx - ax * bz,
          nz = ax * by - ay * bx;
        const size = Math.sqrt(nx * nx + ny * ny + nz * nz) || 1;
        nx /= size;
        ny /= size;
        nz /= size;
        const lit = Math.max(0, (nx * KEY_LIGHT[0] + ny * KEY_LIGHT[1] + nz * KEY_LIGHT[2] + 0.3) / 1.3);
        const diffuse = 0.3 - 0.06 * ny + 0.66 * lit;
        const glint = 42 * Math.max(0, nx * GLINT[0] + ny * GLINT[1] + nz * GLINT[2]) ** 22;
        const rim = 70 * Math.min(1, 1 + nz) ** 2 * Math.max(0, nx);
        const from = 3 * (ring * around + step),
          to = FIELDS * (ring * around + step);
        const nearness = 1 / Math.max(p[from + 2], NEAREST);
        v[to] = DENSITY * (camera.width / 2 + camera.focal * p[from] * nearness);
        v[to + 1] = DENSITY * (camera.height / 2 + camera.focal * p[from + 1] * nearness);
        v[to + 2] = nearness;
        v[to + 3] = Math.min(254, red * diffuse + glint + 0.65 * rim);
        v[to + 4] = Math.min(254, green * diffuse + glint + 0.8 * rim);
        v[to + 5] = Math.min(254, blue * (diffuse + 0.04 * (1 - lit)) + glint + rim);
      }
    }
  }

  #fill(a, b, c) {
    const v = this.#vertices;
    const ax = v[a],
      ay = v[a + 1],
      bx = v[b] - ax,
      by = v[b + 1] - ay,
      cx = v[c] - ax,
      cy = v[c + 1] - ay;
    const area = bx * cy - by * cx;
    if (!(area > 0)) return; // it faces away
    const { width, pixels, nearness, dirty } = this;
    const left = Math.max(0, Math.ceil(ax + Math.min(0, bx, cx) - 0.5));
    const right = Math.min(width, Math.floor(ax + Math.max(0, bx, cx) + 0.5));
    const top = Math.max(0, Math.ceil(ay + Math.min(0, by, cy) - 0.5));
    const bottom = Math.min(this.height, Math.floor(ay + Math.max(0, by, cy) + 0.5));
    if (left >= right || top >= bottom) return;
    dirty[0] = Math.min(dirty[0], left);
    dirty[1] = Math.min(dirty[1], top);
    dirty[2] = Math.max(dirty[2], right);
    dirty[3] = Math.max(dirty[3], bottom);
    const bStep = cy / area,
      cStep = -by / area;
    for (let y = top; y < bottom; y++) {
      const dx = left + 0.5 - ax,
        dy = y + 0.5 - ay;
      let ofB = (dx * cy - dy * cx) / area,
        ofC = (dy * bx - dx * by) / area;
      for (let at = y * width + left, end = y * width + right; at < end; at++, ofB += bStep, ofC += cStep) {
        const ofA = 1 - ofB - ofC;
        if (ofA < -1e-6 || ofB < -1e-6 || ofC < -1e-6) continue;
        const near = ofA * v[a + 2] + ofB * v[b + 2] + ofC * v[c + 2];
        if (near <= nearness[at]) continue;
        nearness[at] = near;
        pixels[at] =
          (ofA * v[a + 3] + ofB * v[b + 3] + ofC * v[c + 3]) |
          ((ofA * v[a + 4] + ofB * v[b + 4] + ofC * v[c + 4]) << 8) |
          ((ofA * v[a + 5] + ofB * v[b + 5] + ofC * v[c + 5]) << 16) |
          (255 << 24);
      }
    }
  }
}
