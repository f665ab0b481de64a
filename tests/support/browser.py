"""Headless Chromium, which reaches nothing but the pages that a test opens."""

import contextlib
import shutil

import pytest
from playwright.sync_api import sync_playwright


@contextlib.contextmanager
def tab():
    """Fails if a page raises or breaks its own security policy."""
    if (program := shutil.which("chromium")) is None:
        pytest.skip("needs chromium")
    flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=flags)
        page, faults = browser.new_page(viewport={"width": 1100, "height": 900}), []
        page.set_default_timeout(120_000)
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        yield page
        browser.close()
    assert not faults
