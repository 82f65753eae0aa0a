// Reads a height or a frequency as people write them. A text that cannot be read throws a `RangeError`.

const METRES = { mm: 0.001, cm: 0.01, m: 1, in: 0.0254, ft: 0.3048 };
const UNIT_SPELLINGS = [
  [/millimet(re|er)s?/g, "mm"],
  [/centimet(re|er)s?/g, "cm"],
  [/met(re|er)s?/g, "m"],
  [/inch(es)?|["″”]|['′’]{2}/g, "in"],
  [/f(ee|oo)t|['′’]/g, "ft"],
];
const MINOR_UNITS = { m: "cm", ft: "in" }; // As in 1m65 and 5'6.
const NUMBER = String.raw`(\d*\.?\d+)`;
const LENGTH = new RegExp(String.raw`^${NUMBER} *(?:(mm|cm|m|in|ft)\.? *(?:${NUMBER} *(cm|in)?)?)?$`);
const HEIGHT_RANGE_M = [0.4, 2.75];
// Without a unit, a number between these could be feet, inches or a small child's centimetres.
const AMBIGUOUS_RANGE = [3, 100];

const normalise = (text) => text.trim().toLowerCase().replace(",", ".");

/** Returns metres. */
export function parseHeight(text) {
  const spelt = UNIT_SPELLINGS.reduce((result, spelling) => result.replace(...spelling), normalise(text));
  const [, number, unit, minorNumber, minorUnit = MINOR_UNITS[unit]] = LENGTH.exec(spelt) ?? [];
  const examples = "such as 1.65 m, 165 cm, 65 in or 5 ft 5 in";
  if (!unit && number >= AMBIGUOUS_RANGE[0] && number < AMBIGUOUS_RANGE[1])
    throw new RangeError(`“${text}” could be cm, inches or feet. Give the height with its unit, ${examples}.`);
  if (!number || (minorNumber && !(minorUnit && minorUnit === MINOR_UNITS[unit])))
    throw new RangeError(`“${text}” is not a height. Enter one ${examples}.`);
  const major = number * METRES[unit ?? (number < AMBIGUOUS_RANGE[0] ? "m" : "cm")];
  const metres = Number((major + (minorNumber ? minorNumber * METRES[minorUnit] : 0)).toFixed(3));
  if (metres < HEIGHT_RANGE_M[0] || metres > HEIGHT_RANGE_M[1])
    throw new RangeError(`“${text}” is ${metres} m, but a height must be from ${HEIGHT_RANGE_M.join(" to ")} m.`);
  return metres;
}

function parseFrequency(text, meaning, example) {
  const [, number] = new RegExp(`^${NUMBER} *(?:fps|hz)?$`).exec(normalise(text)) ?? [];
  if (!number) throw new RangeError(`“${text}” is not ${meaning}. Enter a number such as ${example}.`);
  return Number(number);
}

export const parseFrameRate = (text) => parseFrequency(text, "a frame rate", 240);
export const parseCutoff = (text) => parseFrequency(text, "a cut-off in hertz", 6);
