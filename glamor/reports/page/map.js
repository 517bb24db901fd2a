// Success over the goals' positions, and the chosen episode's path among them.

// A pair such as x and y, the player's if there is one; or else the first two labels.
function defaultAxes(labels) {
  const partner = (name) => `${name.slice(0, -1)}y`;
  const xs = labels.filter((name) => /(^|_)x$/.test(name) && labels.includes(partner(name)));
  const x = xs.find((name) => name === "player_x") ?? xs[0];
  return x ? [x, partner(x)] : [labels[0], labels[1] ?? labels[0]];
}

// Returns a function that draws an episode's path up to a step.
function showMap(episodes, choose) {
  const axes = [byId("across").value, byId("down").value];
  const isLine = axes[0] === axes[1];
  const placeBy = (valueOf) => [valueOf(axes[0]) ?? NaN, isLine ? 0 : (valueOf(axes[1]) ?? NaN)];
  const placeOf = (labels) => placeBy((name) => labels?.[name]);
  const isKnown = (place) => place.every(Number.isFinite);
  const spots = Map.groupBy(
    episodes.filter((each) => isKnown(placeOf(each.goal_labels))),
    (each) => placeOf(each.goal_labels).join(),
  );
  const pathOf = (clip) => clip.plans.map((_, at) => placeBy((name) => clip.labels[name]?.[at]));
  const places = episodes
    .flatMap((each) => [placeOf(each.goal_labels), ...(each.clip ? pathOf(each.clip) : [])])
    .filter(isKnown);
  const ranges = axes.map((_, axis) => {
    const [low, high] = extent(places.map((place) => place[axis]));
    return [low - (high - low) * 0.06, high + (high - low) * 0.06];
  });
  // Whole numbers are cells or pixels, which count from the top.
  const flipped = places.every(([, y]) => Number.isInteger(y));
  const { node, x, y } = plot(340, isLine ? 70 : 330, ...ranges, flipped);
  const path = svg("g", { "pointer-events": "none" });
  const r = spots.size > 300 ? 3 : 5.5;
  const shade = (share) => `color-mix(in oklch, var(--reached) ${100 * share}%, var(--missed))`;
  let isMixed = false;

  for (const group of [...spots.values()].reverse()) {
    const place = placeOf(group[0].goal_labels);
    const [cx, cy] = [x(place[0]), y(place[1])];
    const reached = group.filter((each) => each.achieved).length;
    const fill = shade(reached / group.length);
    isMixed ||= reached > 0 && reached < group.length;
    const title = [...new Set(axes)].map((name, axis) => `${name} ${number(place[axis])}`).join(", ");
    const mark = svg("g", { class: "goal", click: () => choose(group[0]) });
    mark.append(svg("title", {}, `${title}: ${reached} of ${group.length} reached`));
    mark.append(svg("circle", { cx, cy, r, fill: reached ? fill : "transparent", opacity: 0.85 }));
    if (!reached) {
      const d = `M${cx - r},${cy - r}l${2 * r},${2 * r}m0,${-2 * r}l${-2 * r},${2 * r}`;
      mark.append(svg("path", { d, stroke: "var(--missed)" }));
    }
    node.append(mark);
  }
  node.append(path);
  const key = (text, attributes) => html("span", attributes, text);
  byId("map").replaceChildren(
    node,
    html(
      "div",
      { class: "legend" },
      key("● reached", { class: "reached" }),
      ...(isMixed ? [key("● sometimes", { style: `color: ${shade(0.5)}` })] : []),
      key("✕ missed", { class: "missed" }),
      key("◯ this goal", {}),
      key("━ its episode", { style: "color: var(--c0)" }),
    ),
  );

  return (episode, step) => {
    const walked = episode.clip
      ? pathOf(episode.clip).slice(0, step + 1)
      : [placeOf(episode.final_labels)];
    const points = walked.filter(isKnown).map(([across, down]) => [x(across), y(down)]);
    const goal = placeOf(episode.goal_labels);
    path.replaceChildren(svg("polyline", { class: "curve", stroke: "var(--c0)", points: points.join(" ") }));
    for (const [cx, cy] of points.slice(-1)) path.append(svg("circle", { cx, cy, r: 4, fill: "var(--c0)" }));
    if (isKnown(goal)) {
      const ring = { cx: x(goal[0]), cy: y(goal[1]), r: r + 5, fill: "none", stroke: "var(--ink)" };
      path.append(svg("circle", ring));
    }
  };
}

