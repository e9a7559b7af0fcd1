"""What is kept of conversations, and how it comes out again."""

import json
from datetime import timedelta
from types import SimpleNamespace

import pytest

from modelyard import Forbidden, InvalidInput
from modelyard._domain.policy import ProjectPolicy
from modelyard._domain.record import utc_now
from modelyard._runtime.settings import Settings
from modelyard._store.data import open_data_store
from modelyard_gateway.conversations import archive
from modelyard_gateway.conversations.transcript import Transcript
from modelyard_gateway.mirror import Impatience
from tests.arena.ring import prefer
from tests.checker.test_commands import modelyard
from tests.gateway.site import ADMIN_KEY, unique


def said(text, role="assistant"):
    return [{"role": role, "content": text}]


@pytest.fixture
def keeping(ring):
    project, [x, y] = ring.project(2)
    ring.sign([x, y])
    ring.client.set_project(project, {"keep_conversations_days": 30})

    def export(*format, **options):
        return list(ring.client.export_votes(project, *format, **options))

    return SimpleNamespace(project=project, x=x, y=y, app=ring.app(project), export=export)


def is_on_disk(ring, text):
    return any(text.encode() in path.read_bytes() for path in ring.site.folder.rglob("*") if path.is_file())


def test_by_default_no_text_is_kept(ring):
    project, [x, y] = ring.project(2)
    ring.sign([x, y])
    app, secret = ring.app(project), unique()
    assert not prefer(app, x, y, prompt=secret)["kept"] and not app.feedback(app.chat(x, secret).id, "up")["kept"]
    assert list(ring.client.export_votes(project, "kto")) == [] and not is_on_disk(ring, secret)
    assert not (ring.site.folder / "data/conversations" / project).exists()


def test_battles_come_out_as_pairs_without_ties_and_voided_votes(ring, keeping):
    it, tied, unvoted, troll = keeping, unique(), unique(), unique()
    text = 'é "quoted"\n\u2028😀'
    assert prefer(it.app, it.y, it.x, prompt=text, user="al")["kept"]
    prefer(it.app, it.x, it.y, memory="a cat", bot_name="Mo", chat_history=[{"sender": "Zed", "message": "hi"}])
    prefer(it.app, it.x, it.y, user=troll)
    it.app.vote(it.app.battle(prompt=tied)["id"], "tie")
    it.app.battle(prompt=unvoted)
    it.app.chat(it.x, unvoted)
    ring.client.void_votes(user=troll)

    persona = said("You are Mo, talking with User.\n\na cat", "system") + said("Zed: hi", "user")
    assert it.export() == [
        {"prompt": said(text, "user"), "chosen": said(f"from {it.y}"), "rejected": said(f"from {it.x}")},
        {"prompt": persona, "chosen": said(f"from {it.x}"), "rejected": said(f"from {it.y}")},
    ]
    assert [(row["completion"], row["label"]) for row in it.export("kto")[:2]] == [
        (said(f"from {it.y}"), True),
        (said(f"from {it.x}"), False),
    ]
    assert not is_on_disk(ring, tied) and not is_on_disk(ring, unvoted)


def test_a_thumb_comes_out_once_as_it_stands_now(ring, keeping):
    it, troll = keeping, unique()
    del ring.site.predictors.interceptors[it.y]
    whole, [*_, streamed] = it.app.chat(it.x, "one"), it.app.stream_chat(it.y, "two")
    for id, thumb, user in [(whole.id, "up", "al"), (streamed.id, "up", "al"), (whole.id, "down", "al")]:
        assert it.app.feedback(id, thumb, user=user)["kept"]
    it.app.feedback(whole.id, "up", user=troll)
    ring.client.void_votes(user=troll)
    prefer(it.app, it.x, it.y)
    assert it.export("kto", only="thumbs") == [
        {"prompt": said("one", "user"), "completion": said(f"from {it.x}"), "label": False},
        {"prompt": said("two", "user"), "completion": said("You said two"), "label": True},
    ]
    assert (len(it.export("kto", only="battles")), len(it.export("dpo"))) == (2, 1)


def test_erasing_a_user_removes_their_text_for_good_and_leaves_their_votes(ring, keeping):
    it, user, secret = keeping, unique(), unique()
    vote = prefer(it.app, it.x, it.y, prompt=secret, user=user)
    it.app.feedback(it.app.chat(it.x, secret, user=user).id, "up")
    open_battle = it.app.battle(prompt=secret, user=user)
    prefer(it.app, it.x, it.y, prompt="another's", user="al")
    assert is_on_disk(ring, secret)

    assert [ring.client.erase_votes(user) for _ in range(2)] == [2, 0]
    it.app.vote(vote["id"], vote["winner"])
    assert not it.app.vote(open_battle["id"], "a")["kept"]
    assert not is_on_disk(ring, secret)
    assert {row["prompt"][0]["content"] for row in it.export("kto")} == {"another's"}
    ring.board(it.project, votes=3)


