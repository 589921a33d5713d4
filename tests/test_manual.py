"""The manual's examples are real."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer.main

import bt_stretch
from bt_stretch.cli import app
from bt_stretch.perception.loading import resolve
from bt_stretch.sim.simulation import load_world

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def save_named_blocks(page, folder):
    """A block whose first line is a comment with a file's name is that file."""
    for text in blocks(page, "python") + blocks(page, "yaml"):
        if named := re.match(r"# (\w+\.(py|yaml))\n", text):
            (folder / named[1]).write_text(text)


@pytest.mark.parametrize(
    "text", [text for page in PAGES for text in blocks(page, "yaml") if not text.startswith("# ")], ids=lambda t: t[:20]
)
def test_yaml_loads(write, text):
    if "rooms:" in text:
        assert load_world(write(text), 0).items
    elif "preset:" in text:
        assert "person" in resolve(write(text)).vocabulary
    else:
        whole = "do:\n" + text if text.startswith("-") else text if "do:" in text else text + "do: [nod_head]"
        assert bt_stretch.load(write(whole)).children


@pytest.mark.slow
@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "sh") or blocks(p, "python")], ids=lambda p: p.name)
def test_commands_and_programs_run(page, tmp_path):
    save_named_blocks(page, tmp_path)
    program = "\n".join(blocks(page, "python"))
    program += "".join(f"\n{name}()" for name in re.findall(r"def (test_\w+)", program))
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for command in ([sys.executable, "-c", program], ["sh", "-ec", "\n".join(blocks(page, "sh"))]):
        result = subprocess.run(command, cwd=tmp_path, env=environment, input="", capture_output=True, text=True)
        assert (result.returncode, "Traceback" in result.stderr) == (0, False), result.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_have_the_flags_that_are_shown(page):
    for line in re.findall(r"bt-stretch ([a-z][^`\n#|&]*)", page.read_text()):
        command, words = typer.main.get_command(app), line.split()
        while words and words[0] in getattr(command, "commands", ()):
            command = command.commands[words.pop(0)]
        if not hasattr(command, "commands"):
            flags = {flag for parameter in command.params for flag in parameter.opts}
            assert {word for word in words if re.fullmatch(r"--?[a-zA-Z][\w-]*", word)} <= flags, line


def test_the_node_reference_is_current():
    made = subprocess.check_output([sys.executable, ROOT / "tools/make_node_reference.py"], text=True)
    assert made == (ROOT / "docs/nodes.md").read_text(), "run tools/make_node_reference.py > docs/nodes.md"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_their_headings(page):
    links = re.findall(r"\]\(([^)#]*)#([^)]+)", page.read_text())
    assert [(name, part) for name, part in links if part not in anchors_of(page.parent / (name or page))] == []


def test_the_index_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []
