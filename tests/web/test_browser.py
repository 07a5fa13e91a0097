"""The console in Chromium."""

import re
from base64 import b64decode
from contextlib import closing
from datetime import UTC, datetime

import httpx
from playwright.sync_api import expect

from connectors.contracts import Line, heading
from connectors.mllp.client import MllpClient
from gateway.demo.messages import AUTHORITY, LAB, critical_potassium, record_number
from gateway.store.credentials.accounts import add_account
from gateway.store.credentials.sign_ins import Person
from gateway.store.store import Store
from gateway.store.tables import Event
from gateway.web.server import http_server
from tests.memory.test_with_a_model import browsing
from tests.samples import OPERATOR, hl7, load, patient, potassium, receive, rows, values
from tests.web.hospital import CITED, PASSWORD

SCRIPT = "<img src=x onerror=alert()><script>alert()</script>"

expect.set_options(timeout=30_000)


def button(tab, name):
    return tab.get_by_role("button", name=name, exact=True)


def test_from_an_emergency_on_the_board_to_a_note_on_hapi(tab, chartgate, home, hapi_url, sandbox):
    ill = patient("seen-in-the-console", "C1001")
    httpx.put(f"{hapi_url}/Patient/{ill['id']}", json=ill, timeout=120).raise_for_status()
    home.settings_file.write_text(
        f'[sources.ehr]\nurl = "{hapi_url}"\npoll_seconds = 0\n'
        f'[senders."{LAB}"]\nauthorities = {{ {AUTHORITY} = "{record_number(ill)["system"]}" }}\n'
    )
    chartgate("sync", "--patient", ill["id"])
    with Store(home) as store:
        add_account(store, OPERATOR, Person("Dr Tester", ("clinician",), username="tester"), PASSWORD)
    with chartgate.serving() as server:
        tab.goto(server.url)
        tab.get_by_label("Username").fill("tester")
        tab.get_by_label("Password").fill(PASSWORD)
        tab.keyboard.press("Enter")
        expect(tab.get_by_text("No open alerts")).to_be_visible()

        tab.evaluate("window.wasNeverReloaded = true")
        with closing(MllpClient("127.0.0.1", server.mllp_port)) as laboratory:
            laboratory.send(critical_potassium(ill, datetime.now(UTC)))
        case = tab.locator("#alerts .case.emergency")
        expect(case).to_contain_text("Critical potassium: 6.8 mmol/L")
        assert tab.evaluate("window.wasNeverReloaded")
        button(case, "Acknowledge").click()
        expect(case).to_contain_text("Acknowledged by Dr Tester")

        tab.get_by_role("link", name="Notes to review").click()
        tab.get_by_role("link", name="Critical potassium: 6.8 mmol/L", exact=True).click()
        tab.get_by_role("link", name="Evidence 1", exact=True).click()
        expect(tab.locator(".resource .entry")).to_contain_text("Potassium: 6.8 mmol/L")
        tab.get_by_role("link", name="Timeline").click()
        expect(tab.locator(".why").last).to_contain_text("1 result arrived in labs")
        tab.go_back()
        tab.go_back()

        tab.get_by_role("link", name="Edit").click()
        tab.get_by_label("Text").press("Control+End")
        tab.keyboard.type("\nSeen at the bedside.")
        button(tab, "Save").click()
        button(tab, "Approve and file").click()
        expect(filing := tab.get_by_label("State in the EHR")).to_contain_text("Filed in ehr")
        (reference,) = re.findall(r"DocumentReference/\S+", filing.inner_text())
    assert server.process.returncode == 0
    text = b64decode(httpx.get(f"{hapi_url}/{reference}").json()["content"][0]["attachment"]["data"]).decode()
    assert all(each in text for each in ("6.8 mmol/L", "Seen at the bedside.", "[1]", "Approved by Dr Tester (tester)"))


def test_an_engineer_corrects_and_replays_a_message(tab, ward):
    tab.goto(ward.link("engineer"))
    tab.get_by_role("link", name="Held messages").click()
    tab.get_by_role("link", name="ORU^R01").click()
    expect(tab.get_by_text("the birth date is not that of chart")).to_be_visible()
    editor = tab.get_by_label("The message, a segment to a line")
    editor.fill(editor.input_value().replace("19990101", "19500405"))
    button(tab, "Replay").click()
    expect(tab.get_by_role("heading", level=1)).to_contain_text("Charted")
    expect(tab.get_by_role("heading", name="Observation")).to_be_visible()
    assert values(ward.store, "ada") == ["4.4", "6.8"]


def test_an_alert_is_resolved_by_keyboard_after_a_question_that_names_the_patient(tab, ward):
    tab.goto(ward.link("clinician"))
    for _ in range(30):
        tab.keyboard.press("Tab")
        if tab.evaluate("document.activeElement.id").startswith("resolve-"):
            break
    tab.keyboard.press("Enter")
    expect(tab.get_by_role("dialog")).to_contain_text("Ada Quill: Critical potassium")
    tab.keyboard.press("Tab")
    tab.keyboard.press("Enter")
    expect(tab.get_by_text("No open alerts")).to_be_visible()


