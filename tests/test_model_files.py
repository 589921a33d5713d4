import contextlib
import csv
import json
import random
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from bt_stretch import BadInput
from bt_stretch.pomdp import Agent, Model, load_model
from bt_stretch.pomdp.episodes import play
from random_models import as_cassandra, random_model

ROOT = Path(__file__).parent.parent
TIGER = (ROOT / "pomdp/tiger.pomdpx").read_text()
SMALL = """discount: 0.9
states: cold warm
actions: wait heat
observations: 2
T: wait identity
T: heat : * : warm 1
O: * uniform
R: * : warm : * : * 1
"""


def line_of(text, part):
    return text[: text.index(part)].count("\n") + 1


def generated(write, *command):
    tool, *arguments = command
    return load_model(write(subprocess.check_output([sys.executable, ROOT / "tools" / tool, *arguments]), "model"))


@pytest.mark.parametrize(
    ("text", "old", "new", "cause"),
    [
        (TIGER, "0.85 0.15", "0.85 0.14", "P(sound | choice=listen, next_tiger=left) sums to 0.99"),
        (
            TIGER,
            "0.85 0.15",
            "1.15 -0.15",
            "negative probability -0.15 at (choice=listen, next_tiger=left, sound=growl_right)",
        ),
        (TIGER, "0.85 0.15", "0.85 0.1 0.05", "3 numbers and needs 2"),
        (TIGER, "0.85 0.15", "0,85 0,15", "decimal point"),
        (TIGER, "0.85 0.15", "nan 0.15", "'nan' is not a number"),
        (TIGER, "-100 10 ", "1e999 10 ", "reward inf"),
        (TIGER, "-100 10 ", "-100 1O ", "'1O' is not a number"),
        (TIGER, "listen left -", "lisen left -", "did you mean 'listen'"),
        (TIGER, "listen left -", "listen -", "2 values and needs 3"),
        (TIGER, "choice next_tiger", "choice next_tigre", "did you mean 'next_tiger'"),
        (TIGER, "0.95", "1.0", "under 1"),
        (TIGER, '"TBL"', '"DD"', "decision diagrams"),
        (TIGER, "left right<", "left left<", "twice"),
        (TIGER, "<ValueEnum>left right</ValueEnum>", "<NumValues>99999999999</NumValues>", "too large"),
        (TIGER, '<pomdpx version="1.0">', '<!DOCTYPE p [<!ENTITY e SYSTEM "secret">]><pomdpx>', "entities"),
        (SMALL, "warm 1", "warm 0.9", "P(next state | action=heat) sums to 0.9"),
        (SMALL, "warm 1", "hot 1", "no next state 'hot'"),
        (SMALL, "O: * uniform", "O: * 1 0 1", "3 numbers and needs 4"),
        (SMALL, "O: * uniform", "O: * : * 2 -1", "negative probability"),
        (SMALL, "observations: 2", "observations: 2000000", "too large"),
        (SMALL, "* : * 1\n", "* :", "write R:"),
    ],
    ids=lambda value: value[:24],
)
def test_a_mistake_is_named_with_its_line(write, text, old, new, cause):
    with pytest.raises(BadInput) as refusal:
        load_model(write(text.replace(old, new, 1), "model"))
    assert f"model:{line_of(text, old)}: " in str(refusal.value)
    assert cause in str(refusal.value)


def test_a_truncated_file_is_exit_2(cli, write):
    done = cli("pomdp", "check", write(TIGER[:1500], "model"))
    assert done.returncode == 2
    assert re.search(r"model:\d+: .*cut short", done.stderr)


def test_tables_too_large_to_hold_are_refused(write):
    text = SMALL.replace("cold warm", "100000").replace("warm", "0")
    with pytest.raises(BadInput, match="too large to hold"):
        load_model(write(text, "model"))


