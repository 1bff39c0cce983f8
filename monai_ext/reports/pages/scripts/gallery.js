// The chosen B-scans of an evaluation or a data check, each in a viewer of its own.
"use strict";

const galleryClasses = JSON.parse(byId("classes").textContent);

for (const place of document.querySelectorAll(".controls")) {
  const switches = toolbar(galleryClasses, { hatched: "not graded" });
  switches.classList.add("sticky");
  place.replaceWith(switches, keyHelp());
}

// Each holds a picture and the masks to show it with, each after its caption.
for (const data of document.querySelectorAll("script.bscan")) {
  const { picture, masks } = JSON.parse(data.textContent);
  const viewer = new Viewer(masks.length);
  data.after(viewer.node);
  viewer.show(masks.map(([caption, mask]) => ({ picture: { ...picture, mask }, classes: galleryClasses, caption })));
}
