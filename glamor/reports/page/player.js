// One episode: its film beside the goal, the plan, the label errors, and why it failed.

const outcome = (episode) =>
  episode.achieved === null ? "not measured" : episode.achieved ? "reached" : "missed";
const outcomeClass = (episode) => (episode.achieved === null ? "quiet" : outcome(episode));

const MOST_NAMED = 4; // of the labels that missed

// All of an evaluation's films are one video, a frame for each filmed step. The player seeks to each frame
// itself: letting the video run could not stop at an episode's last.
class Player {
  constructor(onStep) {
    this.onStep = onStep;
    this.video = byId("clip");
    this.video.onloadedmetadata = () => {
      this.fit(this.video.videoWidth / this.video.videoHeight);
      this.seek();
    };
    this.video.onerror = () => {
      byId("agent-caption").textContent = `cannot play ${this.video.getAttribute("src")}`;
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
      `Episode ${episode.episode}${episode.task_id ? `, task ${episode.task_id}` : ""} `,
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
    // `this.step` counts filmed steps, of which a long episode has only some.
    byId("step").max = this.last = clip?.steps ? clip.steps.length - 1 : episode.steps;
    this.jump(this.last);
  }

  explain({ cause, evidence, missed = [], diffs }) {
    const by = (name) => (diffs[name] === null ? `${name} (NaN)` : `${name} by ${number(diffs[name])}`);
    const others = missed.length > MOST_NAMED ? ` and ${missed.length - MOST_NAMED} more` : "";
    const labels = missed.slice(0, MOST_NAMED).map(by).join(", ") + others;
    const missing = html("span", { class: "missed" }, labels ? `Missed ${labels}.` : "Missed.");
    const why = [html("strong", {}, RUN.causes[cause] ?? cause), missing, html("br"), evidence];
    byId("why").replaceChildren(...(cause ? why : []));
  }

  // Limits the width, so that a tall picture leaves the controls in view.
  fit(aspect) {
    byId("screen").style.maxWidth = `${aspect * 330}px`;
  }

  jump(step) {
    this.pause();
    this.go(step);
  }

  go(step) {
    const { clip, steps, diffs, goal_labels: goal, final_labels: final } = this.episode;
    this.step = step = Math.max(0, Math.min(step, this.last));
    byId("step").value = step;
    byId("agent-caption").textContent = `agent, step ${clip?.steps?.[step] ?? step} of ${steps}`;
    if (clip && this.video.error) this.video.onerror();
    this.seek();

    const plan = clip?.plans[step] ?? [];
    const setting = this.episode.goal_box ? "its episodes setting says how many" : "it did not run here";
    const lead = !clip
      ? `Not filmed. The review evaluator does that, and ${setting}.`
      : `Plan (${plan.length}):${plan.length ? "" : " no more actions"}`;
    const actions = plan.flatMap((name) => [" ", html("span", {}, name)]);
    byId("plan").replaceChildren(html("span", { class: "quiet" }, lead), ...actions);

    const row = (tag, cells, look = {}) => html("tr", look, ...cells.map((x) => html(tag, {}, x)));
    const rows = Object.keys(diffs).map((name) => {
      const [value, error] = clip
        ? [clip.labels[name][step], clip.errors[name][step]]
        : [final[name], diffs[name]];
      const tolerance = this.episode.tolerances?.[name];
      const isOut = clip ? !clip.inside[name][step] : this.episode.missed?.includes(name);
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
    if (this.step === this.last) this.go(0);
    byId("play").textContent = "Pause";
    this.timer = setInterval(() => {
      if (!this.video.seeking) this.go(this.step + 1);
      if (this.step === this.last) this.pause();
    }, 1500 / RUN.fps);
  }

  pause() {
    this.timer = clearInterval(this.timer);
    byId("play").textContent = "Play";
  }

  press(event) {
    const id = { ArrowLeft: "back", ArrowRight: "forward", " ": "play" }[event.key];
    const busy = event.key === " " ? "select, summary" : "input, select";
    if (id && this.episode && !event.altKey && !event.target.matches(busy)) {
      event.preventDefault();
      byId(id).click();
    }
  }
}