def test_a_draft_is_not_swapped_while_it_is_read_and_an_idle_screen_is_cleared(tab, ward, clock):
    ward.store.seal()
    tab.goto(ward.link("clinician"))
    tab.goto(f"{ward.url}/review/drafts/{ward.pages['drafts']}")
    ward.write("drafts", "Something else")
    ward.store.seal()
    expect(tab.get_by_text("This has changed since you opened it")).to_be_visible()
    expect(tab.get_by_role("heading", level=1)).to_have_text("Critical potassium")

    recorded = len(rows(ward.store, Event))
    ward.store.seal()
    tab.wait_for_timeout(1500)
    assert len(rows(ward.store, Event)) == recorded
    clock.advance(minutes=15)
    expect(tab.get_by_text("Your session has ended")).to_be_visible()


def test_a_board_that_loses_its_gateway_says_so_and_then_catches_up(tab, ward):
    with http_server(ward.store, 0) as port:
        tab.goto(ward.link("clinician").replace(ward.url, f"http://127.0.0.1:{port}"))
        expect(tab.get_by_text("Live", exact=True)).to_be_visible()
    expect(warning := tab.get_by_text("lost touch with the gateway")).to_be_visible()
    ward.write("alerts", "Raised meanwhile", key="another")
    ward.store.seal()
    with http_server(ward.store, port):
        expect(tab.get_by_role("link", name="Raised meanwhile")).to_be_visible()
        expect(warning).to_be_hidden()


def test_script_in_a_name_a_note_a_message_or_a_models_answer_shows_as_text(tab, opened, scripted_model):
    site = opened(f'[model]\nurl = "{scripted_model.url}"\nname = "{scripted_model.name}"')
    code = {"coding": [{"system": "http://loinc.org", "code": "2823-3", "display": f"Potassium {SCRIPT}"}]}
    load(site.store, patient(family=SCRIPT), potassium(code=code))
    lines = (heading(SCRIPT), Line(SCRIPT, (CITED,)))
    note, _ = (site.write(document, SCRIPT, lines=lines) for document in ("drafts", "alerts"))
    (receipt,) = receive(
        site.store, hl7("ORU^R01", site.store.clock(), f"NTE|</textarea>{SCRIPT}", sender=f"{SCRIPT}|X")
    )
    scripted_model.answer = browsing("labs|Laboratory|Potassium", f"{SCRIPT} [here](/sign-out) ![x](/x)")

    def assert_shown_as_text():
        expect(tab.locator("main")).to_contain_text("<img src=x")
        assert tab.locator("main img, main script").count() == 0

    tab.goto(site.link("clinician", "engineer"))
    chart = [f"/patients/ada{page}" for page in ("", "/record/", "/record/labs/", "/trends", "/timeline")]
    others = [
        "/board",
        "/review/drafts",
        "/patients",
        "/patients/ada/resources/Observation/k1",
        "/sources",
        "/messages",
    ]
    for path in (
        *chart,
        *others,
        f"/review/drafts/{note}",
        f"/review/drafts/{note}/edit",
        f"/messages/{receipt.message}",
    ):
        tab.goto(site.url + path)
        assert_shown_as_text()
    tab.goto(f"{site.url}/patients/ada/ask")
    tab.keyboard.press("/")
    tab.keyboard.type(f"Potassium? {SCRIPT}\n")
    expect(tab.locator(".answer")).to_contain_text(f"The model's answer: {SCRIPT} [here](/sign-out)")
    assert_shown_as_text()
    assert tab.locator(".answer a").all_inner_texts() == ["1"]
    expect(tab.locator(".path li").last).to_contain_text("/labs/potassium")


def test_an_editor_hears_of_an_emergency_keeps_its_typing_and_clears_when_idle_out_of_touch(tab, ward):
    tab.clock.install()
    tab.goto(ward.link("clinician"))
    tab.goto(f"{ward.url}/review/drafts/{ward.pages['drafts']}/edit")
    tab.get_by_label("Text").click()
    tab.keyboard.type("A long thought")
    ward.write("alerts", of="bea")
    tab.clock.fast_forward(10_000)
    expect(tab.get_by_role("link", name="3 emergencies unseen")).to_be_visible()
    expect(tab).to_have_title("(3) Edit the note · Chartgate")

    tab.once("dialog", lambda question: question.dismiss())
    tab.get_by_role("link", name="Open evidence 1").click(no_wait_after=True)
    expect(tab.get_by_label("Text")).to_have_value(re.compile("A long thought"))

    tab.context.set_offline(True)
    tab.clock.fast_forward(10_000)
    expect(tab.get_by_text("lost touch with the gateway")).to_be_visible()
    tab.clock.fast_forward("16:00")
    expect(tab.get_by_text("Ada Quill")).to_have_count(0)
