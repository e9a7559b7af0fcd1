"""What `benchmarks.clients` has each client do, in the clients' own environment. A task may return a remark."""

import json
import os
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from enum import StrEnum
from importlib.metadata import version
from itertools import count, islice
from pathlib import Path
from typing import Literal

import litellm
import openai
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_openai import ChatOpenAI, OpenAI
from pydantic import BaseModel, Field

URL = os.environ["OPENAI_BASE_URL"]
QUESTION = "What is the weather in Paris?"
ASK = {"model": "app", "messages": [{"role": "user", "content": QUESTION}], "max_tokens": 200, "temperature": 0}
LITELLM = ASK | {"model": "openai/app"}
TASKS = []
sdk = openai.OpenAI(max_retries=0)


class Weather(BaseModel):
    """Get the weather in a city."""

    city: str = Field(max_length=30)
    unit: Literal["celsius", "fahrenheit"]


class Meal(StrEnum):
    breakfast = "breakfast"
    dinner = "dinner"


class Step(BaseModel):
    action: str
    minutes: int | None = Field(ge=0, le=600)


class Recipe(BaseModel):
    name: str
    meal: Meal
    rating: float = Field(ge=0, le=5)
    stages: list[list[Step]] = Field(min_length=1, max_length=2)


TOOL = {"type": "function", "function": {"name": "Weather", "parameters": Weather.model_json_schema()}}


def task(client, what):
    return lambda run: TASKS.append((client, what, run))


@task("openai", "Chat, streamed, with `logprobs`")
def _():
    with sdk.chat.completions.stream(**ASK | {"max_tokens": 12}, logprobs=True, top_logprobs=3) as stream:
        choice = stream.until_done().current_completion_snapshot.choices[0]
    assert "".join(entry.token for entry in choice.logprobs.content) == choice.message.content


@task("openai", "`.parse` at temperature 1, with `$defs`, enums, optionals, ranges and nested lists")
def _():
    def finishes(seed):
        messages = [{"role": "user", "content": "Give a short recipe, as JSON."}]
        try:
            reply = sdk.chat.completions.parse(
                **ASK | {"messages": messages, "temperature": 1, "seed": seed}, response_format=Recipe
            )
        except openai.LengthFinishReasonError:
            return False
        Recipe.model_validate_json(reply.choices[0].message.content, strict=True)
        return True

    seeds, results = count(), []
    with ThreadPoolExecutor(8) as pool:
        while (missing := 100 - sum(results)) and len(results) < 400:
            results += pool.map(finishes, islice(seeds, missing))
    assert not missing
    return f"100 of 100 finished replies validate; {len(results) - 100} more were cut off at 200 tokens"


@task("openai", "Tools: a required call, streamed, and then its result")
def _():
    tools = [openai.pydantic_function_tool(Weather)]
    with sdk.chat.completions.stream(**ASK, tools=tools, tool_choice="required") as stream:
        message = stream.get_final_completion().choices[0].message
    assert all(isinstance(call.function.parsed_arguments, Weather) for call in message.tool_calls)
    results = [{"role": "tool", "tool_call_id": call.id, "content": "sunny"} for call in message.tool_calls]
    answer = sdk.chat.completions.create(**ASK | {"messages": [*ASK["messages"], message, *results]}, tools=tools)
    assert answer.choices[0].message.content or answer.choices[0].message.tool_calls


@task("openai", "Responses: streamed text, `.parse` and a named call")
def _():
    ask = {"model": "app", "input": QUESTION, "max_output_tokens": 200, "temperature": 0}
    with sdk.responses.stream(**ask | {"input": "What is the capital of France?"}) as stream:
        assert "Paris" in stream.get_final_response().output_text
    assert isinstance(sdk.responses.parse(**ask, text_format=Weather).output_parsed, Weather)
    tools, choice = [{"type": "function", **TOOL["function"]}], {"type": "function", "name": "Weather"}
    Weather.model_validate_json(sdk.responses.create(**ask, tools=tools, tool_choice=choice).output[0].arguments)


@task("langchain-openai", "`bind_tools`, on chat and on Responses")
def _():
    for responses in (False, True):
        model = ChatOpenAI(model="app", temperature=0, max_tokens=100, use_responses_api=responses)
        call = model.bind_tools([Weather], tool_choice="any").invoke(QUESTION)
        results = [ToolMessage("sunny", tool_call_id=each["id"]) for each in call.tool_calls]
        Weather.model_validate(call.tool_calls[0]["args"])
        answer = model.bind_tools([Weather]).invoke([HumanMessage(QUESTION), call, *results])
        assert answer.text or answer.tool_calls


