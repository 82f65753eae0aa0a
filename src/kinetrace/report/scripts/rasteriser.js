// A software rasteriser with a depth buffer and per-vertex lighting, so that the figure needs no WebGL or GPU.

import { add, cross, length, subtract, unit } from "./math.js";

const SUPERSAMPLING = 2; // Buffer pixels per CSS pixel, for anti-aliasing.
const NEAR_PLANE_M = 0.3;
const VERTEX_STRIDE = 6; // x, y, inverse depth, red, green, blue
// The direction towards the light, in camera axes: x right, y down, z forward.
const KEY_LIGHT = unit([-0.45, -0.65, -0.62]);
const HALFWAY = unit(add(KEY_LIGHT, [0, 0, -1]));

export class Rasteriser {
  #canvas = document.createElement("canvas");
  #positions = new Float32Array(3 * 512);
  #vertices = new Float32Array(VERTEX_STRIDE * 512);

  /** Draws `parts` from mannequin.js, each with a `colour`, onto the context. */
  draw(context, camera, parts, alpha) {
    this.#resize(Math.ceil(camera.width * SUPERSAMPLING), Math.ceil(camera.height * SUPERSAMPLING));
    this.dirty = [this.width, this.height, 0, 0];
    for (const part of parts) this.#drawPart(camera, part);
    const [left, top, right, bottom] = this.dirty;
    if (right <= left || bottom <= top) return;
    const area = [left, top, right - left, bottom - top];
    this.#canvas.getContext("2d").putImageData(this.image, 0, 0, ...area);
    context.globalAlpha = alpha;
    context.drawImage(this.#canvas, ...area, ...area.map((pixels) => pixels / SUPERSAMPLING));
    context.globalAlpha = 1;
    for (let row = top * this.width; row < bottom * this.width; row += this.width) {
      this.pixels.fill(0, row + left, row + right);
      this.inverseDepth.fill(0, row + left, row + right);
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
      inverseDepth: new Float32Array(width * height),
    });
    this.pixels = new Uint32Array(this.image.data.buffer);
  }

  #drawPart(camera, { outline, start, end, left, girth, colour }) {
    const [from, to] = [camera.toCameraFrame(start), camera.toCameraFrame(end)];
    if (Math.min(from[2], to[2]) < NEAR_PLANE_M + 0.3) return;
    const large = camera.focal / from[2] > 70;
    const [sections, segments] = large ? [outline.fine, 16] : [outline.coarse, 8];
    const along = subtract(to, from);
    const facing = cross(camera.rotate(left), along);
    const front = unit(length(facing) > 1e-6 ? facing : cross([0.6, 0.8, 0], along));
    const side = unit(cross(along, front));
    let index = 0;
    for (const [fraction, width, depth, shift] of sections) {
      for (let step = 0; step < segments; step++) {
        const angle = (2 * Math.PI * step) / segments;
        const [out, ahead] = [girth * width * Math.cos(angle), girth * (depth * Math.sin(angle) + shift)];
        for (let axis = 0; axis < 3; axis++) {
          this.#positions[index++] = from[axis] + fraction * along[axis] + out * side[axis] + ahead * front[axis];
        }
      }
    }
    this.#shadeVertices(camera, sections.length, segments, colour);
    for (let ring = 0; ring < (sections.length - 1) * segments; ring += segments) {
      for (let step = 0; step < segments; step++) {
        const [here, next] = [VERTEX_STRIDE * (ring + step), VERTEX_STRIDE * (ring + ((step + 1) % segments))];
        this.#fillTriangle(here, next, next + VERTEX_STRIDE * segments);
        this.#fillTriangle(here, next + VERTEX_STRIDE * segments, here + VERTEX_STRIDE * segments);
      }
    }
  }

  /** Projects and shades each vertex. Normals come from neighbouring vertices; a tip uses those of the next ring. */
  #shadeVertices(camera, rings, segments, [red, green, blue]) {
    const [p, v] = [this.#positions, this.#vertices];
    for (let ring = 0; ring < rings; ring++) {
      const open = Math.min(Math.max(ring, 1), rings - 2) * segments;
      for (let step = 0; step < segments; step++) {
        const before = 3 * (open + ((step + segments - 1) % segments)),
          after = 3 * (open + ((step + 1) % segments));
        const below = 3 * (Math.max(ring - 1, 0) * segments + step),
          above = 3 * (Math.min(ring + 1, rings - 1) * segments + step);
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
        const specular = 42 * Math.max(0, nx * HALFWAY[0] + ny * HALFWAY[1] + nz * HALFWAY[2]) ** 22;
        const rim = 70 * Math.min(1, 1 + nz) ** 2 * Math.max(0, nx);
        const from = 3 * (ring * segments + step),
          to = VERTEX_STRIDE * (ring * segments + step);
        const inverseDepth = 1 / Math.max(p[from + 2], NEAR_PLANE_M);
        v[to] = SUPERSAMPLING * (camera.width / 2 + camera.focal * p[from] * inverseDepth);
        v[to + 1] = SUPERSAMPLING * (camera.height / 2 + camera.focal * p[from + 1] * inverseDepth);
        v[to + 2] = inverseDepth;
        v[to + 3] = Math.min(254, red * diffuse + specular + 0.65 * rim);
        v[to + 4] = Math.min(254, green * diffuse + specular + 0.8 * rim);
        v[to + 5] = Math.min(254, blue * (diffuse + 0.04 * (1 - lit)) + specular + rim);
      }
    }
  }

  #fillTriangle(a, b, c) {
    const v = this.#vertices;
    const ax = v[a],
      ay = v[a + 1],
      bx = v[b] - ax,
      by = v[b + 1] - ay,
      cx = v[c] - ax,
      cy = v[c + 1] - ay;
    const area = bx * cy - by * cx;
    if (!(area > 0)) return; // Back-face culling.
    const { width, pixels, inverseDepth, dirty } = this;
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
      let weightB = (dx * cy - dy * cx) / area,
        weightC = (dy * bx - dx * by) / area;
      for (
        let index = y * width + left, end = y * width + right;
        index < end;
        index++, weightB += bStep, weightC += cStep
      ) {
        const weightA = 1 - weightB - weightC;
        if (weightA < -1e-6 || weightB < -1e-6 || weightC < -1e-6) continue;
        const pixelInverseDepth = weightA * v[a + 2] + weightB * v[b + 2] + weightC * v[c + 2];
        if (pixelInverseDepth <= inverseDepth[index]) continue;
        inverseDepth[index] = pixelInverseDepth;
        pixels[index] =
          (weightA * v[a + 3] + weightB * v[b + 3] + weightC * v[c + 3]) |
          ((weightA * v[a + 4] + weightB * v[b + 4] + weightC * v[c + 4]) << 8) |
          ((weightA * v[a + 5] + weightB * v[b + 5] + weightC * v[c + 5]) << 16) |
          (255 << 24);
      }
    }
  }
}
