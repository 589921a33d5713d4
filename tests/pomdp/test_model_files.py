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

ROOT = Path(__file__).parents[2]
TIGER = (ROOT / "pomdp/tiger.pomdpx").read_text()
JULIA = TIGER.replace('version="1.0">', "version='0.1'\n xmlns:='urn:schema'\n xsi:noNamespaceSchemaLocation='p.xsd'>")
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
        (TIGER, "0.95", "1.5", "from 0 to 1"),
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
        (SMALL, "warm 1", "warm : 1 : 1", "write T:"),
        (SMALL, "O: * uniform", "O: * : cold reset", "a row of transitions"),
        (SMALL, "warm 1", "warm reset", "a row of transitions"),
        (SMALL + "T: heat reset\nstart: 0.5 0.5", "0.5 0.5", "0.5 0.4", "sums to 0.9"),
        (JULIA, "0.85 0.15", "0.85 0.14", "sums to 0.99"),
    ],
    ids=lambda value: value[:24],
)
def test_a_mistake_is_named_with_its_line(write, text, old, new, cause):
    with pytest.raises(BadInput) as refusal:
        load_model(write(text.replace(old, new, 1), "model"))
    assert f"model:{line_of(text, old)}: " in str(refusal.value)
    assert cause in str(refusal.value)


def tables_of(model):
    """The belief after each action from the start, and every reward."""
    agent, beliefs = Agent(model, lower="trivial"), []
    for action in range(model.actions.size):
        agent.reset()
        agent.observe(0, action=action)
        beliefs.append(agent.belief)
    shape = (model.states.size, model.actions.size, model.states.size, model.observations.size)
    return beliefs, [model.dynamics.reward(*cell) for cell in np.ndindex(shape)]


@pytest.mark.parametrize(
    ("written", "standard"),
    [
        ("T: heat : * : cold : 1\nT: heat : * : warm : 0", "T: heat : * : cold 1\nT: heat : * : warm 0"),
        ("T: heat : cold : 0.25 0.75", "T: heat : cold 0.25 0.75"),
        ("T: heat :\n0 1\n1 0", "T: heat 0 1 1 0"),
        ("T: heat : identity", "T: heat identity"),
        ("T: heat : cold : uniform", "T: heat : cold 0.5 0.5"),
        ("T: heat : cold : 0 1\nT: heat : cold : 1 0", "T: heat : cold 1 0"),
        ("O: * : warm : 0 : 0.9\nO: * : warm : 1 : 0.1", "O: * : warm 0.9 0.1"),
        ("R: heat : cold : * : * : -2", "R: heat : cold : * : * -2"),
        ("T: heat : warm reset", "T: heat : warm 0.2 0.8"),
        ("T: * : cold : reset", "T: * : cold 0.2 0.8"),
        ("T: heat reset", "T: heat : * 0.2 0.8"),
    ],
)
def test_forms_that_other_tools_write(write, written, standard):
    plain, *changed = (load_model(write(f"{SMALL}{text}\nstart: 0.2 0.8", "model")) for text in ("", written, standard))
    assert tables_of(changed[0]) == tables_of(changed[1]) != tables_of(plain)


def test_reset_without_a_start_line_is_uniform(write):
    agent = Agent(load_model(write(SMALL + "T: heat : cold reset", "model")))
    agent.observe(0, action="heat")
    assert agent.belief == {"warm": 0.75, "cold": 0.25}


def test_the_empty_namespace_prefix_of_julia(write):
    assert tables_of(load_model(write(JULIA, "model"))) == tables_of(load_model("tiger"))


@pytest.mark.parametrize(
    "text",
    [
        SMALL.replace("0.9", "1.0"),
        SMALL.replace("discount: 0.9", ""),
        TIGER.replace("0.95", "1"),
        re.sub("<Discount>.*</Discount>", "", TIGER),
    ],
    ids=range(4),
)
def test_a_discount_of_one_or_none_can_be_replaced(write, text):
    path = write(text, "model")
    assert (load_model(path).discount, load_model(path, discount=0.5).discount) == (1, 0.5)


