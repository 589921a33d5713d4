import importlib.util
import json
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from bt_stretch import BadInput
from bt_stretch.pomdp import Agent, Cancellation, load_model, next_random
from bt_stretch.pomdp.episodes import play

HAS_NUMBA = importlib.util.find_spec("numba") is not None
needs_numba = pytest.mark.skipif(not HAS_NUMBA, reason="it needs the extra jit")

TIGER = """\
actions = ["listen", "open_left", "open_right"]
observations = ["growl_left", "growl_right"]
discount = 0.95
HEARING = 0.85

def start(random):
    return int(random < 0.5)

def hear(state, random):
    return state if random < HEARING else 1 - state

def step(state, action, random):
    if action == 0:
        return state, hear(state, random), -1.0, False
    return state, 0, -100.0 if action == state + 1 else 10.0, True

def likelihood(observation, action, state):
    return HEARING if observation == state else 1 - HEARING

def describe(state):
    return ["left", "right"][state]
"""


@pytest.fixture(params=["plain", pytest.param("compiled", marks=[needs_numba, pytest.mark.slow])])
def load(request, write, monkeypatch):
    if request.param == "plain":
        monkeypatch.setitem(sys.modules, "numba", None)

    def load(text):
        model = load_model(write(text, "model.py"))
        assert model.is_compiled == (request.param == "compiled"), model.why_not_compiled
        return model

    return load


def test_it_listens_until_it_is_sure_and_the_episode_then_ends(load):
    agent = Agent(load(TIGER), trials=100, depth=8, prune=0.01)
    for lead in range(4):
        assert agent.belief["left"] == pytest.approx(1 / (1 + (0.15 / 0.85) ** lead), abs=1e-3)
        assert lead > 1 or agent.act() == "listen"
        assert agent.observe("growl_left", action="listen")
    assert agent.act() == "open_right"
    assert agent.values["open_right"] == pytest.approx((9.9, 9.9), abs=0.3)
    assert (agent.has_ended, agent.observe(0), agent.has_ended) == (False, True, True)


def test_without_a_likelihood_particles_must_match(load):
    agent = Agent(load(TIGER.replace("def likelihood", "def unused")))
    agent.observe(1, action=0)
    assert agent.belief["right"] == pytest.approx(0.85, abs=0.03)


@pytest.mark.parametrize(
    ("added", "line"),
    [
        ("def upper(state):\n    return 10.0 / (state - 7)\n", "10.0 / (state - 7)"),
        ("def lower(states):\n    return -10.0 / int(states[0] - 7) ** 2\n", "-10.0 /"),
        ("def policy(states):\n    return 0 // int(states[0] - 7)\n", "0 //"),
        ("def hear(state, random):\n    return (0, 1)[state]\n", "(0, 1)[state]"),
    ],
    ids=["upper", "lower", "policy", "step"],
)
def test_an_exception_in_the_search_names_its_line(load, added, line):
    text = TIGER.replace("1 - state", "1 - state % 2").replace("return state if", "return state % 2 if") + added
    agent = Agent(load(text), trials=10)
    agent.belief = {7: 1}
    number = next(number for number, each in enumerate(text.splitlines(), 1) if line in each)
    with pytest.raises(BadInput, match=rf"model.py:{number}: in \w+: (ZeroDivision|Index)Error"):
        agent.act()
    agent.reset()
    assert agent.act() in agent.values


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("def step(", "def stop(", "name a model in it"),
        ("def start(", "def begin(", "needs `start`"),
        ("discount = 0.95", "", "needs a `discount`"),
        ("HEARING = 0.85", "HEARING = = 0.85", "model.py:4: SyntaxError"),
        ("HEARING = 0.85", "import sys; sys.exit(0)", "model.py:4: in <module>: SystemExit"),
        ("1 - state", "1 - sate", "model.py:10: in hear: NameError"),
        (", -1.0, False", ", -1.0", "step must return"),
        ("-1.0", "float('nan')", "finite number"),
        ("1 - state", "5", "not one of `observations`"),
        ("else 1 - HEARING", "else 0", "its likelihood is 0"),
        ("random < HEARING", "__import__('random').random() < HEARING", "two results for the same arguments"),
        ("return state, 0,", "return [state], 0,", "hashable"),
        ('"open_left", "open_right"', '"open", "open"', "different names"),
    ],
)
def test_a_mistake_is_found_when_it_is_loaded(write, old, new, cause):
    with pytest.raises(BadInput) as refusal:
        load_model(write(TIGER.replace(old, new), "model.py"))
    assert cause in str(refusal.value)


