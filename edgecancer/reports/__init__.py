"""Self-contained HTML pages: no script, and nothing to fetch."""

from edgecancer.reports.evaluation import evaluation_report
from edgecancer.reports.training import training_report

__all__ = ["evaluation_report", "training_report"]
