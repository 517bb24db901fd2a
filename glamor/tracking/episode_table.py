"""A review as a W&B table with a row per episode, failures first."""

import hashlib
import json
from pathlib import Path
from typing import Any

import wandb
from PIL import Image, UnidentifiedImageError

from glamor.runs.files import Damaged

PICTURED_EPISODES = 256  # each picture is a request to the server, and later rows wait for them
_OUTCOMES = {False: "failed", True: "achieved", None: "not measured"}
_COLUMNS = ("episode", "goal", "final", "outcome", "cause", "evidence", "missed", "steps")


class EpisodeTable:
    """The table of one review. Its pictures are named by content, so each is uploaded once."""

    def __init__(self, review: Path, sheet: Path | None, run: wandb.Run) -> None:
        self._directory = Path(run.settings.sync_dir, "pictures")
        self._directory.mkdir(exist_ok=True)
        self._pictures: dict[Path, wandb.Image] = {}
        try:
            episodes = [json.loads(line) for line in review.read_bytes().splitlines()]
            self.table = self._tabulate(episodes, Image.open(sheet) if sheet else None)
        except (ValueError, KeyError, TypeError, UnidentifiedImageError):
            raise Damaged(f"{review} or its pictures are damaged; delete it to go on") from None

    def as_artifact(self, name: str) -> wandb.Artifact:
        """The table as an artifact, without which W&B does not show its pictures."""
        artifact = wandb.Artifact(name, "episodes")
        for path in self._pictures:
            # The table by itself would copy each picture twice for every evaluation.
            entry = f"media/images/{path.name}"
            artifact.add_file(str(path), entry, policy="immutable", skip_cache=True)
        artifact.add(self.table, "episodes")
        return artifact

    def _tabulate(self, episodes: list[dict[str, Any]], sheet: Image.Image | None) -> wandb.Table:
        labels = list(dict.fromkeys(label for episode in episodes for label in episode["diffs"]))
        rows: list[Any] = []
        for episode in sorted(episodes, key=lambda each: each["achieved"] is not False):
            shown = sheet if len(rows) < PICTURED_EPISODES else None
            rows.append(
                [
                    episode["episode"],
                    self._picture(shown, episode["goal_box"]),
                    self._picture(shown, episode["final_box"]),
                    _OUTCOMES[episode["achieved"]],
                    episode["cause"],
                    episode["evidence"],
                    ", ".join(episode["missed"]),
                    len(episode["actions"]),
                    *(episode["diffs"].get(label) for label in labels),
                ]
            )
        return wandb.Table([*_COLUMNS, *(f"diff_{label}" for label in labels)], rows)

    def _picture(self, sheet: Image.Image | None, box: list[int] | None) -> wandb.Image | None:
        if sheet is None or not box:
            return None
        left, top, right, bottom = box
        picture = sheet.crop((left, top, right, bottom)).convert("RGB")
        digest = hashlib.sha256(repr(picture.size).encode() + picture.tobytes()).hexdigest()
        path = self._directory / f"{digest[:20]}.png"
        if not path.exists():
            picture.save(path)
        if path not in self._pictures:
            self._pictures[path] = wandb.Image(str(path))
        return self._pictures[path]
