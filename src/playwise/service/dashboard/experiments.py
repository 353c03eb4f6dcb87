"""The dashboard's pages for creating, watching and ending experiments."""

import tomllib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError

from playwise.engine.fitting import ModelSpec
from playwise.experiments.assignment import PASSTHROUGH
from playwise.quests.models.registry import AUTO, MODELS
from playwise.reports.retention import retention_page
from playwise.service import experiment_actions
from playwise.service.dashboard.rendering import redirect, render_page, with_menu
from playwise.service.dashboard.session import form_of, pages_for
from playwise.service.errors import ApiError, as_api_error
from playwise.service.middleware import replica_of
from playwise.service.schemas.requests import ExperimentPlan

for_admins = pages_for("admins")

_ARMS = 6
_DEFAULT_FORM = {"model0": PASSTHROUGH, "model1": "flow", "traffic": "100"}


@for_admins.get("/dashboard/experiments")
def experiments(request: Request) -> Response:
    return _listing(request, defaultdict(str, _DEFAULT_FORM))


@for_admins.post("/dashboard/experiments")
def start(request: Request) -> Response:
    form = form_of(request)
    try:
        experiment = experiment_actions.start(replica_of(request), _plan(form))
    except ApiError as api_error:
        return _listing(request, form, api_error)
    return redirect("/dashboard/experiment", id=experiment.id)


@for_admins.get("/dashboard/experiment")
def experiment(request: Request, id: str) -> Response:
    replica = replica_of(request)
    found = experiment_actions.find(replica, id)
    defaults = dict(_dotted(ModelSpec.of(AUTO).plain_settings))
    return render_page(
        request,
        "experiment.html",
        experiment=experiment_actions.described(replica, found)[0],
        report=experiment_actions.report(replica, id),
        changes={
            arm.name: {key: value for key, value in _dotted(arm.settings) if defaults.get(key) != value}
            for arm in found.arms
        },
    )


@for_admins.get("/dashboard/experiment/report")
def report(request: Request, id: str) -> Response:
    replica = replica_of(request)
    with replica.analysing:
        return with_menu(request, retention_page(experiment_actions.report(replica, id)))


@for_admins.post("/dashboard/experiment/stop")
def stop(request: Request) -> Response:
    stopped = experiment_actions.stop(replica_of(request), form_of(request)["id"])
    return redirect("/dashboard/experiment", id=stopped.id)


@for_admins.post("/dashboard/experiment/promote")
def promote(request: Request) -> Response:
    experiment_actions.promote(replica_of(request), form_of(request)["id"], form_of(request)["arm"])
    return redirect("/dashboard")


def _listing(request: Request, form: Mapping[str, str], api_error: ApiError | None = None) -> Response:
    replica = replica_of(request)
    return render_page(
        request,
        "experiments.html",
        api_error.status if api_error else 200,
        experiments=experiment_actions.described(replica, *reversed(replica.storage.experiments())),
        form=form,
        api_error=api_error,
        arms=range(_ARMS),
        models=(PASSTHROUGH, AUTO, *MODELS),
    )


def _plan(form: Mapping[str, str]) -> ExperimentPlan:
    try:
        arms = [
            {
                "name": form[f"name{n}"].strip() or form[f"model{n}"],
                "model": form[f"model{n}"],
                "weight": float(form[f"weight{n}"] or 1),
                "settings": tomllib.loads("inline = {" + form[f"settings{n}"] + "}")["inline"],
            }
            for n in range(_ARMS)
            if form[f"model{n}"]
        ]
        traffic = float(form["traffic"] or 100) / 100
    except (ValueError, RecursionError):
        message = (
            "Weights and traffic are numbers, and settings look like: flow.target = 0.8, flow.variety = 2"
        )
        raise ApiError(422, "invalid", message) from None
    fields = {
        "id": form["id"].strip(),
        "arms": arms,
        "traffic": traffic,
        "audience": form["audience"] or "new",
    }
    try:
        return ExperimentPlan.model_validate(fields)
    except ValidationError as error:
        faults = [fault | {"loc": ("form", *fault["loc"])} for fault in error.errors()]
        raise as_api_error(RequestValidationError(faults)) from None


def _dotted(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _dotted(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
