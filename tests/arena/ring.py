"""A real gateway, arena, manager and NATS, with trivial stage work and stand-in predictors."""

from contextlib import contextmanager
from functools import partial

from aiohttp import web

from modelyard._domain.serving import REPLY_ID_HEADER
from modelyard_arena.service import arena
from modelyard_arena.settings import ArenaSettings
from tests.gateway.site import open_site, unique
from tests.support.waiting import until


def results(a, b, a_wins=0, b_wins=0, ties=0):
    counts = {"a": a_wins, "b": b_wins, "tie": ties}
    return [{"a": a, "b": b, "winner": winner, "count": count} for winner, count in counts.items() if count]


def rout(loser, winners):
    return [vote for winner in winners for vote in results(winner, loser, 40, 5)]


def prefer(client, winner, loser, **fields):
    """One battle between models that sign their replies, and its vote."""
    battle = client.battle(models=[winner, loser], **fields if "chat_history" in fields else {"prompt": "hi"} | fields)
    return client.vote(battle["id"], "a" if battle["a"] == f"from {winner}" else "b")


class Ring:
    def __init__(self, site):
        self.site, self.gateway = site, site.replica()
        self.client, self.http = self.gateway.client, self.gateway.http

    def start_arena(self, **settings):
        # In a list, or the portal would wait for the task to end.
        [task] = self.site.call(lambda: [self.site.yard.start("arena", partial(arena, ArenaSettings(**settings)))])
        self.board("default")
        return task

    def stop(self, *tasks):
        self.site.call(self.site.yard.stop, *tasks)

    def project(self, models):
        """A new project, and the ids of that many deployed models in it."""
        project = unique()
        return project, [self.gateway.deploy(project=project) for _ in range(models)]

    def vote(self, votes, **params):
        return self.client.request("POST", "/votes", json=votes, params=params)

    def app(self, project):
        return self.gateway.client_with(self.gateway.key("app", projects=[project]))

    def sign(self, models):
        """Each of these models then signs its whole replies with its id."""

        async def signed(request):
            text, id = f"from {request.match_info['id']}", request.headers[REPLY_ID_HEADER]
            choices = [{"index": 0, "message": {"content": text}}]
            return web.json_response({"id": f"chatcmpl-{id}", "choices": choices, "model_output": text})

        self.site.predictors.interceptors |= dict.fromkeys(models, signed)

    def board(self, project, votes=None, **params):
        """The rows by id, once the arena answers, and has counted that many votes."""

        def fetch():
            answer = self.http.get("/leaderboard", params={"project": project, **params})
            return answer.is_success and votes in (None, answer.json()["votes"]) and answer.json()

        return {row["id"]: row for row in until(fetch)["items"]}

    def retired(self, model):
        return until(lambda: (record := self.client.get(model)).status == "inactive" and not record.stage and record)

    def retirement_requests(self, model):
        return self.site.call(self.site.yard.events, f"modelyard.deactivate.requested.{model}")


@contextmanager
def open_ring(folder):
    with open_site(folder) as site:
        yield Ring(site)