class Corridor:
    """Its states are tuples with a float in them, and its observations are words."""

    actions = ("walk", "leave")
    discount = 0.9

    def start(self, random):
        return ("inside", random * 3)

    def step(self, state, action, random):
        _, x = state
        if action == 1:
            return ("outside", x), "out", 10 if x >= 3 else -50, True
        return ("inside", x + 1), "wall" if x + 1 >= 3 else "dark", -1, False


def test_any_object_with_any_hashable_states_is_a_model():
    episodes = [play(Agent(Corridor(), trials=20, scenarios=50), seed, 10) for seed in range(8)]
    assert {episode.steps for episode in episodes} == {2, 3, 4}
    assert min(episode.reward for episode in episodes) > 4


def lottery(particles):
    """The second step shows the ticket."""

    def step(state, action, random):
        steps, ticket = state
        return (steps + 1, ticket), ticket if steps else -1, 0.0, False

    return SimpleNamespace(
        actions=["wait"], discount=0.5, start=lambda random: (0, int(random * 40)), step=step, particles=particles
    )


def test_particles_that_run_out_are_drawn_again_and_the_impossible_is_ignored():
    agent = Agent(lottery(particles=10))
    assert agent.observe(-1, action=0)
    ticket = next(ticket for ticket in range(40) if f"(1, {ticket})" not in agent.belief)
    assert (agent.observe(ticket, action=0), agent.belief) == (True, {f"(2, {ticket})": pytest.approx(1)})
    assert (agent.observe(99, action=0), agent.belief) == (False, {f"(3, {ticket})": pytest.approx(1)})


def test_a_search_can_be_cancelled(load):
    agent, cancellation = Agent(load(TIGER), seconds=3600, lower="rollout", scenarios=5000), Cancellation()
    threading.Timer(0.05, cancellation.cancel).start()
    assert agent.act(cancellation) in ("listen", "open_left", "open_right")


def test_the_random_numbers_that_follow_are_even_and_unrelated():
    firsts = np.random.default_rng(0).random(20_000)
    counts, _, _ = np.histogram2d(firsts, [next_random(first) for first in firsts], 4, [(0, 1), (0, 1)])
    assert counts == pytest.approx(np.full((4, 4), 1250), rel=0.1)


@needs_numba
@pytest.mark.slow
def test_compiled_code_follows_an_edit_of_a_constant_in_a_helper(write):
    for hearing in (0.85, 0.6):
        agent = Agent(load_model(write(TIGER.replace("0.85", str(hearing)), "model.py")))
        agent.observe(0, action=0)
        assert (agent.model.is_compiled, agent.belief["left"]) == (True, pytest.approx(hearing, abs=1e-3))


@needs_numba
@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "why"), [("len(repr(sorted({1: state}.items(), key=id))) % 2", "numba cannot"), (None, "64 bits")]
)
def test_what_numba_cannot_do_runs_as_plain_python(write, body, why):
    text = TIGER.replace("int(random < 0.5)", body.replace("state", "random")) if body else TIGER
    text = text if body else text.replace("return state, 0,", "return (state + 2) * 2**62 * 4 % 3, 0,")
    model = load_model(write(text, "model.py"))
    assert why in model.why_not_compiled
    assert Agent(model, trials=5).act() in ("listen", "open_left", "open_right")


def test_the_commands_take_a_model_in_python(cli, write):
    write("import tiger\ndef made():\n    return tiger\n", "models.py")
    write("\ufeff" + TIGER.replace("\n", "\r\n") + "def start(random): return 1 // 0", "tiger.py")
    write(Path(__file__).with_name("test_generative.py").read_text(), "more.py")
    assert json.loads(cli("pomdp", "check", "more.py:Corridor", "--json").stdout)["actions"] == 2
    summary = json.loads(cli("pomdp", "eval", "more.py:Corridor", "--trials", 5, "--runs", 2, "--json").stdout)
    assert summary["mean"] > 4
    assert "did you mean 'made'" in cli("pomdp", "check", "models.py:maed").stderr
    failed = cli("pomdp", "check", "models.py:made")
    assert (failed.returncode, "tiger.py:22: in start: ZeroDivisionError" in failed.stderr) == (2, True), failed.stderr


