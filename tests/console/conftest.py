import pytest
from desk import HERE, PASSWORD, Desk
from quorumbus.console.users import User, user_line


@pytest.fixture(scope="session")
def dev(tmp_path_factory):
    """`quorumbus dev` with no users, which also knows an earlier version of the trade."""
    folder = tmp_path_factory.mktemp("dev")
    earlier = (HERE / "definitions/trade.yaml").read_text().replace("atLeast: 2", "atLeast: 3")
    (folder / "trade.yaml").write_text(earlier.replace('version: "2"', 'version: "1"'))
    with Desk("dev", "desk_app:app", "--compare", folder / "trade.yaml", folder=folder) as desk:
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
