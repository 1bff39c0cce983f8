// Before printing, the page is made small enough that no table is cut off, and that a scan or an eye takes one sheet.
"use strict";

// Within the margins of paper.css, on paper as narrow as A4 and as short as Letter.
const SHEET_MM = { width: 186, height: 252 };
const PIXELS_PER_MM = 96 / 25.4;
const PAPER_ZOOMS = [1, 0.93, 0.86, 0.8, 0.74, 0.68, 0.62, 0.56, 0.5];

function fitsSheet(zoom) {
  const body = document.body;
  body.style.width = `${SHEET_MM.width / zoom}mm`;
  const isSingle = document.querySelector(".one-sheet:not([hidden])");
  return body.scrollWidth <= body.clientWidth + 1 && (!isSingle || body.scrollHeight * zoom <= SHEET_MM.height * PIXELS_PER_MM);
}

addEventListener("beforeprint", () => {
  for (const details of document.querySelectorAll("details")) details.open = true;
  // The styles for paper do not hold yet, so they are switched on while measuring.
  const scrolled = scrollY;
  document.body.style.removeProperty("--paper-zoom");
  byId("paper").media = "all";
  const zoom = PAPER_ZOOMS.find(fitsSheet) ?? PAPER_ZOOMS.at(-1);
  byId("paper").media = "print";
  document.body.style.removeProperty("width");
  document.body.style.setProperty("--paper-zoom", zoom);
  scrollTo(0, scrolled);
});
