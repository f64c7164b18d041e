"""METEOR 1.5, through the Java program that pycocoevalcap ships. Its own wrapper can wait forever on a dead pipe."""

from __future__ import annotations

import atexit
import logging
import queue
import shutil
import subprocess
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib.resources import files
from typing import IO

import numpy as np

PATIENCE = 120.0  # seconds without an answer, after which METEOR is given up
_NO_WORDS = "\N{NO-BREAK SPACE}"  # METEOR stops at an empty field
# METEOR parses numbers by the locale, and Java gives even English a decimal comma in a country that has one.
_DECIMAL_POINT = ["-Duser.language=en", "-Duser.country=US", "-Duser.language.format=en", "-Duser.country.format=US"]

logger = logging.getLogger(__name__)


class MeteorError(RuntimeError):
    """METEOR is not to be had. The message says why."""


class MeteorProcess:
    """One Java process. It starts loading at once, which takes some seconds, and after a failure stays off."""

    def __init__(self) -> None:
        self.failure: str | None = None
        self._answers: queue.Queue[str | None] = queue.Queue()
        self._lock = threading.Lock()
        self._process: subprocess.Popen[str] | None = None
        if not (java := shutil.which("java")):
            self._fail("Java is not installed")
            return
        jar = files("pycocoevalcap.meteor") / "meteor-1.5.jar"
        # The serial collector loads the paraphrase table in half the time, and leaves the other cores to torch.
        options = ["-Xms1G", "-Xmx2G", "-XX:+UseSerialGC", "-Dfile.encoding=UTF-8", *_DECIMAL_POINT]
        command = [java, *options, "-jar", str(jar), "-", "-", "-stdio", "-l", "en", "-norm"]
        try:
            pipe = subprocess.PIPE
            self._process = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, encoding="utf-8", errors="replace"
            )
        except OSError as error:
            self._fail(f"Java could not be started ({error.strerror})")
            return
        atexit.register(self.close)
        threading.Thread(target=self._listen, args=[self._process.stdout], daemon=True).start()

    def _listen(self, stream: IO[str]) -> None:
        with stream:
            for line in stream:
                self._answers.put(line)
        self._answers.put(None)

    def _tell(self, lines: Sequence[str]) -> None:
        assert self._process and self._process.stdin
        with suppress(OSError, ValueError):  # the listener reports a dead process
            self._process.stdin.writelines(f"{line}\n" for line in lines)
            self._process.stdin.flush()

    def _fail(self, cause: str) -> None:
        self.failure = f"METEOR is not measured: {cause}"
        logger.warning(self.failure)
        self.close()

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()

    def _ask(self, lines: Sequence[str], answers: int) -> np.ndarray:
        with self._lock:
            if not self.failure:
                threading.Thread(target=self._tell, args=[lines], daemon=True).start()
                try:
                    return np.array([self._answer() for _ in range(answers)])
                except queue.Empty:
                    self._fail(f"Java gave no answer in {PATIENCE:.0f} s")
                except ValueError:
                    self._fail("Java stopped or gave an unreadable answer; it needs 2 GB of memory")
            raise MeteorError(self.failure)

    def _answer(self) -> list[float]:
        if not (line := self._answers.get(timeout=PATIENCE)):
            raise ValueError
        return [float(word) for word in line.split()]

    def statistics(self, predictions: Sequence[str], references: Sequence[str]) -> np.ndarray:
        """A row of match counts for each pair. The corpus score is that of the rows' sum."""
        lines = [
            f"SCORE ||| {reference.replace('|', '')} ||| {prediction.replace('|', '') or _NO_WORDS}"
            for prediction, reference in zip(predictions, references, strict=True)
        ]
        rows = self._ask(lines, len(lines))
        lengths, chunks, matched = rows[:, :2], rows[:, -3], rows[:, -2:]
        chunks[(chunks == 1) & (matched == lengths).all(1)] = 0  # as METEOR does for a pair that matches whole
        return rows

    def scores(self, statistics: np.ndarray) -> np.ndarray:
        """The score of each row."""
        line = " ||| ".join(["EVAL", *(" ".join(map(str, row)) for row in statistics.tolist())])
        return self._ask([line], len(statistics) + 1)[:-1, 0]


@cache
def meteor_process() -> MeteorProcess:
    """This program's one METEOR process."""
    return MeteorProcess()
