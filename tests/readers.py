"""Votes through the API, in few words."""


def put(client, case, what, **body):
    answer = client.put(f"/cases/{case.id}/{what}", json=body)
    assert answer.status_code == 200, answer.text
    return answer.json()


def vote(client, case, label, **more):
    return put(client, case, "vote", label=label, **more)


def agree(client, case, label, **more):
    """Make the case final by two juniors' votes. `client` is the fixture."""
    vote(client("junior", "ann"), case, label, **more)
    return vote(client("junior", "bob"), case, label, **more)


def listed(client, name="all", text=None):
    """The ids in the worklist, whose total must match them."""
    if text is None:
        page = client.get("/cases", params={"filter": name}).json()
    else:
        page = client.post("/cases/search", json={"filter": name, "text": text}).json()
    assert page["total"] == len(page["cases"])
    return [row["id"] for row in page["cases"]]
