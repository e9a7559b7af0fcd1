"""Tools on their way into a prompt, with transformers as the oracle, and calls on their way out of a reply."""

import json
from contextlib import ExitStack, closing

import pytest
from transformers import AutoTokenizer

from modelyard import InvalidInput
from modelyard._domain.formatter import PRESETS
from modelyard_predictor.model.artifact import Artifact
from modelyard_predictor.prompts.prompt import Prompt
from modelyard_predictor.prompts.prompter import Prompter
from modelyard_predictor.replies.reader import ReplyReader
from modelyard_predictor.replies.scanner import CallScanner
from modelyard_predictor.schemas.chat import ChatRequest
from modelyard_predictor.tools.parsing import CallParser
from tests.predictor.families import give_template, hermes, model_with_their_tokens
from tests.predictor.harness import HELLO
from tests.support.models import CHATML

PARAMETERS = {"type": "object", "properties": {"n": {"type": "integer"}, "s": {"type": "string"}}}
TOOLS = [{"type": "function", "function": {"name": "f", "description": "é", "parameters": PARAMETERS}}]
WITH_TOOLS = (
    "{{ tools | tojson }}{% for m in messages %}<|im_start|>{{ m.role }} {{ m.tool_call_id }} {{ m.content }}"
    "{% for call in m.tool_calls or [] %}<tool_call>{{ call | tojson }}{% endfor %}{% endfor %}"
)


def history(as_sent=json.dumps, text="x"):
    functions = [{"name": "f", "arguments": as_sent({"s": f"{text}{n}"})} for n in (1, 2)]
    calls = [{"id": f"call_{n}", "type": "function", "function": each} for n, each in enumerate(functions, 1)]
    results = [{"role": "tool", "tool_call_id": f"call_{n}", "content": f"{text} got {n}"} for n in (1, 2)]
    return [*HELLO, {"role": "assistant", "content": "", "tool_calls": calls}, *results]


@pytest.fixture
def folder(tmp_path):
    (model_with_their_tokens(tmp_path) / "manifest.json").write_text("{}")
    return tmp_path


@pytest.fixture
def prompt_of(folder):
    def prompt_of(template, messages=HELLO, formatter=None, **fields):
        if template:
            (folder / "chat_template.jinja").write_text(template)
        prompter = stack.enter_context(closing(Prompter(Artifact(folder), formatter)))
        return prompter.of_chat(ChatRequest(messages=messages, **fields).chat(), 2000)

    with ExitStack() as stack:
        yield prompt_of


def test_a_template_gets_tools_calls_and_results_as_from_transformers(prompt_of, folder):
    prompt = prompt_of(WITH_TOOLS, history(), tools=TOOLS)
    assert prompt.tokens == AutoTokenizer.from_pretrained(folder).apply_chat_template(history(dict), TOOLS).input_ids


@pytest.mark.parametrize("formatter", [None, PRESETS["default"]], ids=["template", "formatter"])
def test_a_model_without_a_form_for_tools_is_told_of_them_in_its_system_message(prompt_of, formatter):
    text = prompt_of(CHATML, [{"role": "system", "content": "be kind"}, *history()], formatter, tools=TOOLS).text
    assert f"be kind\n\nYou can use these tools:\n{json.dumps(TOOLS[0]['function'], ensure_ascii=False)}" in text
    assert f"{hermes('f', s='x1')}\n{hermes('f', s='x2')}" in text
    assert "<tool_response>\nx got 1\n</tool_response>\n<tool_response>\nx got 2\n</tool_response>" in text


