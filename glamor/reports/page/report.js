// The page's controls: choosing a trial, an evaluation and an episode. RUN has the run's data.

const MOST_LISTED = 500;
const TRIALS = new Map(RUN.trials);
const view = { evaluations: [], details: null, cause: null, drawPath() {}, markCharts() {} };
const player = new Player((episode, step) => view.drawPath(episode, step));
const chosenEvaluation = () => view.evaluations[byId("evaluation").valueAsNumber];
const groupOf = (episode) => (episode.cause ? RUN.causes[episode.cause] : outcome(episode));

function* flattened(table, prefix = "") {
  for (const [key, value] of Object.entries(table)) {
    if (value?.constructor === Object) yield* flattened(value, `${prefix}${key}.`);
    else yield [prefix + key, String(value)];
  }
}

function showRun() {
  const { env, preset, seed, steps, parent, data } = RUN.config;
  const budget = steps > RUN.steps ? ` of ${integer(steps)}` : "";
  const time = RUN.seconds > 120 ? `${Math.round(RUN.seconds / 60)}\u00a0min` : `${Math.round(RUN.seconds)}\u00a0s`;
  const facts = env ? [env.id || data?.path, `preset ${preset}`, `seed ${seed}`] : [];
  if (parent?.path) facts.push(`fine-tuned from ${parent.path} at step ${integer(parent.step)}`);
  document.title = `${RUN.name} · glamor`;
  byId("name").textContent = RUN.name;
  byId("facts").textContent = [...facts, `${integer(RUN.steps)}${budget} steps`, time].join(" · ");
  for (const [key, [step, message]] of Object.entries(RUN.errors)) {
    const text = `Evaluator ${key.slice("error/".length)} last failed at step ${integer(step)}: ${message}`;
    byId("errors").append(html("p", { class: "card missed" }, text));
  }
  for (const cells of flattened(RUN.config)) {
    byId("settings").append(html("tr", {}, ...cells.map((text) => html("td", {}, text))));
  }
  byId("trial").append(...options([...TRIALS.keys()]));
  byId("trial").hidden = TRIALS.size < 2;
  byId("timeline").hidden = byId("review").hidden = TRIALS.size === 0;
}

function showTrial() {
  view.evaluations = TRIALS.get(byId("trial").value) ?? [];
  view.markCharts = showCharts(byId("trial").value, chooseStep);
  byId("evaluation").max = view.evaluations.length - 1;
  chooseStep(RUN.steps);
}

function showPictures(step) {
  const cards = Object.entries(RUN.pictures).map(([key, pictures]) => {
    const [at, src] = nearest(pictures, ([each]) => Math.abs(each - step));
    const title = html("h2", {}, `${key}, at step ${integer(at)}`);
    return html("section", { class: "card" }, title, html("a", { href: src }, html("img", { src, alt: key })));
  });
  byId("pictures").replaceChildren(...cards);
}

function chooseStep(step) {
  if (!view.evaluations.length) return showPictures(step);
  const closest = nearest(view.evaluations, (each) => Math.abs(each.step - step));
  byId("evaluation").value = view.evaluations.indexOf(closest);
  showEvaluation();
}

function showEvaluation() {
  const evaluation = chosenEvaluation();
  const { step, script, total_achieved: score } = evaluation;
  const place = `${view.evaluations.indexOf(evaluation) + 1} of ${view.evaluations.length}`;
  byId("evaluation-name").textContent = `Evaluation ${place}, at step ${integer(step)}`;
  const { total_achieved_low: low, total_achieved_high: high } = evaluation;
  const interval = high === undefined ? "" : ` (95% interval ${share(low)} to ${share(high)})`;
  const { goals } = RUN.config;
  const tasks = Object.entries(evaluation).flatMap(([key, x]) => (/^task\d+_achieved$/.test(key) ? [x] : []));
  const judge = goals?.kind === "env" && !goals.files?.test ? " by the environment's own test" : "";
  byId("score").replaceChildren(
    ...(score === undefined ? [] : [html("strong", {}, share(score))]),
    html("span", { class: "quiet" }, score === undefined ? "success not measured" : `reached${judge}${interval}`),
    evaluation.privileged ? html("p", { class: "missed" }, "privileged: planned with the outcome model") : "",
    evaluation.named_parts ? html("p", { class: "missed" }, `named parts: told that goals are ${goals?.parts}`) : "",
    tasks.length ? html("p", { class: "quiet" }, `by task: ${tasks.map(share).join(", ")}`) : "",
  );
  view.markCharts(step);
  showPictures(step);
  const done = (event) => event.target.remove();
  const failed = () => loaded(script, { episodes: [], missing: true });
  document.head.append(html("script", { src: script, load: done, error: failed }));
}

