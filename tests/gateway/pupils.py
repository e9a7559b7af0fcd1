"""Stand-in models that know the answers to some rows of a suite, for the real quality scorer to examine."""

import json
import re

from aiohttp import web


def suite_text(rows, first=0):
    """Row N is right only where the reply holds <N>."""
    lines = [
        {"id": f"r{n}", "category": ("even", "odd")[n % 2], "message": f"Say {n}", "expected": f"<{n}>"}
        for n in range(first, first + rows)
    ]
    return "".join(json.dumps(line) + "\n" for line in lines)


def pupil(knows):
    """An interceptor for a model that knows the rows in a range such as `0:30`."""
    known = range(*map(int, knows.split(":")))

    async def answer(request):
        body = await request.json()
        if body.get("stream") or body.get("temperature") != 0:
            return None
        asked = body["messages"][-1]["content"] if "messages" in body else body["chat_history"][-1]["message"]
        number = re.fullmatch(r"Say (\d+)", asked)
        text = f"It is <{number[1]}>." if number and int(number[1]) in known else "Irish. <b>Irish.</b>"
        reply = {"choices": [{"message": {"content": text}}]} if "messages" in body else {"model_output": text}
        return web.json_response(reply)

    return answer
