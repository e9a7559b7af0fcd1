"""What trainers and multimodal wrappers add to the names of tensors."""

import re

# torch.compile, FSDP and activation checkpointing wrap any module; DDP, Lightning and TRL wrap the whole model.
_TRAINING_WRAPPERS = re.compile(
    r"(?<![^.])(_orig_mod|_fsdp_wrapped_module|_checkpoint_wrapped_module|_forward_module|module|pretrained_model)\."
)
_TEXT_HEAD = re.compile(r"^(model\.)?language_model\.(?=lm_head\b)")
_TEXT_BODY = re.compile(r"^(model\.)?(language_model|text_model)\.(model\.)?")
_OTHER_MODALITY = re.compile(r"vision|visual|image|audio|multi_modal|projector|connector|vqmodel")


def without_training_wrappers(name: str) -> str:
    return _TRAINING_WRAPPERS.sub("", name)


def in_text_model(name: str) -> str:
    """A multimodal wrapper's name for a tensor or module, as its text model alone has it."""
    return _TEXT_BODY.sub("model.", _TEXT_HEAD.sub("", name))


def is_for_other_modality(name: str) -> bool:
    return bool(_OTHER_MODALITY.search(name))