class FortuneTeller:
    """For a coin it tells a fortune, which means nothing; then one may bet at even odds. So it is best to walk by.
    But fortunes are so many that a search tells its few scenarios apart by them, and bets only in the lucky ones."""

    actions = ("leave", "go_on")
    discount = 0.95

    def start(self, random):
        return "outside"

    def step(self, state, action, random):
        if action == 0:
            return state, 0, 0, True
        if state == "outside":
            return "inside", int(random * 1000), -1, False
        return state, 0, 10 if random < 0.5 else -10, True


@pytest.mark.parametrize(("prune", "choice"), [(0, "go_on"), (0.2, "leave")])
def test_regularisation_helps_with_few_scenarios(prune, choice):
    agent = Agent(FortuneTeller(), trials=1000, scenarios=50, prune=prune)
    for seed in range(20):
        agent.reset(seed=seed)
        assert agent.act() == choice


def test_the_search_beats_a_default_policy_that_never_listens(load):
    model = load(TIGER + "def policy(states):\n    return 2\n")
    searching = Agent(model, trials=30, scenarios=200, depth=6)
    blocked = Agent(model, trials=1, scenarios=200, depth=6, prune=1000)  # no node pays for itself
    searched, alone = (np.mean([play(a, seed, 30).reward for seed in range(60)]) for a in (searching, blocked))
    assert searched > alone + 4


@pytest.mark.slow
@pytest.mark.parametrize(("name", "tabled"), [("tag.py:tag", "tag"), ("rock_sample.py:small", "RockSample_7_8")])
def test_the_examples_have_the_value_of_the_published_models_if_all_is_seen(data, name, tabled):
    ours = load_model(name).functions
    published, cancelled = Agent(load_model(data / f"pomdp/{tabled}.pomdpx"), lower="trivial"), Cancellation()
    cancelled.cancel()
    published.act(cancelled)
    starts = [ours.start(random) for random in (np.arange(841 * 256) + 0.5) / (841 * 256)]
    assert ours.upper[starts].mean() == pytest.approx(published.bounds[1], abs=0.1)


@pytest.mark.slow
def test_the_lasers_likelihood_is_how_often_they_read_so():
    functions, dice = load_model("tag.py:laser_tag").functions, np.random.default_rng(0)
    outcomes = [functions.step(520, 0, 0.2 * random) for random in dice.random(20_000)]  # the target stays
    (after,), first_beam = {outcome[0] for outcome in outcomes}, [outcome[1] % 16 for outcome in outcomes]
    assert len(set(first_beam)) > 2
    rest = outcomes[0][1] - first_beam[0]
    chances = np.array([functions.likelihood(rest + reading, 0, after) for reading in range(16)])
    assert np.bincount(first_beam, minlength=16) / 20_000 == pytest.approx(chances / chances.sum(), abs=0.015)


@needs_numba
@pytest.mark.slow
def test_on_rock_sample_the_search_earns_twice_what_leaving_at_once_does():
    agent = Agent(load_model("rock_sample.py:small"), trials=10)
    assert np.mean([play(agent, seed, 90).reward for seed in range(20)]) > 2 * 10 * 0.95**6


def coin(show, **more):
    """A model that shows its state, in whatever form."""

    def step(state, action, random):
        return state, show(state), 0.0, False

    return SimpleNamespace(actions=["look"], discount=0.9, start=lambda random: int(random < 0.5), step=step, **more)


@pytest.mark.parametrize(
    ("model", "sent"),
    [
        (coin(lambda state: ((state, 2), 3)), [[1, 2], 3]),
        (coin(lambda state: state == 1, observations=["no", "yes"]), True),
        (coin(lambda state: ["no", "yes"][state], observations=["no", "yes"]), 1),
    ],
)
def test_an_observation_is_understood_in_the_form_that_a_caller_has(model, sent, monkeypatch):
    monkeypatch.setitem(sys.modules, "numba", None)
    agent = Agent(model)
    assert agent.observe(sent, action="look")
    assert agent.belief == pytest.approx({"1": 1.0})
    with pytest.raises(BadInput, match="names that the belief now has"):
        agent.belief = {"typo": 1}


def test_none_is_refused_as_a_models_observation():
    with pytest.raises(BadInput, match="None stands for"):
        Agent(coin(lambda state: None))
