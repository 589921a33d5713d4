"""The manual's examples are real."""

import re
from pathlib import Path

import pytest

import bt_stretch
from bt_stretch.perception.loading import resolve
from bt_stretch.sim.simulation import load_world

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize("text", [text for page in PAGES for text in blocks(page, "yaml")], ids=lambda text: text[:20])
def test_yaml_loads(write, text):
    if "rooms:" in text:
        assert load_world(write(text), 0).items
    elif "preset:" in text:
        assert "person" in resolve(write(text)).vocabulary
    else:
        whole = "do:\n" + text if text.startswith("-") else text if "do:" in text else text + "do: [nod_head]"
        assert bt_stretch.load(write(whole)).children


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
