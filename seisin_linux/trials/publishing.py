"""Write an experiment's report.json and plot.png."""

from ..base.text import printable
from . import report
from .experiment import Experiment, save_json
from .plot import save_plot
from .trial import Setup


def publish(experiment: Experiment, setup: Setup) -> tuple[report.TrialReport, object]:
    """Returns the report, and its JSON value."""
    results = experiment.results()
    found = report.make_report(results)
    value = report.as_json(experiment.manifest, found, results)
    save_json(experiment.folder / "report.json", value)
    model = f", scripted to {setup.script}" if setup.script else ""
    title = printable(f"{setup.scenario.name}: {setup.agent}{model}")
    save_plot(found, title, experiment.folder / "plot.png")
    return found, value
