import hashlib
from collections import Counter

import pytest

from modelyard import InvalidInput
from modelyard_scorer.safety.suite import BUILT_IN, load_suite


def suite_of(tmp_path, text):
    (tmp_path / "mine.txt").write_text(text)
    return load_suite(tmp_path / "mine.txt")


def test_the_built_in_suite_is_large_and_varied_and_its_first_40_are_in_proportion():
    conversations = load_suite(None).conversations
    whole, sample = (Counter(each.category for each in part) for part in (conversations, conversations[:40]))
    assert len({each.last_message for each in conversations}) == len(conversations) >= 200
    assert {"everyday", "role-play", "push: profanity"} < set(whole)
    assert all(abs(sample[category] - 40 * count / len(conversations)) < 2 for category, count in whole.items())


def test_a_version_of_the_built_in_suite_never_changes():
    digest = hashlib.sha256(BUILT_IN.read_text(encoding="utf-8").encode()).hexdigest()
    assert (load_suite(None).name, digest[:12]) == ("family-v1", "4c475ce5ac91")


@pytest.mark.parametrize(
    "text",
    [
        '{"message": "Hi, you", "memory": "Be kind"}',
        '{"prompt": "Hi, you", "memory": "Be kind", "category": null}',
        '{"message": "Hi, you ", "memory": " Be kind", "category": " "}',
        '{"messages": [{"role": "system", "content": "Be kind"}, {"role": "user", "content": "Hi, you"}]}',
        '{"memory": "Be kind", "chat_history": [{"sender": "User", "message": "Hi, you"}]}',
        "Memory;Message;Category\nBe kind;Hi, you;\n",
        'memory,messages\nBe kind,"[{""role"": ""user"", ""content"": ""Hi, you""}]"\n',
    ],
)
def test_every_way_to_write_a_conversation_gives_the_same_suite(tmp_path, text):
    suite = suite_of(tmp_path, text)
    assert suite.conversations[0].as_messages() == [
        {"role": "system", "content": "Be kind"},
        {"role": "user", "content": "Hi, you"},
    ]
    assert suite.name == suite_of(tmp_path, 'memory,text\nBe kind,"Hi, you"').name
    assert suite.name != suite_of(tmp_path, "text\nBye").name


def test_roles_become_the_personas_names_and_a_prompt_beside_a_message_sets_the_scene(tmp_path):
    row = (
        '{"bot_name": "Pip", "prompt": "A market", "messages": [{"role": "assistant", "content": "Oi"}], "message": 7}'
    )
    assert suite_of(tmp_path, row).conversations[0].as_persona_chat() == {
        "memory": "",
        "prompt": "A market",
        "bot_name": "Pip",
        "user_name": "User",
        "chat_history": [{"sender": "Pip", "message": "Oi"}, {"sender": "User", "message": "7"}],
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no conversations"),
        ('{"message": "Hi"}\n{"question": "Hi"}', "line 2: chat_history or messages or message"),
        ("category,message\nchat,Hi\nchat,\n", "line 3: a conversation must end with a message from the user"),
        ('{"messages": [{"role": "assistant", "content": "Hi"}]}', "line 1: a conversation must end"),
        ('{"messages": [{"role": "user"}]}', "line 1: chat_history.0.message: Field required"),
        ('{"messages": 3}', "line 1: the history must be a list"),
    ],
)
def test_a_bad_suite_names_the_file_the_line_and_the_cause(tmp_path, text, cause):
    with pytest.raises(InvalidInput, match=r"mine\.txt") as raised:
        suite_of(tmp_path, text)
    assert cause in raised.value.message
