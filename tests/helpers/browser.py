"""Pages in a real browser: the Chromium on the PATH, driven by Playwright."""

import shutil
from contextlib import contextmanager
from importlib.util import find_spec

#: Chromium would otherwise call its makers.
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


def lacks():
    """What is not installed, if anything."""
    return "playwright" if not find_spec("playwright") else None if _program() else "chromium"


def _program():
    return next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=_program(), args=[*_QUIET, "--disable-gpu"]
        )


def new_tab(browser, **options):
    return browser.new_page(**{"viewport": {"width": 1280, "height": 800}, **options})


@contextmanager
def visiting(browser, **options):
    with new_tab(browser, **options) as tab, watching(tab):
        yield tab


@contextmanager
def watching(tab):
    """No page may log an error, open a dialog or ask for anything but itself."""
    faults = []

    def requested(request):
        if not (request.is_navigation_request() and request.url.startswith("file:")):
            faults.append(f"request for {request.url}")

    listeners = {
        "request": requested,
        "console": lambda message: faults.append(f"{message.type}: {message.text}"),
        "pageerror": lambda error: faults.append(f"error: {error}"),
        "dialog": lambda dialog: (faults.append(dialog.message), dialog.dismiss()),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)
    try:
        yield tab
    finally:
        for event, listener in listeners.items():
            tab.remove_listener(event, listener)
    assert not faults, faults
