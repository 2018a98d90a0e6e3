"""The card above the message box that shows the browser's page, and lets the person take over."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame

from desktop_agent.core.text import visible
from desktop_agent.ui.session import Session
from desktop_agent.ui.widgets.basic import ElidedLabel, button, column, icon_button, label, row
from desktop_agent.ui.widgets.page_picture import PagePicture

SMALL, LARGE = 100, 300  # heights of the picture
YOURS = (
    "You have the browser. The agent waits, and nothing is read or pictured until you hand it back."
)


class BrowserCard(QFrame):
    """It belongs to the conversation that is on screen when it is made."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.chat = session.chat
        browser = self.chat.browser
        self.picture = PagePicture(self.chat, SMALL)
        self.title = ElidedLabel(role="strong")
        self.site = ElidedLabel(role="muted")
        self._yours = label(YOURS, "muted", wrap=True)
        self.take_over = button("Take over", lambda: session.start(browser.take_over()))
        self.take_over.setToolTip("Open the real window, to sign in or do something yourself")
        self.hand_back = button("Hand back", lambda: session.start(browser.hand_back()), "primary")
        self._larger = icon_button("zoom-in", "Show the page larger", lambda: self._resize(LARGE))
        self._smaller = icon_button(
            "zoom-out", "Show the page smaller", lambda: self._resize(SMALL)
        )
        self.close_button = icon_button(
            "x", "Close the page", lambda: session.start(browser.close())
        )
        head = row(self.title, self._larger, self._smaller, self.close_button, spacing=2)
        hands = row(self.take_over, self.hand_back, None)
        about = column(head, self.site, self._yours, None, hands, spacing=2)
        layout = row(self.picture, about, spacing=14, margins=(10, 10, 8, 10))
        layout.setAlignment(self.picture, Qt.AlignmentFlag.AlignTop)
        self.setProperty("role", "card")
        self.setAccessibleName("Browser")
        self.setLayout(layout)
        self._smaller.hide()

    def refresh(self) -> None:
        browser = self.chat.browser
        title, site = browser.caption
        self.title.setText(visible(title or site or "Browser"))
        self.site.setText(site)
        self._yours.setVisible(browser.taken_over)
        self.hand_back.setVisible(browser.taken_over)
        for widget in (self.picture, self.site, self.take_over):
            widget.setVisible(not browser.taken_over)

    def _resize(self, height: int) -> None:
        self.picture.hide()  # showing it again takes a picture of the new size
        self.picture.set_height(height)
        self._larger.setVisible(height == SMALL)
        self._smaller.setVisible(height == LARGE)
        self.refresh()
