// Choosing among the B-scans of a scan, with a slider, the arrow keys or a map.
"use strict";

const lesionArea = (picture) => picture?.areas.reduce((sum, area) => sum + area, 0) ?? 0;
const crossesFovea = (scan, picture) => scan.fovea_bscan != null && picture?.index === Math.round(scan.fovea_bscan);

// What a pane is to show of a scan.
function paneContent(scan, picture, caption = "") {
  return { picture, caption, classes: scan.classes, anchor: scan.fovea_ascan ?? scan.centre_ascan, isFovea: crossesFovea(scan, picture) };
}

class Stepper {
  // `show(picture)` is called for each B-scan that is chosen. A folder of format 1 may lack some.
  // `area(picture)` is how much lesion there is to see.
  constructor(scan, pictures, show, area = lesionArea) {
    Object.assign(this, { scan, pictures, show, area });
    const oninput = () => this.goTo(pictures[this.slider.value].index);
    this.slider = element("input", { type: "range", max: pictures.length - 1, "aria-label": "B-scan", hidden: pictures.length === 1, oninput });
    this.position = element("b", { id: "position" });
    this.remark = element("span", { class: "muted" }, "dotted: fovea");
    this.node = element("div", { class: "bar stepper" }, this.position, this.slider, this.remark);
  }

  goTo(bscan) {
    const distance = (picture) => Math.abs(picture.index - Math.round(bscan));
    const picture = this.pictures.reduce((nearest, other) => (distance(other) < distance(nearest) ? other : nearest));
    this.current = picture.index;
    this.slider.value = this.pictures.indexOf(picture);
    this.position.textContent = this.slider.ariaValueText = `B-scan ${picture.index} (0 to ${this.scan.bscans - 1})`;
    this.remark.style.visibility = crossesFovea(this.scan, picture) ? "visible" : "hidden";
    this.show(picture);
  }

  step(count) {
    this.goTo(this.pictures[clamp(Number(this.slider.value) + count, 0, this.pictures.length - 1)].index);
  }

  get central() {
    return this.scan.centre_bscan ?? (this.scan.bscans - 1) / 2;
  }

  // The B-scan with the most lesion, or else the central one.
  get fullest() {
    const fullest = this.pictures.reduce((most, other) => (this.area(other) > this.area(most) ? other : most));
    return this.area(fullest) ? fullest.index : this.central;
  }

  // Up and down are as on the maps.
  get keys() {
    return {
      ArrowLeft: () => this.step(-1),
      ArrowRight: () => this.step(1),
      ArrowUp: () => this.step(upwards(this.scan)),
      ArrowDown: () => this.step(-upwards(this.scan)),
      c: () => this.goTo(this.central),
      l: () => this.goTo(this.fullest),
    };
  }
}

// What the toolbar must explain of these pictures.
function overlaysIn(pictures) {
  const has = (key) => pictures.some((picture) => picture[key]);
  return { surfaces: has("surfaces"), hatched: has("measured") && "not measured" };
}

const STEPPER_HELP = [["← →", "B-scans"], ["C", "central"], ["L", "largest lesion"], ["S", "surfaces"]];
