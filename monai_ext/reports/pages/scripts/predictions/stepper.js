// Choosing among the B-scans of a scan, with a slider, the arrow keys or a map.
"use strict";

class Stepper {
  // `show(picture)` is called for each B-scan that is chosen. A folder of format 1 may lack some.
  constructor(scan, pictures, show) {
    Object.assign(this, { scan, pictures, show });
    const oninput = () => this.goTo(pictures[this.slider.value].index);
    this.slider = element("input", { type: "range", max: pictures.length - 1, "aria-label": "B-scan", hidden: pictures.length === 1, oninput });
    this.position = element("b", { id: "position" });
    this.node = element("div", { class: "bar stepper" }, this.position, this.slider);
  }

  goTo(bscan) {
    const distance = (picture) => Math.abs(picture.index - bscan);
    const picture = this.pictures.reduce((nearest, other) => (distance(other) < distance(nearest) ? other : nearest));
    this.current = picture.index;
    this.slider.value = this.pictures.indexOf(picture);
    this.position.textContent = this.slider.ariaValueText = `B-scan ${picture.index} (0 to ${this.scan.bscans - 1})`;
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
    const area = (picture) => picture.areas.reduce((sum, value) => sum + value, 0);
    const fullest = this.pictures.reduce((most, other) => (area(other) > area(most) ? other : most));
    return area(fullest) ? fullest.index : this.central;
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

const STEPPER_HELP = [["← →", "B-scans"], ["C", "central"], ["L", "largest lesion"], ["S", "surfaces"]];