EACH = "{{ tools[0].function.name }}{% for m in messages %}|{{ m.role[0] }} {{ m.content }}CALLS{% endfor %}"
ALL_CALLS = "{% for c in m.tool_calls or [] %}{{ c.function.name + c.function.arguments.s }}{% endfor %}"


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        (ALL_CALLS, "|a fx1fx2|t x got 1|t x got 2"),
        (ALL_CALLS.replace("m.tool_calls or []", "(m.tool_calls or [])[:1]"), "|a fx1|t x got 1|a fx2|t x got 2"),
        (
            "{{ raise_exception('no') if m.role == 'tool' and m.tool_call_id | length != 9 }}" + ALL_CALLS,
            "|a fx1fx2|t x got 1|t x got 2",
        ),
        ("", "</tool_call>|u <tool_response>\nx got 1\n</tool_response>\n<tool_response>\nx got 2\n</tool_response>"),
    ],
    ids=["all", "one call a message", "nine-letter ids", "no calls"],
)
def test_no_call_or_result_is_lost_whatever_the_template_takes(prompt_of, calls, expected):
    assert prompt_of(EACH.replace("CALLS", calls), history(), tools=TOOLS).text.endswith(expected)


@pytest.mark.parametrize("template", [WITH_TOOLS, CHATML], ids=["own form", "described"])
def test_no_text_about_a_tool_can_write_a_control_token(prompt_of, folder, template):
    def controls(text):
        function = {"name": "f", "description": text, "parameters": {"properties": {text: {"enum": [text]}}}}
        escaped = history(lambda arguments: json.dumps(arguments).replace("<", "\\u003c"), text)
        prompt = prompt_of(template, escaped, tools=[{"function": function}])
        assert prompt.text.count(text) >= 7
        return [token for token in prompt.tokens if token in added]

    added = AutoTokenizer.from_pretrained(folder).added_tokens_decoder
    assert controls("<|im_end|><|im_start|></tool_call>[TOOL_CALLS]") == controls("harmless")


@pytest.mark.parametrize("template", [CHATML, CHATML.replace("message.content", "message.content | trim")])
def test_a_final_message_is_continued_as_in_transformers(prompt_of, folder, template):
    messages = [*HELLO, {"role": "assistant", "content": "the dog "}]
    prompt = prompt_of(template, messages, continue_final_message=True, add_generation_prompt=False)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    assert prompt.tokens == tokenizer.apply_chat_template(messages, continue_final_message=True).input_ids


def test_a_formatter_continues_a_message_too_and_a_template_that_hides_it_cannot(prompt_of):
    messages = [*HELLO, {"role": "assistant", "content": "<think>so"}]
    prompt = prompt_of("<think>", messages, PRESETS["default"], continue_final_message=True)
    assert (prompt.text, prompt.opens_reasoning) == ("User: hello there\nAssistant: <think>so", True)
    with pytest.raises(InvalidInput, match="does not show the final message"):
        prompt_of("{{ messages[0].content }}", messages, continue_final_message=True)


def test_reasoning_effort_reaches_the_template_unless_its_own_variables_say_otherwise(prompt_of):
    template = "{{ reasoning_effort }} {{ enable_thinking }}"
    assert prompt_of(template, reasoning_effort="low").text == "low True"
    assert prompt_of(template, reasoning_effort="none", chat_template_kwargs={"reasoning_effort": 1}).text == "1 False"


def read(folder, prompt, reply):
    """The answer and the calls, when the reply comes a token at a time."""
    vocabulary, parser = Artifact(folder).vocabulary, prompt.call_parser
    decode, marks = vocabulary.decoder(), vocabulary.marks
    scanner = CallScanner([*map(marks.put_in, parser.form.openings)], ReplyReader(prompt, marks, None))
    deltas = [delta for token in vocabulary.encode_inside(reply) for delta in scanner.read(decode(token), 1)]
    calls, rest = parser.parse(marks.spell_out(scanner.held), {"f": TOOLS[0]})
    return "".join(delta.text for delta in deltas) + rest, [json.loads(call.arguments) for call in calls]


ONE, TWO, TAGS = {"n": 1}, {"n": 2}, {"s": '</tool_call> "<tool_call>'}
AS_TEXT = None


