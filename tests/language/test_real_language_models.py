"""Against real servers and pretrained models. They are too small to be right, so only the plumbing is judged."""

import json
import shutil
import sys
import threading
import wave

import jsonschema
import numpy as np
import pytest
from PIL import Image

from bt_stretch import BadInput
from bt_stretch.frontends import voice
from bt_stretch.language import prompt
from bt_stretch.language.loading import load_model
from bt_stretch.language.models import Message
from bt_stretch.memory.view import View
from bt_stretch.memory.voxels import Source
from bt_stretch.questions.evidence import as_jpeg
from bt_stretch.running.words import make_registry
from model_server import convert_to_gguf, free_port, running
from served import BESIDE

pytest.importorskip("transformers")
pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("language models")]
SMALL, SEEING = "HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolVLM-256M-Instruct"


def test_llama_server_holds_the_model_to_our_schema(cli, tmp_path):
    if not shutil.which("llama-server"):
        pytest.skip("llama-server is not installed")
    convert_to_gguf(SMALL, tmp_path / "model.gguf")
    quick = ["-fa", "off", "-ctk", "f32", "-ctv", "f32"]  # this build is ten times slower at half precision
    with running(["llama-server", "-m", tmp_path / "model.gguf", "-c", 8192, "-np", 1, *quick], free_port()) as url:
        schema = prompt.fragment_schema(make_registry().words["plan"].vocabulary)
        untold = [Message("user", "Say hello.")]
        reply = load_model("openai:small", url, 200, None).ask(
            untold, schema | {"properties": {"do": schema["properties"]["do"] | {"maxItems": 1}}}, threading.Event()
        )
        jsonschema.validate(json.loads(reply.text), schema)
        flags = ["--llm", "openai:small", "--llm-url", url, "--llm-timeout", 200, "--max-calls", 1]
        result = cli("chat", "Good morning!", *flags, "--dry-run", "--json", "--world", BESIDE, input="")
    report = json.loads(result.stdout)
    assert report["fragment"], report
    jsonschema.validate(report["fragment"], schema)


def test_a_local_model_replies_and_can_be_cancelled():
    model, cancelled = load_model(f"local:{SMALL}", None, 60, "cpu"), threading.Event()
    question = [Message("user", "What is the capital of France? Answer in one short sentence.")]
    assert "Paris" in model.ask(question, {}, cancelled).text
    cancelled.set()
    assert len(model.ask(question, {}, cancelled).text.split()) <= 1


@pytest.mark.parametrize("on_system", ["{{ raise_exception('System role not supported') }}", ""])
def test_a_chat_template_with_no_system_role_still_gets_the_instructions(tmp_path, on_system):
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(SMALL)
    turn = "<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n"
    tokenizer.chat_template = (
        f"{{% for m in messages %}}{{% if m.role == 'system' %}}{on_system}{{% else %}}{turn}{{% endif %}}"
        "{% endfor %}<|im_start|>assistant\n"
    )
    tokenizer.save_pretrained(tmp_path)
    transformers.AutoModelForCausalLM.from_pretrained(SMALL).save_pretrained(tmp_path)
    asked = [Message("system", "What is the capital of France?"), Message("user", "Answer in one short sentence.")]
    assert "Paris" in load_model(f"local:{tmp_path}", None, 60, "cpu").ask(asked, {}, threading.Event()).text


def test_pictures_reach_a_real_server_in_their_colours(bench, tmp_path):
    import transformers

    def picture_of(rgb):
        bench.mock.remove("box")
        bench.mock.add("box", 0.8, 0, size=(0.6, 2, 1.2), rgb=rgb)
        robot = bench.ctx.robot
        return Source.of(View(robot.frame(full_size=True), robot.pose, robot.joints, False)).jpeg

    transformers.AutoModelForImageTextToText.from_pretrained(SEEING).save_pretrained(tmp_path)
    transformers.AutoProcessor.from_pretrained(SEEING, do_image_splitting=False).save_pretrained(tmp_path)  # for speed
    serve = [sys.executable, "-m", "transformers.cli.transformers", "serve", "--device", "cpu", "--dtype", "float32"]
    with running(serve, free_port()) as url:
        model = load_model(f"openai:{tmp_path}", url, 400, None)
        for colour, rgb in (("red", (220, 20, 20)), ("blue", (20, 20, 220))):
            asked = [Message("user", "Which colour is this? One word.", (picture_of(rgb),))]
            assert colour in model.ask(asked, {}, threading.Event()).text.lower()


def test_a_local_multimodal_model_sees_colours():
    model = load_model(f"local:{SEEING}", None, 60, "cpu")
    asked = [Message("user", "Which colour is this? One word.", (as_jpeg(Image.new("RGB", (64, 64), (0, 0, 230))),))]
    assert "blue" in model.ask(asked, {}, threading.Event()).text.lower()


@pytest.fixture(scope="module")
def spoken(tmp_path_factory):
    from huggingface_hub import hf_hub_download

    name = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    files = [hf_hub_download("rhasspy/piper-voices", name + suffix) for suffix in ("", ".json")]
    path, piper = tmp_path_factory.mktemp("audio") / "a request.WAV", pytest.importorskip("piper")
    with wave.open(str(path), "wb") as file:
        evenly = piper.SynthesisConfig(noise_scale=0, noise_w_scale=0)
        piper.PiperVoice.load(*files).synthesize_wav("Bring me the toy chicken.", file, evenly)
    return path


def test_a_recording_is_heard_shown_and_planned(cli, spoken):
    result = cli("chat", "--audio", spoken, "--whisper", "openai/whisper-tiny", "--dry-run", "--json", input="")
    assert "heard: bring me the toy chicken" in result.stderr.lower()
    assert json.loads(result.stdout)["fragment"]["do"][1:] == [{"pickup": "toy chicken"}, "handover"]


def test_the_microphone_records_until_a_pause_and_silence_is_no_request(spoken, monkeypatch, write):
    sounddevice = pytest.importorskip("sounddevice")
    blocks = iter(
        np.concatenate([voice.read_audio(spoken), np.zeros(40 * voice.RATE, np.float32)])[: 40 * voice.RATE].reshape(
            -1, 1600, 1
        )
    )

    class Stream:
        __init__ = __exit__ = lambda self, *_, **__: None
        __enter__ = lambda self: self  # noqa: E731
        read = lambda self, frames: (next(blocks), False)  # noqa: E731

    monkeypatch.setattr(sounddevice, "InputStream", Stream)
    monkeypatch.setattr(sounddevice, "query_devices", lambda kind: {"default_samplerate": voice.RATE})
    heard, done = [], threading.Event()
    voice.Microphone().listen(lambda samples: (heard.append(samples), done.set()), print)
    assert done.wait(30)
    whisper = voice.Whisper("openai/whisper-tiny", "cpu")
    assert (len(heard[0]) < 5 * voice.RATE, "toy chicken" in whisper.transcribe(heard[0]).lower()) == (True, True)
    assert whisper.transcribe(np.zeros(voice.RATE, np.float32)) == ""
    with pytest.raises(BadInput, match="not WAV"):
        voice.read_audio(write("words", "a.wav"))
