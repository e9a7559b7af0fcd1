"""How large a CPU engine's attention cache is. The predictor allocates this much, and the deployer reserves it."""

_SHORTEST_CAPPED_CONTEXT = 4096
_TOKENS_PER_SLOT = 2048
# A recurrent state cannot be rewound, so each of llama.cpp's slots keeps copies from near its prompt's end.
STATE_COPIES = 2


def tokens_that_fit(mib: int, bytes_per_token: int) -> int:
    return max(mib * 2**20 // max(bytes_per_token, 1), _SHORTEST_CAPPED_CONTEXT)


def pool_tokens(context: int, slots: int, fitting: int) -> int:
    """llama.cpp's slots share one pool, which holds at least one whole context."""
    return max(context, min(slots * min(context, _TOKENS_PER_SLOT), fitting))


def saved_prompts_mib(mib: int) -> int:
    """Beside the pool, for conversations that were pushed out of their slots."""
    return mib // 4
