"""Which JSON schemas are enforced, and how the others are refused."""

import json
import socket

import pytest

from modelyard import InvalidInput
from modelyard_predictor.structured.guide import fits
from modelyard_predictor.structured.schema import enforceable

CHAIN = {str(link): {"items": {"$ref": f"#/$defs/{link + 1}"}} for link in range(1400)} | {"1400": {}}


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"type": "array", "uniqueItems": True, "x-guidance": {"lenient": True}}, "uniqueItems"),
        ({"type": "string", "pattern": "(?=a)"}, "look-around"),
        ({"type": "strng"}, "strng"),
        ({"properties": 1, "required": 2}, "properties"),
        ({"$ref": "#"}, "no value fits it"),
        ({"$ref": "#/$defs/0", "$defs": CHAIN}, "too complex"),
        ({"enum": list(range(20_000))}, "over the limit of 65536 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_schema_that_cannot_be_enforced_is_refused_with_its_field_and_the_cause(schema, cause):
    with pytest.raises(InvalidInput, match=f"second: .*{cause}"):
        enforceable({"first": {}, "second": schema})


def test_a_schema_fetches_nothing():
    with socket.create_server(("127.0.0.1", 0)) as server:
        with pytest.raises(InvalidInput, match="refers to another document"):
            enforceable({"": {"$ref": f"http://127.0.0.1:{server.getsockname()[1]}/schema"}})
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_an_object_gets_other_keys_only_where_its_schema_asks_for_them():
    a, b = ({"properties": {name: {"type": "integer"}}, "required": [name]} for name in "ab")
    schemas = [a, a | {"additionalProperties": True}, {"allOf": [a, b]}, a | {"required": ["a", "b"]}, {}]
    texts = enforceable({str(at): {"type": "array", "items": schema} for at, schema in enumerate(schemas)})
    assert [fits(json.dumps([{"a": 1, "b": 2}]), text) for text in texts] == [False, True, True, True, True]