// Called by an evaluation's script.
function loaded(script, details) {
  if (script !== chosenEvaluation().script) return;
  Object.assign(view, { details, cause: null });
  const [first] = details.episodes;
  const labels = Object.keys(first?.diffs ?? {});
  byId("player").hidden = !first;
  byId("where").hidden = !labels.length;
  if (labels.join() !== [...byId("across").options].map((each) => each.value).join()) {
    defaultAxes(labels).forEach((name, axis) => {
      const menu = byId(["across", "down"][axis]);
      menu.replaceChildren(...options(labels));
      menu.value = name;
    });
  }
  showList();
  drawMap();
  if (first) chooseEpisode(first);
}

function drawMap() {
  view.drawPath = byId("where").hidden ? () => {} : showMap(view.details.episodes, chooseEpisode);
}

function showList() {
  const { episodes, pictures, missing } = view.details;
  const filters = [...Map.groupBy(episodes, groupOf)].map(([name, group]) => {
    const click = () => {
      view.cause = view.cause === name ? null : name;
      showList();
      chooseEpisode(group[0]);
    };
    return html("button", { click, "aria-pressed": view.cause === name }, `${name} · ${group.length}`);
  });
  const failing = view.evaluations.findLast(
    (each) => each.step < chosenEvaluation().step && each.total_achieved < 1,
  );
  if (failing && chosenEvaluation().total_achieved === 1) {
    const text = `See the last failures, at step ${integer(failing.step)}`;
    filters.push(html("button", { id: "earlier", class: "missed", click: () => chooseStep(failing.step) }, text));
  }
  byId("causes").replaceChildren(...(missing ? ["This evaluation's files are missing."] : filters));

  const listed = episodes.filter((each) => !view.cause || groupOf(each) === view.cause);
  const items = listed.slice(0, MOST_LISTED).map((episode) => {
    const boxes = pictures && episode.goal_box ? [episode.final_box, episode.goal_box] : [];
    const words = html(
      "span",
      { class: "words" },
      html("span", {}, `Episode ${episode.episode}${episode.clip ? " ▸" : ""}`),
      html("span", { class: outcomeClass(episode) }, groupOf(episode)),
    );
    const click = () => {
      chooseEpisode(episode);
      player.toggle();
      byId("player").scrollIntoView({ block: "nearest" });
    };
    const attributes = { click, "data-episode": episode.episode };
    return html("li", {}, html("button", attributes, ...boxes.map((box) => still(pictures, box)), words));
  });
  const rest = listed.length - items.length;
  byId("list").replaceChildren(...items, ...(rest ? [html("li", {}, `and ${integer(rest)} more`)] : []));
}

function chooseEpisode(episode) {
  if (view.cause && view.cause !== groupOf(episode)) {
    view.cause = null;
    showList();
  }
  for (const button of byId("list").querySelectorAll("button")) {
    button.setAttribute("aria-current", button.dataset.episode === String(episode.episode));
  }
  player.show(view.details, episode);
}

byId("trial").onchange = showTrial;
byId("evaluation").oninput = showEvaluation;
byId("across").onchange = byId("down").onchange = () => {
  drawMap();
  player.go(player.step);
};
showRun();
showTrial();
