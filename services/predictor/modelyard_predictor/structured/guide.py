"""Which tokens may come next in a reply that must fit a schema."""

from llguidance import LLMatcher, LLParserLimits, LLTokenizer

from modelyard import InvalidInput


def matcher(tokenizer: LLTokenizer, schema: str) -> LLMatcher:
    grammar = LLMatcher.grammar_from_json_schema(schema)
    return LLMatcher(tokenizer, grammar, log_level=0, limits=LLParserLimits(verbose_errors=False))


def fits(text: str, schema: str) -> bool:
    """As a guide would have it: as `json.dumps` writes it, with the keys in the schema's order. It blocks."""
    by_byte = matcher(LLTokenizer("byte"), schema)
    return by_byte.consume_tokens(list(text.encode())) and by_byte.is_accepting()


class Guide:
    """For one reply, which only ever grows. Only end tokens may follow a whole value."""

    def __init__(self, tokenizer: LLTokenizer, schema: str) -> None:
        self._matcher = matcher(tokenizer, schema)
        self._read = 0

    def allows(self, reply: list[int], more: list[int]) -> bool:
        self._catch_up(reply)
        return self._matcher.validate_tokens(more) == len(more)

    def allowed_after(self, reply: list[int]) -> bytes:
        """A byte for each token, which is 0 if it may not come. It blocks."""
        self._catch_up(reply)
        allowed = self._matcher.compute_logit_bias()
        if error := self._matcher.get_error():
            message = f"this schema cannot be enforced to the reply's end: {error.splitlines()[0][:300]}"
            raise InvalidInput(message, code="unsupported_schema")
        return allowed

    def _catch_up(self, reply: list[int]) -> None:
        self._matcher.consume_tokens(reply[self._read :])
        self._read = len(reply)
