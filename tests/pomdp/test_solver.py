import threading

import numpy as np
import pytest

from bt_stretch import BadInput
from bt_stretch.pomdp import Agent, Cancellation, Model, belief, load_model, tables
from bt_stretch.pomdp.episodes import play
from random_models import as_cassandra, random_model

SEEDS = range(25)


def vector(agent):
    weights = np.zeros(agent.model.states.size)
    for name, probability in agent.belief.items():
        weights[agent.model.states.number(name)] = probability
    return weights


@pytest.fixture(params=["tables", "factored"])
def form(request, monkeypatch):
    if request.param == "factored":
        monkeypatch.setattr(tables, "MOST_STATES", 0)
    return request.param


@pytest.mark.parametrize("source", ["pomdpx", "cassandra", "arrays"])
@pytest.mark.parametrize("seed", SEEDS)
def test_readers_and_belief_agree_with_dense_arrays(write, seed, source):
    dense = random_model(seed)
    if source == "arrays":
        model = Model.from_arrays(dense.moves, dense.senses, dense.rewards, dense.discount, start=dense.start)
    else:
        model = load_model(write(dense.text if source == "pomdpx" else as_cassandra(dense, seed), "model"))
    for action, state, after, observation in np.ndindex(dense.rewards.shape):
        assert (
            model.dynamics.reward(state, action, after, observation) == dense.rewards[action, state, after, observation]
        )
    sees = model.states.variables[0].observed
    dense.visible *= sees
    agent, expected, dice = Agent(model, lower="trivial"), dense.start, np.random.default_rng(seed)
    for _ in range(12):
        assert vector(agent) == pytest.approx(expected, abs=1e-9)
        action = int(dice.integers(model.actions.size))
        options = list(dense.successors(expected, action))
        observation, value, after = options[dice.integers(len(options))]
        assert agent.observe(observation, {"P": value} if sees else None, action=action)
        expected = after / after.sum()


@pytest.mark.parametrize("lower", ["auto", "trivial", "rollout"])
@pytest.mark.parametrize("seed", SEEDS[:12])
@pytest.mark.slow
def test_the_search_finds_the_value_and_action_of_expectimax(write, form, seed, lower):
    dense = random_model(seed, horizon=3)
    model = load_model(write(dense.text, "model"))
    agent = Agent(model, trials=10**6, scenarios=20_000, prune=0, lower=lower, seed=seed)
    exact = dense.values(dense.start, 3)
    assert exact[model.actions.number(agent.act())] > exact.max() - 0.2
    assert agent.bounds == pytest.approx((exact.max(), exact.max()), abs=0.25)


@pytest.mark.parametrize("lower", ["auto", "blind", "trivial"])
@pytest.mark.parametrize("seed", SEEDS[:12])
def test_the_bounds_enclose_the_true_value(write, seed, lower):
    dense = random_model(seed, discount=0.2)
    agent, cancelled = Agent(load_model(write(dense.text, "model")), lower=lower), Cancellation()
    cancelled.cancel()
    agent.act(cancelled)
    value, tail = dense.values(dense.start, 3).max(), 0.2**3 / 0.8 * np.abs(dense.rewards).max() + 1e-4
    assert agent.bounds[0] - tail <= value <= agent.bounds[1] + tail
    assert lower != "auto" or agent.bounds[0] >= value - tail - 0.01


@pytest.mark.parametrize("lower", ["auto", "trivial", "blind", "rollout"])
@pytest.mark.parametrize("seed", SEEDS[:8])
@pytest.mark.slow
def test_without_a_discount_the_depth_is_the_horizon(write, form, seed, lower):
    dense = random_model(seed, discount=1)
    model, cancelled = load_model(write(dense.text, "model")), Cancellation()
    agent = Agent(model, trials=10**6, scenarios=20_000, depth=3, prune=0, lower=lower, seed=seed)
    exact = dense.values(dense.start, 3)
    cancelled.cancel()
    agent.act(cancelled)
    assert agent.bounds[0] - 0.03 <= exact.max() <= agent.bounds[1] + 0.03
    assert exact[model.actions.number(agent.act())] > exact.max() - 0.2
    assert agent.bounds == pytest.approx((exact.max(), exact.max()), abs=0.25)


@pytest.mark.parametrize("depth", [2, 90, 1000])
@pytest.mark.parametrize("lower", ["auto", "trivial", "blind"])
def test_without_a_discount_a_reward_is_not_put_off(form, depth, lower):
    finish = np.eye(2)[[1, 1]]
    model = Model.from_arrays([np.eye(2), finish], np.ones((2, 2, 1)), [[0, 0], [1, 0]], 1, start=[1, 0])
    episode = play(Agent(model, trials=50, depth=depth, lower=lower), 0, 20)
    assert (episode.steps, episode.reward) == (1, 1)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.slow