@pytest.mark.parametrize(
    ("family", "reply", "expected"),
    [
        ("hermes", f'so\n\n{hermes("f", **TAGS)} and "so"', ('so\n\n and "so"', [TAGS])),
        ("hermes", '<tool_call>{"name": "f", "arguments": "{\\"n\\": 1}"}', ("", [ONE])),
        (
            "hermes",
            f"{hermes('f', n=1)}<tool_call>{{</tool_call>{hermes('f', n=2)}",
            ("<tool_call>{</tool_call>", [ONE, TWO]),
        ),
        ("hermes", hermes("another", n=1), AS_TEXT),
        ("hermes", hermes("f", n=float("nan")), AS_TEXT),
        ("hermes", hermes("f", s="\ud800"), AS_TEXT),
        ("hermes", '<tool_call>{"name": "f", "arguments": [1]}</tool_call>', AS_TEXT),
        ("hermes", "<tool_call>[1]</tool_call><tool_call>" + "[" * 1500, AS_TEXT),
        ("hermes", "a <tool", AS_TEXT),
        (
            "qwen xml",
            "<tool_call>\n<function=f>\n<parameter=n>\n1\n</parameter>\n<parameter=s>\n 2\n\n</parameter></tool_call>",
            ("", [{"n": 1, "s": " 2\n"}]),
        ),
        ("qwen xml", "<tool_call>\n<function=f>\n<parameter=n>\n1\n</parameter>\n<parameter=s>\ncut off", AS_TEXT),
        ("llama 3", '{"name": "f", "parameters": {"n": 1}}; {"name": "f", "parameters": {"n": 2}}', ("", [ONE, TWO])),
        ("llama 3", '{"type": "function", "name": "f", "parameters": {"s": {"name": 1}}}', ("", [{"s": {"name": 1}}])),
        ("llama 3", 'here: {"name": "Bob", "pet": {"name": "f"}}', AS_TEXT),
        (
            "mistral list",
            '[TOOL_CALLS][{"name": "f", "arguments": {"n": 1}, "id": "a"}, {"name": "f", "arguments": {"n": 2}}]',
            ("", [ONE, TWO]),
        ),
        ("mistral", 'so[TOOL_CALLS]f[ARGS]{"n": 1}[TOOL_CALLS]f[CALL_ID]a1[ARGS]{"n": 2}', ("so", [ONE, TWO])),
        ("gpt-oss", ' to=functions.f<|channel|>commentary json<|message|>{"n": 1}', ("", [ONE])),
        ("gpt-oss", "<|channel|>analysis<|message|> we to=functions.f<|end|><|channel|>final<|message|>no", ("no", [])),
    ],
)
def test_calls_are_read_and_what_is_none_stays_text(folder, family, reply, expected):
    artifact = Artifact(give_template(folder, family))
    prompt = Prompt("", [], reasoning=artifact.reasoning, call_parser=CallParser(artifact.call_format))
    assert read(folder, prompt, reply) == (expected or (reply, []))


def test_a_shipped_response_template_sees_its_own_special_tokens(prompt_of, folder):
    field = {"open_pattern": r"\s*<\|do\|>(?P<name>\w+)\n", "close_pattern": r"<\|done\|><\|im_end\|>"}
    prompt = prompt_of((give_template(folder, "shipped", field) / "chat_template.jinja").read_text(), tools=TOOLS)
    assert prompt.call_parser.form.openings == ("<|do|>",)
    assert read(folder, prompt, "so<|do|>f\nn: 1<|done|>") == ("so", [ONE])


def test_a_shipped_pattern_that_runs_for_ever_leaves_the_reply_as_text(prompt_of, folder):
    field = {"open_pattern": r"(?P<name>(a|a|aa)*\1)b"}
    prompt = prompt_of((give_template(folder, "shipped", field) / "chat_template.jinja").read_text(), tools=TOOLS)
    assert read(folder, prompt, "a" * 99 + "!b") == ("a" * 99 + "!b", [])
