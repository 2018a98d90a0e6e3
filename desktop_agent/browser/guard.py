"""The rule on private addresses: only those that the person gave, and never from the internet.

The proxy refuses every other private address. It cannot tell which page a connection is for, so
requests for the given ones are also checked here.
"""

from collections.abc import Collection

from desktop_agent.browser.addresses import Endpoint, endpoint_of
from desktop_agent.browser.devtools import DevTools, Json
from desktop_agent.browser.proxy import BrowserProxy, not_given
from desktop_agent.browser.tab import Tab
from desktop_agent.system.environment import command_environment


class Guard:
    """Rules on the requests of these tabs. Making it blocks."""

    def __init__(self, tabs: Collection[Tab]) -> None:
        self.proxy = BrowserProxy(lambda endpoint: endpoint in self._open, command_environment())
        self._tabs = tabs
        self._open = frozenset[Endpoint]()
        self._watched: frozenset[Endpoint] | None = None

    def update(self, devtools: DevTools) -> None:
        """Follow what the tabs show."""
        inside = [tab for tab in self._tabs if _is_inside(tab) or tab.sent_to in tab.owner.private]
        self._open = frozenset(endpoint for tab in inside for endpoint in tab.owner.private)
        outside = any(tab.endpoint and not _is_inside(tab) for tab in self._tabs)
        given = (endpoint for tab in self._tabs for endpoint in tab.owner.private)
        watched = frozenset(given if outside else ())
        if watched != self._watched:
            self._watched = watched
            hosts = {f"[{host}]" if ":" in host else host for host, _ in watched}
            patterns = [{"resourceType": "Document"}, *({"urlPattern": f"*{h}*"} for h in hosts)]
            devtools.send("", "Fetch.enable", patterns=patterns)

    def rule(self, devtools: DevTools, request: Json) -> None:
        """Let a paused request go on, or fail it."""
        endpoint, frame = endpoint_of(request["request"]["url"]), request.get("frameId")
        tab = next((tab for tab in self._tabs if frame in tab.frame_ids), None)
        opens_page = tab and tab.id == frame and request["resourceType"] == "Document"
        is_given = any(endpoint in each.owner.private for each in self._tabs)
        if not is_given:
            allowed = bool(endpoint)
        elif not tab:  # a worker's
            allowed = not self._watched
        elif opens_page and tab.owner.taken_over:
            allowed, tab.sent_to = True, endpoint
        else:
            sent = opens_page and tab.sent_to in tab.owner.private
            allowed = endpoint in tab.owner.private and (sent or _is_inside(tab))
        if opens_page and allowed and tab:
            if not is_given:  # from here on it is outside, also for a redirect that leads back in
                tab.sent_to, tab.endpoint = None, endpoint
            self.update(devtools)
        if allowed:
            devtools.send("", "Fetch.continueRequest", requestId=request["requestId"])
            return
        if endpoint:
            self.proxy.failures[endpoint] = not_given(endpoint)
        devtools.send(
            "", "Fetch.failRequest", requestId=request["requestId"], errorReason="BlockedByClient"
        )


def _is_inside(tab: Tab) -> bool:
    return tab.endpoint in tab.owner.private
