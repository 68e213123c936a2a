"""Reads a flame graph with an XML parser."""

from dataclasses import dataclass
from xml.etree import ElementTree

SVG = "{http://www.w3.org/2000/svg}"


@dataclass(frozen=True)
class Box:
    name: str
    title: str
    amount: int
    colour: str
    width: float


def boxes_of(text):
    boxes = []
    for group in ElementTree.fromstring(text).find(f"{SVG}g[@id='boxes']"):
        title, rect = group[0].text, group[1]
        name = title.split("\n")[0].rpartition(" (")[0]
        amount = int(group.get("data-amount"))
        boxes.append(Box(name, title, amount, rect.get("fill"), float(rect.get("width"))))
    return boxes