def test_erasing_a_user_removes_the_text_that_waits_for_a_vote_too(ring, keeping):
    it, user = keeping, unique() * 40

    def files():
        return [path for path in (ring.site.folder / "data/unvoted" / it.project).rglob("*") if path.is_file()]

    it.app.chat(it.x, "never voted on", user=user)
    assert it.app.feedback(it.app.chat(it.x, "voted on", user=user).id, "up")["kept"]
    assert files() and ring.client.erase_votes(user) == 1 and not files()

    user, named_by_its_thumb = unique(), it.app.chat(it.x, "hi").id
    it.app.battle(prompt="never voted on", user=user)
    assert it.app.feedback(named_by_its_thumb, "up", user=user)["kept"]
    assert ring.client.erase_votes(user) == 1 and not files()
    assert not it.app.feedback(named_by_its_thumb, "up")["kept"] and it.export("kto") == []


def test_only_admins_of_the_project_export_and_a_judges_rows_come_on_request_and_labelled(ring, keeping):
    it = keeping
    seen = {"prompt": said("hi", "user"), "a_reply": "bad", "b_reply": "good", "reason": "", "judge": "big_v1"}
    ring.client.request("POST", "/arena/votes", json=seen | {"a": it.x, "b": it.y, "winner": "b"})
    assert it.export() == []
    [row] = it.export(source="judge")
    assert (row["chosen"], row["labelled_by"]) == (said("good"), "the model big_v1")
    for key in (ring.gateway.key("developer"), ring.gateway.key("admin", projects=["other"])):
        with pytest.raises(Forbidden):
            list(ring.gateway.client_with(key).export_votes(it.project))
    with pytest.raises(InvalidInput, match="keep_conversations_days"):
        ring.client.set_project(it.project, {"keep_conversations_days": True})


def test_the_commands_export_void_and_erase(ring, keeping):
    it, user = keeping, unique()
    access = {"MODELYARD_GATEWAY_URL": ring.gateway.url, "MODELYARD_API_KEY": ADMIN_KEY}
    prefer(it.app, it.x, it.y, user=user)

    def votes(*arguments):
        return [json.loads(line) for line in modelyard("votes", *arguments, **access).stdout.splitlines()]

    assert votes("export", "--project", it.project, "--format", "kto") == it.export("kto") != []
    assert votes("erase", "--user", user, "--json") == [{"erased": 1}]
    assert votes("void", "--user", user, "--json") == [{"withdrawn": 1, "repeated": 0}]


@pytest.mark.parametrize(("policy", "days_kept"), [(3, 3), (None, 3), (9, 3), (1, 1), (0, 0)])
async def test_text_goes_after_the_days_that_were_promised_or_fewer(tmp_path, monkeypatch, policy, days_kept):
    store, start = open_data_store(Settings(home=tmp_path), ""), utc_now().replace(minute=30)

    async def open_store():
        return store

    async def after(**time):
        monkeypatch.setattr(archive, "utc_now", lambda: start + timedelta(**time))
        [read] = await kept.read([key])
        await kept.sweep()
        return read is not None, len([path for path in tmp_path.rglob("*") if path.is_file()])

    kept = archive.Archive(None, Impatience(), open_store)
    kept.policies.known["p"] = ProjectPolicy(keep_conversations_days=3)
    monkeypatch.setattr(archive, "utc_now", lambda: start)
    await kept.hold("id", start, "p", lambda: Transcript(voter=None, prompt=[], replies=["hi"]))
    key = await kept.keep("id", start, "p", None)
    kept.policies.known["p"] = ProjectPolicy(keep_conversations_days=policy)
    assert await after(days=days_kept, hours=-1) == (True, 2 if days_kept == 1 else 1)
    assert await after(days=days_kept) == (False, 1 if days_kept == 1 else 0)
    assert await after(days=9) == (False, 0)


@pytest.mark.parametrize(
    "request_",
    [
        {"messages": said("hi", "user"), "tools": [{"type": "function"}]},
        {"messages": [{"role": "assistant", "content": "", "tool_calls": [{}]}, *said("hi", "user")]},
        {"messages": said("hi", "tool")},
        {"messages": said("Once"), "continue_final_message": True},
        {"input": [{"type": "function_call_output", "output": "hi"}]},
    ],
)
def test_a_conversation_that_plain_messages_would_misstate_is_not_kept(request_):
    assert Transcript.of(request_, ["hi"], 0, None) is None


def test_a_persona_is_kept_when_its_client_sends_null_for_what_is_unset():
    request = {"memory": None, "prompt": None, "user_name": None, "chat_history": [{"sender": "User", "message": "hi"}]}
    assert Transcript.of(request, ["ho"], 0, None).prompt[1:] == said("hi", "user")
