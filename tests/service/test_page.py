"""The page, in headless Chromium. The laptop is worked by the keyboard alone, and the phone by touch.

With BT_STRETCH_SCREENSHOTS naming a folder, it leaves its screenshots there.
"""

import math
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from served import served, until

pytest.importorskip("fastapi")
sync_api = pytest.importorskip("playwright.sync_api")

from service_process import TOKEN, service_process  # noqa: E402

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("page")]
expect = sync_api.expect
expect.set_options(timeout=90_000)
ROOM = Path(__file__).with_name("room.yaml")
SCREENS = {
    "phone": {"viewport": {"width": 375, "height": 740}, "has_touch": True, "is_mobile": True},
    "laptop": {"viewport": {"width": 1366, "height": 768}},
}
MARKUP = "<img src=x onerror=alert(1)>"
MOST_TABS = 150


@pytest.fixture(scope="module")
def axe():
    folder = Path(sys.prefix) / "axe"
    script = folder / "node_modules/axe-core/axe.min.js"
    if not script.exists():
        subprocess.run(["npm", "install", "--silent", "--prefix", folder, "axe-core@4"], check=True)
    return script.read_text()


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert chromium, "the page's tests need Chromium on the PATH"
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module", params=SCREENS)
def screen(request):
    return request.param


@pytest.fixture(scope="module")
def service(screen, tmp_path_factory):
    with service_process(tmp_path_factory.mktemp(screen), "--world", ROOM, "--speed", 25) as service:
        service.run(tree="look_around")
        yield service


class User:
    def __init__(self, page, screen, axe):
        self.page, self.screen, self.axe = page, screen, axe

    def reach(self, element):
        expect(element).to_be_visible()
        if self.screen == "phone":
            return
        for _ in range(MOST_TABS):
            if element.evaluate("element => element === document.activeElement"):
                return
            self.page.keyboard.press("Tab")
        pytest.fail(f"Tab never reaches {element}")

    def use(self, element):
        self.reach(element)
        element.tap() if self.screen == "phone" else self.page.keyboard.press("Enter")

    def press(self, name):
        self.use(self.page.get_by_role("button", name=name, exact=True))

    def type(self, element, text):
        self.reach(element)
        if self.screen == "phone":
            element.tap()
        self.page.keyboard.press("Control+A")
        self.page.keyboard.insert_text(text)

    def request(self, words):
        self.type(self.page.get_by_label("What would you like?"), words)
        self.press("Send")

    def choose(self, x, y):
        map_ = self.page.locator("#map")
        self.reach(map_)
        if self.screen == "phone":
            map_.evaluate("map => map.scrollIntoView({block: 'end'})")
            script = "(map, [x, y]) => new DOMPoint(x, -y).matrixTransform(map.getScreenCTM()).toJSON()"
            point = map_.evaluate(script, [x, y])
            self.page.touchscreen.tap(point["x"], point["y"])
            return
        self.page.keyboard.press("ArrowUp")
        now = map(float, re.findall(r"(-?[\d.]+) m", self.page.locator("#chosen").inner_text()))
        for goal, here, keys in zip((x, y), now, (("ArrowLeft", "ArrowRight"), ("ArrowDown", "ArrowUp")), strict=True):
            for _ in range(round(abs(goal - here) / 0.25)):
                self.page.keyboard.press(keys[goal > here])

    def sees(self, selector, text):
        expect(self.page.locator(selector)).to_contain_text(text)

    def inspects(self, name):
        """STOP is in view, nothing sticks out sideways, and axe finds nothing serious."""
        page = self.page
        expect(page.locator("#stop")).to_be_in_viewport(ratio=1)
        assert page.evaluate("document.documentElement.scrollWidth") <= SCREENS[self.screen]["viewport"]["width"]
        page.evaluate(self.axe)
        found = page.evaluate("axe.run()")["violations"]
        assert [
            (each["id"], each["nodes"][0]["html"]) for each in found if each["impact"] in ("serious", "critical")
        ] == []
        if folder := os.environ.get("BT_STRETCH_SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{self.screen}-{name}.png"))


@pytest.fixture
def visit(browser, screen, axe):
    context, troubles = browser.new_context(**SCREENS[screen]), []

    def visit(service, token=TOKEN):
        page = context.new_page()
        page.on("pageerror", troubles.append)
        page.on("request", lambda asked: asked.url.startswith((service.url, "blob:")) or troubles.append(asked.url))
        page.goto(f"{service.url}#token={token}")
        return User(page, screen, axe)

    yield visit
    context.close()
    assert troubles == []


@pytest.fixture
def user(visit, service):
    service.post("stop")
    user = visit(service)
    user.sees("#state", "Ready")
    return user


def test_pause_go_on_and_stop(user, service):
    assert TOKEN not in user.page.url
    run = service.start(source="do: [repeat: [turn: 1]]")
    user.sees("#detail", "Turning")
    user.press("Pause")
    user.sees("#state", "Paused")
    user.page.wait_for_timeout(1100)  # a quicker second press is taken for a tremor
    user.press("Go on")
    user.sees("#state", "Working")
    user.type(user.page.get_by_label("What would you like?"), "In the middle of typing")
    user.page.evaluate("scrollTo(0, document.body.scrollHeight)")
    user.inspects("working")
    user.press("STOP") if user.screen == "phone" else user.page.keyboard.press("Escape")
    assert service.ending_of(run)["status"] == "interrupted"
    user.sees("#recent", "Stopped.")


