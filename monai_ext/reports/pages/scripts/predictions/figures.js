// The scans' records, and how their figures are written.
"use strict";

const collator = new Intl.Collator(undefined, { numeric: true });
const scans = JSON.parse(byId("scan-data").textContent).sort((a, b) => collator.compare(a.name, b.name));
const scansByImage = new Map(scans.map((scan) => [scan.image, scan]));
const DASH = "–";

// A little is never written as nothing.
function format(value, digits = 1) {
  if (value == null) return DASH;
  if (value === 0) return "0";
  const least = 10 ** -digits;
  return value > 0 && value < least ? `<${least.toFixed(digits)}` : value.toFixed(digits);
}

const withUnit = (value, digits, unit) => (value == null ? DASH : `${format(value, digits)} ${unit}`);
const capitalised = (text) => text[0].toUpperCase() + text.slice(1).replace("_", " ");
const isRaster = (scan) => scan.centre != null;
const visitLabel = (scan) => scan.visit_cells.visit || scan.visit_cells.date;
const figuresOf = (scan, name) => scan.classes?.find((figures) => figures.class === name);

// The classes of several scans, once each.
function classesOf(some) {
  return [...new Map(some.flatMap((scan) => scan.classes ?? []).map((figures) => [figures.class, figures])).values()];
}

function badges(scan) {
  const badge = (word) => [element("span", { class: `badge ${word}` }, word), " "];
  return [badge(scan.status), scan.corrected === true && badge("corrected")];
}

// Half a surrogate pair stands for a byte of a file's name that is not UTF-8, and cannot be encoded as it is.
function addressPart(text) {
  const encodable = text.replace(/[\ud800-\udfff]/gu, (half) => `~${half.charCodeAt(0)}`);
  return encodeURIComponent(encodable);
}

// A scan is known by its name, so that a link to it still holds when scans have been added.
const scanKey = (scan) => addressPart(scan.name);

function scanLink(scan, bscan = null, text = scan.name) {
  const href = `#scan/${scanKey(scan)}${bscan == null ? "" : `/${bscan}`}`;
  return element("a", { class: "name", href, title: scan.image }, text);
}
