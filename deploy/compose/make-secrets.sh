#!/bin/sh
# Writes random keys and passwords to the .env file beside compose.yaml. It never replaces one that exists.
set -euC
cd "$(dirname "$0")"
umask 077

for name in ADMIN_KEY PREDICTOR_KEY NATS_MANAGER_PASSWORD NATS_QUANTIZER_PASSWORD NATS_DEPLOYER_PASSWORD \
  NATS_CHECKER_PASSWORD NATS_SCORER_PASSWORD NATS_ARENA_PASSWORD NATS_GATEWAY_PASSWORD NATS_ADMIN_PASSWORD \
  NATS_WEBHOOKS_PASSWORD NATS_EVALUATOR_PASSWORD; do
  # It starts with a letter, or NATS might read it as a number.
  echo "$name=s$(od -An -N20 -tx1 /dev/urandom | tr -d ' \n')"
done >.env
echo STORE_CHOSEN=yes >>.env
