"""Pages as element trees, so that a name can only ever be text."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
NOTICE = "Made by edgecancer, a research tool. It is not a medical device."


def tag(name: str, /, *children: Element | str, **attributes: object) -> Element:
    """An element. An underscore in an attribute's name is a hyphen, or is dropped at its end."""
    names = (key.rstrip("_").replace("_", "-") for key in attributes)
    element = Element(name, dict(zip(names, map(str, attributes.values()), strict=True)))
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + child
        else:
            element.text = (element.text or "") + child
    return element


def table(headings: Sequence[str], rows: Iterable[Sequence[Element | str]]) -> Element:
    """The first cell of a row heads it. A cell that is an element is used as it is."""

    def line(first: Element | str, *rest: Element | str) -> Element:
        cells = (cell if isinstance(cell, Element) else tag("td", cell) for cell in rest)
        return tag("tr", tag("th", first, scope="row"), *cells)

    top = tag("thead", tag("tr", *(tag("th", heading, scope="col") for heading in headings)))
    return tag("div", tag("table", top, tag("tbody", *(line(*r) for r in rows))), class_="wide")


def section(title: str, *children: Element | str) -> Element:
    return tag("section", tag("h2", title), *children)


def page(title: str, *children: Element) -> bytes:
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", http_equiv="Content-Security-Policy", content=POLICY),
        tag("title", title),
        tag("style", Path(__file__).with_name("style.css").read_text("utf-8")),
    )
    body = tag("body", tag("h1", title), *children, tag("footer", NOTICE))
    text = tostring(tag("html", head, body, lang="en"), "unicode", method="html")
    return f"<!doctype html>\n{text}\n".encode(errors="backslashreplace")
