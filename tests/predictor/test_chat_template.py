"""A model's chat template is a stranger's code."""

from contextlib import closing

import pytest
from transformers.utils.chat_template_utils import _compile_jinja_template, render_jinja_template

from modelyard import InvalidInput
from modelyard_predictor.prompts.chat_template import ChatTemplate
from modelyard_predictor.prompts.template_worker import _compile
from tests.predictor.harness import HELLO
from tests.support.freezing import freeze


def rendered(source, messages=HELLO):
    with closing(ChatTemplate(source, {"bos_token": "<s>"})) as template:
        return template.render(messages, {})


def test_a_template_renders_as_in_transformers():
    source = (
        "{{ bos_token }}\n  {% for m in messages %}\n{% generation %}{% set x = 1 %}{{ m | tojson }}{% endgeneration %}"
        "{{ x }}{{ m | tojson(true, 1, sort_keys=true) }}{% break %}{% endfor %}{{ strftime_now(format='%%') }}"
        "{{ [add_generation_prompt, tools, documents, namespace(a=1).a, dict.fromkeys('ab')] }}"
    )
    messages = [{"role": "user", "content": "<é>"}] * 2
    expected, _ = render_jinja_template([messages], chat_template=source, add_generation_prompt=True, bos_token="<s>")
    assert [rendered(source, messages)] == expected


def test_a_template_has_every_global_filter_test_and_tag_that_transformers_gives_it():
    def names(jinja):
        return {*jinja.globals, *jinja.filters, *jinja.tests, *(t for e in jinja.extensions.values() for t in e.tags)}

    assert names(_compile("").environment) | {"strftime_now"} == names(_compile_jinja_template("").environment)


EACH = "{% for m in messages %}{{ m.role[0] }}[{{ m.content }}]{% endfor %}"
# As Llama 2's: one system message may come first.
ALTERNATING = (
    "{% for m in (messages[1:] if messages[0].role == 'system' else messages) %}"
    "{% if m.role != loop.cycle('user', 'assistant') %}{{ raise_exception('no') }}{% endif %}{% endfor %}"
)


@pytest.mark.parametrize(
    ("source", "roles", "expected"),
    [
        (EACH, "susa", "s[0]u[1]s[2]a[3]"),
        (EACH, "du", "s[0]u[1]"),
        ("{# developer #}" + EACH, "du", "d[0]u[1]"),
        (ALTERNATING + EACH, "suu", "s[0]u[1\n\n2]"),
        (ALTERNATING + EACH, "suasu", "s[0\n\n3]u[1]a[2]u[4]"),
        (ALTERNATING + EACH, "sau", "s[0]u[]a[1]u[2]"),
        (EACH.replace("messages", "messages if m.role != 'system'"), "su", "u[0\n\n1]"),
        (EACH.replace("messages", "messages if m.role != 'system' or m is sameas messages[0]"), "sus", "s[0\n\n2]u[1]"),
    ],
)
def test_messages_keep_their_text_and_their_roles_as_far_as_the_template_allows(source, roles, expected):
    names = {role[0]: role for role in ("system", "developer", "user", "assistant")}
    assert rendered(source, [{"role": names[role], "content": str(at)} for at, role in enumerate(roles)]) == expected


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
    monkeypatch.setattr("modelyard_predictor.prompts.sandbox._LOOK_SECONDS", 0.3)
    with closing(ChatTemplate("{{ messages[0].content | length }}", {})) as template:
        freeze(template._sandbox._worker.pid)
        assert template.render([{"role": "user", "content": "more than a pipe holds" * 10_000}], {}) == "220000"


@pytest.mark.parametrize(
    "content",
    [
        # As Llama Guard 3-1B's, which shows nothing of a string.
        "{% for part in m.content | selectattr('type', 'equalto', 'text') %}{{ part.text }}{% endfor %}",
        "{{ m.content[0].text.strip() }}",
        "{{ m.content.strip() }}",
    ],
)
def test_a_template_gets_content_in_the_form_that_it_shows(content):
    messages = [{"role": role, "content": role[0]} for role in ("system", "user", "assistant")]
    assert rendered("{% for m in messages %}[" + content + "]{% endfor %}", messages) == "[s][u][a]"