def test_on_tiger_it_follows_the_exact_policy(seed):
    """Open a door once the tiger has been heard twice more behind the other."""
    agent, dice, lead = Agent(load_model("tiger"), trials=2000, seed=seed), np.random.default_rng(seed), 0
    for _ in range(60):
        action = agent.act()
        assert action == {2: "open_right", -2: "open_left"}.get(lead, "listen")
        left = dice.random() < 0.5
        agent.observe("growl_left" if left else "growl_right")
        lead = lead + (1 if left else -1) if action == "listen" else 0


def test_trials_and_a_seed_repeat_also_across_threads():
    model, episodes = load_model("tiger"), []

    def run():
        episode = play(Agent(model, trials=50, lower="trivial"), 4, 30)
        episodes.append((episode.reward, episode.particle_steps))

    threads = [threading.Thread(target=run) for _ in range(3)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert len(episodes) == 3
    assert len(set(episodes)) == 1


def test_another_thread_can_cancel_a_search():
    agent, cancellation = Agent(load_model("tiger"), seconds=3600, lower="rollout", scenarios=20_000), Cancellation()
    threading.Timer(0.05, cancellation.cancel).start()
    assert agent.act(cancellation) in ("listen", "open_left", "open_right")


def test_a_full_arena_ends_the_search():
    agent = Agent(load_model("tiger"), trials=10**9, lower="trivial")
    assert agent.act() == "listen"
    assert agent.effort.trials < 10**9


def chain(**options):
    """Walking leads from s0 to s1 to s2, where nothing more happens. The observation is the state."""
    walk = np.eye(3)[[1, 2, 2]]
    return Model.from_arrays(
        [np.eye(3), walk], [np.eye(3)] * 2, [[0, 0, 0], [-1, 5, 0]], 0.9, start=[1, 0, 0], **options
    )


def test_an_impossible_observation_leaves_the_prediction():
    agent = Agent(chain(actions=["rest", "walk"]))
    assert agent.act() == "walk"
    assert agent.observe("o2") is False
    assert agent.belief == {"s1": 1.0}


def test_an_episode_ends_in_a_state_that_is_never_left_and_never_pays(form):
    episode = play(Agent(chain(), trials=100), 0, 90)
    assert (episode.steps, episode.reward) == (2, pytest.approx(3.5))


@pytest.mark.parametrize("observation", ["o3", 3, -1, 1.0, True, "", "١"])
def test_a_bad_observation_changes_nothing(observation):
    agent = Agent(chain())
    agent.act()
    with pytest.raises(BadInput, match="observation"):
        agent.observe(observation)
    assert agent.observe(1)


def test_particles_take_over_from_an_exact_belief_that_is_too_large(write, monkeypatch):
    dense = next(d for d in map(random_model, range(99)) if np.count_nonzero(d.start) == 9 and not d.visible.any())
    monkeypatch.setattr(belief, "MOST_EXACT", 4)
    agent = Agent(load_model(write(dense.text, "model")), lower="trivial")
    observation, _, after = max(dense.successors(dense.start, 1), key=lambda option: option[2].sum())
    agent.observe(observation, action=1)
    assert not agent.belief_is_exact
    assert vector(agent) == pytest.approx(after / after.sum(), abs=0.02)


@pytest.mark.parametrize("lower", ["auto", "trivial", "rollout"])
@pytest.mark.parametrize("seed", SEEDS[:6])
def test_each_actions_bounds_hold_its_value_and_the_best_legal_one_is_taken(write, seed, lower):
    dense = random_model(seed, horizon=3)
    model = load_model(write(dense.text, "model"))
    agent = Agent(model, trials=10**6, scenarios=20_000, prune=0, lower=lower, seed=seed)
    exact = dict(zip(map(model.actions.name, range(model.actions.size)), dense.values(dense.start, 3), strict=True))
    best = agent.act()
    assert next(iter(agent.values)) == best
    assert agent.values.keys() == exact.keys()
    assert all(least - 0.25 < exact[action] < most + 0.25 for action, (least, most) in agent.values.items())
    del exact[best]
    assert exact[agent.act(legal=exact)] > max(exact.values()) - 0.2
    assert agent.values.keys() == exact.keys()


def test_a_cancelled_search_still_gives_a_legal_action():
    agent, cancelled = Agent(load_model("tiger")), Cancellation()
    cancelled.cancel()
    assert agent.act(cancelled, legal=["open_left"]) == "open_left"


@pytest.mark.parametrize("wrong", [{}, {"left": 0}, {"left": -1, "right": 2}, {"left": np.nan}, {"up": 1}, [0.5, 0.5]])
def test_the_belief_can_be_set_and_a_wrong_one_changes_nothing(wrong):
    agent = Agent(load_model("tiger"), trials=50)
    agent.belief = {"left": 1, 1: 99}
    with pytest.raises(BadInput):
        agent.belief = wrong
    assert (agent.belief, agent.act()) == ({"right": 0.99, "left": 0.01}, "open_left")
