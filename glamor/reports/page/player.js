// One episode: its film beside the goal, the plan, the label errors, and why it failed.

const outcome = (episode) =>
  episode.achieved === null ? "not measured" : episode.achieved ? "reached" : "missed";
const outcomeClass = (episode) => (episode.achieved === null ? "quiet" : outcome(episode));

function toleranceOf(label) {
  const tolerance = Object.hasOwn(RUN.tolerances, label) ? RUN.tolerances[label] : null;
  return tolerance?.within ?? tolerance;
}

// All of an evaluation's films are one video, a frame a step. The player seeks to each frame
// itself: letting the video run could not stop at an episode's last.
class Player {
  constructor(onStep) {
    this.onStep = onStep;
    this.video = byId("clip");
    this.video.onloadedmetadata = () => {
      this.fit(this.video.videoWidth / this.video.videoHeight);
      this.seek();
    };
    byId("play").onclick = () => this.toggle();
    byId("back").onclick = () => this.jump(this.step - 1);
    byId("forward").onclick = () => this.jump(this.step + 1);
    byId("step").oninput = (event) => this.jump(event.target.valueAsNumber);
    document.addEventListener("keydown", (event) => this.press(event));
  }

  show(details, episode) {
    this.episode = episode;
    const { clip } = episode;
    byId("episode-name").replaceChildren(
      `Episode ${episode.episode} `,
      html("span", { class: outcomeClass(episode) }, outcome(episode)),
    );
    this.explain(episode);
    const hasStills = details.pictures && episode.goal_box;
    this.video.hidden = byId("controls").hidden = !clip;
    byId("screen").hidden = !clip && !hasStills;
    const boxes = hasStills && !clip ? [episode.final_box, episode.goal_box] : [];
    byId("stills").replaceChildren(...boxes.map((box) => still(details.pictures, box)));
    for (const [left, top, right, bottom] of boxes) this.fit((2 * (right - left)) / (bottom - top));
    if (clip && this.video.getAttribute("src") !== details.clips) this.video.src = details.clips;
    byId("step").max = episode.steps;
    this.jump(episode.steps);
  }

  explain({ cause, evidence, missed, diffs }) {
    const labels = missed?.map((name) => `${name} by ${number(diffs[name])}`).join(", ");
    const missing = html("span", { class: "missed" }, `Missed ${labels}.`);
    const why = [html("strong", {}, RUN.causes[cause] ?? cause), missing, html("br"), evidence];
    byId("why").replaceChildren(...(cause ? why : []));
  }

  // So that a tall picture leaves the controls in view.
  fit(aspect) {
    byId("screen").style.maxWidth = `${aspect * 330}px`;
  }

  jump(step) {
    this.pause();
    this.go(step);
  }

  go(step) {
    const { clip, steps, diffs, goal_labels: goal, final_labels: final } = this.episode;
    this.step = step = Math.max(0, Math.min(step, steps));
    byId("step").value = step;
    byId("agent-caption").textContent = `agent, step ${step} of ${steps}`;
    this.seek();

    const plan = clip?.plans[step] ?? [];
    const lead = !clip
      ? "This episode was not filmed; evaluators.review.episodes sets how many are."
      : `Plan: ${plan.length ? `${plan.length} left` : "nothing left"}`;
    const actions = plan.flatMap((name) => [" ", html("span", {}, name)]);
    byId("plan").replaceChildren(html("span", { class: "quiet" }, lead), ...actions);

    const row = (tag, cells, look = {}) => html("tr", look, ...cells.map((x) => html(tag, {}, x)));
    const rows = Object.keys(diffs).map((name) => {
      const [value, error] = clip
        ? [clip.labels[name][step], clip.errors[name][step]]
        : [final[name], diffs[name]];
      const tolerance = toleranceOf(name);
      const isOut = error === null || (tolerance !== null && error > 0 && error >= tolerance);
      const cells = [...[value, goal[name], error].map(number), tolerance === 0 ? "exact" : number(tolerance)];
      return row("td", [isOut ? `✕ ${name}` : name, ...cells], { class: isOut ? "missed" : "" });
    });
    const head = row("th", ["label", "now", "goal", "error", "tolerance"]);
    byId("labels").replaceChildren(...(rows.length ? [head, ...rows] : []));
    this.onStep(this.episode, step);
  }

  seek() {
    if (this.episode.clip && this.video.readyState > 0) {
      this.video.currentTime = (this.episode.clip.frame + this.step + 0.5) / RUN.fps;
    }
  }

  toggle() {
    if (this.timer) return this.pause();
    if (!this.episode?.clip) return;
    if (this.step === this.episode.steps) this.go(0);
    byId("play").textContent = "Pause";
    this.timer = setInterval(() => {
      if (!this.video.seeking) this.go(this.step + 1);
      if (this.step === this.episode.steps) this.pause();
    }, 1500 / RUN.fps);
  }

  pause() {
    this.timer = clearInterval(this.timer);
    byId("play").textContent = "Play";
  }

  press(event) {
    const id = { ArrowLeft: "back", ArrowRight: "forward", " ": "play" }[event.key];
    const busy = event.key === " " ? "button, select, summary" : "input, select";
    if (id && this.episode && !event.altKey && !event.target.matches(busy)) {
      event.preventDefault();
      byId(id).click();
    }
  }
}

