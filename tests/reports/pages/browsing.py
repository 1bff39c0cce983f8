"""Using a page as a reader does."""

import base64
import io
import subprocess

from PIL import Image
from selenium.webdriver import ActionChains
from selenium.webdriver.support.wait import WebDriverWait

PAPER_INCHES = {"paperWidth": 8.27, "paperHeight": 11}
"""As narrow as A4 and as short as Letter."""


class Page:
    def __init__(self, browser):
        self.browser = browser

    def open(self, path, view=""):
        self.browser.get(path.as_uri() + view)

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def run(self, script, *arguments):
        return self.browser.execute_script(script, *arguments)

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def each(self, selector, expression):
        """A JavaScript expression of `node`, for each element on show."""
        shown = "[...document.querySelectorAll(arguments[0])].filter((node) => node.checkVisibility())"
        return self.run(f"return {shown}.map((node) => {expression})", selector)

    def texts(self, selector):
        return [" ".join(text.split()) for text in self.each(selector, "node.innerText ?? node.textContent")]

    def text(self, selector):
        return " ".join(self.texts(selector))

    def box(self, selector):
        return self.each(selector, "node.getBoundingClientRect().toJSON()")[0]

    def wait_for(self, selector, text):
        WebDriverWait(self.browser, 30, poll_frequency=0.02).until(lambda _: text in self.text(selector))

    def click(self, selector):
        self.run("document.querySelector(arguments[0]).click()", selector)

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def point(self, selector, across, down):
        """Actions that start with the pointer at these shares of an element's width and height."""
        self.run("document.querySelector(arguments[0]).scrollIntoView({block: 'nearest'})", selector)
        box, actions = self.box(selector), ActionChains(self.browser, duration=0)
        place = box["x"] + across * box["width"], box["y"] + down * box["height"]
        actions.w3c_actions.pointer_action.move_to_location(*map(round, place))
        return actions

    def tip(self, selector, across, down):
        self.point(selector, across, down).perform()
        return self.text(".tip")

    def pixel(self, selector, across, down):
        picture = Image.open(io.BytesIO(self.find(selector).screenshot_as_png)).convert("RGB")
        return picture.getpixel((int(across * picture.width), int(down * picture.height)))

    def overflowing(self):
        """What must be scrolled sideways."""
        wide = self.each("html, .scroll", "node.scrollWidth > node.clientWidth && (node.id || node.tagName)")
        return list(filter(None, wide))

    def pdf(self):
        return base64.b64decode(self.browser.execute_cdp_cmd("Page.printToPDF", PAPER_INCHES)["data"])

    def printed(self):
        """The text of each sheet."""
        text = subprocess.run(["pdftotext", "-layout", "-", "-"], input=self.pdf(), capture_output=True, check=True)
        return [" ".join(sheet.split()) for sheet in text.stdout.decode().split("\f")[:-1]]
