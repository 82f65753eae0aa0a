// Loads the page's data. Each array from `pack_array` in page_data.py becomes a row-major typed array.

async function inflate(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = binary.charCodeAt(index);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

async function unpack({ packed, rows, columns, step, zero }) {
  const planes = await inflate(packed);
  const count = rows * columns;
  const values = columns === 1 ? new Float64Array(count) : new Float32Array(count);
  for (let column = 0; column < columns; column++) {
    for (let row = 0, level = 0; row < rows; row++) {
      let zigzag = 0;
      for (let index = column * rows + row, weight = 1; index < planes.length; index += count, weight *= 256) {
        zigzag += planes[index] * weight;
      }
      level += zigzag & 1 ? -(zigzag + 1) / 2 : zigzag / 2;
      values[row * columns + column] = level ? (level + zero) * step : NaN;
    }
  }
  return values;
}

export async function unpackAll(value) {
  if (value === null || typeof value !== "object") return value;
  if ("packed" in value) return unpack(value);
  const nested = Object.keys(value).filter((key) => typeof value[key] === "object");
  await Promise.all(nested.map(async (key) => (value[key] = await unpackAll(value[key]))));
  return value;
}

// A served page has no data of its own, and fetches it.
export const data = await unpackAll(JSON.parse(document.getElementById("data")?.textContent ?? "null"));
