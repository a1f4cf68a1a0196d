import re
from itertools import combinations

import pytest
from desk import ACCOUNT, PASSWORD, event
from playwright.sync_api import expect, sync_playwright

from rig import program

expect.set_options(timeout=30_000)

MARKUP = '<img src=x onerror="document.title=1"> & ../#?%2F'


# Not for the session: Playwright keeps an event loop running, beside which no async test can.
@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium", "Debian's chromium"))


@pytest.fixture
def visit(browser):
    """Opens a console. The test fails on any error or warning in the page, or a request to another host."""
    problems, pages = [], []

    def open_page(desk, address="", width=1280, **options):
        page = browser.new_page(viewport={"width": width, "height": 800}, **options)
        page.on(
            "console", lambda message: message.type in ("error", "warning") and problems.append(message.text)
        )
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: request.url.startswith(desk.url) or problems.append(request.url))
        page.goto(f"{desk.url}/#/{address}")
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert problems == []


def item(page, name):
    return page.locator(f'[data-item="{name}"]')


def go_to(page, section):
    page.get_by_role("navigation", name="Sections").get_by_role("link", name=section).click()


def test_a_trade_fills_its_quorum_and_the_straggler_is_cancelled(dev, visit):
    page = visit(dev, "send")
    page.get_by_label("Type").fill("trade.executed")
    page.get_by_label("Subject").fill("T-live")
    page.get_by_role("button", name="Send").click()
    page.get_by_role("link", name="See the cases").click()
    page.get_by_role("link", name="T-live").click()

    meter = item(page, "settle-trade").get_by_role("img")
    expect(meter).to_have_accessible_name("needs 2 of 3: 1 in")
    expect(item(page, "enrich-market-data")).to_contain_text("Running")
    expect(page.get_by_role("region", name="Waiting for")).to_contain_text("the event instrument.listed")

    dev.publish(event("instrument.listed", "T-live"))
    expect(meter).to_have_accessible_name(re.compile(r"needs 2 of 3: 2 in.*, met"))
    expect(item(page, "enrich-market-data")).to_contain_text(re.compile("Cancelled.*quorum-met"))
    expect(page.locator(".title")).to_contain_text("Completed")

    item(page, "settle-trade").press("Enter")
    expect(page.get_by_role("region", name="Selected item")).to_contain_text(f'"account": {ACCOUNT}')


def test_a_faulted_case_shows_its_first_cause_and_users_text_stays_text(dev, visit):
    dev.publish(event("trade.executed", MARKUP, {"listed": MARKUP}))
    dev.ended("trade", MARKUP)
    page = visit(dev)
    page.get_by_role("link", name="Faulted").click()
    page.get_by_label("Key").fill(MARKUP)
    page.get_by_label("Key").press("Enter")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_role("link", name=MARKUP).click()

    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    chain = page.locator(".chain li")
    expect(chain.locator("b")).to_have_text(["settle-trade", "enrich-counterparty", "check-sanctions"])
    expect(chain.last).to_contain_text("First cause")
    expect(chain.last).to_contain_text(f"{MARKUP} is on the sanctions list")
    page.get_by_text("Context").click()
    expect(page.locator("pre")).to_contain_text("<img src=x")
    expect(page.locator("main img")).to_have_count(0)


def test_a_faulted_child_is_one_click_from_its_parent(dev, visit):
    dev.publish(event("batch.opened", "B1"))
    dev.ended("batch", "B1")
    page = visit(dev, "case?definition=batch&key=B1")
    item(page, "first-leg").click()
    page.get_by_role("link", name="Open the child case").click()
    expect(page.locator(".chain li").last).to_contain_text("the leg was not cleared")
    page.get_by_role("link", name="B1", exact=True).click()
    expect(page.get_by_role("heading", level=1)).to_have_text("B1")


def test_the_signed_in_user_casts_the_deciding_vote(guarded, visit):
    guarded.payment("P-deciding")
    assert guarded.vote("P-deciding").status_code == 202
    page = visit(guarded, "approvals", http_credentials={"username": "u2", "password": PASSWORD})
    ballot = page.locator('[data-key="P-deciding"]')
    expect(ballot).to_contain_text("u1: approve")
    expect(ballot).to_contain_text(str(ACCOUNT))
    expect(page.get_by_label("Vote as")).to_have_count(0)

    ballot.get_by_label("Note").fill("checked")
    ballot.get_by_role("button", name="Approve").click()
    ballot.get_by_role("link", name="See the case").click()
    expect(page.locator(".title")).to_contain_text("Completed")
    votes = guarded.get("case/data", definition="payment", key="P-deciding", item="release")["value"]["votes"]
    assert [(vote["voter"], vote.get("data")) for vote in votes] == [
        ("u1", None),
        ("u2", {"note": "checked"}),
    ]


def test_the_maker_is_told_why_there_are_no_buttons(guarded, visit):
    guarded.payment("P-own")
    login = {"username": "maker", "password": PASSWORD}
    page = visit(guarded, "case?definition=payment&key=P-own", http_credentials=login)
    expect(page.locator(".ballot")).to_contain_text("'maker' is excluded")
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)


def test_dev_lets_one_choose_each_voter(dev, visit):
    dev.payment("P-chosen")
    page = visit(dev, "case?definition=payment&key=P-chosen")
    page.get_by_label("In groups").fill("treasury")
    for voter in ("u1", "u2"):
        page.get_by_label("Vote as").fill(voter)
        page.get_by_role("button", name="Reject").click()
        expect(page.get_by_role("region", name="Timeline")).to_contain_text(f"{voter}: reject")
    expect(page.locator(".title")).to_contain_text("Faulted")


def test_the_diff_shows_a_changed_threshold(dev, visit):
    page = visit(dev)
    go_to(page, "Definitions")
    page.get_by_role("link", name="What changed").click()
    expect(page.locator(".change", has_text="settle-trade")).to_contain_text("3 of 3 → 2 of 3")
    for side, needs in (("Before", "needs 3 of 3"), ("After", "needs 2 of 3")):
        node = item(page.get_by_role("region", name=side), "settle-trade")
        expect(node).to_contain_text("Changed")
        expect(node).to_contain_text(needs)


def test_two_hundred_members_are_drawn_apart(dev, visit):
    page = visit(dev, "definitions")
    page.get_by_role("region", name="wide").locator(".versions a").click()
    expect(item(page, "fix")).to_contain_text("needs 150 of 200")
    boxes = page.locator(".node").evaluate_all(
        "nodes => nodes.map(node => node.getBoundingClientRect().toJSON())"
    )
    assert len(boxes) == 204
    for a, b in combinations(boxes, 2):
        assert (
            a["right"] <= b["left"]
            or b["right"] <= a["left"]
            or a["bottom"] <= b["top"]
            or b["bottom"] <= a["top"]
        )


def test_no_page_is_wider_than_a_phone(dev, visit):
    key = "K" * 300
    dev.payment(key)
    dev.publish(event("trade.executed", None, {"text": key}))
    versions = [found["version"] for found in dev.get("definitions")["versions"] if found["name"] == "trade"]
    pages = {
        "cases": key,
        f"case?definition=payment&key={key}": "Release the payment",
        "approvals": "Release the payment",
        "definitions": "What changed",
        f"definition?version={versions[0]}": "settle-trade",
        f"diff?old={versions[1]}&new={versions[0]}": "3 of 3",
        "dead-letters": "no key",
        "send": "Data, as JSON",
    }
    page = visit(dev, width=360)
    for address, text in pages.items():
        page.goto(f"{dev.url}/#/{address}")
        page.reload()
        expect(page.locator("main")).to_contain_text(text)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, address
