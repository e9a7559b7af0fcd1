"""Fetches a model from S3 with the deployer's credentials, and then becomes its predictor, without them.

Run as `python -m modelyard_deployer.prefetch COMMAND...`. As the server's own process, a download holds up no other
deployment, outlives the deployer, ends with the server's removal, and fails in the way that a predictor does.
"""

import json
import os
import sys

import structlog

from modelyard._domain.errors import ModelyardError
from modelyard._domain.serving import PredictorSpec
from modelyard._runtime.logging import configure_logging
from modelyard._runtime.settings import Settings
from modelyard._store import open_store

log = structlog.get_logger()

# The whole environment of the predictor, as JSON.
ENVIRONMENT = "MODELYARD_PREDICTOR_ENVIRONMENT"


def main() -> None:
    configure_logging("predictor")
    environment = json.loads(os.environ[ENVIRONMENT])
    spec = PredictorSpec.model_validate_json(environment["MODELYARD_PREDICTOR_SPEC"])
    try:
        settings = Settings.load()
        environment["MODELYARD_MODEL_DIR"] = str(open_store(settings, "models").fetch(*spec.stored_model))
        if spec.has_reward_model:
            environment["MODELYARD_REWARD_DIR"] = str(open_store(settings, "rewards").fetch(*spec.stored_reward_model))
    except ModelyardError as error:
        log.error(error.message, code=error.code)
        sys.exit(1)
    os.execve(sys.argv[1], sys.argv[1:], environment)


if __name__ == "__main__":
    main()
