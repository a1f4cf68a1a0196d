import asyncio

import pytest
from desk import PASSWORD, event, quorumbus
from quorumbus.console import users
from quorumbus.console.server import listen
from quorumbus.console.settings import ConsoleSettings
from quorumbus.console.users import User, Users
from quorumbus.errors import SetupError


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "localhost.test"])
def test_only_loopback_is_served_without_users(host, monkeypatch):
    monkeypatch.setattr("socket.create_server", lambda *_, **__: pytest.fail("it tried to listen"))
    with pytest.raises(SetupError, match="needs --users-file"):
        listen(host, 0, ConsoleSettings())


def test_a_proxys_name_needs_users_too():
    with pytest.raises(SetupError, match=r"--allowed-hosts .* needs --users-file"):
        listen("127.0.0.1", 0, ConsoleSettings(allowed_hosts=["console.test"]))


def test_it_listens_on_loopback_and_says_if_the_port_is_taken(dev):
    assert dev.url.startswith("http://127.0.0.1:")
    with pytest.raises(SetupError, match=r"cannot listen .* in use"):
        listen("127.0.0.1", int(dev.url.rpartition(":")[2]), ConsoleSettings())


@pytest.mark.parametrize(
    ("host", "open_status", "guarded_status"),
    [
        ("LOCALHOST:1", 200, 200),
        ("[::1]:1", 200, 200),
        ("console.test", 403, 200),
        ("other.test", 403, 403),
        ("127.0.0.1.other.test", 403, 403),
        ("other.test@localhost", 403, 403),
        ("[", 403, 403),
    ],
)
def test_the_host_header_is_checked(dev, guarded, host, open_status, guarded_status):
    statuses = [desk.http.get("/api/cases", headers={"host": host}).status_code for desk in (dev, guarded)]
    assert statuses == [open_status, guarded_status]


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "http://other.test"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site"},
    ],
    ids=str,
)
def test_another_site_cannot_post(guarded, headers):
    for path in ("/api/events", "/api/votes"):
        response = guarded.http.post(path, json=event("trade.executed", "foreign"), headers=headers)
        assert response.status_code == 403 and "access-control-allow-origin" not in response.headers
    assert not guarded.has_case("trade", "foreign")


def test_its_own_page_can_post(guarded):
    own = {"origin": guarded.url}
    assert guarded.http.post("/api/events", json=event("other", "k"), headers=own).status_code == 202


@pytest.mark.parametrize("path", ["/", "/main.js", "/api/cases", "/api/openapi.json", "/missing"])
def test_every_path_wants_a_login_and_has_the_policy(guarded, path):
    refused, served = guarded.http.get(path, auth=None), guarded.http.get(path)
    assert (refused.status_code, served.status_code) == (401, 404 if path == "/missing" else 200)
    assert refused.headers["www-authenticate"].startswith("Basic")
    for response in (refused, served):
        policy = response.headers["content-security-policy"]
        assert (
            "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
        )


def test_wrong_credentials_are_refused_also_after_right_ones(guarded):
    assert guarded.get("session")["user"] == "u1"
    for login in [("u1", PASSWORD.strip()), ("nobody", PASSWORD)]:
        assert guarded.http.get("/", auth=login).status_code == 401
    for header in ["Basic !", "Basic /w==", "Bearer x"]:
        assert guarded.http.get("/", auth=None, headers={"authorization": header}).status_code == 401
    assert guarded.http.post("/api/events", json=event("other", "k"), auth=None).status_code == 401


def test_a_change_of_the_users_file_holds_at_once(guarded, users_text):
    try:
        guarded.users_file.write_text(users_text.partition("\n")[2])
        assert guarded.http.get("/").status_code == 401
        guarded.users_file.write_text("broken")
        assert guarded.http.get("/", auth=("u2", PASSWORD)).status_code == 503
    finally:
        guarded.users_file.write_text(users_text)
    assert guarded.http.get("/").status_code == 200


@pytest.mark.parametrize("claim", [{"voter": "u2"}, {"groups": ["treasury"]}])
def test_the_voter_is_never_a_field(guarded, claim):
    guarded.payment("P-claim")
    response = guarded.vote("P-claim", auth=("guest", PASSWORD), **claim)
    assert response.status_code == 403 and "who is signed in" in response.json()["error"]


def test_a_vote_that_would_not_count_is_refused_with_the_reason(guarded):
    opened = guarded.payment("P-why")["opened"]

    def refusal(user, **given):
        response = guarded.vote("P-why", auth=(user, PASSWORD), **given)
        assert response.status_code == 409
        return response.json()["error"]

    assert "excluded" in refusal("maker")
    assert "not a candidate" in refusal("guest")
    assert "not an outcome" in refusal("u1", outcome="maybe")
    assert "not open for votes" in refusal("u1", item="pay")
    assert "opened anew" in refusal("u1", opened="2020-01-01T00:00:00.000Z")
    assert guarded.vote("P-why", opened=opened, id="same").status_code == 202
    view = guarded.case("payment", "P-why", lambda view: view["approvals"][0]["votes"])
    assert view["approvals"][0]["refusal"] == refusal("u1") == "'u1' has already voted on 'release'"
    assert guarded.vote("P-why", auth=("u2", PASSWORD), id="same").status_code == 202
    assert guarded.ended("payment", "P-why")["state"] == "COMPLETED"


async def test_a_line_from_passwd_signs_in_and_is_hashed_once(tmp_path, monkeypatch):
    made = quorumbus("passwd", "u1", "--group", "treasury", "--group", "a:b", input=f"{PASSWORD}\r\n")
    assert (made.returncode, made.stderr, made.stdout.count("\n")) == (0, "", 1)
    (tmp_path / "users").write_text(f"# ours\n\n{made.stdout}", encoding="utf-8-sig", newline="\r\n")
    hashed, fits = [], users._fits
    monkeypatch.setattr(users, "_fits", lambda *given: hashed.append(given) or fits(*given))
    known = Users(tmp_path / "users")
    found = await asyncio.gather(*(known.authenticate("u1", PASSWORD.encode()) for _ in range(5)))
    assert found == [User("u1", ["treasury", "a:b"])] * 5 and len(hashed) == 1


@pytest.mark.parametrize(
    ("arguments", "typed", "cause"),
    [
        (["a:b"], "x", "cannot be a user"),
        (["u1", "--group", "a,b"], "x", "cannot be a group"),
        (["u1"], "", "empty"),
    ],
)
def test_passwd_refuses_what_it_could_not_read_back(arguments, typed, cause):
    made = quorumbus("passwd", *arguments, input=typed)
    assert (made.returncode, made.stdout) == (2, "") and cause in made.stderr


def test_a_bad_users_file_is_refused_without_showing_its_content(tmp_path, users_text):
    path = tmp_path / "users"
    with pytest.raises(SetupError, match="cannot read"):
        Users(path)
    for text, cause in {"": "no users", "\nu1:secret": ":2: not a line", users_text * 2: ":5: 'u1'"}.items():
        path.write_text(text)
        with pytest.raises(SetupError, match=cause) as raised:
            Users(path)
        assert "secret" not in str(raised.value)