@pytest.mark.parametrize(
    ("discount", "flags", "reward"), [("1", [], 3), ("1", ["-g", "0.5"], 0.875), ("0.5", ["--discount", "1"], 0.875)]
)
def test_eval_discounts_by_the_file_or_else_by_the_flag(cli, write, discount, flags, reward):
    path = write(SMALL.replace("0.9", discount) + "start: cold", "model")
    done = cli("pomdp", "eval", path, "--trials", "5", "-s", "4", "--json", *flags)
    assert json.loads(done.stdout)["mean"] == reward
    assert ("has no effect" in done.stderr) == (discount != "1")


def large(write, states, *lines):
    head = f"discount: 0.9\nstates: {states}\nactions: 2\nobservations: 2\nO: * uniform\nR: * : * : * : * -1"
    return load_model(write("\n".join([head, *lines]), "model"))


def test_a_wide_identity_with_an_exception(write):
    agent = Agent(large(write, 100_000, "start include: 7 8", "T: * identity", "T: 1 : 7 : 7 0", "T: 1 : 7 : 99999 1"))
    agent.observe(0, action=0)
    agent.observe(0, action=1)
    assert agent.belief == {"8": 0.5, "99999": 0.5}


def test_a_sparse_model_listed_cell_by_cell(write):
    count, dice = 6000, np.random.default_rng(0)
    successors, rewards = dice.permutation(count).tolist(), dice.integers(9, size=count).tolist()
    cells = [f"T: * : {s} : {successors[s]} 1\nR: * : {s} : {successors[s]} : * {rewards[s]}" for s in range(count)]
    dynamics = large(write, count, "T: * : * : * 0", *cells).dynamics
    assert [dynamics.sample(state, 0, 0)[::2] for state in range(count)] == list(zip(successors, rewards, strict=True))
    assert {dynamics.reward(state, 1, (successors[state] + 1) % count, 0) for state in range(count)} == {-1}


@pytest.mark.parametrize("row", ["uniform", "reset"])
def test_the_belief_of_a_large_dense_model_stays_exact_on_a_short_budget(write, row):
    halves = [f"T: 1 : {state} {row}" for state in range(10_000)]
    agent = Agent(large(write, 20_000, "T: * identity", *halves), seconds=0.1)
    agent.observe(0, action=1)
    belief = agent.belief
    assert agent.belief_is_exact
    assert (belief["0"], belief["19999"]) == pytest.approx((0.5 / 20_000, 1.5 / 20_000))


def test_a_short_budget_thins_a_belief_that_a_long_one_keeps_exact(write):
    model = large(write, 60_000, "T: * identity")
    agents = [Agent(model, seconds=seconds) for seconds in (0.01, 1)]
    for agent in agents:
        agent.observe(0, action=0)
    assert [(agent.belief_is_exact, len(agent.belief)) for agent in agents] == [(False, 5000), (True, 60_000)]


def test_a_truncated_file_is_exit_2(cli, write):
    done = cli("pomdp", "check", write(TIGER[:1500], "model"))
    assert done.returncode == 2
    assert re.search(r"model:\d+: .*cut short", done.stderr)


def test_tables_too_large_to_hold_are_refused(write):
    text = SMALL.replace("cold warm", "100000").replace("warm", "0").replace("identity", "uniform")
    text += "".join(f"T: wait : {state} : {state} 0\n" for state in range(1000))  # each row is full, and differs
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
@pytest.mark.slow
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


def test_tag_is_won_without_a_discount_too(write):
    text = subprocess.check_output([sys.executable, ROOT / "tools/make_tag.py"], text=True)
    agent = Agent(load_model(write(re.sub("<Discount>.*?</Discount>", "", text), "model")), trials=5, scenarios=50)
    assert agent.model.discount == 1
    assert np.mean([play(agent, seed, 90).steps for seed in range(10)]) < 45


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
