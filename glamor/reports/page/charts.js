// Axes, and curves over training steps.

const MARGIN = { left: 44, right: 14, top: 10, bottom: 22 };

// A function from values to pixels, with round ticks.
function scale(low, high, from, to) {
  const isPoint = !(high > low);
  if (isPoint) [low, high] = [low - (Math.abs(low) || 1), low + (Math.abs(low) || 1)];
  const rough = (high - low) / (isPoint ? 1 : 5);
  const unit = 10 ** Math.floor(Math.log10(rough));
  const gap = unit * [1, 2, 5, 10].find((each) => each * unit >= rough);
  const first = Math.ceil(low / gap);
  const count = Math.floor(high / gap + 1e-9) - first + 1;
  const place = (value) => from + ((value - low) / (high - low)) * (to - from);
  place.ticks = Array.from({ length: count }, (_, index) => (first + index) * gap);
  place.value = (pixel) => low + ((pixel - from) / (to - from)) * (high - low);
  return place;
}

function plot(width, height, [left, right], [bottom, top], flipped = false) {
  const ends = [height - MARGIN.bottom, MARGIN.top];
  const x = scale(left, right, MARGIN.left, width - MARGIN.right);
  const y = scale(bottom, top, ...(flipped ? ends.reverse() : ends));
  const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 });
  const tick = (value) => short.format(value + 0);
  const node = svg("svg", { viewBox: `0 0 ${width} ${height}` });
  for (const value of y.ticks) {
    const at = y(value);
    node.append(
      svg("line", { class: "grid", x1: MARGIN.left, x2: width - MARGIN.right, y1: at, y2: at }),
      svg("text", { x: MARGIN.left - 6, y: at + 4, "text-anchor": "end" }, tick(value)),
    );
  }
  for (const value of x.ticks) {
    node.append(svg("text", { x: x(value), y: height - 5, "text-anchor": "middle" }, tick(value)));
  }
  return { node, x, y };
}

const extent = (values) =>
  values.reduce(([low, high], v) => [Math.min(low, v), Math.max(high, v)], [Infinity, -Infinity]);

const nearest = (items, distance) =>
  items.reduce((best, each) => (distance(each) < distance(best) ? each : best));

// `lines` are [name, key] pairs. The legend reads out the values at the pointer, or else at the
// step last given to `mark`. A click hands a step to `choose`.
function chart(lines, { range, band, choose }) {
  const series = lines.map(([name, key], index) => {
    const isReference = /^eval\/(random|idle)_/.test(key) && index > 0;
    const colour = isReference ? "var(--quiet)" : `var(--c${index % 6})`;
    return { name, colour, points: RUN.curves[key], dashes: isReference ? `${11 - 4.5 * index} 3` : "none" };
  });
  const [low, high] = range ?? extent(series.flatMap((each) => each.points.map(([, v]) => v)));
  const [width, height] = [400, 190];
  const { node, x, y } = plot(width, height, [0, RUN.steps], [low < high / 2 ? Math.min(low, 0) : low, high]);
  const path = (points) => points.map(([step, value]) => `${x(step)},${y(value)}`).join(" ");
  if (band?.every(Boolean)) {
    const points = path([...band[0], ...band[1].toReversed()]);
    node.append(svg("polygon", { points, fill: "var(--c0)", opacity: 0.15 }));
  }
  for (const { points, colour, dashes } of series.toReversed()) {
    const look = { class: "curve", stroke: colour, "stroke-dasharray": dashes };
    node.append(svg("polyline", { points: path(points), ...look }));
    for (const [step, value] of points.length <= 20 && dashes === "none" ? points : []) {
      node.append(svg("circle", { cx: x(step), cy: y(value), r: 2.5, fill: colour }));
    }
  }
  const marker = svg("line", { class: "marker", y1: MARGIN.top, y2: height - MARGIN.bottom });
  const legend = html("div", { class: "legend" });
  node.append(marker);

  function readOut(step) {
    filled(marker, { x1: x(step), x2: x(step) }, []);
    legend.replaceChildren(
      ...series.map(({ name, colour, points, dashes }) => {
        const [, value] = nearest(points, ([at]) => Math.abs(at - step));
        const look = { class: "curve", stroke: colour, "stroke-dasharray": dashes };
        const dot = svg("svg", { viewBox: "0 0 18 8" }, svg("path", { d: "M0,4h18", ...look }));
        return html("span", {}, dot, `${name} `, html("b", {}, number(value)));
      }),
    );
  }
  function stepAt(event) {
    const box = node.getBoundingClientRect();
    return Math.max(0, Math.min(x.value(((event.clientX - box.left) * width) / box.width), RUN.steps));
  }
  let marked = RUN.steps;
  const listeners = {
    pointermove: (event) => readOut(stepAt(event)),
    pointerleave: () => readOut(marked),
    click: (event) => choose(stepAt(event)),
  };
  const card = html("div", {}, filled(node, listeners, []), legend);
  card.mark = (step) => readOut((marked = step));
  card.mark(marked);
  return card;
}

