"""Requests made up from the OpenAPI document, valid and not, against a service with data in it.

$PLAYWISE_TEST_EXAMPLES sets how many random requests a route gets, and tries SQLite too.
"""

import os

import pytest
import schemathesis
from hypothesis import HealthCheck, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from benchmarks.replicas_rig import new_database
from playwise.service.app import openapi_document
from tests.service.harness import QUICK_COACH, TEST, running

THOROUGH = int(os.environ.get("PLAYWISE_TEST_EXAMPLES", "0"))
schema = schemathesis.openapi.from_dict(openapi_document())


@pytest.fixture(scope="module", params=["sqlite", "postgresql"] if THOROUGH else ["postgresql"])
def busy(request, tmp_path_factory):
    on_file = request.param == "sqlite"
    db = (
        str(tmp_path_factory.mktemp("fuzz") / "game.db")
        if on_file
        else new_database(request.getfixturevalue("postgres"))
    )
    with running(db, QUICK_COACH) as service:
        service.stock().crowd()
        service.call("POST", "/v1/experiments", TEST)
        service.refit()
        service.replica.stopping.set()  # No refit runs here, so no request should wait for one.
        yield service


@schema.parametrize()
@settings(max_examples=THOROUGH or 5, suppress_health_check=list(HealthCheck))
def test_no_request_gives_a_server_error(case, busy):
    checks = [not_a_server_error, status_code_conformance, response_schema_conformance]
    reply = case.call(base_url=busy.url, headers={"Authorization": f"Bearer {busy.admin}"}, timeout=120)
    case.validate_response(reply, checks=checks)
    assert reply.status_code < 500
