"""Chromium, which can resolve no name and so reaches nothing beyond loopback."""

import shutil
from contextlib import contextmanager

import pytest
from selenium.webdriver import Chrome, ChromeOptions, ChromeService

needs_browser = pytest.mark.skipif(
    not shutil.which("chromedriver"), reason="chromedriver (chromium-driver) is not on PATH"
)


@contextmanager
def chromium(width=1600, height=1000):
    options = ChromeOptions()
    for argument in (
        "--headless",
        "--no-sandbox",
        "--disable-dev-shm-usage",
        "--hide-scrollbars",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        f"--window-size={width},{height}",
    ):
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    with Chrome(options, ChromeService(shutil.which("chromedriver"))) as browser:
        yield browser


def text_of(browser, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
    return " ".join(" ".join(browser.execute_script(script, selector)).split())
