from modelyard._domain.pipeline import Task
from modelyard._domain.replies import GradedReply
from modelyard._store.data import open_data_store
from modelyard._store.replies import write_replies
from tests.support import yard


def deploy_with_replies(site, client, texts, monkeypatch):
    """The id of a model whose safety verdict keeps these replies, in the store that the site's gateways read."""
    graded = [
        GradedReply(row=row, category="games", prompt="Hi", reply=text, score=0) for row, text in enumerate(texts)
    ]
    usual = yard.success

    def success(task, record):
        if task != Task.SAFETY:
            return usual(task, record)
        write_replies(open_data_store(site.yard.settings, ""), record.id, "safety", graded)
        return [yard.verdict("safety", "measured", score=0.25, stored_replies=len(graded))]

    with monkeypatch.context() as patch:
        patch.setattr(yard, "success", success)
        submitted = client.submit({"model_repo": "acme/tiny", "profile": False})
        return client.wait(submitted.id, until="verdicts", timeout=120).id
