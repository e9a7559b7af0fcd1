import pytest

from modelyard import Unavailable
from modelyard._inference.endpoint import Endpoint
from modelyard._inference.model import ModelClient, NoReply
from tests.support.daemons import free_ports


def reasoner(form, thoughts=200):
    """It answers only if `max_tokens` leaves room after its reasoning."""

    def answer(_path, body):
        is_done = body["max_tokens"] > thoughts
        text, finish = ("Paris.", "stop") if is_done else ("", "length")
        if form == "persona":
            return {"model_output": text, "reasoning_content": "Hm.", "finish_reason": finish}
        inline = {"content": f"<think>Hm.</think>\n\n{text}" if is_done else "<think>Hm."}
        message = inline if form == "inline" else {"content": text or None, form: "Hm."}
        return {"choices": [{"message": message, "finish_reason": finish}]}

    return answer


@pytest.mark.parametrize("form", ["reasoning_content", "reasoning", "inline", "persona"])
async def test_a_model_that_reasons_is_given_room_and_only_its_answer_is_the_text(serve, form):
    server = serve(answer=reasoner(form))
    async with ModelClient(Endpoint(server.url)) as model:
        for _ in range(2):
            reply = await (
                model.persona_chat({}, max_tokens=48) if form == "persona" else model.chat("Capital?", max_tokens=48)
            )
            assert reply.text == "Paris." and "Hm." in reply.reasoning
    assert [body["max_tokens"] for body in server.bodies] == [48, 1072, 1072]


async def test_reasoning_that_outlasts_its_room_is_an_error_and_not_an_empty_answer(serve):
    async with ModelClient(Endpoint(serve(answer=reasoner("reasoning")).url, context_tokens=256)) as model:
        with pytest.raises(NoReply, match="still reasoning after 128 tokens"):
            await model.chat("Capital?", max_tokens=48)


async def test_overload_is_ridden_out_and_a_refusal_is_told_from_an_outage(serve, monkeypatch):
    server = serve(answer=reasoner("reasoning", thoughts=0), fault={0: 429, 1: 503, 3: 400}.get)
    async with ModelClient(Endpoint(server.url, model="mine")) as model:
        assert (await model.chat("Capital?", max_tokens=8)).text == "Paris."
        with pytest.raises(NoReply, match="HTTP 400: scripted 400"):
            await model.chat("Capital?")
    assert server.bodies[3] == {"model": "mine", "messages": [{"role": "user", "content": "Capital?"}]}
    monkeypatch.setattr("modelyard._inference.model._LONGEST_DELAY", 0)
    async with ModelClient(Endpoint(f"http://127.0.0.1:{free_ports(1)[0]}/v1")) as model:
        with pytest.raises(Unavailable, match="cannot reach"):
            await model.chat("Capital?")