// All charts of a trial, such as "closed_test". Returns a function that marks a step in them.
function showCharts(trial, choose) {
  const keys = Object.keys(RUN.curves);
  const own = `eval/${trial}/`;
  const goals = trial.split("_").at(-1);
  const under = (prefix) =>
    keys.filter((key) => key.startsWith(prefix)).map((key) => [key.slice(prefix.length), key]);
  const success = [
    ["agent", `${own}total_achieved`],
    ...["random", "idle"].map((name) => [name, `eval/${name}_${goals}/total_achieved`]),
    ["before adapting", `eval/unadapted_${goals}/total_achieved`],
    ["at some step", `${own}ever_achieved`],
  ];
  const band = ["low", "high"].map((end) => RUN.curves[`${own}total_achieved_${end}`]);
  const causes = under(`${own}cause_`).filter(([, key]) => RUN.curves[key].some(([, v]) => v > 0));
  const losses = (prefix, word) =>
    under(prefix)
      .filter(([name]) => name.endsWith("_loss"))
      .map(([name, key]) => [word + name.replace(/_loss$/, ""), key]);
  const wanted = [
    ["Success, with its 95% interval", success, { range: [0, 1], band }],
    ["Retention of the parent's goals", under("retention/").toReversed(), { range: [0, 1] }],
    ["Success probability in each task", under("success/"), { range: [0, 1] }],
    ["Open-loop plans: predicted and real success", under("outcome/mean_"), { range: [0, 1] }],
    ["Weights", under("weight/")],
    ["Mean error of each label", under(`${own}diff_`)],
    ["Share of episodes missed, by cause", causes],
    ["Loss", [...losses("train/", ""), ...losses("held_out/", "held-out ")]],
    ["Places covered", under("coverage/")],
    ["Steps per second", [["while learning", "time/steps_per_second"]]],
  ];
  const charts = [];
  const cards = wanted.flatMap(([title, lines, settings]) => {
    const present = lines.filter(([, key]) => keys.includes(key));
    if (!present.length) return [];
    charts.push(chart(present, { ...settings, choose }));
    return [html("section", { class: "card" }, html("h2", {}, title), charts.at(-1))];
  });

  if (keys.length) {
    const menu = html("select", { "aria-label": "Metric" }, ...options(keys.toSorted()));
    const slot = charts.length;
    const draw = () => (charts[slot] = chart([[menu.value.split("/").at(-1), menu.value]], { choose }));
    if (keys.includes(`${own}episode_length`)) menu.value = `${own}episode_length`;
    menu.onchange = () => charts[slot].replaceWith(draw());
    cards.push(html("section", { class: "card" }, html("h2", {}, "Any metric"), menu, draw()));
  }
  byId("charts").replaceChildren(...cards);
  return (step) => charts.forEach((each) => each.mark(step));
}

