"""The project's saved view on Weights & Biases."""

import hashlib
import os
from urllib.parse import quote

import wandb
import wandb_workspaces.reports.v2.interface as panels
import wandb_workspaces.workspaces as workspaces

from glamor.data.metric_keys import MAIN_TRIAL, REFERENCE_POLICIES, EvalKey
from glamor.errors import RunFailed
from glamor.tracking.account import choose_mode, default_entity, explain, shell_settings
from glamor.tracking.destination import DEFAULTS

NAME = "glamor"
X_AXIS = "env_steps"
PATIENCE = 5  # seconds that W&B may take to answer the first question
Panel = panels.LinePlot | panels.MediaBrowser | panels.WeavePanelSummaryTable


def sections() -> list[workspaces.Section]:
    """The view's panels. Labels, causes and modules differ between runs, so patterns pick them."""
    success = EvalKey(MAIN_TRIAL)
    agent = success.for_metric
    references = [success.for_policy(policy) for policy in REFERENCE_POLICIES]
    interval = [f"{success}{end}" for end in ("_low", "", "_high")]
    return [
        _section(
            "Success",
            _lines("Agent, random and idle", str(success), *references, share=True),
            _lines("With its 95% interval", *interval, share=True),
            _lines("At any step of the episode", agent("ever_achieved"), share=True),
            _lines("Every policy and goal set", like="^eval/.+/total_achieved$", share=True),
            columns=2,
        ),
        _section(
            "Labels and failures",
            _lines("Error per label", like="^" + agent("diff_")),
            _lines("Share within tolerance per label", like="^" + agent("achieved_"), share=True),
            _lines("Share of episodes per cause of failure", like="^" + agent("cause_")),
            _lines("Episode length", agent("episode_length")),
            columns=2,
        ),
        _section(
            "Episodes",
            panels.MediaBrowser(title="Videos", media_keys=[agent("video")]),
            panels.WeavePanelSummaryTable(table_name=agent("review")),
            columns=1,
        ),
        _section(
            "Learning",
            _lines("Losses", like="^train/.*_loss$"),
            _lines("Gradient norm", "train/gradient_norm"),
            _lines("Share of random actions", "train/epsilon", share=True),
        ),
        _section(
            "Datasets, exploration and fine-tuning",
            _lines("Held-out losses", like="^held_out/"),
            _lines("Places covered", "coverage/places"),
            panels.MediaBrowser(title="Novelty", media_keys=["novelty/least_to_most"]),
            _lines("Retention: before, worst, after", like="^retention/", share=True),
            columns=2,
        ),
        _section(
            "Speed",
            _lines("Steps per second", "time/steps_per_second"),
            _lines("Seconds so far", "time/seconds"),
            _lines("Seconds per evaluation", "time/evaluation_seconds"),
        ),
        _section(
            "Modules (with --logging.gradients)",
            _lines("Gradient norm per module", like="^gradients/.+/norm$"),
            _lines("Weight norm per module", like="^weights/.+/norm$"),
            columns=2,
            is_open=False,
        ),
    ]


def _lines(title: str, *keys: str, like: str | None = None, share: bool = False) -> panels.LinePlot:
    y_range = (0.0, 1.0) if share else (None, None)
    return panels.LinePlot(title=title, x=X_AXIS, y=list(keys), metric_regex=like, range_y=y_range)


def _section(
    name: str, *content: Panel, columns: int = 3, is_open: bool = True
) -> workspaces.Section:
    return workspaces.Section(
        name=name,
        panels=list(content),
        is_open=is_open,
        layout_settings=workspaces.SectionLayoutSettings(columns, rows=len(content) // columns),
        panel_settings=workspaces.SectionPanelSettings(x_axis=X_AXIS),
    )


def save_workspace(project: str = "", entity: str = "") -> tuple[str, bool]:
    """Create or update the view. Returns its URL and whether it is new, or raises `RunFailed`."""
    os.environ["WANDB_SILENT"] = "true"
    try:
        choose_mode("online")
        api = wandb.Api(timeout=PATIENCE)
        shell = shell_settings()
        project = project or shell["project"] or DEFAULTS["project"]
        entity = entity or shell["entity"] or default_entity(api)
        view = _blank_view(entity, project)
        saved = _saved_view(view, api)
        view = saved or view
        view.sections = sections()
        view.settings.x_axis = X_AXIS
        view.save()  # type: ignore[no-untyped-call]
        return quote(view.url, safe=":/?="), saved is None
    except Exception as error:  # wandb's failures have no common base
        raise RunFailed(f"cannot save the workspace: {explain(error)}") from None


def _blank_view(entity: str, project: str) -> workspaces.Workspace:
    view = workspaces.Workspace(entity=entity, project=project, name=NAME)
    # By default this name is random, and a saved view can be found only by it.
    digest = hashlib.sha256(f"{NAME}/{entity}/{project}".lower().encode()).hexdigest()
    view._internal_name = f"nw-{digest[:11]}-v"
    return view


def _saved_view(blank: workspaces.Workspace, api: wandb.Api) -> workspaces.Workspace | None:
    """The view as the server has it, if it does. A missing project is created."""
    try:
        saved: workspaces.Workspace = workspaces.Workspace.from_url(blank.url)
    except ValueError as error:
        # Only the message tells a missing project or view from one that cannot be read.
        if str(error).startswith("Project `"):
            api.create_project(blank.project, blank.entity)
        elif not str(error).startswith("Workspace `"):
            raise
        return None
    return saved