@task("langchain-openai", "`with_structured_output`, by schema and by function, whole and streamed")
def _():
    for method in ("json_schema", "function_calling"):
        model = ChatOpenAI(model="app", temperature=0).with_structured_output(Weather, method=method)
        assert isinstance(model.invoke(QUESTION), Weather)
        assert isinstance([*model.stream(QUESTION)][-1], Weather)


@task("langchain-openai", "A batch of 20 prompts")
def _():
    texts = OpenAI(model="app", max_tokens=4, temperature=0).batch([f"{n}, {n + 1}, {n + 2}," for n in range(20)])
    assert len(set(texts)) == 20


@task("litellm", "A schema, and a streamed call")
def _():
    Weather.model_validate_json(litellm.completion(**LITELLM, response_format=Weather).choices[0].message.content)
    chunks = [*litellm.completion(**LITELLM, tools=[TOOL], tool_choice="required", stream=True)]
    Weather.model_validate_json(
        litellm.stream_chunk_builder(chunks).choices[0].message.tool_calls[0].function.arguments
    )


def lm_eval(kind, server, fields, *flags):
    capitals = {"France": "Paris", "Italy": "Rome", "Japan": "Tokyo", "Germany": "Berlin", "Russia": "Moscow"}
    rows = [{"country": name, "city": city, "place": at} for at, (name, city) in enumerate(capitals.items())]
    Path("capitals.jsonl").write_text("\n".join(map(json.dumps, rows)))
    data = {"dataset_path": "json", "dataset_kwargs": {"data_files": {"test": "capitals.jsonl"}}, "test_split": "test"}
    Path("capitals.yaml").write_text(json.dumps({"task": "capitals", **data, **fields([*capitals.values()])}))
    run("lm_eval", "--model", kind, "--model_args", json.dumps(server), "--tasks", "capitals.yaml", "-o", kind, *flags)
    return json.loads(next(Path(kind).rglob("results_*.json")).read_text())["results"]["capitals"]


@task("lm-eval", "Multiple choice, on a class with the transformers engine")
def _():
    def fields(cities):
        text = "The capital of {{country}} is"
        return {
            "output_type": "multiple_choice",
            "doc_to_text": text,
            "doc_to_choice": cities,
            "doc_to_target": "place",
        }

    server = {"model": "scoring", "base_url": f"{URL}/completions", "tokenizer": os.environ["TOKENIZER"]}
    assert lm_eval("local-completions", server, fields, "--batch_size", "25")["acc,none"] == 1
    return "5 of 5 capitals"


@task("lm-eval", "Generation, by chat")
def _():
    def fields(cities):
        city = [{"function": "regex", "regex_pattern": "|".join(cities)}, {"function": "take_first"}]
        return {
            "output_type": "generate_until",
            "doc_to_text": "What is the capital of {{country}}?",
            "doc_to_target": "city",
            "generation_kwargs": {"until": ["\n"], "max_gen_toks": 20},
            "filter_list": [{"name": "city", "filter": city}],
        }

    server = {"model": "app", "base_url": f"{URL}/chat/completions"}
    assert lm_eval("local-chat-completions", server, fields, "--apply_chat_template")["exact_match,city"] == 1
    return "5 of 5 capitals"


@task("guidellm", "16 requests of 64 and 16 tokens, 4 at once")
def _():
    options = {
        "backend": f"kind=openai_http,target={URL.removesuffix('/v1')},model=app,api_key={sdk.api_key}",
        "profile": "kind=concurrent,streams=4",
        "constraint": "kind=max_requests,count=16",
        "tokenizer": f"kind=huggingface_auto,model={os.environ['TOKENIZER']}",
        "data": "kind=synthetic_text,prompt_tokens=64,output_tokens=16",
        "output": "kind=json,path=guidellm.json",
    }
    run("guidellm", "run", "--disable-console", *(f"--{name}={value}" for name, value in options.items()))
    metrics = json.loads(Path("guidellm.json").read_text())["benchmarks"][0]["metrics"]
    requests, tokens = metrics["request_totals"], metrics["output_token_count"]["successful"]["mean"]
    assert (requests["successful"], tokens) == (16, 16), (requests, tokens)


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]


def main():
    print("| Client | Task | Result |\n|---|---|---|")
    has_failed = False
    for client, what, attempt in TASKS:
        if sys.argv[1] in client + what:
            try:
                result = attempt() or "Works"
            except Exception as error:
                traceback.print_exc()
                result, has_failed = f"**Fails** with {type(error).__name__}", True
            print(f"| `{client}` {version(client)} | {what} | {result} |", flush=True)
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
