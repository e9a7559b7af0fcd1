"""What the fork server imports once, for every job to share."""

from importlib import import_module

from modelyard_quantizer.jobs.startup import heavy_imports

with heavy_imports():
    for module in ("jobs.store_model", "jobs.child", "artifact.measure", "sources.hub"):
        import_module(f"modelyard_quantizer.{module}")
    import_module("transformers.models.llama.modeling_llama")
