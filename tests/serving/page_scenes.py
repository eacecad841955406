"""The live page, as someone uses it in Firefox. test_page.py runs these."""

import shutil
import signal
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.common import JavascriptException
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from support.answers import prompt
from support.metrics import record_of
from support.servers import eventually

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"


class Page:
    def __init__(self, driver):
        self.driver = driver
        self.run = driver.execute_script

    def open(self, node):
        self.driver.get(node.url)

    def texts(self, selector):
        """Of the elements that are shown. It reads all at once, as an update may replace them."""
        script = "return [...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility())"
        return self.run(script + ".map(e => e.innerText)", selector)

    def wait_for(self, selector, words=""):
        eventually(lambda: any(words in text for text in self.texts(selector)), 30)

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def fill(self, selector, text):
        self.find(selector).clear()
        self.find(selector).send_keys(text)

    def ask(self, text, tokens):
        self.fill("#prompt", text)
        self.fill("#max-tokens", str(tokens))
        self.find("#send").click()

    def open_first_row(self):
        self.find("#hold").click()
        self.find(".request summary").click()


@pytest.fixture(scope="module")
def page():
    driver_file = Path(shutil.which("geckodriver"))
    options = webdriver.FirefoxOptions()
    options.add_argument("--headless")
    options.enable_bidi = True
    # conda-forge's `firefox` is a script, which geckodriver refuses.
    bundled = driver_file.with_name("FirefoxApp") / "firefox"
    options.binary_location = str(bundled) if bundled.exists() else shutil.which("firefox")
    with webdriver.Firefox(options, webdriver.FirefoxService(str(driver_file))) as driver:
        driver.set_window_size(1280, 900)
        yield Page(driver)


def test_it_follows_a_cluster_and_its_hand_offs(page, launch, tiny):
    router = launch.router("--local-prefill=never")
    page.open(router)
    page.wait_for("#status", "Not ready")
    page.wait_for("#cluster", "No worker has joined")

    prefill, decode = (launch.joined(router, tiny(), role) for role in ("prefill", "decode"))
    record = record_of(router, router.complete(prompt(500))["id"])
    page.wait_for("#links", f"{record['prefill_worker']} → {record['decode_worker']}")
    page.wait_for("#requests", record["request_id"])
    assert page.texts("#status") == ["Ready"]
    assert page.texts(".worker h3") == [record["prefill_worker"], record["decode_worker"]]

    page.open_first_row()
    assert len(page.texts(".chunk")) == len(record["chunks"]) > 1
    phases = {name: seconds for name, seconds in record["phases"].items() if name != "decode"}
    boxes = {name: page.find(f"summary .track .{name}").rect for name in phases}
    width = sum(box["width"] for box in boxes.values())
    assert 0.6 < width / page.find("summary .track").rect["width"] <= 1.01
    for name, seconds in phases.items():
        assert boxes[name]["width"] == pytest.approx(width * seconds / sum(phases.values()), abs=2)
    page.find("#hold").click()

    prefill.process.send_signal(signal.SIGSTOP)
    with_no_chunks = router.send("/v1/completions", {"prompt": prompt(300), "max_tokens": 1})
    page.wait_for(".request .badge", "running")
    prefill.process.kill()
    page.wait_for(".request .badge", "fallback")
    with_no_chunks.close()
    eventually(lambda: page.texts(".worker h3") == [record["decode_worker"]] and page.texts(".link") == [])

    decode.stop()
    router.stop()
    page.wait_for("#status", "No answer")


def test_it_asks_for_the_key_and_streams_an_answer(page, launch, tiny):
    worker = launch.lone_worker(tiny(), "--api-key=sésame")
    page.open(worker)
    page.wait_for("#unlock")
    assert page.texts("main") == []
    page.fill("#key", "wrong" + Keys.ENTER)
    page.wait_for("#key-error", "not the key")
    page.fill("#key", "sésame" + Keys.ENTER)
    page.wait_for(".worker", "both-")
    page.driver.refresh()
    page.wait_for(".worker", "both-")

    page.ask("Hello", 1_000_000)
    page.wait_for("#answer-error", "max_tokens is 1000000")

    page.run(
        """const answer = document.getElementById("answer");
        window.sawPart = false;
        const look = () => window.sawPart ||= answer.textContent !== "" && document.getElementById("send").disabled;
        new MutationObserver(look).observe(answer, { childList: true });"""
    )
    page.ask("Hello", 200)
    page.wait_for("#answer-note", "local prefill")
    assert page.run("return window.sawPart") and page.texts("#answer-error") == []
    page.wait_for("#requests", page.texts("#answer-note")[0].split()[0])

    worker.process.send_signal(signal.SIGSTOP)
    page.ask("Hello", 200)
    page.find("#stop").click()
    eventually(lambda: page.find("#send").is_enabled())
    assert page.texts("#answer-error") == []


def test_text_stays_text_and_nothing_else_is_loaded(page, launch, tiny):
    template = "{{ raise_exception(messages[0].content) }}"
    worker = launch.lone_worker(tiny(chat_template=template), f"--served-name={MARKUP}")
    page.open(worker)
    page.wait_for("#model", MARKUP)
    page.ask(MARKUP, 5)
    page.wait_for("#answer-error", MARKUP)
    assert page.texts("b") == [] and len(page.texts("img")) == 1

    loaded = page.run("return performance.getEntriesByType('resource').map(entry => entry.name)")
    assert len(loaded) > 5 and all(url.startswith(worker.url) for url in loaded)
    page.run(
        """window.refused = [];
        document.addEventListener("securitypolicyviolation", (event) => window.refused.push(event.effectiveDirective));
        new Image().src = arguments[0];""",
        worker.url.replace("127.0.0.1", "localhost") + "/page/icon.svg",
    )
    eventually(lambda: page.run("return window.refused") == ["img-src"])
    with pytest.raises(JavascriptException, match="CSP"):
        page.run("document.body.innerHTML = arguments[0]", MARKUP)


def test_it_fits_a_phone(page, launch, tiny):
    server = launch.serve(tiny(), "--local-prefill=never")
    server.send("/v1/completions", {"prompt": prompt(500)}, {"X-Request-Id": "x" * 128}).getresponse().read()
    # A desktop window cannot be this narrow.
    viewport = {"context": page.driver.current_window_handle, "viewport": {"width": 360, "height": 740}}
    page.driver.browsing_context.set_viewport(**viewport)
    page.open(server)
    page.wait_for("#requests", "xxx")
    page.open_first_row()
    assert page.run("return [innerWidth, document.documentElement.scrollWidth <= innerWidth]") == [360, True]
    assert page.find("summary .track").rect["width"] > 280
