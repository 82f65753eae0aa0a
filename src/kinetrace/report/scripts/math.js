// Vector arithmetic on arrays of three numbers, and look-ups in time series.

export const scale = (a, factor) => [a[0] * factor, a[1] * factor, a[2] * factor];
export const add = (a, b, factor = 1) => [a[0] + b[0] * factor, a[1] + b[1] * factor, a[2] + b[2] * factor];
export const subtract = (a, b) => add(a, b, -1);
export const lerp = (a, b, fraction) => add(a, subtract(b, a), fraction);
export const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
export const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
export const length = (a) => Math.sqrt(dot(a, a));
export const unit = (a) => scale(a, 1 / (length(a) || 1));

export function rotateAboutZ([x, y, z], angle) {
  const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
  return [cos * x - sin * y, sin * x + cos * y, z];
}

// The functions below work on ascending arrays of times or frame numbers.

export const TIME_TOLERANCE_S = 2e-5;

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** The last row at or before `value`, or the first row. */
export function rowBefore(values, value) {
  let [low, high] = [0, values.length - 1];
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (values[middle] <= value + TIME_TOLERANCE_S) low = middle;
    else high = middle - 1;
  }
  return low;
}

/** The nearest row, or -1 if none is within `tolerance`. */
export function rowNear(values, value, tolerance = Infinity) {
  let row = rowBefore(values, value);
  if (values[row + 1] - value < value - values[row]) row++;
  return Math.abs(values[row] - value) <= tolerance ? row : -1;
}

/** A quantile of `read(row)` over a sample of the rows, or NaN if no value is finite. */
export function sampledQuantile(count, read, quantile = 0.5) {
  const values = [];
  for (let row = 0; row < count; row += Math.ceil(count / 200)) values.push(read(row));
  const sorted = values.filter(Number.isFinite).sort((a, b) => a - b);
  return sorted[Math.floor(quantile * (sorted.length - 1))] ?? NaN;
}

export const periodOf = (times) => sampledQuantile(times.length - 1, (row) => times[row + 1] - times[row]) || 1;

/** The triangular-weighted mean of the vectors `read(row)` within `radius` seconds, or else the nearest vector. */
export function windowMean(times, time, radius, read) {
  const [first, last] = [rowBefore(times, time - radius), rowBefore(times, time + radius)];
  const stride = Math.ceil((last - first + 1) / 120);
  let [sum, total] = [null, 0];
  for (let row = first - (first % stride); row <= last; row += stride) {
    const weight = 1 - Math.abs(times[row] - time) / radius;
    const vector = weight > 0 && read(row);
    if (!vector) continue;
    sum = vector.map((value, axis) => value * weight + (sum?.[axis] ?? 0));
    total += weight;
  }
  return sum ? sum.map((value) => value / total) : times.length ? read(rowNear(times, time)) : null;
}
