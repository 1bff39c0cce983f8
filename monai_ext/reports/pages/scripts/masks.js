// Masks and surfaces as viewer.py packs them, and their outlines as SVG paths in voxels.
"use strict";

const UNGRADED = 255;

function unpack(text, Type) {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = characters.charCodeAt(at);
  return new Type(bytes.buffer);
}

function expandRuns(runs, length) {
  const starts = unpack(runs.starts, Uint32Array);
  const expanded = new Uint8Array(length);
  unpack(runs.values, Uint8Array).forEach((value, run) => expanded.fill(value, starts[run], starts[run + 1]));
  return expanded;
}

// For each value but 0, a path along the very edges of its voxels, so that it stays exact and thin at any zoom.
function outlines(labels, width) {
  const stride = width + 1;
  const edges = new Map();  // By value: the corners to which an edge leads clockwise from each corner.
  const addEdge = (value, from, to) => {
    if (!edges.has(value)) edges.set(value, new Map());
    edges.get(value).set(from, [...edges.get(value).get(from) ?? [], to]);
  };
  for (let at = 0; at < labels.length; at++) {
    const value = labels[at];
    if (!value) continue;
    const x = at % width;
    const corner = Math.floor(at / width) * stride + x;
    if (labels[at - width] !== value) addEdge(value, corner, corner + 1);
    if (x === width - 1 || labels[at + 1] !== value) addEdge(value, corner + 1, corner + stride + 1);
    if (labels[at + width] !== value) addEdge(value, corner + stride + 1, corner + stride);
    if (x === 0 || labels[at - 1] !== value) addEdge(value, corner + stride, corner);
  }
  return new Map([...edges].map(([value, leading]) => [value, joinEdges(leading, stride)]));
}

function joinEdges(leading, stride) {
  const point = (corner) => `${corner % stride} ${Math.floor(corner / stride)}`;
  let path = "";
  for (const [start, unused] of leading) {
    if (!unused.length) continue;
    path += `M${point(start)}`;
    for (let corner = unused.pop(); corner !== undefined; corner = leading.get(corner).pop()) path += `L${point(corner)}`;
    path += "Z";
  }
  return path;
}

// The whole height of each run of A-scans that are not `measured`.
function gapsPath(measured, height) {
  let path = "";
  measured.forEach((seen, x) => {
    if (!seen && measured[x - 1] !== 0) path += `M${x} ${height}V0`;
    if (!seen && measured[x + 1] !== 0) path += `H${x + 1}V${height}Z`;
  });
  return path;
}

// A line through the depth at each A-scan, broken where that is unknown.
function surfacePath(depths) {
  let path = "";
  depths.forEach((depth, x) => {
    if (Number.isFinite(depth)) path += `${Number.isFinite(depths[x - 1]) ? "L" : "M"}${x + 0.5} ${depth.toFixed(2)}`;
  });
  return path;
}
