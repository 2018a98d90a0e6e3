import os

# To watch the tests on a real display, set QT_QPA_PLATFORM yourself (to "xcb", for example).
os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
