// Numbers as people read them.

const brief = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

export const count = (number) => Math.round(number).toLocaleString("en");

export function duration(seconds) {
  if (seconds < 0.001) return `${count(1e6 * seconds)} µs`;
  return seconds < 1 ? `${brief.format(1000 * seconds)} ms` : `${brief.format(seconds)} s`;
}

export function size(bytes) {
  const units = ["B", "kB", "MB", "GB", "TB", "PB"];
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), units.length - 1);
  return `${brief.format(bytes / 1000 ** power)} ${units[power]}`;
}
