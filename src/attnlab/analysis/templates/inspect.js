// Draws each head twice, as SVG. Tokens only ever enter the page through textContent.
const { tokens, right, heads, ramp, low, high } = JSON.parse(document.getElementById("data").textContent);
const tip = document.getElementById("tip");

function add(parent, tag, attributes = {}, text = "") {
  const inSvg = tag === "svg" || parent instanceof SVGElement;
  const node = inSvg ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return parent.appendChild(node);
}

function colour(weight) {
  const share = Math.max(0, (weight - low) / (high - low)) ** (low ? 1 : 0.5); // the root shows small weights
  const place = Math.min(share, 0.9999) * (ramp.length - 1), i = Math.floor(place);
  return ramp[i].map((from, channel) => from + (ramp[i + 1][channel] - from) * (place - i));
}

function picture(weights) {
  const canvas = Object.assign(document.createElement("canvas"), { width: weights[0].length, height: weights.length });
  const pixels = new Uint8ClampedArray(weights.flat().flatMap((weight) => [...colour(weight), 255]));
  canvas.getContext("2d").putImageData(new ImageData(pixels, canvas.width), 0, 0);
  return canvas.toDataURL();
}

function draw(parent, caption, weights) {
  const rows = weights.length, columns = weights[0].length;
  const names = (count) => (count === tokens.length ? tokens : [...Array(count).keys()].map(String));
  const queries = names(rows), keys = names(columns);
  const cell = Math.max(9, Math.min(40, Math.floor(576 / columns))), font = Math.min(13, cell);
  const longest = Math.max(...keys.map((key) => key.length)) * font * 0.62;
  const margin = Math.max(longest, font) + 26, width = columns * cell, height = rows * cell;

  const figure = add(parent, "figure");
  add(figure, "figcaption", {}, caption);
  const size = { width: margin + width + 2, height: height + margin + 12 };
  const svg = add(figure, "svg", { ...size, viewBox: `${-margin} -12 ${size.width} ${size.height}`, "font-size": font });
  const image = add(svg, "image", { href: picture(weights), width, height, preserveAspectRatio: "none" });
  add(svg, "rect", { width, height, fill: "none", stroke: "#aab4bf" });
  const label = (text, x, y, anchor, turn = 0) =>
    add(svg, "text", { transform: `translate(${x} ${y}) rotate(${turn})`, "text-anchor": anchor, dy: ".35em" }, text);
  queries.forEach((token, i) => label(token, -4, (i + 0.5) * cell, "end"));
  keys.forEach((token, j) =>
    longest <= cell ? label(token, (j + 0.5) * cell, height + font, "middle") : label(token, (j + 0.5) * cell, height + 4, "end", -90));
  label("query", 8 - margin, height / 2, "middle", -90).setAttribute("font-size", 13);
  label("key", width / 2, height + margin - 9, "middle").setAttribute("font-size", 13);
  for (const [i, j] of right) add(svg, "rect", { class: "right", x: j * cell, y: i * cell, width: cell, height: cell });

  image.onmousemove = (event) => {
    const box = image.getBoundingClientRect(), index = (share, count) => Math.max(0, Math.min(count - 1, Math.floor(share * count)));
    const i = index((event.clientY - box.top) / box.height, rows), j = index((event.clientX - box.left) / box.width, columns);
    tip.textContent = `query ${i}: ${queries[i]}\nkey ${j}: ${keys[j]}\nweight ${weights[i][j]}`;
    tip.hidden = false;
    tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20)}px`;
    tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 4)}px`;
  };
  image.onmouseleave = () => (tip.hidden = true);
}

const stops = [...Array(11).keys()].map((i) => `rgb(${colour(low + ((high - low) * i) / 10)})`);
document.getElementById("scale").style.background = `linear-gradient(to right, ${stops})`;
document.getElementById("low").textContent = low;
document.getElementById("high").textContent = high;
heads.forEach(({ name, before, after }, index) => {
  const section = add(document.getElementById("maps"), "section", { id: name });
  add(section, "h2", {}, name);
  const pair = add(section, "div", { class: "pair" });
  draw(pair, "before training", before);
  draw(pair, "after training", after);
  const row = document.querySelectorAll("tr")[index + 1];
  row.dataset.head = name;
  row.onclick = () => section.scrollIntoView();
});