@pytest.mark.parametrize("text", [TIGER, SMALL], ids=["pomdpx", "cassandra"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_editors_save_them(write, text, encoding):
    saved, clean = write(("\n" + text).replace("\n", "\r\n").encode(encoding), "saved"), write(text, "clean")
    assert len({play(Agent(load_model(path), trials=9), 0, 20).reward for path in (saved, clean)}) == 1


def test_a_stray_letter_warns_and_a_comment_splits_nothing(write):
    model = load_model(write(TIGER.replace("0.85 0.15", "0.85s <!-- wrong: --> 0.15"), "model"))
    assert f"model:{line_of(TIGER, '0.85 0.15')}: '0.85s'" in model.warnings[0]


@pytest.mark.parametrize(
    ("start", "belief"),
    [
        ("start: warm", {"warm": 1}),
        ("start: 0", {"cold": 1}),
        ("start exclude: cold", {"warm": 1}),
        ("start: .25 .75", {"cold": 0.25, "warm": 0.75}),
    ],
)
def test_cassandra_starts(write, start, belief):
    assert Agent(load_model(write(SMALL + start, "model"))).belief == belief


@pytest.mark.parametrize(
    ("extension", "steps"),
    [
        ("<Horizon>4</Horizon>", 4),
        (
            "<TerminalState><Table><Vars>next_tiger</Vars><Instance>left</Instance><Instance>right</Instance></Table></TerminalState>",
            0,
        ),
    ],
)
def test_an_episode_ends_as_the_file_says(write, extension, steps):
    model = load_model(write(TIGER.replace("<Variable>", extension + "<Variable>"), "model"))
    assert play(Agent(model, trials=10), 0, 90).steps == steps


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"transitions": np.ones((1, 2, 2))}, "sums to 2"),
        ({"rewards": [1, 2]}, "shape"),
        ({"rewards": [[0, np.nan]]}, "nan"),
    ],
)
def test_arrays_are_checked(change, cause):
    arrays = {"transitions": [np.eye(2)], "sensing": [np.eye(2)], "rewards": [[0, 1]], "discount": 0.5}
    with pytest.raises(BadInput, match=cause):
        Model.from_arrays(**arrays | change)


@pytest.mark.parametrize("seed", range(8))
def test_a_damaged_file_is_refused_or_can_be_played(write, seed):
    dice, dense = random.Random(seed), random_model(seed)
    junk = [
        "*",
        "-",
        "0",
        "1",
        "-1",
        "1e400",
        "identity",
        "uniform",
        "null",
        ":",
        "",
        "\0",
        "é",
        "&x;",
        "P",
        "a",
        "7" * 30,
    ]
    for text in (dense.text, as_cassandra(dense, seed), TIGER, SMALL) * 60:
        pieces = re.split(r"(<[^>]*>|\s+)", text)
        for _ in range(dice.randint(1, 3)):
            words = [
                index
                for index, piece in enumerate(pieces)
                if piece.strip() and (piece[0] != "<" or dice.random() < 0.1)
            ]
            pieces[dice.choice(words)] = dice.choice([*junk, *(pieces[dice.choice(words)] for _ in range(20))])
        with contextlib.suppress(BadInput):
            model = load_model(write("".join(pieces), "model"))
            assert np.isfinite(play(Agent(model, trials=3, scenarios=9, lower="blind"), seed, 3).reward)


def test_generated_tag(write):
    model = generated(write, "make_tag.py")
    assert (model.states.size, model.actions.size) == (870, 5)
    agent = Agent(model, trials=20, scenarios=100, lower="rollout")
    assert all(play(agent, seed, 300).steps < 300 for seed in range(3))
    agent.reset({"robot": "x0y0"})
    agent.act()
    with pytest.raises(BadInput, match="next_robot"):
        agent.observe("nobody")
    assert agent.observe("nobody", {"robot": "x9y1"}) is False
    assert agent.marginal("robot")["x9y1"] == pytest.approx(1)


@pytest.mark.parametrize(("rocks", "exact"), [(4, True), (24, False)])
def test_generated_rock_sample_beats_driving_straight_out(write, rocks, exact):
    agent = Agent(generated(write, "make_rock_sample.py", "5", str(rocks)), trials=15, scenarios=60)
    assert agent.belief_is_exact == exact
    assert np.mean([play(agent, seed, 40).reward for seed in range(6)]) > 10 * 0.95**4


def test_eval_gives_the_same_whatever_the_jobs(cli):
    one, two = (
        json.loads(cli(*f"pomdp eval -m tiger --trials 20 --runs 6 -s 20 --jobs {n} --json".split()).stdout)
        for n in (1, 2)
    )
    assert (one["runs"], one["mean"], one["stderr"]) == (6, two["mean"], two["stderr"])


@pytest.mark.slow
def test_published_models_load_unchanged(data):
    for row in csv.DictReader((data / "pomdp/index.tsv").read_text().splitlines(), delimiter="\t"):
        model = load_model(data / "pomdp" / row["file"])
        observations = model.observations.size if model.observations.variables else 0
        assert [model.states.size, model.actions.size, observations] == [
            int(row[k]) for k in ("states", "actions", "observations")
        ]
        assert len(model.warnings) == ("beginner_tired_collaborative" in row["file"])
        assert play(Agent(model, trials=5), 0, 5).steps
