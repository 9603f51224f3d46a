"""The page that `train` leaves in a run folder."""

from typing import Any

import numpy as np

from edgecancer import runs
from edgecancer.reports.charts import chart
from edgecancer.reports.figures import by_class, headline
from edgecancer.reports.markup import page, section, tag


def training_report(run: runs.Run, metrics: dict[str, Any]) -> bytes:
    side = "test" if metrics["test"] else "validation"
    result, curves = metrics[side], []
    if (run.folder / runs.HISTORY).exists():
        history = np.loadtxt(run.folder / runs.HISTORY, delimiter=",", skiprows=1, ndmin=2)
        epoch, loss, validation_loss, accuracy, _ = history.T
        losses = {"training": (epoch, loss), "validation": (epoch, validation_loss)}
        charts = (
            chart("Loss", "epoch", "cross-entropy", losses),
            chart("Accuracy", "epoch", "share right", {"validation": (epoch, accuracy)}),
        )
        curves.append(section("Learning curves", tag("div", *charts, class_="charts")))
    about = (
        f"The float network on its {result['images']} {side} images. Kept apart: "
        f"{metrics['kept_apart']}. The 95% intervals resample {result['groups']} groups."
    )
    title = f"Training of {run.settings.title}"
    return page(title, tag("p", about), headline(result), *curves, *by_class(result))
