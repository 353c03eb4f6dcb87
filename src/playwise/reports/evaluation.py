"""The page of `evaluate`."""

from collections.abc import Sequence

from markupsafe import Markup
from matplotlib.axes import Axes

from playwise.quests.evaluation.compare import BASELINE
from playwise.quests.evaluation.result import Evaluation, ModelResult
from playwise.reports.charts import ACCENT, INK, MUTED, chart
from playwise.reports.page import render


def evaluation_page(evaluation: Evaluation, *, simulated: bool = False) -> str:
    ran = [model for model in evaluation.models if not model.skipped]
    ran.sort(key=lambda model: -(model.metrics["ndcg"].value or 0))
    return render(
        "evaluation.html",
        evaluation=evaluation,
        simulated=simulated,
        ran=ran,
        shown=list(dict.fromkeys([evaluation.verdict.model or ran[0].name, *(model.name for model in ran)])),
        ndcg_chart=_bars(ran, "ndcg", f"NDCG@{evaluation.k}"),
        coverage_chart=_bars(ran, "coverage", "Share of the catalog offered"),
    )


def _bars(models: Sequence[ModelResult], metric: str, label: str) -> Markup:
    def draw(axes: Axes) -> None:
        for place, model in enumerate(models):
            estimate = model.metrics[metric]
            axes.barh(
                place, estimate.value or 0, height=0.6, color=MUTED if model.name == BASELINE else ACCENT
            )
            if estimate.low is not None and estimate.high is not None:
                axes.plot([estimate.low, estimate.high], [place, place], color=INK, linewidth=1.4)
        axes.set_yticks(range(len(models)), [model.name for model in models])
        axes.invert_yaxis()
        axes.grid(axis="y", visible=False)
        axes.set_xlabel(label)

    return chart(draw, label=f"{label}, by model")
