import itertools
import json
import random

import numpy as np
import pytest

import bt_stretch
from bt_stretch import Context, behaviour
from bt_stretch.pomdp import load_model
from bt_stretch.pomdp.amending import amended
from bt_stretch.pomdp.files import read_definition
from bt_stretch.pomdp.learning import Learner, Step, dense
from random_models import as_cassandra, random_model

PRIOR = """# A tiger that is thought to wander, and to be hard to hear.
discount: 0.95
states: left right
actions: listen open_left open_right
observations: growl_left growl_right
T: * uniform
T: listen 0.85 0.15 0.15 0.85
O: * uniform
O: listen 0.7 0.3 0.3 0.7
R: listen : * : * : * -1
R: open_left : * : * : * 10
R: open_right : * : * : * 10
R: open_left : left : * : * -100
R: open_right : right : * : * -100
"""
TREE = """do:
  - repeat:
      times: {episodes}
      do:
        - hide_tiger
        - fallback:
            - despot:
                model: tiger
                observation: sound
                max_steps: 100
                trials: 1
                seconds: 0.01
                until: {{}}
                actions:
                  listen: [hear: {{into: sound}}]
                  open_left: [hide_tiger, hear: {{is_noise: true, into: sound}}]
                  open_right: [hide_tiger, hear: {{is_noise: true, into: sound}}]
            - succeed
"""


def record_tiger(write, folder, episodes):
    dice, side = random.Random(0), [0]

    @behaviour
    def hide_tiger(ctx: Context) -> None:
        side[0] = dice.randrange(2)

    @behaviour
    def hear(ctx: Context, is_noise: bool = False) -> str:
        return ["growl_left", "growl_right"][side[0] ^ (dice.random() > (0.5 if is_noise else 0.85))]

    report = bt_stretch.run(write(TREE.format(episodes=episodes)), behaviours=[hide_tiger, hear], record=folder)
    assert report.status == "success", report.message


def tables_in(path):
    definition = read_definition(path.read_bytes(), path.name)
    return [dense(factor) for factor in (*definition.transitions, *definition.sensing)]


@pytest.mark.slow
def test_it_recovers_the_tigers_tables_from_5000_recorded_steps(write, cli, tmp_path):
    record_tiger(write, tmp_path / "runs/one", 50)
    done = cli("pomdp", "learn", write(PRIOR, "prior.pomdp"), "runs", "-o", "fit.pomdp", "--json")
    summary, (moves, senses) = json.loads(done.stdout), tables_in(tmp_path / "fit.pomdp")
    print(summary, moves, senses)
    assert (summary["runs"], summary["held_out_runs"], summary["steps"]) == (50, 10, 5000)
    assert summary["held_out_log_likelihood"]["after"] > summary["held_out_log_likelihood"]["before"]
    assert moves[0] == pytest.approx(np.eye(2), abs=0.05)
    assert senses[0] == pytest.approx(np.array([[0.85, 0.15], [0.15, 0.85]]), abs=0.05)
    assert (tmp_path / "fit.pomdp").read_text().startswith(PRIOR)


def test_what_cannot_be_learnt_from_is_refused_and_nothing_is_lost(write, cli, tmp_path):
    record_tiger(write, tmp_path / "run", 1)
    mine = write(PRIOR, "mine.pomdp")
    for arguments, cause in (
        (["tiger", "run", "-o", mine], "never overwritten"),
        (["handover", "run", "-o", "new"], "no step of a despot node"),
        (["tiger", "nowhere", "-o", "new"], "not a recording"),
        (["tag.py:tag", "run", "-o", "new"], "no tables"),
    ):
        done = cli("pomdp", "learn", *arguments)
        assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
    assert (mine.read_text(), (tmp_path / "new").exists()) == (PRIOR, False)
    assert "too few to hold any out" in cli("pomdp", "learn", "tiger", "run", "-o", "new").stdout


@pytest.mark.parametrize("source", ["pomdpx", "cassandra"])
@pytest.mark.parametrize("seed", range(8))
def test_the_likelihood_is_exact_a_fit_raises_it_and_the_file_holds_the_fit(write, seed, source):
    model, dice = random_model(seed), np.random.default_rng(seed)
    content = (model.text if source == "pomdpx" else as_cassandra(model, seed)).encode()
    definition = read_definition(content, "model")
    learner, (actions, _, observations) = Learner(definition), model.senses.shape
    guesses = [Step(int(dice.integers(actions)), int(dice.integers(observations))) for _ in range(30)]
    run = learner.without_the_impossible(guesses)
    joint = model.start
    for action, seen in run:
        joint = joint @ model.moves[action] * (1 if seen is None else model.senses[action, :, seen])
    before = learner.log_likelihood(learner.prior, [run])
    assert before * sum(step.signal is not None for step in run) == pytest.approx(np.log(joint.sum()))
    fit = learner.fit([run], prior_weight=1)
    assert learner.log_likelihood(fit.tables, [run]) > before or before > -1e-9  # unless all was certain
    path = write(amended(content, definition, fit, "Fitted."), "fit")
    for written, (factor, fitted) in zip(tables_in(path), fit.tables.items(), strict=True):
        assert written == pytest.approx(fitted, abs=0.05)
        assert np.array_equal(written > 0, learner.prior[factor] > 0)
    loaded = load_model(path).dynamics
    for cell in itertools.islice(np.ndindex(model.rewards.shape), 50):
        assert loaded.reward(cell[1], cell[0], *cell[2:]) == model.rewards[cell]