def test_requests_and_questions_both_ways(user, service):
    user.request("Nod")
    user.sees("#recent .run >> nth=0", re.compile("Nod.*Done"))
    user.request("Where is the cup?")
    user.sees("#recent .run >> nth=0", "table")
    for image in ("#recent img >> nth=0", "#camera"):
        expect(user.page.locator(image)).not_to_have_js_property("naturalWidth", 0)
    user.inspects("answer")

    steps = [{"ask_person": {"text": "Tea?", "choices": ["tea", MARKUP], "seconds": 200, "into": "drink"}}]
    steps += [{"ask_person": {"text": "Your name?", "seconds": 200, "into": "name"}}, {"say": "$drink for $name"}]
    run = service.start(fragment={"do": steps})
    user.sees("#asked", "The robot asks: Tea?")
    user.inspects("question")
    user.press(MARKUP)
    user.type(user.page.get_by_label("Your answer"), "Ada")
    user.press("Answer")
    assert service.ending_of(run)["said"][-1] == f"{MARKUP} for Ada"
    user.sees("#recent", MARKUP)


def test_the_map(user, service):
    page, name = user.page, user.page.get_by_label("Or give it a name")
    user.sees("#map", re.compile("(?=.*person)(?=.*sofa)"))
    user.choose(1.25, 3)
    user.type(name, MARKUP)
    user.press("Name this place")
    user.sees("#map", "<img")
    user.type(name, "Den")
    user.press("Rename this room")
    user.sees("#names", "Den")
    user.press("Go there")
    expect(page.locator("#map .path")).to_be_attached()
    user.sees("#recent .run >> nth=0", re.compile("Go to.*Done"))
    assert math.dist(service.get("state")["pose"][:2], (1.25, 3)) < 0.35

    user.choose(3, 1.5)
    user.press("Start a keep-out zone here")
    user.choose(4, 2.25)
    user.type(name, "Rug")
    user.press("End the keep-out zone here")
    expect(page.locator("#map-home .zone")).to_be_visible()
    user.inspects("map")
    (zone,) = service.get("map")["keep_out"]
    assert [*zone["corners"][0], *zone["corners"][1]] == pytest.approx([3, 1.5, 4, 2.25], abs=0.15)
    user.press("Remove: rug")
    until(lambda: not service.get("map")["keep_out"])


def test_tasks_are_forms(user, service):
    user.press("Tasks")
    expect(user.page.locator("[data-task]")).not_to_have_count(0)
    assert {"Fetch", "Handover", "Patrol", "Tidy"} <= {
        text.split()[0] for text in user.page.locator("#tasks summary").all_inner_texts()
    }
    form = user.page.locator("[data-task=find]")
    user.use(form.locator("summary"))
    user.type(form.get_by_label("Target"), "sofa")
    user.inspects("tasks")
    user.use(form.get_by_role("button"))
    expect(form).to_contain_text("Sent to the robot.")
    assert service.ending_of(service.get("runs")[0]["id"])["report"]["result"]["label"] == "sofa"


def test_the_engineers_part(user, service):
    user.press("Engineer")
    source = user.page.get_by_label("The tree, in YAML")
    user.type(source, "do:\n  - wave\n  - wvae")
    user.press("Check")
    user.sees("#editor .notice", "sent tree.yaml:3: unknown node 'wvae'; did you mean 'wave'?")
    user.type(
        source, "do:\n  - set: {value: 41, into: tries}\n  - ask_person: {text: Ready, seconds: 200}\n  - is_holding"
    )
    user.press("Check")
    user.sees("#editor .notice", "It passes")
    user.press("Run")
    user.sees("#tree", re.compile(r"\$tries = 41.*▶ ask_person.*· is_holding"))
    user.type(user.page.get_by_label("Your answer"), "yes")
    user.press("Answer")
    user.use(user.page.get_by_text("Why: empty_gripper"))
    user.sees("#past .run >> nth=0", re.compile("the gripper holds nothing.*is_holding at sent tree.yaml:4"))
    user.inspects("engineer")


def test_signing_in_approving_a_plan_and_losing_the_link(visit, tmp_path):
    with served(holding=None) as robot, service_process(tmp_path, *robot.flags) as service:
        user = visit(service, token="wrong")
        user.sees("#state", "Locked")
        user.inspects("locked")
        user.type(user.page.get_by_label("The token"), TOKEN)
        user.press("Open")
        user.request("Nod")
        user.sees("#asked", re.compile("Shall the robot do this.*Nod head"))
        user.inspects("plan")
        user.press("Yes, do it")
        user.sees("#recent", "Done.")

        service.process.send_signal(signal.SIGSTOP)  # as a network that has gone, which refuses nothing
        try:
            user.sees("#alarm", "The link to the robot is lost")
            user.press("STOP")
            user.sees("#alarm", "STOP has not reached the robot")
            user.inspects("lost")
        finally:
            service.process.send_signal(signal.SIGCONT)
        user.sees("#state", "Ready")
        expect(user.page.locator("#alarm")).to_be_hidden()
