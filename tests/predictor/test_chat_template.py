"""A model's chat template is a stranger's code."""

import signal
from contextlib import closing

import pytest

from modelyard import InvalidInput
from modelyard_predictor.prompts.chat_template import ChatTemplate
from tests.predictor.harness import HELLO


def rendered(source, messages=HELLO):
    with closing(ChatTemplate(source, {"bos_token": "<s>"})) as template:
        return template.render(messages, {})


def test_a_template_has_the_helpers_that_transformers_gives_it():
    source = (
        "{{ bos_token }}\n  {% for m in messages %}\n{% generation %}{{ m | tojson }}{% endgeneration %}{% break %}"
        "{% endfor %}{{ strftime_now('%%') }}{% if add_generation_prompt and tools is none %}!{% endif %}"
    )
    assert rendered(source, [{"role": "user", "content": "<é>"}] * 2) == '<s>\n{"role": "user", "content": "<é>"}%!'


def test_a_template_that_takes_no_system_message_gets_it_in_the_first_turn():
    source = (
        "{% for m in messages %}{% if (m.role == 'user') != (loop.index0 % 2 == 0) %}"
        "{{ raise_exception('roles must alternate') }}{% endif %}[{{ m.content }}]{% endfor %}"
    )
    assert rendered(source, [{"role": "system", "content": "be kind"}, *HELLO]) == "[be kind\n\nhello there]"
    with pytest.raises(InvalidInput, match="roles must alternate"):
        rendered(source, [{"role": "assistant", "content": "hi"}])


@pytest.mark.parametrize(
    ("misdeed", "cause"),
    [
        ("{{ messages.__class__.__mro__ }}", "unsafe"),
        ("{{ raise_exception.__globals__.sys }}", "unsafe"),
        ("{% include 'config.json' %}", "no loader"),
        ("{{ 'x' * 3000000 }}", "output is over"),
        ("{{ messages[0].content.ljust(10**10) }}", "memory"),
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "too long"),
    ],
)
def test_a_template_that_misbehaves_fails_that_request_only(misdeed, cause):
    source = "{% if messages[0].content == 'now' %}" + misdeed + "{% endif %}fine"
    with closing(ChatTemplate(source, {})) as template:
        with pytest.raises(InvalidInput, match=cause):
            template.render([{"role": "user", "content": "now"}], {})
        assert template.render(HELLO, {}) == "fine"


def test_a_frozen_worker_is_replaced_and_the_request_answered(monkeypatch):
    monkeypatch.setattr("modelyard_predictor.prompts.chat_template._LOOK_SECONDS", 0.3)
    with closing(ChatTemplate("{{ messages[0].content | length }}", {})) as template:
        template._worker.send_signal(signal.SIGSTOP)
        assert template.render([{"role": "user", "content": "more than a pipe holds" * 10_000}], {}) == "220000"
