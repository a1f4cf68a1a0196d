import json

import pytest
from desk import HERE, PASSWORD, Desk
from quorumbus.console.users import User, user_line


@pytest.fixture(scope="session")
def dev(tmp_path_factory):
    """`quorumbus dev` with no users, which also knows an earlier trade and a definition with 200 members."""
    folder = tmp_path_factory.mktemp("dev")
    earlier = (HERE / "definitions/trade.yaml").read_text().replace("atLeast: 2", "atLeast: 3")
    (folder / "trade.yaml").write_text(earlier.replace('version: "2"', 'version: "1"'))
    members = [{"name": f"quote-{number}", "on": {"cloudEvent": "quote"}} for number in range(200)]
    requires = {"bindings": [member["name"] for member in members], "atLeast": 150}
    steps = [{"step": "publish", "action": "look-up", "signal": "done"}]
    fix = {"name": "fix", "on": {"cloudEvent": "quote"}, "requires": requires, "steps": steps}
    (folder / "wide.json").write_text(json.dumps({"bindings": [*members, fix]}))
    with Desk("dev", "desk_app:app", "--compare", folder, folder=folder) as desk:
        yield desk


@pytest.fixture(scope="session")
def users_text():
    stored = user_line(User("u1", []), PASSWORD).split(":")[1]
    groups = {"u1": "treasury", "u2": "audit,treasury", "maker": "treasury", "guest": ""}
    return "".join(f"{name}:{stored}:{own}\n" for name, own in groups.items())


@pytest.fixture(scope="session")
def guarded(tmp_path_factory, users_text):
    """`quorumbus dev` behind a login, visited as u1."""
    folder = tmp_path_factory.mktemp("guarded")
    (folder / "users").write_text(users_text)
    options = ("--users-file", folder / "users", "--allowed-hosts", "console.test")
    with Desk("dev", "desk_app:app", *options, folder=folder, auth=("u1", PASSWORD)) as desk:
        desk.users_file = folder / "users"
        yield desk
