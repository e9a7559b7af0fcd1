asyncapi: 3.0.0
info: {title: Modelyard, version: 0.1.0, description: 'Written by `python -m deploy.generate`. Bodies are JSON, and readers
    ignore unknown fields. Publish through JetStream to have a message acknowledged. Whoever publishes without `ce-role` is
    an admin.'}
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
    description: A check ended. On the wire the verdict's fields stand at the top level of the body.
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
  modelyard-model-moved:
    address: modelyard.model.moved.{submission_id}
    description: The store has another address than the record says, as after a restore at another path.
    messages:
      body:
        name: modelyard-model-moved
        payload: {$ref: '#/components/schemas/ModelMoved'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-service-ready:
    address: modelyard.service.ready.{submission_id}
    description: The model server has given a real answer. `url` is its own address, which takes only the platform's key.
    messages:
      body:
        name: modelyard-service-ready
        payload: {$ref: '#/components/schemas/ServiceReady'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-evaluation-started:
    address: modelyard.evaluation.started.{submission_id}
    description: The model has passed its stress check, and waits for these verdicts from users' own gates.
    messages:
      body:
        name: modelyard-evaluation-started
        payload: {$ref: '#/components/schemas/EvaluationStarted'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-status-changed:
    address: modelyard.status.changed.{submission_id}
    description: The status changed. Announced once.
    messages:
      body:
        name: modelyard-status-changed
        payload: {$ref: '#/components/schemas/StatusChanged'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-profiler-ready:
    address: modelyard.profiler.ready.{submission_id}
    description: The profiler twin has given a real answer.
    messages:
      body:
        name: modelyard-profiler-ready
        payload: {$ref: '#/components/schemas/ProfilerReady'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-profiler-removed:
    address: modelyard.profiler.removed.{submission_id}
    description: The profiler twin is gone.
    messages:
      body:
        name: modelyard-profiler-removed
        payload: {$ref: '#/components/schemas/ProfilerRemoved'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-profiler-yielded:
    address: modelyard.profiler.yielded.{submission_id}
    description: The profiler twin gives its place to a waiting submission, or died, and will be started again.
    messages:
      body:
        name: modelyard-profiler-yielded
        payload: {$ref: '#/components/schemas/ProfilerYielded'}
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
    description: A worker began or resumed a task. Its deadline runs from here.
    messages:
      body:
        name: modelyard-stage-started
        payload: {$ref: '#/components/schemas/StageStarted'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-stage-waiting:
    address: modelyard.stage.waiting.{submission_id}
    description: A task is waiting, which stops its deadline. `attempts` is how many it has used up.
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
    description: Anyone asks the manager to operate on a submission.
    messages:
      body:
        name: modelyard-deactivate-requested
        payload: {$ref: '#/components/schemas/ActionRequested'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-redeploy-requested:
    address: modelyard.redeploy.requested.{submission_id}
    description: Anyone asks the manager to operate on a submission.
    messages:
      body:
        name: modelyard-redeploy-requested
        payload: {$ref: '#/components/schemas/ActionRequested'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-retry-requested:
    address: modelyard.retry.requested.{submission_id}
    description: Anyone asks the manager to operate on a submission.
    messages:
      body:
        name: modelyard-retry-requested
        payload: {$ref: '#/components/schemas/ActionRequested'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-teardown-requested:
    address: modelyard.teardown.requested.{submission_id}
    description: Anyone asks the manager to operate on a submission.
    messages:
      body:
        name: modelyard-teardown-requested
        payload: {$ref: '#/components/schemas/ActionRequested'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-pin-requested:
    address: modelyard.pin.requested.{submission_id}
    description: Anyone asks the manager to operate on a submission.
    messages:
      body:
        name: modelyard-pin-requested
        payload: {$ref: '#/components/schemas/ActionRequested'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-unpin-requested:
    address: modelyard.unpin.requested.{submission_id}
    description: Anyone asks the manager to operate on a submission.
    messages:
      body:
        name: modelyard-unpin-requested
        payload: {$ref: '#/components/schemas/ActionRequested'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-deactivate-accepted:
    address: modelyard.deactivate.accepted.{submission_id}
    description: The manager took the request, or found it already fulfilled.
    messages:
      body:
        name: modelyard-deactivate-accepted
        payload: {$ref: '#/components/schemas/ActionAccepted'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-redeploy-accepted:
    address: modelyard.redeploy.accepted.{submission_id}
    description: The manager took the request, or found it already fulfilled.
    messages:
      body:
        name: modelyard-redeploy-accepted
        payload: {$ref: '#/components/schemas/ActionAccepted'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-retry-accepted:
    address: modelyard.retry.accepted.{submission_id}
    description: The manager took the request, or found it already fulfilled.
    messages:
      body:
        name: modelyard-retry-accepted
        payload: {$ref: '#/components/schemas/ActionAccepted'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-teardown-accepted:
    address: modelyard.teardown.accepted.{submission_id}
    description: The manager took the request, or found it already fulfilled.
    messages:
      body:
        name: modelyard-teardown-accepted
        payload: {$ref: '#/components/schemas/ActionAccepted'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-pin-accepted:
    address: modelyard.pin.accepted.{submission_id}
    description: The manager took the request, or found it already fulfilled.
    messages:
      body:
        name: modelyard-pin-accepted
        payload: {$ref: '#/components/schemas/ActionAccepted'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-unpin-accepted:
    address: modelyard.unpin.accepted.{submission_id}
    description: The manager took the request, or found it already fulfilled.
    messages:
      body:
        name: modelyard-unpin-accepted
        payload: {$ref: '#/components/schemas/ActionAccepted'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-deactivate-rejected:
    address: modelyard.deactivate.rejected.{submission_id}
    description: The manager refused a request, an alias move or a user's verdict, and changed nothing.
    messages:
      body:
        name: modelyard-deactivate-rejected
        payload: {$ref: '#/components/schemas/ActionRejected'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-redeploy-rejected:
    address: modelyard.redeploy.rejected.{submission_id}
    description: The manager refused a request, an alias move or a user's verdict, and changed nothing.
    messages:
      body:
        name: modelyard-redeploy-rejected
        payload: {$ref: '#/components/schemas/ActionRejected'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-retry-rejected:
    address: modelyard.retry.rejected.{submission_id}
    description: The manager refused a request, an alias move or a user's verdict, and changed nothing.
    messages:
      body:
        name: modelyard-retry-rejected
        payload: {$ref: '#/components/schemas/ActionRejected'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-teardown-rejected:
    address: modelyard.teardown.rejected.{submission_id}
    description: The manager refused a request, an alias move or a user's verdict, and changed nothing.
    messages:
      body:
        name: modelyard-teardown-rejected
        payload: {$ref: '#/components/schemas/ActionRejected'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-pin-rejected:
    address: modelyard.pin.rejected.{submission_id}
    description: The manager refused a request, an alias move or a user's verdict, and changed nothing.
    messages:
      body:
        name: modelyard-pin-rejected
        payload: {$ref: '#/components/schemas/ActionRejected'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-unpin-rejected:
    address: modelyard.unpin.rejected.{submission_id}
    description: The manager refused a request, an alias move or a user's verdict, and changed nothing.
    messages:
      body:
        name: modelyard-unpin-rejected
        payload: {$ref: '#/components/schemas/ActionRejected'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-alias-rejected:
    address: modelyard.alias.rejected.{submission_id}
    description: The manager refused a request, an alias move or a user's verdict, and changed nothing.
    messages:
      body:
        name: modelyard-alias-rejected
        payload: {$ref: '#/components/schemas/ActionRejected'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-evaluation-rejected:
    address: modelyard.evaluation.rejected.{submission_id}
    description: The manager refused a request, an alias move or a user's verdict, and changed nothing.
    messages:
      body:
        name: modelyard-evaluation-rejected
        payload: {$ref: '#/components/schemas/ActionRejected'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-retry-started:
    address: modelyard.retry.started.{submission_id}
    description: An accepted retry or redeploy begins, now that nothing of the last generation is left.
    messages:
      body:
        name: modelyard-retry-started
        payload: {$ref: '#/components/schemas/GenerationStarted'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-redeploy-started:
    address: modelyard.redeploy.started.{submission_id}
    description: An accepted retry or redeploy begins, now that nothing of the last generation is left.
    messages:
      body:
        name: modelyard-redeploy-started
        payload: {$ref: '#/components/schemas/GenerationStarted'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-cleanup-started:
    address: modelyard.cleanup.started.{submission_id}
    description: What a failure left behind is being removed.
    messages:
      body:
        name: modelyard-cleanup-started
        payload: {$ref: '#/components/schemas/CleanupStarted'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-grace-ended:
    address: modelyard.grace.ended.{submission_id}
    description: The grace period is over. The model is torn down if its sources are still there.
    messages:
      body:
        name: modelyard-grace-ended
        payload: {$ref: '#/components/schemas/GraceEnded'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-source-checked:
    address: modelyard.source.checked.{submission_id}
    description: '`gone` names a source that can no longer give this model, which makes the artifact the only copy.'
    messages:
      body:
        name: modelyard-source-checked
        payload: {$ref: '#/components/schemas/SourceChecked'}
        headers: {$ref: '#/components/schemas/Headers'}
    parameters:
      submission_id: {}
  modelyard-service-removed:
    address: modelyard.service.removed.{submission_id}
    description: The model server and its twin are gone.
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
    description: Point the alias at the submission in the subject; with `expected`, only if it points there now.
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
  modelyard-answer:
    address: modelyard-answer.{token}
    description: The answer to a request with `ce-answerto`. Not stored.
    messages:
      body:
        name: modelyard-answer
        payload: {$ref: '#/components/schemas/Answer'}
    parameters:
      token: {}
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
  modelyard-vote:
    address: modelyard-vote.{kind}.{key}
    description: A battle's vote, a part of an import, or feedback.
    messages:
      body:
        name: modelyard-vote
        payload: {$ref: '#/components/schemas/Ballot'}
    parameters:
      kind: {}
      key: {}
  modelyard-arena-pairing:
    address: modelyard-arena.pairing
    description: Asks which two models should meet.
    messages:
      body:
        name: modelyard-arena-pairing
        payload: {$ref: '#/components/schemas/PairingQuestion'}
  modelyard-arena-pairing-reply:
    address: null
    messages:
      body:
        payload: {$ref: '#/components/schemas/Pairing'}
  modelyard-arena-ranking:
    address: modelyard-arena.ranking
    description: Asks for a project's standings.
    messages:
      body:
        name: modelyard-arena-ranking
        payload: {$ref: '#/components/schemas/RankingQuestion'}
  modelyard-arena-ranking-reply:
    address: null
    messages:
      body:
        payload: {$ref: '#/components/schemas/Ranking'}
  modelyard-records:
    address: $KV.modelyard-records.{submission_id}
    description: A submission's record, with further internal fields.
    messages:
      body:
        name: modelyard-records
        payload: {$ref: '#/components/schemas/Record'}
    parameters:
      submission_id: {}
  modelyard-aliases:
    address: $KV.modelyard-aliases.{name}
    description: Where an alias points.
    messages:
      body:
        name: modelyard-aliases
        payload: {$ref: '#/components/schemas/Alias'}
    parameters:
      name: {}
  modelyard-decision:
    address: modelyard-decision.{submission_id}
    description: 'The manager''s last decision, from which the record is rebuilt. Internal: its format may change.'
    messages:
      body: {name: modelyard-decision}
    parameters:
      submission_id: {}
  modelyard-id:
    address: modelyard-id.{submission_id}
    description: 'The claim on an id. Internal: its format may change.'
    messages:
      body: {name: modelyard-id}
    parameters:
      submission_id: {}
  modelyard-claim:
    address: modelyard-claim.{kind}.{key}
    description: 'The claim on a request id, or on a place in a quota. Internal: its format may change.'
    messages:
      body: {name: modelyard-claim}
    parameters:
      kind: {}
      key: {}
  modelyard-timer:
    address: modelyard-timer.{submission_id}
    description: 'A deadline or the end of a grace period. Internal: its format may change.'
    messages:
      body: {name: modelyard-timer}
    parameters:
      submission_id: {}
  modelyard-serving:
    address: $KV.modelyard-serving.{submission_id}
    description: 'Present while the submission has a model server. Internal: its format may change.'
    messages:
      body: {name: modelyard-serving}
    parameters:
      submission_id: {}
  modelyard-keys:
    address: $KV.modelyard-keys.{key}
    description: 'An API key''s hash and role. Internal: its format may change.'
    messages:
      body: {name: modelyard-keys}
    parameters:
      key: {}
  modelyard-leases:
    address: $KV.modelyard-leases.{key}
    description: 'Which worker holds a submission. Internal: its format may change.'
    messages:
      body: {name: modelyard-leases}
    parameters:
      key: {}
  modelyard-checkpoints:
    address: $KV.modelyard-checkpoints.{key}
    description: 'Work saved for a later attempt. Internal: its format may change.'
    messages:
      body: {name: modelyard-checkpoints}
    parameters:
      key: {}
  modelyard-battles:
    address: $KV.modelyard-battles.{key}
    description: 'Who is who in an open battle. Internal: its format may change.'
    messages:
      body: {name: modelyard-battles}
    parameters:
      key: {}
  modelyard-arena:
    address: $KV.modelyard-arena.{key}
    description: 'The arena''s snapshot and dry-run reports. Internal: its format may change.'
    messages:
      body: {name: modelyard-arena}
    parameters:
      key: {}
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
  manager-sends-modelyard-retry-started:
    action: send
    channel: {$ref: '#/channels/modelyard-retry-started'}
  manager-sends-modelyard-redeploy-started:
    action: send
    channel: {$ref: '#/channels/modelyard-redeploy-started'}
  manager-sends-modelyard-cleanup-started:
    action: send
    channel: {$ref: '#/channels/modelyard-cleanup-started'}
  manager-sends-modelyard-grace-ended:
    action: send
    channel: {$ref: '#/channels/modelyard-grace-ended'}
  manager-sends-modelyard-alias-requested:
    action: send
    channel: {$ref: '#/channels/modelyard-alias-requested'}
  manager-sends-modelyard-alias-moved:
    action: send
    channel: {$ref: '#/channels/modelyard-alias-moved'}
  manager-sends-modelyard-answer:
    action: send
    channel: {$ref: '#/channels/modelyard-answer'}
  manager-sends-modelyard-log:
    action: send
    channel: {$ref: '#/channels/modelyard-log'}
  manager-sends-modelyard-records:
    action: send
    channel: {$ref: '#/channels/modelyard-records'}
  manager-sends-modelyard-aliases:
    action: send
    channel: {$ref: '#/channels/modelyard-aliases'}
  manager-sends-modelyard-decision:
    action: send
    channel: {$ref: '#/channels/modelyard-decision'}
  manager-sends-modelyard-id:
    action: send
    channel: {$ref: '#/channels/modelyard-id'}
  manager-sends-modelyard-claim:
    action: send
    channel: {$ref: '#/channels/modelyard-claim'}
  manager-sends-modelyard-timer:
    action: send
    channel: {$ref: '#/channels/modelyard-timer'}
  manager-sends-modelyard-serving:
    action: send
    channel: {$ref: '#/channels/modelyard-serving'}
  manager-sends-modelyard-leases:
    action: send
    channel: {$ref: '#/channels/modelyard-leases'}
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
  manager-receives-modelyard-model-moved:
    action: receive
    channel: {$ref: '#/channels/modelyard-model-moved'}
  manager-receives-modelyard-service-ready:
    action: receive
    channel: {$ref: '#/channels/modelyard-service-ready'}
  manager-receives-modelyard-evaluation-started:
    action: receive
    channel: {$ref: '#/channels/modelyard-evaluation-started'}
  manager-receives-modelyard-status-changed:
    action: receive
    channel: {$ref: '#/channels/modelyard-status-changed'}
  manager-receives-modelyard-profiler-ready:
    action: receive
    channel: {$ref: '#/channels/modelyard-profiler-ready'}
  manager-receives-modelyard-profiler-removed:
    action: receive
    channel: {$ref: '#/channels/modelyard-profiler-removed'}
  manager-receives-modelyard-profiler-yielded:
    action: receive
    channel: {$ref: '#/channels/modelyard-profiler-yielded'}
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
  manager-receives-modelyard-retry-started:
    action: receive
    channel: {$ref: '#/channels/modelyard-retry-started'}
  manager-receives-modelyard-redeploy-started:
    action: receive
    channel: {$ref: '#/channels/modelyard-redeploy-started'}
  manager-receives-modelyard-cleanup-started:
    action: receive
    channel: {$ref: '#/channels/modelyard-cleanup-started'}
  manager-receives-modelyard-grace-ended:
    action: receive
    channel: {$ref: '#/channels/modelyard-grace-ended'}
  manager-receives-modelyard-source-checked:
    action: receive
    channel: {$ref: '#/channels/modelyard-source-checked'}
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
  manager-receives-modelyard-timer:
    action: receive
    channel: {$ref: '#/channels/modelyard-timer'}
  quantizer-sends-modelyard-verdict:
    action: send
    channel: {$ref: '#/channels/modelyard-verdict'}
  quantizer-sends-modelyard-model-ready:
    action: send
    channel: {$ref: '#/channels/modelyard-model-ready'}
  quantizer-sends-modelyard-model-moved:
    action: send
    channel: {$ref: '#/channels/modelyard-model-moved'}
  quantizer-sends-modelyard-stage-started:
    action: send
    channel: {$ref: '#/channels/modelyard-stage-started'}
  quantizer-sends-modelyard-stage-waiting:
    action: send
    channel: {$ref: '#/channels/modelyard-stage-waiting'}
  quantizer-sends-modelyard-stage-failed:
    action: send
    channel: {$ref: '#/channels/modelyard-stage-failed'}
  quantizer-sends-modelyard-source-checked:
    action: send
    channel: {$ref: '#/channels/modelyard-source-checked'}
  quantizer-sends-modelyard-model-removed:
    action: send
    channel: {$ref: '#/channels/modelyard-model-removed'}
  quantizer-sends-modelyard-log:
    action: send
    channel: {$ref: '#/channels/modelyard-log'}
  quantizer-sends-modelyard-progress:
    action: send
    channel: {$ref: '#/channels/modelyard-progress'}
  quantizer-sends-modelyard-leases:
    action: send
    channel: {$ref: '#/channels/modelyard-leases'}
  quantizer-sends-modelyard-checkpoints:
    action: send
    channel: {$ref: '#/channels/modelyard-checkpoints'}
  quantizer-receives-modelyard-submission-accepted:
    action: receive
    channel: {$ref: '#/channels/modelyard-submission-accepted'}
  quantizer-receives-modelyard-retry-started:
    action: receive
    channel: {$ref: '#/channels/modelyard-retry-started'}
  quantizer-receives-modelyard-grace-ended:
    action: receive
    channel: {$ref: '#/channels/modelyard-grace-ended'}
  quantizer-receives-modelyard-service-removed:
    action: receive
    channel: {$ref: '#/channels/modelyard-service-removed'}
  quantizer-receives-modelyard-records:
    action: receive
    channel: {$ref: '#/channels/modelyard-records'}
  deployer-sends-modelyard-service-ready:
    action: send
    channel: {$ref: '#/channels/modelyard-service-ready'}
  deployer-sends-modelyard-profiler-ready:
    action: send
    channel: {$ref: '#/channels/modelyard-profiler-ready'}
  deployer-sends-modelyard-profiler-removed:
    action: send
    channel: {$ref: '#/channels/modelyard-profiler-removed'}
  deployer-sends-modelyard-profiler-yielded:
    action: send
    channel: {$ref: '#/channels/modelyard-profiler-yielded'}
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
  deployer-sends-modelyard-leases:
    action: send
    channel: {$ref: '#/channels/modelyard-leases'}
  deployer-sends-modelyard-checkpoints:
    action: send
    channel: {$ref: '#/channels/modelyard-checkpoints'}
  deployer-receives-modelyard-verdict:
    action: receive
    channel: {$ref: '#/channels/modelyard-verdict'}
  deployer-receives-modelyard-model-ready:
    action: receive
    channel: {$ref: '#/channels/modelyard-model-ready'}
  deployer-receives-modelyard-status-changed:
    action: receive
    channel: {$ref: '#/channels/modelyard-status-changed'}
  deployer-receives-modelyard-profiler-yielded:
    action: receive
    channel: {$ref: '#/channels/modelyard-profiler-yielded'}
  deployer-receives-modelyard-deactivate-accepted:
    action: receive
    channel: {$ref: '#/channels/modelyard-deactivate-accepted'}
  deployer-receives-modelyard-teardown-accepted:
    action: receive
    channel: {$ref: '#/channels/modelyard-teardown-accepted'}
  deployer-receives-modelyard-retry-started:
    action: receive
    channel: {$ref: '#/channels/modelyard-retry-started'}
  deployer-receives-modelyard-redeploy-started:
    action: receive
    channel: {$ref: '#/channels/modelyard-redeploy-started'}
  deployer-receives-modelyard-cleanup-started:
    action: receive
    channel: {$ref: '#/channels/modelyard-cleanup-started'}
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
  checker-sends-modelyard-leases:
    action: send
    channel: {$ref: '#/channels/modelyard-leases'}
  checker-sends-modelyard-checkpoints:
    action: send
    channel: {$ref: '#/channels/modelyard-checkpoints'}
  checker-receives-modelyard-service-ready:
    action: receive
    channel: {$ref: '#/channels/modelyard-service-ready'}
  checker-receives-modelyard-profiler-ready:
    action: receive
    channel: {$ref: '#/channels/modelyard-profiler-ready'}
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
  scorer-sends-modelyard-leases:
    action: send
    channel: {$ref: '#/channels/modelyard-leases'}
  scorer-sends-modelyard-checkpoints:
    action: send
    channel: {$ref: '#/channels/modelyard-checkpoints'}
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
  arena-sends-modelyard-leases:
    action: send
    channel: {$ref: '#/channels/modelyard-leases'}
  arena-sends-modelyard-arena:
    action: send
    channel: {$ref: '#/channels/modelyard-arena'}
  arena-receives-modelyard-vote:
    action: receive
    channel: {$ref: '#/channels/modelyard-vote'}
  arena-receives-modelyard-arena-pairing:
    action: receive
    channel: {$ref: '#/channels/modelyard-arena-pairing'}
    reply:
      channel: {$ref: '#/channels/modelyard-arena-pairing-reply'}
  arena-receives-modelyard-arena-ranking:
    action: receive
    channel: {$ref: '#/channels/modelyard-arena-ranking'}
    reply:
      channel: {$ref: '#/channels/modelyard-arena-ranking-reply'}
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
  gateway-sends-modelyard-vote:
    action: send
    channel: {$ref: '#/channels/modelyard-vote'}
  gateway-sends-modelyard-arena-pairing:
    action: send
    channel: {$ref: '#/channels/modelyard-arena-pairing'}
    reply:
      channel: {$ref: '#/channels/modelyard-arena-pairing-reply'}
  gateway-sends-modelyard-arena-ranking:
    action: send
    channel: {$ref: '#/channels/modelyard-arena-ranking'}
    reply:
      channel: {$ref: '#/channels/modelyard-arena-ranking-reply'}
  gateway-sends-modelyard-keys:
    action: send
    channel: {$ref: '#/channels/modelyard-keys'}
  gateway-sends-modelyard-leases:
    action: send
    channel: {$ref: '#/channels/modelyard-leases'}
  gateway-sends-modelyard-battles:
    action: send
    channel: {$ref: '#/channels/modelyard-battles'}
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
  gateway-receives-modelyard-model-moved:
    action: receive
    channel: {$ref: '#/channels/modelyard-model-moved'}
  gateway-receives-modelyard-service-ready:
    action: receive
    channel: {$ref: '#/channels/modelyard-service-ready'}
  gateway-receives-modelyard-evaluation-started:
    action: receive
    channel: {$ref: '#/channels/modelyard-evaluation-started'}
  gateway-receives-modelyard-status-changed:
    action: receive
    channel: {$ref: '#/channels/modelyard-status-changed'}
  gateway-receives-modelyard-profiler-ready:
    action: receive
    channel: {$ref: '#/channels/modelyard-profiler-ready'}
  gateway-receives-modelyard-profiler-removed:
    action: receive
    channel: {$ref: '#/channels/modelyard-profiler-removed'}
  gateway-receives-modelyard-profiler-yielded:
    action: receive
    channel: {$ref: '#/channels/modelyard-profiler-yielded'}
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
  gateway-receives-modelyard-retry-started:
    action: receive
    channel: {$ref: '#/channels/modelyard-retry-started'}
  gateway-receives-modelyard-redeploy-started:
    action: receive
    channel: {$ref: '#/channels/modelyard-redeploy-started'}
  gateway-receives-modelyard-cleanup-started:
    action: receive
    channel: {$ref: '#/channels/modelyard-cleanup-started'}
  gateway-receives-modelyard-grace-ended:
    action: receive
    channel: {$ref: '#/channels/modelyard-grace-ended'}
  gateway-receives-modelyard-source-checked:
    action: receive
    channel: {$ref: '#/channels/modelyard-source-checked'}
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
  gateway-receives-modelyard-answer:
    action: receive
    channel: {$ref: '#/channels/modelyard-answer'}
  gateway-receives-modelyard-log:
    action: receive
    channel: {$ref: '#/channels/modelyard-log'}
  gateway-receives-modelyard-progress:
    action: receive
    channel: {$ref: '#/channels/modelyard-progress'}
  gateway-receives-modelyard-records:
    action: receive
    channel: {$ref: '#/channels/modelyard-records'}
  gateway-receives-modelyard-aliases:
    action: receive
    channel: {$ref: '#/channels/modelyard-aliases'}
  gateway-receives-modelyard-keys:
    action: receive
    channel: {$ref: '#/channels/modelyard-keys'}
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
        ce-role: {type: string, description: 'admin, developer or evaluator.'}
        ce-answerto: {type: string, description: A lower-case token under which the sender waits for the manager's answer.}
        ce-decision: {type: string, description: 'On the manager''s events, the version of the record that decided it.'}
    ActionAccepted:
      properties:
        format_version: {default: 1, type: integer}
        submission_id:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
          description: Always sent. On input, the subject decides.
        generation:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: On input, none means the current one.
        time:
          anyOf:
          - {format: date-time, type: string}
          - {type: 'null'}
          default: null
          description: Always sent, and ignored on input.
        work_token:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: Ties a worker's result to the work that it answers.
        reason:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
      title: ActionAccepted
      type: object
    ActionRejected:
      properties:
        format_version: {default: 1, type: integer}
        submission_id:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
          description: Always sent. On input, the subject decides.
        generation:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: On input, none means the current one.
        time:
          anyOf:
          - {format: date-time, type: string}
          - {type: 'null'}
          default: null
          description: Always sent, and ignored on input.
        work_token:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: Ties a worker's result to the work that it answers.
        code: {default: conflict, type: string}
        reason: {type: string}
      required: [reason]
      title: ActionRejected
      type: object
    ActionRequested:
      properties:
        format_version: {default: 1, type: integer}
        submission_id:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
          description: Always sent. On input, the subject decides.
        generation:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: On input, none means the current one.
        time:
          anyOf:
          - {format: date-time, type: string}
          - {type: 'null'}
          default: null
          description: Always sent, and ignored on input.
        work_token:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: Ties a worker's result to the work that it answers.
        reason:
          anyOf:
          - {maxLength: 2000, type: string}
          - {type: 'null'}
          default: null
        force: {default: false, type: boolean}
        automatic: {default: false, type: boolean}
      title: ActionRequested
      type: object
    Alias:
      description: A stable name for a deployed model. `previous` is where a rollback goes.
      properties:
        format_version: {default: 1, type: integer}
        name: {type: string}
        target: {type: string}
        previous:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
        rolled_back_from:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
        actor: {type: string}
        time: {format: date-time, type: string}
      required: [name, target, actor, time]
      title: Alias
      type: object
    AliasMoved:
      properties:
        format_version: {default: 1, type: integer}
        submission_id:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
          description: Always sent. On input, the subject decides.
        generation:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: On input, none means the current one.
        time:
          anyOf:
          - {format: date-time, type: string}
          - {type: 'null'}
          default: null
          description: Always sent, and ignored on input.
        work_token:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: Ties a worker's result to the work that it answers.
        name: {type: string}
        previous:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
        actor: {type: string}
      required: [name, actor]
      title: AliasMoved
      type: object
    AliasRequested:
      properties:
        format_version: {default: 1, type: integer}
        submission_id:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
          description: Always sent. On input, the subject decides.
        generation:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: On input, none means the current one.
        time:
          anyOf:
          - {format: date-time, type: string}
          - {type: 'null'}
          default: null
          description: Always sent, and ignored on input.
        work_token:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: Ties a worker's result to the work that it answers.
        name: {type: string}
        expected:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
        rollback: {default: false, type: boolean}
        actor:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
      required: [name]
      title: AliasRequested
      type: object
    Answer:
      description: The manager's reply to a caller who waits for one. It was refused if there is a `code`.
      properties:
        submission_id: {type: string}
        code:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
        reasons:
          default: []
          items: {type: string}
          type: array
      required: [submission_id]
      title: Answer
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
    Ballot:
      description: 'One message of the votes stream: a battle''s vote, a part of an import, feedback, or the withdrawal of
        one.'
      properties:
        format_version: {default: 1, type: integer}
        time: {format: date-time, type: string}
        actor: {type: string}
        project: {pattern: '^[a-z0-9][a-z0-9_-]{0,62}$', type: string}
        digest: {default: '', type: string}
        scores:
          default: []
          items: {$ref: '#/components/schemas/Score'}
          type: array
        thumbs:
          default: []
          items: {$ref: '#/components/schemas/Thumb'}
          type: array
        file:
          anyOf:
          - {$ref: '#/components/schemas/SourceFile'}
          - {type: 'null'}
          default: null
        withdrawn:
          default: []
          items: {$ref: '#/components/schemas/Score'}
          type: array
        withdrawn_by:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
      required: [actor, project]
      title: Ballot
      type: object
    CleanupStarted:
      properties:
        format_version: {default: 1, type: integer}
        submission_id:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
          description: Always sent. On input, the subject decides.
        generation:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: On input, none means the current one.
        time:
          anyOf:
          - {format: date-time, type: string}
          - {type: 'null'}
          default: null
          description: Always sent, and ignored on input.
        work_token:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: Ties a worker's result to the work that it answers.
        reason: {type: string}
      required: [reason]
      title: CleanupStarted
      type: object
    EvaluationStarted:
      properties:
        format_version: {default: 1, type: integer}
        submission_id:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
          description: Always sent. On input, the subject decides.
        generation:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: On input, none means the current one.
        time:
          anyOf:
          - {format: date-time, type: string}
          - {type: 'null'}
          default: null
          description: Always sent, and ignored on input.
        work_token:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: Ties a worker's result to the work that it answers.
        verdicts:
          items: {type: string}
          type: array
      required: [verdicts]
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
        temperature: {default: 1.0, maximum: 2, minimum: 0, type: number}
        top_p: {default: 1.0, exclusiveMinimum: 0, maximum: 1, type: number}
        top_k: {default: 40, maximum: 1000000, minimum: 0, type: integer}
        min_p: {default: 0.0, maximum: 1, minimum: 0, type: number}
        presence_penalty: {default: 0.0, maximum: 2, minimum: -2, type: number}
        frequency_penalty: {default: 0.0, maximum: 2, minimum: -2, type: number}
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
      title: GenerationParams
      type: object
    GenerationStarted:
      properties:
        format_version: {default: 1, type: integer}
        submission_id:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
          description: Always sent. On input, the subject decides.
        generation:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: On input, none means the current one.
        time:
          anyOf:
          - {format: date-time, type: string}
          - {type: 'null'}
          default: null
          description: Always sent, and ignored on input.
        work_token:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: Ties a worker's result to the work that it answers.
      title: GenerationStarted
      type: object
    GraceEnded:
      properties:
        format_version: {default: 1, type: integer}
        submission_id:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
          description: Always sent. On input, the subject decides.
        generation:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: On input, none means the current one.
        time:
          anyOf:
          - {format: date-time, type: string}
          - {type: 'null'}
          default: null
          description: Always sent, and ignored on input.
        work_token:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: Ties a worker's result to the work that it answers.
      title: GraceEnded
      type: object
    HealthChanged:
      properties:
        format_version: {default: 1, type: integer}
        submission_id:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
          description: Always sent. On input, the subject decides.
        generation:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: On input, none means the current one.
        time:
          anyOf:
          - {format: date-time, type: string}
          - {type: 'null'}
          default: null
          description: Always sent, and ignored on input.
        work_token:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: Ties a worker's result to the work that it answers.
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
      required: [health]
      title: HealthChanged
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
    ModelMoved:
      properties:
        format_version: {default: 1, type: integer}
        submission_id:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
          description: Always sent. On input, the subject decides.
        generation:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: On input, none means the current one.
        time:
          anyOf:
          - {format: date-time, type: string}
          - {type: 'null'}
          default: null
          description: Always sent, and ignored on input.
        work_token:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: Ties a worker's result to the work that it answers.
        uri: {maxLength: 2000, type: string}
        reward_uri:
          anyOf:
          - {maxLength: 2000, type: string}
          - {type: 'null'}
          default: null
      required: [uri]
      title: ModelMoved
      type: object
    ModelReady:
      properties:
        format_version: {default: 1, type: integer}
        submission_id:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
          description: Always sent. On input, the subject decides.
        generation:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: On input, none means the current one.
        time:
          anyOf:
          - {format: date-time, type: string}
          - {type: 'null'}
          default: null
          description: Always sent, and ignored on input.
        work_token:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: Ties a worker's result to the work that it answers.
        artifact: {$ref: '#/components/schemas/Artifact'}
        fidelity_checked: {default: false, type: boolean}
      required: [artifact]
      title: ModelReady
      type: object
    ModelRemoved:
      properties:
        format_version: {default: 1, type: integer}
        submission_id:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
          description: Always sent. On input, the subject decides.
        generation:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: On input, none means the current one.
        time:
          anyOf:
          - {format: date-time, type: string}
          - {type: 'null'}
          default: null
          description: Always sent, and ignored on input.
        work_token:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: Ties a worker's result to the work that it answers.
        cause:
          enum: [deactivate, failure, teardown]
          type: string
      required: [cause]
      title: ModelRemoved
      type: object
    Pairing:
      properties:
        ids:
          maxItems: 2
          minItems: 2
          prefixItems:
          - {type: string}
          - {type: string}
          type: array
      required: [ids]
      title: Pairing
      type: object
    PairingQuestion:
      properties:
        project: {type: string}
        players:
          items: {$ref: '#/components/schemas/Player'}
          minItems: 2
          type: array
      required: [project, players]
      title: PairingQuestion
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
    Player:
      description: One stint of a model. Ratings span its generations, while the case for retiring it starts afresh with each.
      properties:
        id: {type: string}
        generation: {type: integer}
      required: [id, generation]
      title: Player
      type: object
    ProfilerReady:
      properties:
        format_version: {default: 1, type: integer}
        submission_id:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
          description: Always sent. On input, the subject decides.
        generation:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: On input, none means the current one.
        time:
          anyOf:
          - {format: date-time, type: string}
          - {type: 'null'}
          default: null
          description: Always sent, and ignored on input.
        work_token:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: Ties a worker's result to the work that it answers.
        url: {maxLength: 2000, type: string}
      required: [url]
      title: ProfilerReady
      type: object
    ProfilerRemoved:
      properties:
        format_version: {default: 1, type: integer}
        submission_id:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
          description: Always sent. On input, the subject decides.
        generation:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: On input, none means the current one.
        time:
          anyOf:
          - {format: date-time, type: string}
          - {type: 'null'}
          default: null
          description: Always sent, and ignored on input.
        work_token:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: Ties a worker's result to the work that it answers.
        url:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
      title: ProfilerRemoved
      type: object
    ProfilerYielded:
      properties:
        format_version: {default: 1, type: integer}
        submission_id:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
          description: Always sent. On input, the subject decides.
        generation:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: On input, none means the current one.
        time:
          anyOf:
          - {format: date-time, type: string}
          - {type: 'null'}
          default: null
          description: Always sent, and ignored on input.
        work_token:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: Ties a worker's result to the work that it answers.
      title: ProfilerYielded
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
    Ranking:
      properties:
        standings:
          items: {$ref: '#/components/schemas/Standing'}
          type: array
        total: {type: integer}
        votes: {type: integer}
        projects:
          items: {type: string}
          type: array
      required: [standings, total, votes, projects]
      title: Ranking
      type: object
    RankingQuestion:
      properties:
        project: {type: string}
        deployed:
          default: []
          items: {type: string}
          type: array
        only:
          default: []
          items: {type: string}
          type: array
        skip: {default: 0, minimum: 0, type: integer}
        limit: {minimum: 0, type: integer}
      required: [project, limit]
      title: RankingQuestion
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
    Score:
      properties:
        a: {$ref: '#/components/schemas/Player'}
        b: {$ref: '#/components/schemas/Player'}
        a_wins: {default: 0, maximum: 1000000000000, minimum: 0, type: integer}
        b_wins: {default: 0, maximum: 1000000000000, minimum: 0, type: integer}
        ties: {default: 0, maximum: 1000000000000, minimum: 0, type: integer}
      required: [a, b]
      title: Score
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
      required: [engine]
      title: Served
      type: object
    ServiceReady:
      properties:
        format_version: {default: 1, type: integer}
        submission_id:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
          description: Always sent. On input, the subject decides.
        generation:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: On input, none means the current one.
        time:
          anyOf:
          - {format: date-time, type: string}
          - {type: 'null'}
          default: null
          description: Always sent, and ignored on input.
        work_token:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: Ties a worker's result to the work that it answers.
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
      required: [url]
      title: ServiceReady
      type: object
    ServiceRemoved:
      properties:
        format_version: {default: 1, type: integer}
        submission_id:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
          description: Always sent. On input, the subject decides.
        generation:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: On input, none means the current one.
        time:
          anyOf:
          - {format: date-time, type: string}
          - {type: 'null'}
          default: null
          description: Always sent, and ignored on input.
        work_token:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: Ties a worker's result to the work that it answers.
        cause:
          enum: [deactivate, failure, teardown]
          type: string
      required: [cause]
      title: ServiceRemoved
      type: object
    Serving:
      properties:
        class: {default: default, pattern: '^[a-z0-9][a-z0-9_-]{0,62}$', type: string}
        replicas: {default: 1, maximum: 64, minimum: 1, type: integer}
      title: Serving
      type: object
    SourceChecked:
      properties:
        format_version: {default: 1, type: integer}
        submission_id:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
          description: Always sent. On input, the subject decides.
        generation:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: On input, none means the current one.
        time:
          anyOf:
          - {format: date-time, type: string}
          - {type: 'null'}
          default: null
          description: Always sent, and ignored on input.
        work_token:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: Ties a worker's result to the work that it answers.
        gone:
          anyOf:
          - {maxLength: 2000, type: string}
          - {type: 'null'}
          default: null
      title: SourceChecked
      type: object
    SourceFile:
      description: The file behind an import, by which `modelyard votes import` knows it again when it has grown.
      properties:
        series: {description: What the imports of one file have in common, maxLength: 200, type: string}
        path: {description: Empty for standard input, maxLength: 4096, type: string}
        rows: {minimum: 0, type: integer}
        checksum: {description: Of all its votes in their order, maxLength: 64, type: string}
        opening: {description: 'Of its first votes, if no other file would begin so', maxLength: 64, type: string}
        new_votes: {description: 'How many this import adds, over all its parts', minimum: 0, type: integer}
      required: [series, path, rows, checksum, opening, new_votes]
      title: SourceFile
      type: object
    StageFailed:
      properties:
        format_version: {default: 1, type: integer}
        submission_id:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
          description: Always sent. On input, the subject decides.
        generation:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: On input, none means the current one.
        time:
          anyOf:
          - {format: date-time, type: string}
          - {type: 'null'}
          default: null
          description: Always sent, and ignored on input.
        work_token:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: Ties a worker's result to the work that it answers.
        task:
          anyOf:
          - {$ref: '#/components/schemas/Task'}
          - {type: 'null'}
          default: null
        failure: {$ref: '#/components/schemas/Failure'}
      required: [failure]
      title: StageFailed
      type: object
    StageStarted:
      properties:
        format_version: {default: 1, type: integer}
        submission_id:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
          description: Always sent. On input, the subject decides.
        generation:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: On input, none means the current one.
        time:
          anyOf:
          - {format: date-time, type: string}
          - {type: 'null'}
          default: null
          description: Always sent, and ignored on input.
        work_token:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: Ties a worker's result to the work that it answers.
        task: {$ref: '#/components/schemas/Task'}
        stage: {type: string}
        attempt: {type: integer}
      required: [task, stage, attempt]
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
      properties:
        format_version: {default: 1, type: integer}
        submission_id:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
          description: Always sent. On input, the subject decides.
        generation:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: On input, none means the current one.
        time:
          anyOf:
          - {format: date-time, type: string}
          - {type: 'null'}
          default: null
          description: Always sent, and ignored on input.
        work_token:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: Ties a worker's result to the work that it answers.
        task: {$ref: '#/components/schemas/Task'}
        stage: {type: string}
        attempts: {type: integer}
        reason: {type: string}
        position:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
        stalled: {default: false, type: boolean}
        queued: {default: false, type: boolean}
      required: [task, stage, attempts, reason]
      title: StageWaiting
      type: object
    Standing:
      description: What the votes say about one model.
      properties:
        rank: {type: integer}
        id: {type: string}
        rating: {type: number}
        rating_low: {type: number}
        rating_high: {type: number}
        group:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
        battles: {default: 0, type: integer}
        wins: {default: 0, type: integer}
        ties: {default: 0, type: integer}
        win_ratio:
          anyOf:
          - {type: number}
          - {type: 'null'}
          default: null
        thumbs_up: {default: 0, type: integer}
        thumbs_down: {default: 0, type: integer}
        thumbs_up_ratio:
          anyOf:
          - {type: number}
          - {type: 'null'}
          default: null
      required: [rank, id, rating, rating_low, rating_high]
      title: Standing
      type: object
    StatusChanged:
      properties:
        format_version: {default: 1, type: integer}
        submission_id:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
          description: Always sent. On input, the subject decides.
        generation:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: On input, none means the current one.
        time:
          anyOf:
          - {format: date-time, type: string}
          - {type: 'null'}
          default: null
          description: Always sent, and ignored on input.
        work_token:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: Ties a worker's result to the work that it answers.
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
      required: [status, reason, actor]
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
            temperature: 1.0
            top_p: 1.0
            top_k: 40
            min_p: 0.0
            presence_penalty: 0.0
            frequency_penalty: 0.0
            stopping_words: []
            best_of: 1
            max_input_tokens: null
            max_output_tokens: null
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
        gates:
          $ref: '#/components/schemas/Gates'
          default:
            max_kl: 0.25
            max_failed_requests: 0
            max_p90_latency: null
            min_family_friendly: null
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
      properties:
        format_version: {default: 1, type: integer}
        submission_id:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
          description: Always sent. On input, the subject decides.
        generation:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: On input, none means the current one.
        time:
          anyOf:
          - {format: date-time, type: string}
          - {type: 'null'}
          default: null
          description: Always sent, and ignored on input.
        work_token:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: Ties a worker's result to the work that it answers.
        request_id:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
        submission: {$ref: '#/components/schemas/Submission'}
      required: [submission]
      title: SubmissionAccepted
      type: object
    SubmissionRejected:
      properties:
        format_version: {default: 1, type: integer}
        submission_id:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
          description: Always sent. On input, the subject decides.
        generation:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: On input, none means the current one.
        time:
          anyOf:
          - {format: date-time, type: string}
          - {type: 'null'}
          default: null
          description: Always sent, and ignored on input.
        work_token:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: Ties a worker's result to the work that it answers.
        request_id:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
        code: {default: invalid_submission, type: string}
        reasons:
          items: {type: string}
          type: array
      required: [reasons]
      title: SubmissionRejected
      type: object
    Task:
      enum: [quantize, deploy, stress, safety, deploy_twin, profile, remove_twin, check_source, remove_service, remove_model]
      title: Task
      type: string
    Thumb:
      properties:
        id: {type: string}
        up: {type: boolean}
      required: [id, up]
      title: Thumb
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
      properties:
        format_version: {default: 1, type: integer}
        submission_id:
          anyOf:
          - {type: string}
          - {type: 'null'}
          default: null
          description: Always sent. On input, the subject decides.
        generation:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: On input, none means the current one.
        time:
          anyOf:
          - {format: date-time, type: string}
          - {type: 'null'}
          default: null
          description: Always sent, and ignored on input.
        work_token:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          default: null
          description: Ties a worker's result to the work that it answers.
        outcome:
          enum: [passed, failed, inconclusive, measured]
          type: string
        reason:
          anyOf:
          - {type: string}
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
