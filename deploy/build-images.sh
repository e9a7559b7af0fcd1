#!/usr/bin/env bash
# Builds the CPU images with buildah, and sees each one start. Arguments go to `buildah build`.
# It needs nats-server and curl on the PATH. IMAGE_PREFIX and TAG name the images as the Helm chart's values do.
# IMAGES lists which to build besides the manager's; by default, all.
set -euo pipefail
cd "$(dirname "$0")/.."

tag=${TAG:-$(sed -n 's/^version = "\(.*\)"/\1/p' pyproject.toml)}
# The manager comes first, because the others wait for the streams that it declares.
read -ra images <<<"manager ${IMAGES:-deployer checker arena webhooks gateway quantizer scorer predictor deployer-local}"
logs=$(mktemp -d)
containers=()
pids=()

image() { echo "${IMAGE_PREFIX:-}modelyard-$1:$tag"; }

clean_up() {
  kill "${pids[@]}" 2>/dev/null || true
  wait
  for container in "${containers[@]}"; do buildah rm "$container" >/dev/null; done
  rm -r "$logs"
}
trap clean_up EXIT

# await LOG COMMAND...: repeats the command until it succeeds, and shows the log if it never does.
await() {
  for _ in $(seq 240); do
    "${@:2}" >/dev/null 2>&1 && return
    sleep 0.5
  done
  cat "$1" >&2
  return 1
}

# start NAME: runs the image's service in the background, with its output in $logs/NAME.
start() {
  containers+=("$(buildah from --pull-never "$(image "$1")")")
  buildah run --network host --env MODELYARD_HOST=127.0.0.1 --env MODELYARD_PORT=0 \
    --env "MODELYARD_NATS_URL=$nats_url" --env MODELYARD_PREDICTOR_KEY=only-for-this-check \
    --env MODELYARD_ADMIN_KEY=only-for-this-check-as-well \
    --env 'MODELYARD_PREDICTOR_SPEC={"submission_id": "none_v1", "generation": 1, "name": "none-v1"}' \
    "${containers[-1]}" -- sh -c 'exec modelyard service "$SERVICE"' >"$logs/$1" 2>&1 &
  pids+=($!)
}

is_healthy() {
  curl --fail --noproxy '*' "http://127.0.0.1:$(grep -oP -m1 '"port": \K\d+' "$logs/$1")/healthz"
}

for name in "${images[@]}"; do
  arguments=(--build-arg "SERVICE=${name%-local}")
  [[ $name == deployer-local ]] && arguments+=(--build-arg "EXTRAS=deployer,predictor")
  [[ $name =~ quantizer|scorer|predictor|-local ]] && arguments+=(--build-arg PREINSTALL=torch)
  buildah build --layers "${arguments[@]}" --tag "$(image "$name")" "$@" .
done

nats-server --jetstream --store_dir "$logs" --addr 127.0.0.1 --port -1 2>"$logs/nats" &
pids+=($!)
await "$logs/nats" grep "Server is ready" "$logs/nats"
nats_url=nats://$(grep -oP 'client connections on \K\S+' "$logs/nats")

for name in "${images[@]}"; do
  start "$name"
  if [[ $name == predictor ]]; then
    # With no model to serve, it gets as far as saying so.
    await "$logs/$name" grep artifact_missing "$logs/$name"
    buildah run --network host "${containers[-1]}" -- python -c "import torch, transformers, xllamacpp"
  else
    await "$logs/$name" is_healthy "$name"
  fi
  echo "started: $(image "$name")"
done
