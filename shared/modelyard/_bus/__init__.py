"""NATS JetStream through faststream: subjects, streams, envelopes and delivery."""
