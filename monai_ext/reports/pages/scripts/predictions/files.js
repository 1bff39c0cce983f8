// Pictures are within the page, or else in a script beside it: see picture_files.py. Only the last few stay in memory.
"use strict";

const KEPT_FILES = 4;
const loadedFiles = new Map();

// Each of those scripts calls this.
function receivePictures(pictures) {
  document.currentScript.received = pictures;
}

function loadFile(address) {
  if (byId(address)) return Promise.resolve(JSON.parse(byId(address).textContent));
  return new Promise((resolve) => {
    const done = () => {
      script.remove();
      resolve(script.received ?? null);
    };
    const script = document.body.appendChild(element("script", { src: address, onload: done, onerror: done }));
  });
}

// Null where the file is missing.
function loadPictures(address) {
  const loading = loadedFiles.get(address) ?? loadFile(address);
  loadedFiles.delete(address);
  loadedFiles.set(address, loading);
  if (loadedFiles.size > KEPT_FILES) loadedFiles.delete(loadedFiles.keys().next().value);
  return loading;
}

function missingPictures() {
  return element("p", { class: "error" }, "The pictures cannot be loaded. Keep the folder report_files beside this page.");
}
