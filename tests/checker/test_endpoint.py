import pytest

from modelyard import InvalidInput
from modelyard._inference.endpoint import Endpoint

TWO = [{"id": "a"}, {"id": "b", "max_model_len": 512}]


async def test_the_only_model_needs_no_name(serve):
    endpoint = await Endpoint(serve(models=TWO[1:]).url + "/").discover(60)
    assert (endpoint.model, endpoint.context_tokens) == ("b", 512)


async def test_among_several_models_none_is_guessed(serve):
    url = serve(models=TWO).url
    with pytest.raises(InvalidInput, match=r"name a model with --model.*lists: a, b"):
        await Endpoint(url).discover(60)
    assert (await Endpoint(url, model="b").discover(60)).context_tokens == 512


async def test_a_server_without_a_listing_works_once_the_model_is_named(serve):
    url = serve(missing_routes=("/v1/models",)).url
    with pytest.raises(InvalidInput, match="check that the URL ends in /v1"):
        await Endpoint(url).discover(60)
    assert (await Endpoint(url, model="mine").discover(60)).model == "mine"


def test_credentials_in_a_url_are_not_shown():
    assert Endpoint("http://me:secret@127.0.0.1:8000/v1").shown == "http://127.0.0.1:8000/v1"
