// The scans' records, and how their figures are written.
"use strict";

const scans = JSON.parse(byId("scan-data").textContent);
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
const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const capitalised = (text) => text[0].toUpperCase() + text.slice(1).replace("_", " ");
const isRaster = (scan) => scan.centre != null;
const figuresOf = (scan, name) => scan.classes?.find((figures) => figures.class === name);

// The classes of several scans, once each.
function classesOf(some) {
  return [...new Map(some.flatMap((scan) => scan.classes ?? []).map((figures) => [figures.class, figures])).values()];
}

function badges(scan) {
  const badge = (word) => [element("span", { class: `badge ${word}` }, word), " "];
  return [badge(scan.status), scan.corrected === true && badge("corrected")];
}

// A scan is known by its name, so that a link to it still holds when scans have been added.
const scanKey = (scan) => encodeURIComponent(scan.name.replace(/[\ud800-\udfff]/gu, "?"));

function scanLink(scan, bscan = null, text = scan.name) {
  const href = `#scan/${scanKey(scan)}${bscan == null ? "" : `/${bscan}`}`;
  return element("a", { class: "name", href, title: scan.image }, text);
}
