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
LOUD = 0.004  # root mean square in the band of speech, of full scale; quieter sounds are not heard
SPEECH_BAND = (250, 3500)  # hertz
ABOVE_BACKGROUND = 2.0  # how much louder than the quietest tenth of a recording speech must be
SHORTEST_WORD, LONGEST_SYLLABLE = 0.08, 0.6  # seconds; a click is over sooner
LEAST_SWELL = 1.4  # the loudest fifth of a longer sound to its quietest; a steady noise varies less
PATIENCE, PAUSE = 5.0, 1.2  # seconds of quiet that end a recording: before speech, and after it
_STRONG = 3.0  # a sound lasts while it is within this factor of its peak, so that a click's echo does not count
_BLOCK, _FRAME = 0.1, 0.02  # seconds: read at a time, and measured at a time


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


def end_of_speech(samples: Samples, rate: int = RATE) -> float | None:
    """When the last word ends, in seconds. Speech stands out from the background, outlasts a click, and varies."""
    from scipy import ndimage, signal  # slow to import

    size = round(_FRAME * rate)
    if len(samples) < size:
        return None
    band = signal.butter(2, SPEECH_BAND, "bandpass", fs=rate, output="sos")
    frames = signal.sosfilt(band, samples)[: len(samples) // size * size].reshape(-1, size)
    levels = frames.std(axis=1)
    is_loud = levels > max(LOUD, ABOVE_BACKGROUND * np.percentile(levels, 10))
    for (sound,) in reversed(ndimage.find_objects(ndimage.label(is_loud)[0])):
        quiet, loud = np.percentile(levels[sound], (20, 80))
        strong_frames = np.count_nonzero(levels[sound] > levels[sound].max() / _STRONG)
        is_click = strong_frames < round(SHORTEST_WORD / _FRAME)
        is_steady = strong_frames > LONGEST_SYLLABLE / _FRAME and loud < LEAST_SWELL * quiet
        if not (is_click or is_steady):
            return float(sound.stop * _FRAME)
    return None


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
        """Empty for silence, clicks and steady noise, in which Whisper would hear words."""
        if end_of_speech(samples) is None:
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
                spoken_until = end_of_speech(np.concatenate(blocks), self._rate)
                ends = PATIENCE if spoken_until is None else spoken_until + PAUSE
        return _resampled(np.concatenate(blocks), self._rate)
