// The colour scales of maps. Each is a list of colours, evenly spread from `low` to `high`.
"use strict";

class Ramp {
  constructor(low, high, colours, { ticks = 3, signed = false } = {}) {
    Object.assign(this, { low, high, colours, ticks, signed });
  }

  colour(value) {
    const place = clamp((value - this.low) / (this.high - this.low), 0, 1) * (this.colours.length - 1);
    const below = Math.min(Math.floor(place), this.colours.length - 2);
    return this.colours[below].map((level, channel) => level + (place - below) * (this.colours[below + 1][channel] - level));
  }

  key() {
    const values = Array.from({ length: this.ticks }, (_, tick) => this.low + tick / (this.ticks - 1) * (this.high - this.low));
    const text = (value) => `${this.signed && value > 0 ? "+" : ""}${value}`.replace("-", "−");
    return element("div", { class: "ramp" },
      element("i", { style: `background: linear-gradient(to right, ${this.colours.map(rgb)})` }),
      element("div", {}, values.map((value) => element("span", {}, text(value), value === this.high && " µm"))));
  }
}

const GREY_RAMP = new Ramp(0, 255, [[0, 0, 0], [255, 255, 255]]);

// The same for every scan, and in the order that devices use: a healthy macula is teal to green.
const THICKNESS_RAMP = new Ramp(100, 700, [
  [30, 20, 70], [40, 55, 130], [40, 100, 175], [35, 145, 160], [70, 180, 110], [190, 210, 70], [250, 200, 60],
  [245, 140, 50], [220, 70, 45], [205, 60, 90], [225, 120, 160], [240, 185, 210], [255, 245, 250],
], { ticks: 4 });

const roundedUp = (value) => 50 * Math.max(1, Math.ceil(value / 50));

// Lightness rises steadily, which every kind of colour vision reads alike.
function heightRamp(highest) {
  return new Ramp(0, roundedUp(highest), [[38, 70, 150], [60, 140, 190], [170, 200, 170], [255, 235, 70]]);
}

function changeRamp(largest) {
  const reach = roundedUp(largest);
  return new Ramp(-reach, reach, [[20, 70, 150], [110, 170, 215], [255, 255, 255], [240, 150, 110], [165, 20, 40]], { signed: true });
}
