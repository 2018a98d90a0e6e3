"""What the readers of XML-based formats share."""

from typing import Any

from lxml import etree

Element = Any  # lxml's element class is private


def parse(data: bytes) -> Element:
    """Parse XML without expanding entities, which could name any file or multiply without end."""
    return etree.fromstring(data, etree.XMLParser(resolve_entities=False, remove_comments=True))


def local_name(element: Element) -> str:
    """The tag without its namespace."""
    return str(element.tag).rpartition("}")[2]


def attribute(element: Element, name: str) -> str:
    """Get an attribute by local name: strict and transitional Office differ in namespaces."""
    for key, value in () if element is None else element.items():
        if key.rpartition("}")[2] == name:
            return str(value)
    return ""


def child(element: Element, *path: str) -> Element:
    """Find a descendant by local names. None if it, or `element`, is not there."""
    return None if element is None else element.find("/".join(f"{{*}}{tag}" for tag in path))


def setting(element: Element, *path: str) -> str:
    """The `val` of a descendant, which is how Office stores most settings."""
    return attribute(child(element, *path), "val")
