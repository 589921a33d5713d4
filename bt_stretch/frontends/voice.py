"""Speech to text with Whisper. It needs the `voice` extra."""

import threading
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bt_stretch.errors import BadInput, Unavailable, loading_model, missing_extra

Samples = NDArray[np.float32]
RATE = 16_000
LONGEST = 30.0  # seconds; Whisper hears no more at a time
LOUD = 0.01  # root mean square, of full scale
PATIENCE, PAUSE = 5.0, 1.2  # seconds of quiet that end a recording: before speech, and after it
_BLOCK = 0.1


def read_audio(path: Path) -> Samples:
    try:
        import soundfile
    except ImportError as error:
        raise missing_extra(error.name, "voice") from None
    try:
        with path.open("rb") as content, soundfile.SoundFile(content) as file:
            if file.frames > LONGEST * file.samplerate:
                raise BadInput(f"{path}: a request may last {LONGEST:g} s at most")
            return _resampled(file.read(dtype="float32", always_2d=True).mean(axis=1), file.samplerate)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    except soundfile.SoundFileError:
        raise BadInput(f"{path}: this is not WAV, FLAC, Ogg or MP3 audio") from None


def _resampled(samples: Samples, rate: int) -> Samples:
    from scipy.signal import resample_poly  # slow to import

    return np.asarray(resample_poly(samples, RATE, rate) if len(samples) else samples, np.float32)


class Whisper:
    def __init__(self, name: str, device: str | None) -> None:
        with loading_model(name, "voice"):
            import transformers

            from bt_stretch.perception.pretrained import choose_device

            transformers.logging.set_verbosity_error()
            self._processor = transformers.WhisperProcessor.from_pretrained(name)
            self._model = transformers.WhisperForConditionalGeneration.from_pretrained(name, dtype="float32")
        self._model.to(choose_device(device))

    def transcribe(self, samples: Samples) -> str:
        """Empty for silence, in which Whisper would hear words."""
        size = round(_BLOCK * RATE)
        if samples[: len(samples) // size * size].reshape(-1, size).std(axis=1).max(initial=0.0) < LOUD:
            return ""
        features = self._processor(samples, sampling_rate=RATE, return_tensors="pt").input_features
        language = {"language": "en"} if self._model.generation_config.is_multilingual else {}
        tokens = self._model.generate(features.to(self._model.device), max_new_tokens=120, **language)
        return str(self._processor.batch_decode(tokens, skip_special_tokens=True)[0]).strip()


class Microphone:
    def __init__(self) -> None:
        try:
            import sounddevice
        except ImportError as error:
            raise missing_extra(error.name, "voice") from None
        except OSError:
            raise Unavailable("--voice needs the PortAudio library: apt install libportaudio2") from None
        self._sound, self._busy = sounddevice, threading.Lock()
        try:
            self._rate = round(sounddevice.query_devices(kind="input")["default_samplerate"])
        except (sounddevice.PortAudioError, ValueError):
            raise Unavailable("--voice finds no microphone; --audio FILE takes a recording") from None

    def listen(self, deliver: Callable[[Samples], None], notify: Callable[[str], None]) -> None:
        """In the background, so that a typed "stop" is still read."""

        def work() -> None:
            try:
                notify("Listening.")
                deliver(self._record())
            except self._sound.PortAudioError as error:
                notify(f"The microphone failed: {error}")
            finally:
                self._busy.release()

        if self._busy.acquire(blocking=False):
            threading.Thread(target=work, daemon=True, name="bt-stretch microphone").start()

    def _record(self) -> Samples:
        blocks: list[Samples] = []
        ends = PATIENCE
        with self._sound.InputStream(samplerate=self._rate, channels=1, dtype="float32") as stream:
            while len(blocks) * _BLOCK < min(ends, LONGEST):
                blocks.append(stream.read(round(_BLOCK * self._rate))[0][:, 0])
                ends = len(blocks) * _BLOCK + PAUSE if blocks[-1].std() > LOUD else ends
        return _resampled(np.concatenate(blocks), self._rate)
