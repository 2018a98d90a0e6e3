"""An X display of our own: what is on its screen, and a person's keyboard and mouse."""

import ctypes
import io
import os
import struct
import subprocess
import time
from contextlib import contextmanager

import numpy
from PIL import Image, ImageOps, ImageStat

WIDTH, HEIGHT = 1400, 900
# The middle of the conversation in each program, away from carets, clocks and status bars.
TRANSCRIPT = numpy.s_[120:660:2, 440:900:2]
# A blank strip of each one's message box, after the typed word.
BOX = numpy.s_[788:789, 900:960]

# Every window fills the screen, so that all programs draw the same area. With no mouse bindings,
# the window manager holds back no click, which the keys after it would overtake.
OPENBOX = """<openbox_config xmlns="http://openbox.org/3.4/rc"><mouse/><applications>
<application type="normal"><decor>no</decor><maximized>yes</maximized></application>
</applications></openbox_config>"""


class Failure(Exception):
    """A program did not do what was to be timed."""


class Desktop:
    def __init__(self, display, framebuffer):
        self.display = display
        with framebuffer.open("rb") as file:  # an XWD file: a header, colours, then the pixels
            header = struct.unpack(">25I", file.read(100))
        start = header[0] + 12 * header[19]
        self.pixels = numpy.memmap(framebuffer, "<u4", "r", start, (HEIGHT, WIDTH))
        # xdotool's library: starting the program would take as long as what is being timed.
        self._library = ctypes.CDLL("libxdo.so.3")
        self._library.xdo_new.restype = ctypes.c_void_p
        self._xdo = ctypes.c_void_p(self._library.xdo_new(display.encode()))
        self._focused = ctypes.c_ulong(0)

    def type(self, text):
        self._library.xdo_enter_text_window(self._xdo, self._focused, text.encode(), 0)

    def press(self, key):
        """Returns the time just before."""
        now = time.monotonic()
        self._library.xdo_send_keysequence_window(self._xdo, self._focused, key.encode(), 0)
        return now

    def click(self, area):
        """Returns the time just before."""
        y, x = ((span.start + span.stop) // 2 for span in area)
        self._library.xdo_move_mouse(self._xdo, x, y, 0)
        now = time.monotonic()
        self._library.xdo_click_window(self._xdo, self._focused, 1)
        return now

    def look(self, area):
        return (self.pixels[area] & 0xFFFFFF).tobytes()

    def picture(self):
        return Image.frombytes("RGB", (WIDTH, HEIGHT), self.pixels.tobytes(), "raw", "BGRX")

    def find(self, word):
        """The area of the screen that shows a word."""
        grey = self.picture().convert("L").resize((2 * WIDTH, 2 * HEIGHT))
        if ImageStat.Stat(grey).mean[0] < 128:  # it reads dark on light
            grey = ImageOps.invert(grey)
        grey.save(image := io.BytesIO(), "PPM")
        table = subprocess.run(
            ["tesseract", "-", "-", "--psm", "11", "-c", "thresholding_method=2", "tsv"],
            input=image.getvalue(),
            capture_output=True,
            env=os.environ | {"OMP_THREAD_LIMIT": "1"},
            check=True,
        ).stdout.decode()
        for row in table.splitlines():
            *box, _, text = row.split("\t")[6:]
            if word.lower() in text.lower():
                left, top, width, height = (int(number) // 2 for number in box)
                return numpy.s_[top : top + height, left : left + width]
        raise Failure(f'"{word}" is not on the screen')


@contextmanager
def opened(folder):
    (folder / "openbox.xml").write_text(OPENBOX)
    # Only the abstract socket, which belongs to this network namespace, unlike /tmp/.X11-unix.
    xvfb = f"Xvfb -displayfd 1 -nolisten unix -noreset -nocursor -screen 0 {WIDTH}x{HEIGHT}x24"
    with _running([*xvfb.split(), "-fbdir", folder]) as server:
        display = f":{server.stdout.readline().strip()}"
        openbox = ["openbox", "--config-file", folder / "openbox.xml", "--startup", "echo ready"]
        env = {"DISPLAY": display, "HOME": str(folder), "PATH": os.environ["PATH"]}
        with _running(openbox, env=env) as manager:
            next(line for line in manager.stdout if line == "ready\n")
            yield Desktop(display, folder / "Xvfb_screen0")


@contextmanager
def _running(command, env=None):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=env, text=True, **streams) as process:
        try:
            yield process
        finally:
            process.terminate()
