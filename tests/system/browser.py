"""Headless Chromium on a daemon's dashboard."""

import os
import shutil
import time

import numpy as np
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from service import until

FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --disable-extensions --window-size=1280,800
    --disable-software-rasterizer --disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup
""".split()

FIND = """
    const [selector, text] = arguments;
    const shows = (element) => element.checkVisibility() && element.textContent.includes(text);
    return [...document.querySelectorAll(selector)].find(shows);
"""
READ_CANVAS = """
    const canvas = document.querySelectorAll("#panes canvas")[arguments[0]];
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return [canvas.height, [...data.filter((_, index) => index % 4 === 0)]];
"""


class Browser:
    def __init__(self, folder):
        self.downloads = folder / "downloads"
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in [*FLAGS, f"--user-data-dir={folder / 'profile'}"]:
            options.add_argument(flag)
        if os.geteuid() == 0:
            options.add_argument("--no-sandbox")
        options.accept_insecure_certs = True
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        preferences = {"download.default_directory": str(self.downloads)}
        options.add_experimental_option("prefs", preferences)
        service = Service(shutil.which("chromedriver"))
        self.driver = webdriver.Chrome(service=service, options=options)

    def open(self, daemon, job=None):
        """On a daemon's page that is already open, this only chooses the job."""
        self.driver.get(f"{daemon.url}/#{job['id'] if job else ''}")
        if job:
            self.find("#job-facts", job["id"])

    def script(self, source, *arguments):
        return self.driver.execute_script(source, *arguments)

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def shows(self, selector, text=""):
        """A visible element that holds the text, or None."""
        return self.script(FIND, selector, text)

    def find(self, selector, text=""):
        """Waits for that element. Each look costs the browser some milliseconds."""
        return until(lambda: self.shows(selector, text) or time.sleep(0.1))

    def texts(self, selector):
        """Read in one step, since the page may redraw between two."""
        source = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
        return self.script(source, selector)

    def facts(self, selector):
        words = self.texts(f"{selector} :is(dt, dd)")
        return dict(zip(words[::2], words[1::2]))

    def picture(self, pane=0):
        """The grey levels of a pane, as [row, column]."""
        rows, greys = self.script(READ_CANVAS, pane)
        return np.reshape(greys, (rows, -1))

    def resize(self, width, height):
        """Zero undoes it."""
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)

    def faults(self):
        """Script errors and policy violations since the last call. Refused requests are neither."""
        entries = (e for e in self.driver.get_log("browser") if e["source"] != "network")
        return [entry["message"] for entry in entries if entry["level"] == "SEVERE"]
