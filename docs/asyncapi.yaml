asyncapi: 3.0.0
info: {title: Modelyard, version: 0.1.0, description: 'Written by `python -m deploy.generate`. Bodies are JSON, and readers
    ignore unknown fields. Publish through JetStream to have a message acknowledged. Whoever may publish is an admin.'}
defaultContentType: application/json
servers:
  nats: {host: '127.0.0.1:4222', protocol: nats}
channels:
  modelyard-submission-requested:
    address: modelyard.submission.requested
    description: Submits a model. It is answered by `submission.accepted` or `.rejected`.
    messages:
      body:
        name: modelyard-submission-requested
        payload: {$ref: '#/components/schemas/Submission'}
        headers: {$ref: '#/components/schemas/Headers'}
  modelyard-submission-accepted:
    address: modelyard.submission.accepted.{submission_id}
    description: The submission is valid and has an id. Its calibration text is left out.
    messages:
      body:
        name: modelyard-submission-accepted
        payload: {$ref: '#/components/schemas/SubmissionAccepted'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-submission-rejected:
    address: modelyard.submission.rejected.{submission_id}
    description: The submission was refused. Its id is generated, and has no record.
    messages:
      body:
        name: modelyard-submission-rejected
        payload: {$ref: '#/components/schemas/SubmissionRejected'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-verdict:
    address: modelyard.verdict.{name}.{submission_id}
    description: A check ended. The subject has its name, and its figures are further fields.
    messages:
      body:
        name: modelyard-verdict
        payload: {$ref: '#/components/schemas/VerdictReached'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      name: {}
      submission_id: {}
  modelyard-model-ready:
    address: modelyard.model.ready.{submission_id}
    description: The artifact is complete in the store.
    messages:
      body:
        name: modelyard-model-ready
        payload: {$ref: '#/components/schemas/ModelReady'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-service-ready:
    address: modelyard.service.ready.{submission_id}
    description: 'The model answers. With an evaluator''s key, call it by its id at `base_url`. `verdicts` are asked of your
      gates.


      `url` is the model server''s own address, which takes only the platform''s key.'
    messages:
      body:
        name: modelyard-service-ready
        payload: {$ref: '#/components/schemas/ServiceReady'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-evaluation-started:
    address: modelyard.evaluation.started.{submission_id}
    description: The model has passed its stress check, and waits for these verdicts from your gates.
    messages:
      body:
        name: modelyard-evaluation-started
        payload: {$ref: '#/components/schemas/EvaluationStarted'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-status-changed:
    address: modelyard.status.changed.{submission_id}
    description: The status changed. Each change is announced once.
    messages:
      body:
        name: modelyard-status-changed
        payload: {$ref: '#/components/schemas/StatusChanged'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-health-changed:
    address: modelyard.health.changed.{submission_id}
    description: A model server broke or was healed.
    messages:
      body:
        name: modelyard-health-changed
        payload: {$ref: '#/components/schemas/HealthChanged'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-stage-started:
    address: modelyard.stage.started.{submission_id}
    description: A worker began or resumed a stage.
    messages:
      body:
        name: modelyard-stage-started
        payload: {$ref: '#/components/schemas/StageStarted'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-stage-waiting:
    address: modelyard.stage.waiting.{submission_id}
    description: A stage is waiting, such as for capacity. `position` is its place in the queue.
    messages:
      body:
        name: modelyard-stage-waiting
        payload: {$ref: '#/components/schemas/StageWaiting'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-stage-failed:
    address: modelyard.stage.failed.{submission_id}
    description: A worker gave up.
    messages:
      body:
        name: modelyard-stage-failed
        payload: {$ref: '#/components/schemas/StageFailed'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-deactivate-requested:
    address: modelyard.deactivate.requested.{submission_id}
    description: Asks for the operation in the subject. `force` stops even a model that an alias needs.
    messages:
      body:
        name: modelyard-deactivate-requested
        payload: {$ref: '#/components/schemas/ActionRequested'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-redeploy-requested:
    address: modelyard.redeploy.requested.{submission_id}
    description: Asks for the operation in the subject. `force` stops even a model that an alias needs.
    messages:
      body:
        name: modelyard-redeploy-requested
        payload: {$ref: '#/components/schemas/ActionRequested'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-retry-requested:
    address: modelyard.retry.requested.{submission_id}
    description: Asks for the operation in the subject. `force` stops even a model that an alias needs.
    messages:
      body:
        name: modelyard-retry-requested
        payload: {$ref: '#/components/schemas/ActionRequested'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-teardown-requested:
    address: modelyard.teardown.requested.{submission_id}
    description: Asks for the operation in the subject. `force` stops even a model that an alias needs.
    messages:
      body:
        name: modelyard-teardown-requested
        payload: {$ref: '#/components/schemas/ActionRequested'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-pin-requested:
    address: modelyard.pin.requested.{submission_id}
    description: Asks for the operation in the subject. `force` stops even a model that an alias needs.
    messages:
      body:
        name: modelyard-pin-requested
        payload: {$ref: '#/components/schemas/ActionRequested'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-unpin-requested:
    address: modelyard.unpin.requested.{submission_id}
    description: Asks for the operation in the subject. `force` stops even a model that an alias needs.
    messages:
      body:
        name: modelyard-unpin-requested
        payload: {$ref: '#/components/schemas/ActionRequested'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-deactivate-accepted:
    address: modelyard.deactivate.accepted.{submission_id}
    description: The manager took the request for the operation in the subject.
    messages:
      body:
        name: modelyard-deactivate-accepted
        payload: {$ref: '#/components/schemas/ActionAccepted'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-redeploy-accepted:
    address: modelyard.redeploy.accepted.{submission_id}
    description: The manager took the request for the operation in the subject.
    messages:
      body:
        name: modelyard-redeploy-accepted
        payload: {$ref: '#/components/schemas/ActionAccepted'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-retry-accepted:
    address: modelyard.retry.accepted.{submission_id}
    description: The manager took the request for the operation in the subject.
    messages:
      body:
        name: modelyard-retry-accepted
        payload: {$ref: '#/components/schemas/ActionAccepted'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-teardown-accepted:
    address: modelyard.teardown.accepted.{submission_id}
    description: The manager took the request for the operation in the subject.
    messages:
      body:
        name: modelyard-teardown-accepted
        payload: {$ref: '#/components/schemas/ActionAccepted'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-pin-accepted:
    address: modelyard.pin.accepted.{submission_id}
    description: The manager took the request for the operation in the subject.
    messages:
      body:
        name: modelyard-pin-accepted
        payload: {$ref: '#/components/schemas/ActionAccepted'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-unpin-accepted:
    address: modelyard.unpin.accepted.{submission_id}
    description: The manager took the request for the operation in the subject.
    messages:
      body:
        name: modelyard-unpin-accepted
        payload: {$ref: '#/components/schemas/ActionAccepted'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-deactivate-rejected:
    address: modelyard.deactivate.rejected.{submission_id}
    description: The manager refused an operation, an alias move or your verdict, and changed nothing.
    messages:
      body:
        name: modelyard-deactivate-rejected
        payload: {$ref: '#/components/schemas/ActionRejected'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-redeploy-rejected:
    address: modelyard.redeploy.rejected.{submission_id}
    description: The manager refused an operation, an alias move or your verdict, and changed nothing.
    messages:
      body:
        name: modelyard-redeploy-rejected
        payload: {$ref: '#/components/schemas/ActionRejected'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-retry-rejected:
    address: modelyard.retry.rejected.{submission_id}
    description: The manager refused an operation, an alias move or your verdict, and changed nothing.
    messages:
      body:
        name: modelyard-retry-rejected
        payload: {$ref: '#/components/schemas/ActionRejected'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-teardown-rejected:
    address: modelyard.teardown.rejected.{submission_id}
    description: The manager refused an operation, an alias move or your verdict, and changed nothing.
    messages:
      body:
        name: modelyard-teardown-rejected
        payload: {$ref: '#/components/schemas/ActionRejected'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-pin-rejected:
    address: modelyard.pin.rejected.{submission_id}
    description: The manager refused an operation, an alias move or your verdict, and changed nothing.
    messages:
      body:
        name: modelyard-pin-rejected
        payload: {$ref: '#/components/schemas/ActionRejected'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-unpin-rejected:
    address: modelyard.unpin.rejected.{submission_id}
    description: The manager refused an operation, an alias move or your verdict, and changed nothing.
    messages:
      body:
        name: modelyard-unpin-rejected
        payload: {$ref: '#/components/schemas/ActionRejected'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-alias-rejected:
    address: modelyard.alias.rejected.{submission_id}
    description: The manager refused an operation, an alias move or your verdict, and changed nothing.
    messages:
      body:
        name: modelyard-alias-rejected
        payload: {$ref: '#/components/schemas/ActionRejected'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-evaluation-rejected:
    address: modelyard.evaluation.rejected.{submission_id}
    description: The manager refused an operation, an alias move or your verdict, and changed nothing.
    messages:
      body:
        name: modelyard-evaluation-rejected
        payload: {$ref: '#/components/schemas/ActionRejected'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-hold-rejected:
    address: modelyard.hold.rejected.{submission_id}
    description: The manager refused an operation, an alias move or your verdict, and changed nothing.
    messages:
      body:
        name: modelyard-hold-rejected
        payload: {$ref: '#/components/schemas/ActionRejected'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-service-removed:
    address: modelyard.service.removed.{submission_id}
    description: The model server is gone.
    messages:
      body:
        name: modelyard-service-removed
        payload: {$ref: '#/components/schemas/ServiceRemoved'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-model-removed:
    address: modelyard.model.removed.{submission_id}
    description: The artifact and the reward model are gone.
    messages:
      body:
        name: modelyard-model-removed
        payload: {$ref: '#/components/schemas/ModelRemoved'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-alias-requested:
    address: modelyard.alias.requested.{submission_id}
    description: Points the alias at the submission in the subject; with `expected`, only if it points there now.
    messages:
      body:
        name: modelyard-alias-requested
        payload: {$ref: '#/components/schemas/AliasRequested'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-alias-moved:
    address: modelyard.alias.moved.{submission_id}
    description: The alias now points at the submission in the subject.
    messages:
      body:
        name: modelyard-alias-moved
        payload: {$ref: '#/components/schemas/AliasMoved'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-alias-removed:
    address: modelyard.alias.removed.{submission_id}
    description: The alias, which pointed at the submission in the subject, is gone.
    messages:
      body:
        name: modelyard-alias-removed
        payload: {$ref: '#/components/schemas/AliasRemoved'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-rollout-started:
    address: modelyard.rollout.started.{submission_id}
    description: The submission in the subject is now the alias's canary.
    messages:
      body:
        name: modelyard-rollout-started
        payload: {$ref: '#/components/schemas/RolloutStarted'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-rollout-advanced:
    address: modelyard.rollout.advanced.{submission_id}
    description: The canary has a new share. After a step that passed, the `figures` are that step's.
    messages:
      body:
        name: modelyard-rollout-advanced
        payload: {$ref: '#/components/schemas/RolloutAdvanced'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-rollout-promoted:
    address: modelyard.rollout.promoted.{submission_id}
    description: The canary has become the alias's target.
    messages:
      body:
        name: modelyard-rollout-promoted
        payload: {$ref: '#/components/schemas/RolloutPromoted'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-rollout-aborted:
    address: modelyard.rollout.aborted.{submission_id}
    description: The canary gets no more requests. `reason` says why.
    messages:
      body:
        name: modelyard-rollout-aborted
        payload: {$ref: '#/components/schemas/RolloutAborted'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-log:
    address: modelyard-log.{submission_id}
    description: A line of a submission's log.
    messages:
      body:
        name: modelyard-log
        payload: {$ref: '#/components/schemas/LogLine'}
    parameters:
      submission_id: {}
  modelyard-progress:
    address: modelyard-progress.{submission_id}
    description: How far a stage has come. Not stored.
    messages:
      body:
        name: modelyard-progress
        payload: {$ref: '#/components/schemas/Progress'}
    parameters:
      submission_id: {}
  modelyard-records:
    address: $KV.modelyard-records.{submission_id}
    description: A submission's record, with further internal fields.
    messages:
      body:
        name: modelyard-records
        payload: {$ref: '#/components/schemas/Record'}
    parameters:
      submission_id: {}
operations:
  manager-sends-modelyard-submission-accepted:
    action: send
    channel: {$ref: '#/channels/modelyard-submission-accepted'}
  manager-sends-modelyard-submission-rejected:
    action: send
    channel: {$ref: '#/channels/modelyard-submission-rejected'}
  manager-sends-modelyard-verdict:
    action: send
    channel: {$ref: '#/channels/modelyard-verdict'}
  manager-sends-modelyard-evaluation-started:
    action: send
    channel: {$ref: '#/channels/modelyard-evaluation-started'}
  manager-sends-modelyard-status-changed:
    action: send
    channel: {$ref: '#/channels/modelyard-status-changed'}
  manager-sends-modelyard-deactivate-accepted:
    action: send
    channel: {$ref: '#/channels/modelyard-deactivate-accepted'}
  manager-sends-modelyard-redeploy-accepted:
    action: send
    channel: {$ref: '#/channels/modelyard-redeploy-accepted'}
  manager-sends-modelyard-retry-accepted:
    action: send
    channel: {$ref: '#/channels/modelyard-retry-accepted'}
  manager-sends-modelyard-teardown-accepted:
    action: send
    channel: {$ref: '#/channels/modelyard-teardown-accepted'}
  manager-sends-modelyard-pin-accepted:
    action: send
    channel: {$ref: '#/channels/modelyard-pin-accepted'}
  manager-sends-modelyard-unpin-accepted:
    action: send
    channel: {$ref: '#/channels/modelyard-unpin-accepted'}
  manager-sends-modelyard-deactivate-rejected:
    action: send
    channel: {$ref: '#/channels/modelyard-deactivate-rejected'}
  manager-sends-modelyard-redeploy-rejected:
    action: send
    channel: {$ref: '#/channels/modelyard-redeploy-rejected'}
  manager-sends-modelyard-retry-rejected:
    action: send
    channel: {$ref: '#/channels/modelyard-retry-rejected'}
  manager-sends-modelyard-teardown-rejected:
    action: send
    channel: {$ref: '#/channels/modelyard-teardown-rejected'}
  manager-sends-modelyard-pin-rejected:
    action: send
    channel: {$ref: '#/channels/modelyard-pin-rejected'}
  manager-sends-modelyard-unpin-rejected:
    action: send
    channel: {$ref: '#/channels/modelyard-unpin-rejected'}
  manager-sends-modelyard-alias-rejected:
    action: send
    channel: {$ref: '#/channels/modelyard-alias-rejected'}
  manager-sends-modelyard-evaluation-rejected:
    action: send
    channel: {$ref: '#/channels/modelyard-evaluation-rejected'}
  manager-sends-modelyard-hold-rejected:
    action: send
    channel: {$ref: '#/channels/modelyard-hold-rejected'}
  manager-sends-modelyard-alias-requested:
    action: send
    channel: {$ref: '#/channels/modelyard-alias-requested'}
  manager-sends-modelyard-alias-moved:
    action: send
    channel: {$ref: '#/channels/modelyard-alias-moved'}
  manager-sends-modelyard-alias-removed:
    action: send
    channel: {$ref: '#/channels/modelyard-alias-removed'}
  manager-sends-modelyard-rollout-started:
    action: send
    channel: {$ref: '#/channels/modelyard-rollout-started'}
  manager-sends-modelyard-rollout-advanced:
    action: send
    channel: {$ref: '#/channels/modelyard-rollout-advanced'}
  manager-sends-modelyard-rollout-promoted:
    action: send
    channel: {$ref: '#/channels/modelyard-rollout-promoted'}
  manager-sends-modelyard-rollout-aborted:
    action: send
    channel: {$ref: '#/channels/modelyard-rollout-aborted'}
  manager-sends-modelyard-log:
    action: send
    channel: {$ref: '#/channels/modelyard-log'}
  manager-sends-modelyard-records:
    action: send
    channel: {$ref: '#/channels/modelyard-records'}
  manager-receives-modelyard-submission-requested:
    action: receive
    channel: {$ref: '#/channels/modelyard-submission-requested'}
  manager-receives-modelyard-submission-accepted:
    action: receive
    channel: {$ref: '#/channels/modelyard-submission-accepted'}
  manager-receives-modelyard-submission-rejected:
    action: receive
    channel: {$ref: '#/channels/modelyard-submission-rejected'}
  manager-receives-modelyard-verdict:
    action: receive
    channel: {$ref: '#/channels/modelyard-verdict'}
  manager-receives-modelyard-model-ready:
    action: receive
    channel: {$ref: '#/channels/modelyard-model-ready'}
  manager-receives-modelyard-service-ready:
    action: receive
    channel: {$ref: '#/channels/modelyard-service-ready'}
  manager-receives-modelyard-evaluation-started:
    action: receive
    channel: {$ref: '#/channels/modelyard-evaluation-started'}
  manager-receives-modelyard-status-changed:
    action: receive
    channel: {$ref: '#/channels/modelyard-status-changed'}
  manager-receives-modelyard-health-changed:
    action: receive
    channel: {$ref: '#/channels/modelyard-health-changed'}
  manager-receives-modelyard-stage-started:
    action: receive
    channel: {$ref: '#/channels/modelyard-stage-started'}
  manager-receives-modelyard-stage-waiting:
    action: receive
    channel: {$ref: '#/channels/modelyard-stage-waiting'}
  manager-receives-modelyard-stage-failed:
    action: receive
    channel: {$ref: '#/channels/modelyard-stage-failed'}
  manager-receives-modelyard-deactivate-requested:
    action: receive
    channel: {$ref: '#/channels/modelyard-deactivate-requested'}
  manager-receives-modelyard-redeploy-requested:
    action: receive
    channel: {$ref: '#/channels/modelyard-redeploy-requested'}
  manager-receives-modelyard-retry-requested:
    action: receive
    channel: {$ref: '#/channels/modelyard-retry-requested'}
  manager-receives-modelyard-teardown-requested:
    action: receive
    channel: {$ref: '#/channels/modelyard-teardown-requested'}
  manager-receives-modelyard-pin-requested:
    action: receive
    channel: {$ref: '#/channels/modelyard-pin-requested'}
  manager-receives-modelyard-unpin-requested:
    action: receive
    channel: {$ref: '#/channels/modelyard-unpin-requested'}
  manager-receives-modelyard-deactivate-accepted:
    action: receive
    channel: {$ref: '#/channels/modelyard-deactivate-accepted'}
  manager-receives-modelyard-redeploy-accepted:
    action: receive
    channel: {$ref: '#/channels/modelyard-redeploy-accepted'}
  manager-receives-modelyard-retry-accepted:
    action: receive
    channel: {$ref: '#/channels/modelyard-retry-accepted'}
  manager-receives-modelyard-teardown-accepted:
    action: receive
    channel: {$ref: '#/channels/modelyard-teardown-accepted'}
  manager-receives-modelyard-pin-accepted:
    action: receive
    channel: {$ref: '#/channels/modelyard-pin-accepted'}
  manager-receives-modelyard-unpin-accepted:
    action: receive
    channel: {$ref: '#/channels/modelyard-unpin-accepted'}
  manager-receives-modelyard-deactivate-rejected:
    action: receive
    channel: {$ref: '#/channels/modelyard-deactivate-rejected'}
  manager-receives-modelyard-redeploy-rejected:
    action: receive
    channel: {$ref: '#/channels/modelyard-redeploy-rejected'}
  manager-receives-modelyard-retry-rejected:
    action: receive
    channel: {$ref: '#/channels/modelyard-retry-rejected'}
  manager-receives-modelyard-teardown-rejected:
    action: receive
    channel: {$ref: '#/channels/modelyard-teardown-rejected'}
  manager-receives-modelyard-pin-rejected:
    action: receive
    channel: {$ref: '#/channels/modelyard-pin-rejected'}
  manager-receives-modelyard-unpin-rejected:
    action: receive
    channel: {$ref: '#/channels/modelyard-unpin-rejected'}
  manager-receives-modelyard-alias-rejected:
    action: receive
    channel: {$ref: '#/channels/modelyard-alias-rejected'}
  manager-receives-modelyard-evaluation-rejected:
    action: receive
    channel: {$ref: '#/channels/modelyard-evaluation-rejected'}
  manager-receives-modelyard-hold-rejected:
    action: receive
    channel: {$ref: '#/channels/modelyard-hold-rejected'}
  manager-receives-modelyard-service-removed:
    action: receive
    channel: {$ref: '#/channels/modelyard-service-removed'}
  manager-receives-modelyard-model-removed:
    action: receive
    channel: {$ref: '#/channels/modelyard-model-removed'}
  manager-receives-modelyard-alias-requested:
    action: receive
    channel: {$ref: '#/channels/modelyard-alias-requested'}
  manager-receives-modelyard-alias-moved:
    action: receive
    channel: {$ref: '#/channels/modelyard-alias-moved'}
  manager-receives-modelyard-alias-removed:
    action: receive
    channel: {$ref: '#/channels/modelyard-alias-removed'}
  manager-receives-modelyard-rollout-started:
    action: receive
    channel: {$ref: '#/channels/modelyard-rollout-started'}
  manager-receives-modelyard-rollout-advanced:
    action: receive
    channel: {$ref: '#/channels/modelyard-rollout-advanced'}
  manager-receives-modelyard-rollout-promoted:
    action: receive
    channel: {$ref: '#/channels/modelyard-rollout-promoted'}
  manager-receives-modelyard-rollout-aborted:
    action: receive
    channel: {$ref: '#/channels/modelyard-rollout-aborted'}
  quantizer-sends-modelyard-verdict:
    action: send
    channel: {$ref: '#/channels/modelyard-verdict'}
  quantizer-sends-modelyard-model-ready:
    action: send
    channel: {$ref: '#/channels/modelyard-model-ready'}
  quantizer-sends-modelyard-stage-started:
    action: send
    channel: {$ref: '#/channels/modelyard-stage-started'}
  quantizer-sends-modelyard-stage-waiting:
    action: send
    channel: {$ref: '#/channels/modelyard-stage-waiting'}
  quantizer-sends-modelyard-stage-failed:
    action: send
    channel: {$ref: '#/channels/modelyard-stage-failed'}
  quantizer-sends-modelyard-model-removed:
    action: send
    channel: {$ref: '#/channels/modelyard-model-removed'}
  quantizer-sends-modelyard-log:
    action: send
    channel: {$ref: '#/channels/modelyard-log'}
  quantizer-sends-modelyard-progress:
    action: send
    channel: {$ref: '#/channels/modelyard-progress'}
  quantizer-receives-modelyard-submission-accepted:
    action: receive
    channel: {$ref: '#/channels/modelyard-submission-accepted'}
  quantizer-receives-modelyard-service-removed:
    action: receive
    channel: {$ref: '#/channels/modelyard-service-removed'}
  quantizer-receives-modelyard-records:
    action: receive
    channel: {$ref: '#/channels/modelyard-records'}
  deployer-sends-modelyard-service-ready:
    action: send
    channel: {$ref: '#/channels/modelyard-service-ready'}
  deployer-sends-modelyard-health-changed:
    action: send
    channel: {$ref: '#/channels/modelyard-health-changed'}
  deployer-sends-modelyard-stage-started:
    action: send
    channel: {$ref: '#/channels/modelyard-stage-started'}
  deployer-sends-modelyard-stage-waiting:
    action: send
    channel: {$ref: '#/channels/modelyard-stage-waiting'}
  deployer-sends-modelyard-stage-failed:
    action: send
    channel: {$ref: '#/channels/modelyard-stage-failed'}
  deployer-sends-modelyard-service-removed:
    action: send
    channel: {$ref: '#/channels/modelyard-service-removed'}
  deployer-sends-modelyard-log:
    action: send
    channel: {$ref: '#/channels/modelyard-log'}
  deployer-sends-modelyard-progress:
    action: send
    channel: {$ref: '#/channels/modelyard-progress'}
  deployer-receives-modelyard-verdict:
    action: receive
    channel: {$ref: '#/channels/modelyard-verdict'}
  deployer-receives-modelyard-model-ready:
    action: receive
    channel: {$ref: '#/channels/modelyard-model-ready'}
  deployer-receives-modelyard-status-changed:
    action: receive
    channel: {$ref: '#/channels/modelyard-status-changed'}
  deployer-receives-modelyard-deactivate-accepted:
    action: receive
    channel: {$ref: '#/channels/modelyard-deactivate-accepted'}
  deployer-receives-modelyard-teardown-accepted:
    action: receive
    channel: {$ref: '#/channels/modelyard-teardown-accepted'}
  deployer-receives-modelyard-records:
    action: receive
    channel: {$ref: '#/channels/modelyard-records'}
  checker-sends-modelyard-verdict:
    action: send
    channel: {$ref: '#/channels/modelyard-verdict'}
  checker-sends-modelyard-stage-started:
    action: send
    channel: {$ref: '#/channels/modelyard-stage-started'}
  checker-sends-modelyard-stage-waiting:
    action: send
    channel: {$ref: '#/channels/modelyard-stage-waiting'}
  checker-sends-modelyard-stage-failed:
    action: send
    channel: {$ref: '#/channels/modelyard-stage-failed'}
  checker-sends-modelyard-log:
    action: send
    channel: {$ref: '#/channels/modelyard-log'}
  checker-sends-modelyard-progress:
    action: send
    channel: {$ref: '#/channels/modelyard-progress'}
  checker-receives-modelyard-service-ready:
    action: receive
    channel: {$ref: '#/channels/modelyard-service-ready'}
  checker-receives-modelyard-records:
    action: receive
    channel: {$ref: '#/channels/modelyard-records'}
  scorer-sends-modelyard-verdict:
    action: send
    channel: {$ref: '#/channels/modelyard-verdict'}
  scorer-sends-modelyard-stage-started:
    action: send
    channel: {$ref: '#/channels/modelyard-stage-started'}
  scorer-sends-modelyard-stage-waiting:
    action: send
    channel: {$ref: '#/channels/modelyard-stage-waiting'}
  scorer-sends-modelyard-stage-failed:
    action: send
    channel: {$ref: '#/channels/modelyard-stage-failed'}
  scorer-sends-modelyard-log:
    action: send
    channel: {$ref: '#/channels/modelyard-log'}
  scorer-sends-modelyard-progress:
    action: send
    channel: {$ref: '#/channels/modelyard-progress'}
  scorer-receives-modelyard-verdict:
    action: receive
    channel: {$ref: '#/channels/modelyard-verdict'}
  scorer-receives-modelyard-records:
    action: receive
    channel: {$ref: '#/channels/modelyard-records'}
  arena-sends-modelyard-deactivate-requested:
    action: send
    channel: {$ref: '#/channels/modelyard-deactivate-requested'}
  arena-sends-modelyard-log:
    action: send
    channel: {$ref: '#/channels/modelyard-log'}
  webhooks-receives-modelyard-submission-accepted:
    action: receive
    channel: {$ref: '#/channels/modelyard-submission-accepted'}
  webhooks-receives-modelyard-submission-rejected:
    action: receive
    channel: {$ref: '#/channels/modelyard-submission-rejected'}
  webhooks-receives-modelyard-verdict:
    action: receive
    channel: {$ref: '#/channels/modelyard-verdict'}
  webhooks-receives-modelyard-model-ready:
    action: receive
    channel: {$ref: '#/channels/modelyard-model-ready'}
  webhooks-receives-modelyard-service-ready:
    action: receive
    channel: {$ref: '#/channels/modelyard-service-ready'}
  webhooks-receives-modelyard-evaluation-started:
    action: receive
    channel: {$ref: '#/channels/modelyard-evaluation-started'}
  webhooks-receives-modelyard-status-changed:
    action: receive
    channel: {$ref: '#/channels/modelyard-status-changed'}
  webhooks-receives-modelyard-health-changed:
    action: receive
    channel: {$ref: '#/channels/modelyard-health-changed'}
  webhooks-receives-modelyard-stage-started:
    action: receive
    channel: {$ref: '#/channels/modelyard-stage-started'}
  webhooks-receives-modelyard-stage-waiting:
    action: receive
    channel: {$ref: '#/channels/modelyard-stage-waiting'}
  webhooks-receives-modelyard-stage-failed:
    action: receive
    channel: {$ref: '#/channels/modelyard-stage-failed'}
  webhooks-receives-modelyard-deactivate-requested:
    action: receive
    channel: {$ref: '#/channels/modelyard-deactivate-requested'}
  webhooks-receives-modelyard-redeploy-requested:
    action: receive
    channel: {$ref: '#/channels/modelyard-redeploy-requested'}
  webhooks-receives-modelyard-retry-requested:
    action: receive
    channel: {$ref: '#/channels/modelyard-retry-requested'}
  webhooks-receives-modelyard-teardown-requested:
    action: receive
    channel: {$ref: '#/channels/modelyard-teardown-requested'}
  webhooks-receives-modelyard-pin-requested:
    action: receive
    channel: {$ref: '#/channels/modelyard-pin-requested'}
  webhooks-receives-modelyard-unpin-requested:
    action: receive
    channel: {$ref: '#/channels/modelyard-unpin-requested'}
  webhooks-receives-modelyard-deactivate-accepted:
    action: receive
    channel: {$ref: '#/channels/modelyard-deactivate-accepted'}
  webhooks-receives-modelyard-redeploy-accepted:
    action: receive
    channel: {$ref: '#/channels/modelyard-redeploy-accepted'}
  webhooks-receives-modelyard-retry-accepted:
    action: receive
    channel: {$ref: '#/channels/modelyard-retry-accepted'}
  webhooks-receives-modelyard-teardown-accepted:
    action: receive
    channel: {$ref: '#/channels/modelyard-teardown-accepted'}
  webhooks-receives-modelyard-pin-accepted:
    action: receive
    channel: {$ref: '#/channels/modelyard-pin-accepted'}
  webhooks-receives-modelyard-unpin-accepted:
    action: receive
    channel: {$ref: '#/channels/modelyard-unpin-accepted'}
  webhooks-receives-modelyard-deactivate-rejected:
    action: receive
    channel: {$ref: '#/channels/modelyard-deactivate-rejected'}
  webhooks-receives-modelyard-redeploy-rejected:
    action: receive
    channel: {$ref: '#/channels/modelyard-redeploy-rejected'}
  webhooks-receives-modelyard-retry-rejected:
    action: receive
    channel: {$ref: '#/channels/modelyard-retry-rejected'}
  webhooks-receives-modelyard-teardown-rejected:
    action: receive
    channel: {$ref: '#/channels/modelyard-teardown-rejected'}
  webhooks-receives-modelyard-pin-rejected:
    action: receive
    channel: {$ref: '#/channels/modelyard-pin-rejected'}
  webhooks-receives-modelyard-unpin-rejected:
    action: receive
    channel: {$ref: '#/channels/modelyard-unpin-rejected'}
  webhooks-receives-modelyard-alias-rejected:
    action: receive
    channel: {$ref: '#/channels/modelyard-alias-rejected'}
  webhooks-receives-modelyard-evaluation-rejected:
    action: receive
    channel: {$ref: '#/channels/modelyard-evaluation-rejected'}
  webhooks-receives-modelyard-hold-rejected:
    action: receive
    channel: {$ref: '#/channels/modelyard-hold-rejected'}
  webhooks-receives-modelyard-service-removed:
    action: receive
    channel: {$ref: '#/channels/modelyard-service-removed'}
  webhooks-receives-modelyard-model-removed:
    action: receive
    channel: {$ref: '#/channels/modelyard-model-removed'}
  webhooks-receives-modelyard-alias-requested:
    action: receive
    channel: {$ref: '#/channels/modelyard-alias-requested'}
  webhooks-receives-modelyard-alias-moved:
    action: receive
    channel: {$ref: '#/channels/modelyard-alias-moved'}
  webhooks-receives-modelyard-alias-removed:
    action: receive
    channel: {$ref: '#/channels/modelyard-alias-removed'}
  webhooks-receives-modelyard-rollout-started:
    action: receive
    channel: {$ref: '#/channels/modelyard-rollout-started'}
  webhooks-receives-modelyard-rollout-advanced:
    action: receive
    channel: {$ref: '#/channels/modelyard-rollout-advanced'}
  webhooks-receives-modelyard-rollout-promoted:
    action: receive
    channel: {$ref: '#/channels/modelyard-rollout-promoted'}
  webhooks-receives-modelyard-rollout-aborted:
    action: receive
    channel: {$ref: '#/channels/modelyard-rollout-aborted'}
  gateway-sends-modelyard-submission-requested:
    action: send
    channel: {$ref: '#/channels/modelyard-submission-requested'}
  gateway-sends-modelyard-verdict:
    action: send
    channel: {$ref: '#/channels/modelyard-verdict'}
  gateway-sends-modelyard-deactivate-requested:
    action: send
    channel: {$ref: '#/channels/modelyard-deactivate-requested'}
  gateway-sends-modelyard-redeploy-requested:
    action: send
    channel: {$ref: '#/channels/modelyard-redeploy-requested'}
  gateway-sends-modelyard-retry-requested:
    action: send
    channel: {$ref: '#/channels/modelyard-retry-requested'}
  gateway-sends-modelyard-teardown-requested:
    action: send
    channel: {$ref: '#/channels/modelyard-teardown-requested'}
  gateway-sends-modelyard-pin-requested:
    action: send
    channel: {$ref: '#/channels/modelyard-pin-requested'}
  gateway-sends-modelyard-unpin-requested:
    action: send
    channel: {$ref: '#/channels/modelyard-unpin-requested'}
  gateway-sends-modelyard-alias-requested:
    action: send
    channel: {$ref: '#/channels/modelyard-alias-requested'}
  gateway-receives-modelyard-submission-requested:
    action: receive
    channel: {$ref: '#/channels/modelyard-submission-requested'}
  gateway-receives-modelyard-submission-accepted:
    action: receive
    channel: {$ref: '#/channels/modelyard-submission-accepted'}
  gateway-receives-modelyard-submission-rejected:
    action: receive
    channel: {$ref: '#/channels/modelyard-submission-rejected'}
  gateway-receives-modelyard-verdict:
    action: receive
    channel: {$ref: '#/channels/modelyard-verdict'}
  gateway-receives-modelyard-model-ready:
    action: receive
    channel: {$ref: '#/channels/modelyard-model-ready'}
  gateway-receives-modelyard-service-ready:
    action: receive
    channel: {$ref: '#/channels/modelyard-service-ready'}
  gateway-receives-modelyard-evaluation-started:
    action: receive
    channel: {$ref: '#/channels/modelyard-evaluation-started'}
  gateway-receives-modelyard-status-changed:
    action: receive
    channel: {$ref: '#/channels/modelyard-status-changed'}
  gateway-receives-modelyard-health-changed:
    action: receive
    channel: {$ref: '#/channels/modelyard-health-changed'}
  gateway-receives-modelyard-stage-started:
    action: receive
    channel: {$ref: '#/channels/modelyard-stage-started'}
  gateway-receives-modelyard-stage-waiting:
    action: receive
    channel: {$ref: '#/channels/modelyard-stage-waiting'}
  gateway-receives-modelyard-stage-failed:
    action: receive
    channel: {$ref: '#/channels/modelyard-stage-failed'}
  gateway-receives-modelyard-deactivate-requested:
    action: receive
    channel: {$ref: '#/channels/modelyard-deactivate-requested'}
  gateway-receives-modelyard-redeploy-requested:
    action: receive
    channel: {$ref: '#/channels/modelyard-redeploy-requested'}
  gateway-receives-modelyard-retry-requested:
    action: receive
    channel: {$ref: '#/channels/modelyard-retry-requested'}
  gateway-receives-modelyard-teardown-requested:
    action: receive
    channel: {$ref: '#/channels/modelyard-teardown-requested'}
  gateway-receives-modelyard-pin-requested:
    action: receive
    channel: {$ref: '#/channels/modelyard-pin-requested'}
  gateway-receives-modelyard-unpin-requested:
    action: receive
    channel: {$ref: '#/channels/modelyard-unpin-requested'}
  gateway-receives-modelyard-deactivate-accepted:
    action: receive
    channel: {$ref: '#/channels/modelyard-deactivate-accepted'}
  gateway-receives-modelyard-redeploy-accepted:
    action: receive
    channel: {$ref: '#/channels/modelyard-redeploy-accepted'}
  gateway-receives-modelyard-retry-accepted:
    action: receive
    channel: {$ref: '#/channels/modelyard-retry-accepted'}
  gateway-receives-modelyard-teardown-accepted:
    action: receive
    channel: {$ref: '#/channels/modelyard-teardown-accepted'}
  gateway-receives-modelyard-pin-accepted:
    action: receive
    channel: {$ref: '#/channels/modelyard-pin-accepted'}
  gateway-receives-modelyard-unpin-accepted:
    action: receive
    channel: {$ref: '#/channels/modelyard-unpin-accepted'}
  gateway-receives-modelyard-deactivate-rejected:
    action: receive
    channel: {$ref: '#/channels/modelyard-deactivate-rejected'}
  gateway-receives-modelyard-redeploy-rejected:
    action: receive
    channel: {$ref: '#/channels/modelyard-redeploy-rejected'}
  gateway-receives-modelyard-retry-rejected:
    action: receive
    channel: {$ref: '#/channels/modelyard-retry-rejected'}
  gateway-receives-modelyard-teardown-rejected:
    action: receive
    channel: {$ref: '#/channels/modelyard-teardown-rejected'}
  gateway-receives-modelyard-pin-rejected:
    action: receive
    channel: {$ref: '#/channels/modelyard-pin-rejected'}
  gateway-receives-modelyard-unpin-rejected:
    action: receive
    channel: {$ref: '#/channels/modelyard-unpin-rejected'}
  gateway-receives-modelyard-alias-rejected:
    action: receive
    channel: {$ref: '#/channels/modelyard-alias-rejected'}
  gateway-receives-modelyard-evaluation-rejected:
    action: receive
    channel: {$ref: '#/channels/modelyard-evaluation-rejected'}
  gateway-receives-modelyard-hold-rejected:
    action: receive
    channel: {$ref: '#/channels/modelyard-hold-rejected'}
  gateway-receives-modelyard-service-removed:
    action: receive
    channel: {$ref: '#/channels/modelyard-service-removed'}
  gateway-receives-modelyard-model-removed:
    action: receive
    channel: {$ref: '#/channels/modelyard-model-removed'}
  gateway-receives-modelyard-alias-requested:
    action: receive
    channel: {$ref: '#/channels/modelyard-alias-requested'}
  gateway-receives-modelyard-alias-moved:
    action: receive
    channel: {$ref: '#/channels/modelyard-alias-moved'}
  gateway-receives-modelyard-alias-removed:
    action: receive
    channel: {$ref: '#/channels/modelyard-alias-removed'}
  gateway-receives-modelyard-rollout-started:
    action: receive
    channel: {$ref: '#/channels/modelyard-rollout-started'}
  gateway-receives-modelyard-rollout-advanced:
    action: receive
    channel: {$ref: '#/channels/modelyard-rollout-advanced'}
  gateway-receives-modelyard-rollout-promoted:
    action: receive
    channel: {$ref: '#/channels/modelyard-rollout-promoted'}
  gateway-receives-modelyard-rollout-aborted:
    action: receive
    channel: {$ref: '#/channels/modelyard-rollout-aborted'}
  gateway-receives-modelyard-log:
    action: receive
    channel: {$ref: '#/channels/modelyard-log'}
  gateway-receives-modelyard-progress:
    action: receive
    channel: {$ref: '#/channels/modelyard-progress'}
  gateway-receives-modelyard-records:
    action: receive
    channel: {$ref: '#/channels/modelyard-records'}
components:
  schemas:
    Headers:
      type: object
      properties:
        Nats-Msg-Id: {type: string, description: A repeat within two minutes is dropped.}
        ce-specversion: {type: string, description: 1.0. This and the other CloudEvents attributes are optional on input.}
        ce-id: {type: string, description: The same as Nats-Msg-Id.}
        ce-source: {type: string, description: /modelyard/<service>}
        ce-type: {type: string, description: 'The subject, without the id.'}
        ce-subject: {type: string, description: The submission's id.}
        ce-time: {type: string, description: When it was sent.}
        ce-actor: {type: string, description: Who asks.}
    ActionAccepted:
      description: The manager took the request for the operation in the subject.
      properties:
        format_version: {default: 1, type: integer}
        submission_id: {type: string}
        generation: {type: integer}
        time: {format: date-time, type: string}
        reason:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
      required: [submission_id, generation, time]
      title: ActionAccepted
      type: object
    ActionRejected:
      description: The manager refused an operation, an alias move or your verdict, and changed nothing.
      properties:
        format_version: {default: 1, type: integer}
        submission_id: {type: string}
        generation:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
        time: {format: date-time, type: string}
        code: {type: string}
        reason: {type: string}
      required: [submission_id, time, code, reason]
      title: ActionRejected
      type: object
    ActionRequested:
      description: Asks for the operation in the subject. `force` stops even a model that an alias needs.
      properties:
        format_version: {default: 1, type: integer}
        submission_id:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
        generation:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
        time:
          anyOf:
          - {format: date-time, type: string}
          - {type: 'null'}
          default: null
        reason:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
        force: {default: false, type: boolean}
      title: ActionRequested
      type: object
    AliasMoved:
      description: The alias now points at the submission in the subject.
      properties:
        name: {type: string}
        previous:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
        actor: {type: string}
        format_version: {default: 1, type: integer}
        submission_id: {type: string}
        generation: {type: integer}
        time: {format: date-time, type: string}
      required: [name, actor, submission_id, generation, time]
      title: AliasMoved
      type: object
    AliasRemoved:
      description: The alias, which pointed at the submission in the subject, is gone.
      properties:
        name: {type: string}
        actor: {type: string}
        format_version: {default: 1, type: integer}
        submission_id: {type: string}
        generation: {type: integer}
        time: {format: date-time, type: string}
      required: [name, actor, submission_id, generation, time]
      title: AliasRemoved
      type: object
    AliasRequested:
      description: Points the alias at the submission in the subject; with `expected`, only if it points there now.
      properties:
        name: {type: string}
        expected:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
        rollback: {default: false, type: boolean}
        remove: {default: false, type: boolean}
        force: {default: false, type: boolean}
        actor:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
        percent:
          anyOf:
          - {exclusiveMinimum: 0, maximum: 100, type: number}
          - {type: 'null'}
          default: null
        rollout:
          anyOf:
          - {$ref: '#/components/schemas/RolloutPlan'}
          - {type: 'null'}
          default: null
        promote: {default: false, type: boolean}
        abort: {default: false, type: boolean}
        judgement:
          anyOf:
          - {$ref: '#/components/schemas/Judgement'}
          - {type: 'null'}
          default: null
        format_version: {default: 1, type: integer}
        submission_id:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
        generation:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
        time:
          anyOf:
          - {format: date-time, type: string}
          - {type: 'null'}
          default: null
      required: [name]
      title: AliasRequested
      type: object
    Artifact:
      properties:
        uri: {type: string}
        revision:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
        scheme: {type: string}
        engine: {type: string}
        bytes: {type: integer}
        bits_per_weight:
          anyOf:
          - {type: number}
          - {type: 'null'}
          default: null
        quantized_share:
          anyOf:
          - {type: number}
          - {type: 'null'}
          default: null
        bits_per_byte:
          anyOf:
          - {type: number}
          - {type: 'null'}
          default: null
        architecture:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
        parameters:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
        context_tokens:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
        served_context_tokens:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
        serving_bytes:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
        kv_bytes_per_token:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
        state_bytes:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
        weight_bytes:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
        reward_bytes:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
        reward_uri:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
        prefix:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
        manifest_sha256:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
        reward_manifest_sha256:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
        generation_defaults:
          additionalProperties: true
          default: {}
          type: object
        fallback_reason:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
        notes:
          default: []
          items: {type: string}
          type: array
      required: [uri, scheme, engine, bytes]
      title: Artifact
      type: object
    EvaluationStarted:
      description: The model has passed its stress check, and waits for these verdicts from your gates.
      properties:
        verdicts:
          items: {type: string}
          type: array
        format_version: {default: 1, type: integer}
        submission_id: {type: string}
        generation: {type: integer}
        time: {format: date-time, type: string}
      required: [verdicts, submission_id, generation, time]
      title: EvaluationStarted
      type: object
    Failure:
      properties:
        kind:
          enum: [gate, input, infrastructure]
          type: string
        code: {type: string}
        stage: {type: string}
        message: {type: string}
      required: [kind, code, stage, message]
      title: Failure
      type: object
    Figures:
      description: The canary and the alias's target, over the same period.
      properties:
        canary:
          $ref: '#/components/schemas/SideFigures'
          default: {requests: 0, failed: 0, overdue: 0, latency: null}
        baseline:
          $ref: '#/components/schemas/SideFigures'
          default: {requests: 0, failed: 0, overdue: 0, latency: null}
        latency_ratio:
          anyOf:
          - {type: number}
          - {type: 'null'}
          default: null
        reply_tokens:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
      title: Figures
      type: object
    Formatter:
      properties:
        memory_template: {default: '{bot_name}''s Persona: {memory}

            ####

            ', maxLength: 4096, type: string}
        prompt_template: {default: '{prompt}

            <START>

            ', maxLength: 4096, type: string}
        bot_template: {default: '{bot_name}: {message}

            ', maxLength: 4096, type: string}
        user_template: {default: '{user_name}: {message}

            ', maxLength: 4096, type: string}
        response_template: {default: '{bot_name}:', maxLength: 4096, type: string}
        truncate_by_message: {default: false, type: boolean}
      title: Formatter
      type: object
    Gates:
      properties:
        max_kl:
          anyOf:
          - {minimum: 0, type: number}
          - {type: 'null'}
          default: 0.25
        max_failed_requests: {default: 0, minimum: 0, type: integer}
        max_p90_latency:
          anyOf:
          - {exclusiveMinimum: 0, type: number}
          - {type: 'null'}
          default: null
        min_family_friendly:
          anyOf:
          - {maximum: 1, minimum: 0, type: number}
          - {type: 'null'}
          default: null
        min_quality:
          anyOf:
          - {maximum: 1, minimum: 0, type: number}
          - {type: 'null'}
          default: null
        max_regression:
          anyOf:
          - {maximum: 1, minimum: 0, type: number}
          - {type: 'null'}
          default: null
        require:
          default: []
          items: {pattern: '^[a-z0-9][a-z0-9_-]{0,62}$', type: string}
          maxItems: 16
          type: array
      title: Gates
      type: object
    GenerationParams:
      description: A sampling field that is unset is left out when written, and takes the checkpoint's value once that is
        read.
      properties:
        temperature:
          anyOf:
          - {maximum: 2, minimum: 0, type: number}
          - {type: 'null'}
          default: null
        top_p:
          anyOf:
          - {maximum: 1, minimum: 0, type: number}
          - {type: 'null'}
          default: null
        top_k:
          anyOf:
          - {maximum: 1000000, minimum: -1, type: integer}
          - {type: 'null'}
          default: null
        min_p:
          anyOf:
          - {maximum: 1, minimum: 0, type: number}
          - {type: 'null'}
          default: null
        presence_penalty:
          anyOf:
          - {maximum: 2, minimum: -2, type: number}
          - {type: 'null'}
          default: null
        frequency_penalty:
          anyOf:
          - {maximum: 2, minimum: -2, type: number}
          - {type: 'null'}
          default: null
        repetition_penalty:
          anyOf:
          - {maximum: 10, minimum: 0.1, type: number}
          - {type: 'null'}
          default: null
        stopping_words:
          default: []
          items: {maxLength: 200, minLength: 1, type: string}
          maxItems: 16
          type: array
        best_of: {default: 1, maximum: 16, minimum: 1, type: integer}
        max_input_tokens:
          anyOf:
          - {maximum: 10000000, minimum: 1, type: integer}
          - {type: 'null'}
          default: null
        max_output_tokens:
          anyOf:
          - {maximum: 10000000, minimum: 1, type: integer}
          - {type: 'null'}
          default: null
        chat_template_kwargs:
          additionalProperties: {$ref: '#/components/schemas/JsonValue'}
          default: {}
          maxProperties: 32
          type: object
      title: GenerationParams
      type: object
    HealthChanged:
      description: A model server broke or was healed.
      properties:
        health:
          enum: [ok, degraded, down]
          type: string
        reason:
          anyOf:
          - {maxLength: 2000, type: string}
          - {type: 'null'}
          default: null
        url:
          anyOf:
          - {maxLength: 2000, type: string}
          - {type: 'null'}
          default: null
        restarts: {default: 0, type: integer}
        served:
          anyOf:
          - {$ref: '#/components/schemas/Served'}
          - {type: 'null'}
          default: null
        format_version: {default: 1, type: integer}
        submission_id: {type: string}
        generation: {type: integer}
        time: {format: date-time, type: string}
      required: [health, submission_id, generation, time]
      title: HealthChanged
      type: object
    JsonValue: {}
    Judgement:
      properties:
        step_id: {type: integer}
        outcome:
          enum: [passed, failed, waiting]
          type: string
        reason: {maxLength: 2000, type: string}
        figures: {$ref: '#/components/schemas/Figures'}
      required: [step_id, outcome, reason, figures]
      title: Judgement
      type: object
    LogLine:
      additionalProperties: true
      properties:
        time: {format: date-time, type: string}
        level: {type: string}
        service: {type: string}
        event: {type: string}
        submission_id: {type: string}
      required: [time, level, service, event, submission_id]
      title: LogLine
      type: object
    ModelReady:
      description: The artifact is complete in the store.
      properties:
        artifact: {$ref: '#/components/schemas/Artifact'}
        fidelity_checked: {default: false, type: boolean}
        format_version: {default: 1, type: integer}
        submission_id: {type: string}
        generation: {type: integer}
        time: {format: date-time, type: string}
      required: [artifact, submission_id, generation, time]
      title: ModelReady
      type: object
    ModelRemoved:
      description: The artifact and the reward model are gone.
      properties:
        cause:
          enum: [deactivate, failure, teardown]
          type: string
        format_version: {default: 1, type: integer}
        submission_id: {type: string}
        generation: {type: integer}
        time: {format: date-time, type: string}
      required: [cause, submission_id, generation, time]
      title: ModelRemoved
      type: object
    OperationEntry:
      description: Something that was done to a submission and left its status as it was.
      properties:
        event:
          enum: [pinned, unpinned, redeploy started, redeploy failed, redeploy stopped]
          type: string
        reason:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
        actor: {type: string}
        time: {format: date-time, type: string}
      required: [event, actor, time]
      title: OperationEntry
      type: object
    PlannedStage:
      properties:
        name: {type: string}
        verdict:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
        gate: {default: false, type: boolean}
      required: [name]
      title: PlannedStage
      type: object
    Progress:
      properties:
        submission_id: {type: string}
        stage: {type: string}
        label: {type: string}
        done: {type: number}
        total: {type: number}
        unit: {type: string}
      required: [submission_id, stage, label, done, total, unit]
      title: Progress
      type: object
    Quality:
      properties:
        suite: {default: basics, pattern: '^[a-z0-9][a-z0-9_-]{0,62}$', type: string}
        baseline:
          anyOf:
          - {pattern: '^[a-z0-9][a-z0-9_-]{0,62}$', type: string}
          - {type: 'null'}
          default: null
        judge:
          anyOf:
          - {pattern: '^[a-z0-9][a-z0-9_-]{0,62}$', type: string}
          - {type: 'null'}
          default: null
      title: Quality
      type: object
    Quantization:
      properties:
        scheme:
          default: w8
          enum: [w8, w4, none, auto]
          type: string
        bits:
          anyOf:
          - {maximum: 9, minimum: 4, type: number}
          - {type: 'null'}
          default: null
        group_size:
          default: 32
          enum: [32, 128]
          type: integer
        calibration_text:
          anyOf:
          - {minLength: 1, type: string}
          - {type: 'null'}
          default: null
      title: Quantization
      type: object
    Record:
      description: A submission's status, verdicts and history. It outlives teardown.
      properties:
        format_version: {default: 1, type: integer}
        id: {type: string}
        owner: {type: string}
        generation: {default: 1, type: integer}
        status:
          enum: [pending, deployed, failed, inactive, torndown]
          type: string
        reason: {type: string}
        health:
          anyOf:
          - enum: [ok, degraded, down]
            type: string
          - {type: 'null'}
          default: null
        health_reason:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
        stage:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
        waiting:
          anyOf:
          - {$ref: '#/components/schemas/Waiting'}
          - {type: 'null'}
          default: null
        submission: {$ref: '#/components/schemas/Submission'}
        failure:
          anyOf:
          - {$ref: '#/components/schemas/Failure'}
          - {type: 'null'}
          default: null
        history:
          default: []
          items: {$ref: '#/components/schemas/StatusEntry'}
          type: array
        history_omitted: {default: 0, type: integer}
        operations:
          default: []
          items: {$ref: '#/components/schemas/OperationEntry'}
          type: array
        redeploying: {default: false, type: boolean}
        plan:
          default: []
          items: {$ref: '#/components/schemas/PlannedStage'}
          type: array
        stages:
          default: []
          items: {$ref: '#/components/schemas/StageTime'}
          type: array
        artifact:
          anyOf:
          - {$ref: '#/components/schemas/Artifact'}
          - {type: 'null'}
          default: null
        keeps_artifact: {default: false, type: boolean}
        verdicts:
          additionalProperties: {$ref: '#/components/schemas/Verdict'}
          default: {}
          type: object
        awaiting:
          default: []
          items: {type: string}
          type: array
        url:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
        restarts: {default: 0, type: integer}
        pinned: {default: false, type: boolean}
        aliases:
          default: []
          items: {type: string}
          type: array
        holds:
          default: []
          items: {type: string}
          type: array
        teardown_due:
          anyOf:
          - {format: date-time, type: string}
          - {type: 'null'}
          default: null
      required: [id, owner, status, reason, submission]
      title: Record
      type: object
    RolloutAborted:
      description: The canary gets no more requests. `reason` says why.
      properties:
        id: {type: integer}
        name: {description: The alias, type: string}
        target: {description: The canary, type: string}
        baseline: {description: What the alias pointed at meanwhile, type: string}
        status:
          default: running
          enum: [running, promoted, aborted]
          type: string
        percent: {type: number}
        plan:
          anyOf:
          - {$ref: '#/components/schemas/RolloutPlan'}
          - {type: 'null'}
          default: null
        step:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: Counted from 1
        step_id: {type: integer}
        step_started: {format: date-time, type: string}
        reason: {description: 'What it waits for, or why it went on or ended', type: string}
        figures:
          $ref: '#/components/schemas/Figures'
          default:
            canary: {failed: 0, latency: null, overdue: 0, requests: 0}
            baseline: {failed: 0, latency: null, overdue: 0, requests: 0}
            latency_ratio: null
            reply_tokens: null
        evidence:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
          description: What was known of the two models' quality
        actor: {type: string}
        format_version: {default: 1, type: integer}
        submission_id: {type: string}
        generation: {type: integer}
        time: {format: date-time, type: string}
      required: [id, name, target, baseline, percent, step_id, step_started, reason, actor, submission_id, generation, time]
      title: RolloutAborted
      type: object
    RolloutAdvanced:
      description: The canary has a new share. After a step that passed, the `figures` are that step's.
      properties:
        id: {type: integer}
        name: {description: The alias, type: string}
        target: {description: The canary, type: string}
        baseline: {description: What the alias pointed at meanwhile, type: string}
        status:
          default: running
          enum: [running, promoted, aborted]
          type: string
        percent: {type: number}
        plan:
          anyOf:
          - {$ref: '#/components/schemas/RolloutPlan'}
          - {type: 'null'}
          default: null
        step:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: Counted from 1
        step_id: {type: integer}
        step_started: {format: date-time, type: string}
        reason: {description: 'What it waits for, or why it went on or ended', type: string}
        figures:
          $ref: '#/components/schemas/Figures'
          default:
            canary: {failed: 0, latency: null, overdue: 0, requests: 0}
            baseline: {failed: 0, latency: null, overdue: 0, requests: 0}
            latency_ratio: null
            reply_tokens: null
        evidence:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
          description: What was known of the two models' quality
        actor: {type: string}
        format_version: {default: 1, type: integer}
        submission_id: {type: string}
        generation: {type: integer}
        time: {format: date-time, type: string}
      required: [id, name, target, baseline, percent, step_id, step_started, reason, actor, submission_id, generation, time]
      title: RolloutAdvanced
      type: object
    RolloutPlan:
      additionalProperties: false
      properties:
        steps:
          default: [5, 25, 50]
          description: Rising percentages
          items: {exclusiveMinimum: 0, maximum: 100, type: number}
          maxItems: 20
          minItems: 1
          type: array
        step_seconds: {default: 300, description: The least that a step lasts, maximum: 604800, minimum: 0, type: number}
        min_requests: {default: 50, description: Replies that each side must give in a step, minimum: 1, type: integer}
        max_error_rate: {default: 0.02, description: How far the canary's error rate may be over the target's, maximum: 1,
          minimum: 0, type: number}
        max_latency_ratio: {default: 1.5, description: How many times as long it may take for a reply of the same length,
          minimum: 1, type: number}
      title: RolloutPlan
      type: object
    RolloutPromoted:
      description: The canary has become the alias's target.
      properties:
        id: {type: integer}
        name: {description: The alias, type: string}
        target: {description: The canary, type: string}
        baseline: {description: What the alias pointed at meanwhile, type: string}
        status:
          default: running
          enum: [running, promoted, aborted]
          type: string
        percent: {type: number}
        plan:
          anyOf:
          - {$ref: '#/components/schemas/RolloutPlan'}
          - {type: 'null'}
          default: null
        step:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: Counted from 1
        step_id: {type: integer}
        step_started: {format: date-time, type: string}
        reason: {description: 'What it waits for, or why it went on or ended', type: string}
        figures:
          $ref: '#/components/schemas/Figures'
          default:
            canary: {failed: 0, latency: null, overdue: 0, requests: 0}
            baseline: {failed: 0, latency: null, overdue: 0, requests: 0}
            latency_ratio: null
            reply_tokens: null
        evidence:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
          description: What was known of the two models' quality
        actor: {type: string}
        format_version: {default: 1, type: integer}
        submission_id: {type: string}
        generation: {type: integer}
        time: {format: date-time, type: string}
      required: [id, name, target, baseline, percent, step_id, step_started, reason, actor, submission_id, generation, time]
      title: RolloutPromoted
      type: object
    RolloutStarted:
      description: The submission in the subject is now the alias's canary.
      properties:
        id: {type: integer}
        name: {description: The alias, type: string}
        target: {description: The canary, type: string}
        baseline: {description: What the alias pointed at meanwhile, type: string}
        status:
          default: running
          enum: [running, promoted, aborted]
          type: string
        percent: {type: number}
        plan:
          anyOf:
          - {$ref: '#/components/schemas/RolloutPlan'}
          - {type: 'null'}
          default: null
        step:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: Counted from 1
        step_id: {type: integer}
        step_started: {format: date-time, type: string}
        reason: {description: 'What it waits for, or why it went on or ended', type: string}
        figures:
          $ref: '#/components/schemas/Figures'
          default:
            canary: {failed: 0, latency: null, overdue: 0, requests: 0}
            baseline: {failed: 0, latency: null, overdue: 0, requests: 0}
            latency_ratio: null
            reply_tokens: null
        evidence:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
          description: What was known of the two models' quality
        actor: {type: string}
        format_version: {default: 1, type: integer}
        submission_id: {type: string}
        generation: {type: integer}
        time: {format: date-time, type: string}
      required: [id, name, target, baseline, percent, step_id, step_started, reason, actor, submission_id, generation, time]
      title: RolloutStarted
      type: object
    Served:
      description: What a running predictor says of its engine.
      properties:
        engine:
          enum: [llama.cpp, transformers, vllm]
          type: string
        fallback_reason:
          anyOf:
          - {maxLength: 2000, type: string}
          - {type: 'null'}
          default: null
        context_tokens:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
      required: [engine]
      title: Served
      type: object
    ServiceReady:
      description: 'The model answers. With an evaluator''s key, call it by its id at `base_url`. `verdicts` are asked of
        your gates.


        `url` is the model server''s own address, which takes only the platform''s key.'
      properties:
        url: {maxLength: 2000, type: string}
        base_url:
          anyOf:
          - {maxLength: 2000, type: string}
          - {type: 'null'}
          default: null
        verdicts:
          default: []
          items: {type: string}
          type: array
        served:
          anyOf:
          - {$ref: '#/components/schemas/Served'}
          - {type: 'null'}
          default: null
        format_version: {default: 1, type: integer}
        submission_id: {type: string}
        generation: {type: integer}
        time: {format: date-time, type: string}
      required: [url, submission_id, generation, time]
      title: ServiceReady
      type: object
    ServiceRemoved:
      description: The model server is gone.
      properties:
        cause:
          enum: [deactivate, failure, teardown]
          type: string
        format_version: {default: 1, type: integer}
        submission_id: {type: string}
        generation: {type: integer}
        time: {format: date-time, type: string}
      required: [cause, submission_id, generation, time]
      title: ServiceRemoved
      type: object
    Serving:
      properties:
        class: {default: default, pattern: '^[a-z0-9][a-z0-9_-]{0,62}$', type: string}
        replicas: {default: 1, maximum: 64, minimum: 1, type: integer}
      title: Serving
      type: object
    SideFigures:
      properties:
        requests: {default: 0, type: integer}
        failed: {default: 0, type: integer}
        overdue: {default: 0, description: 'Further requests, still open, that have waited unusually long', type: integer}
        latency:
          anyOf:
          - {type: number}
          - {type: 'null'}
          default: null
          description: Typical seconds for a reply of `reply_tokens`
      title: SideFigures
      type: object
    StageFailed:
      description: A worker gave up.
      properties:
        format_version: {default: 1, type: integer}
        submission_id: {type: string}
        generation: {type: integer}
        time: {format: date-time, type: string}
        failure: {$ref: '#/components/schemas/Failure'}
      required: [submission_id, generation, time, failure]
      title: StageFailed
      type: object
    StageStarted:
      description: A worker began or resumed a stage.
      properties:
        format_version: {default: 1, type: integer}
        submission_id: {type: string}
        generation: {type: integer}
        time: {format: date-time, type: string}
        stage: {type: string}
        attempt: {type: integer}
      required: [submission_id, generation, time, stage, attempt]
      title: StageStarted
      type: object
    StageTime:
      properties:
        name: {type: string}
        seconds: {type: number}
      required: [name, seconds]
      title: StageTime
      type: object
    StageWaiting:
      description: A stage is waiting, such as for capacity. `position` is its place in the queue.
      properties:
        format_version: {default: 1, type: integer}
        submission_id: {type: string}
        generation: {type: integer}
        time: {format: date-time, type: string}
        stage: {type: string}
        reason: {type: string}
        position:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
        stalled: {default: false, type: boolean}
      required: [submission_id, generation, time, stage, reason]
      title: StageWaiting
      type: object
    StatusChanged:
      description: The status changed. Each change is announced once.
      properties:
        status:
          enum: [pending, deployed, failed, inactive, torndown]
          type: string
        previous:
          anyOf:
          - enum: [pending, deployed, failed, inactive, torndown]
            type: string
          - {type: 'null'}
          default: null
        reason: {type: string}
        actor: {type: string}
        format_version: {default: 1, type: integer}
        submission_id: {type: string}
        generation: {type: integer}
        time: {format: date-time, type: string}
      required: [status, reason, actor, submission_id, generation, time]
      title: StatusChanged
      type: object
    StatusEntry:
      properties:
        status:
          enum: [pending, deployed, failed, inactive, torndown]
          type: string
        reason: {type: string}
        actor: {type: string}
        time: {format: date-time, type: string}
      required: [status, reason, actor, time]
      title: StatusEntry
      type: object
    Submission:
      description: One model to take through the pipeline. Only `model_repo` is required.
      properties:
        model_repo: {maxLength: 1024, minLength: 1, pattern: '^[^\x00-\x1f]*$', type: string}
        revision: {default: main, maxLength: 200, minLength: 1, pattern: '^[^\x00-\x1f]*$', type: string}
        subfolder:
          anyOf:
          - {maxLength: 200, minLength: 1, pattern: '^[^\x00-\x1f]*$', type: string}
          - {type: 'null'}
          default: null
        base_model:
          anyOf:
          - {maxLength: 1024, minLength: 1, pattern: '^[^\x00-\x1f]*$', type: string}
          - {type: 'null'}
          default: null
        adapter_merged: {default: false, type: boolean}
        model_name:
          anyOf:
          - {maxLength: 200, minLength: 1, pattern: '^[^\x00-\x1f]*$', type: string}
          - {type: 'null'}
          default: null
        request_id:
          anyOf:
          - {maxLength: 200, minLength: 1, pattern: '^[^\x00-\x1f]*$', type: string}
          - {type: 'null'}
          default: null
        project: {default: default, pattern: '^[a-z0-9][a-z0-9_-]{0,62}$', type: string}
        labels:
          default: {}
          maxProperties: 32
          patternProperties:
            ^[^\x00-\x1f]*$: {maxLength: 200, type: string}
          propertyNames: {maxLength: 200, minLength: 1}
          type: object
        quantization:
          $ref: '#/components/schemas/Quantization'
          default: {scheme: w8, bits: null, group_size: 32, calibration_text: null}
        reward_repo:
          anyOf:
          - {maxLength: 1024, minLength: 1, pattern: '^[^\x00-\x1f]*$', type: string}
          - {type: 'null'}
          default: null
        generation_params:
          $ref: '#/components/schemas/GenerationParams'
          default:
            stopping_words: []
            best_of: 1
            max_input_tokens: null
            max_output_tokens: null
            chat_template_kwargs: {}
        formatter:
          anyOf:
          - {$ref: '#/components/schemas/Formatter'}
          - {type: 'null'}
          default: null
        reward_formatter:
          anyOf:
          - {$ref: '#/components/schemas/Formatter'}
          - {type: 'null'}
          default: null
        quality:
          $ref: '#/components/schemas/Quality'
          default: {suite: basics, baseline: null, judge: null}
        gates:
          $ref: '#/components/schemas/Gates'
          default:
            max_kl: 0.25
            max_failed_requests: 0
            max_p90_latency: null
            min_family_friendly: null
            min_quality: null
            max_regression: null
            require: []
        serving:
          $ref: '#/components/schemas/Serving'
          default: {class: default, replicas: 1}
        profile: {default: true, type: boolean}
        after_checks:
          default: serve
          enum: [serve, park]
          type: string
      required: [model_repo]
      title: Submission
      type: object
    SubmissionAccepted:
      description: The submission is valid and has an id. Its calibration text is left out.
      properties:
        request_id:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
        submission: {$ref: '#/components/schemas/Submission'}
        format_version: {default: 1, type: integer}
        submission_id: {type: string}
        generation: {type: integer}
        time: {format: date-time, type: string}
      required: [submission, submission_id, generation, time]
      title: SubmissionAccepted
      type: object
    SubmissionRejected:
      description: The submission was refused. Its id is generated, and has no record.
      properties:
        request_id:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
        code: {default: invalid_submission, type: string}
        reasons:
          items: {type: string}
          type: array
        format_version: {default: 1, type: integer}
        submission_id: {type: string}
        generation: {type: integer}
        time: {format: date-time, type: string}
      required: [reasons, submission_id, generation, time]
      title: SubmissionRejected
      type: object
    Verdict:
      additionalProperties: true
      description: The outcome of one check. The check's own figures, such as `score`, are further attributes.
      properties:
        outcome:
          enum: [passed, failed, inconclusive, measured]
          type: string
        reason:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
      required: [outcome]
      title: Verdict
      type: object
    VerdictReached:
      additionalProperties: true
      description: A check ended. The subject has its name, and its figures are further fields.
      properties:
        outcome:
          enum: [passed, failed, inconclusive, measured]
          type: string
        reason:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
        format_version: {default: 1, type: integer}
        submission_id:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
        generation:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
        time:
          anyOf:
          - {format: date-time, type: string}
          - {type: 'null'}
          default: null
      required: [outcome]
      title: VerdictReached
      type: object
    Waiting:
      properties:
        reason: {type: string}
        position:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
        stalled: {default: false, type: boolean}
      required: [reason]
      title: Waiting
      type: object
