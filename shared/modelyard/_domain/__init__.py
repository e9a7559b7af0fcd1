"""What a submission, a record and an event are, and the pipeline table. Nothing here does I/O."""
