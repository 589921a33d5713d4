import numpy as np
import pytest

from bt_stretch.frontends.voice import RATE, end_of_speech

TIME = np.arange(4 * RATE) / RATE


def noises(dice):
    hiss, level, start = dice.normal(size=len(TIME)), dice.uniform(0.02, 0.3), dice.uniform(0.5, 2)
    click = hiss * (start < TIME) * np.exp(-np.abs(TIME - start) / dice.uniform(0.002, 0.03))
    return {
        "hiss": level * hiss,
        "rumble": level * np.convolve(hiss, np.ones(100) / 10, "same"),
        "hum": level * np.sign(np.sin(2 * np.pi * 50 * TIME)),
        "a fan that starts": level * hiss * (start < TIME),
        "click": 3 * level * click,
        "typing": level * sum(np.roll(click, round(key * 0.25 * RATE)) for key in range(6)),
    }


@pytest.mark.parametrize("seed", range(20))
def test_clicks_and_steady_noises_are_no_speech(seed):
    dice = np.random.default_rng(seed)
    room = dice.normal(0, 0.001, len(TIME))
    assert [name for name, noise in noises(dice).items() if end_of_speech(noise + room) is not None] == []


@pytest.mark.parametrize("noise", [0, 0.03])
def test_one_syllable_is_heard_to_its_end_over_a_noise(noise):
    vowel = sum(np.sin(2 * np.pi * 130 * harmonic * TIME) for harmonic in range(2, 8))
    swell = np.clip(1 - np.abs(TIME - 1) / 0.12, 0, None)
    samples = 0.1 * vowel * swell + np.random.default_rng(0).normal(0, noise, len(TIME))
    assert end_of_speech(samples) == pytest.approx(1.12, abs=0.05)
