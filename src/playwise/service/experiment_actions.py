"""Running experiments, for the routes and the dashboard alike."""

from typing import Any

from playwise.engine.fitting import ModelSpec
from playwise.experiments.assignment import Experiment
from playwise.experiments.result import Report
from playwise.service.errors import ApiError, blaming
from playwise.service.replica import Replica
from playwise.service.schemas.requests import ExperimentPlan
from playwise.store import experiments, models, refits


def find(replica: Replica, experiment_id: str) -> Experiment:
    for experiment in replica.storage.experiments():
        if experiment.id == experiment_id:
            return experiment
    raise ApiError(404, "not_found", f'There is no experiment "{experiment_id}".', field="id")


def start(replica: Replica, plan: ExperimentPlan) -> Experiment:
    """Its models are fitted at once. Until then, a new one is served from the catalog alone."""
    for index, arm in enumerate(plan.arms):
        with blaming("model", index):
            ModelSpec.of(arm.model)
        with blaming("settings", index):
            ModelSpec.of(arm.model, arm.settings)
    if any(known.id == plan.id for known in replica.storage.experiments()):
        raise ApiError(
            409, "conflict", f'There is already an experiment "{plan.id}". Choose another id.', field="id"
        )
    with blaming("arms" if plan.control in (None, *(arm.name for arm in plan.arms)) else "control"):
        experiment = replica.engine.start(Experiment.of(plan.model_dump()))
    replica.database.write(refits.request, "new experiment", replica.clock())
    return experiment


def stop(replica: Replica, experiment_id: str) -> Experiment:
    return replica.engine.stop(find(replica, experiment_id).id)


def reweigh(replica: Replica, experiment_id: str, weights: dict[str, float]) -> Experiment:
    if not find(replica, experiment_id).running:
        raise ApiError(409, "conflict", "The experiment has stopped, so nobody will join it.", field="id")
    with blaming("weights"):
        return replica.engine.reweigh(experiment_id, weights)


def promote(replica: Replica, experiment_id: str, arm_name: str) -> Experiment:
    """Make an arm's model and settings the default, and stop the experiment."""
    experiment = find(replica, experiment_id)
    with blaming("arm"):
        arm = experiment.arm(arm_name)
        spec = ModelSpec.of(arm.model, arm.settings)
    set_promoted(replica, spec)
    return stop(replica, experiment_id)


def set_promoted(replica: Replica, spec: ModelSpec | None) -> None:
    """With None, the default is the settings' again."""
    document = spec and models.spec_document(spec)
    replica.database.write(models.set_default, "promoted", document, replica.clock())
    replica.model_loader.refresh()


def report(replica: Replica, experiment_id: str, *, fixed_horizon: bool = False) -> Report:
    experiment = find(replica, experiment_id)
    with replica.analysing:
        return replica.engine.report(experiment.id, replica.settings.report, fixed_horizon=fixed_horizon)


def described(replica: Replica, *shown: Experiment) -> list[dict[str, Any]]:
    sizes = replica.database.read(experiments.arm_sizes)
    return [
        experiment.model_dump()
        | {
            "status": "running" if experiment.running else "stopped",
            "control": experiment.control_name,
            "arms": [
                arm.model_dump() | {"players": sizes.get((experiment.id, arm.name), 0)}
                for arm in experiment.arms
            ],
        }
        for experiment in shown
    ]
