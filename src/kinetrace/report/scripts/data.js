// The page's data. Each array of packing.py becomes a typed array, row after row.

async function inflate(text) {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = letters.charCodeAt(at);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

async function unpack({ packed, rows, columns, step, zero }) {
  const planes = await inflate(packed);
  const count = rows * columns;
  const values = columns === 1 ? new Float64Array(count) : new Float32Array(count);
  for (let column = 0; column < columns; column++) {
    for (let row = 0, level = 0; row < rows; row++) {
      let folded = 0;
      for (let at = column * rows + row, weight = 1; at < planes.length; at += count, weight *= 256) {
        folded += planes[at] * weight;
      }
      level += folded & 1 ? -(folded + 1) / 2 : folded / 2;
      values[row * columns + column] = level ? (level + zero) * step : NaN;
    }
  }
  return values;
}

async function revive(value) {
  if (value === null || typeof value !== "object") return value;
  if ("packed" in value) return unpack(value);
  const nested = Object.keys(value).filter((key) => typeof value[key] === "object");
  await Promise.all(nested.map(async (key) => (value[key] = await revive(value[key]))));
  return value;
}

export const data = await revive(JSON.parse(document.getElementById("data").textContent));
