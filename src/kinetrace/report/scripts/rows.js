// Finding rows in rising arrays of times or frame numbers.

export const SAME_TIME = 2e-5;

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** The last row at or before `value`, or the first row. */
export function rowBefore(values, value) {
  let [low, high] = [0, values.length - 1];
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (values[middle] <= value + SAME_TIME) low = middle;
    else high = middle - 1;
  }
  return low;
}

/** The nearest row, or -1 if none is within `reach`. */
export function rowNear(values, value, reach = Infinity) {
  let row = rowBefore(values, value);
  if (values[row + 1] - value < value - values[row]) row++;
  return Math.abs(values[row] - value) <= reach ? row : -1;
}

/** A quantile of `read(row)` over a sample of the rows; NaN if it is never a number. */
export function typical(count, read, quantile = 0.5) {
  const values = [];
  for (let row = 0; row < count; row += Math.ceil(count / 200)) values.push(read(row));
  const sorted = values.filter(Number.isFinite).sort((a, b) => a - b);
  return sorted[Math.floor(quantile * (sorted.length - 1))] ?? NaN;
}

export const periodOf = (times) => typical(times.length - 1, (row) => times[row + 1] - times[row]) || 1;

/** A weighted mean of the vectors `read(row)` within `reach` seconds; the nearest one's if there are none. */
export function smoothed(times, time, reach, read) {
  const [first, last] = [rowBefore(times, time - reach), rowBefore(times, time + reach)];
  const stride = Math.ceil((last - first + 1) / 120);
  let [sum, total] = [null, 0];
  for (let row = first - (first % stride); row <= last; row += stride) {
    const weight = 1 - Math.abs(times[row] - time) / reach;
    const vector = weight > 0 && read(row);
    if (!vector) continue;
    sum = vector.map((value, axis) => value * weight + (sum?.[axis] ?? 0));
    total += weight;
  }
  return sum ? sum.map((value) => value / total) : times.length ? read(rowNear(times, time)) : null;
}
