"""Time commands as whole processes, alone or in a race."""

import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

TURN = 0.2  # seconds

Command = Sequence[object]


@dataclass
class Timed:
    seconds: float = 0.0
    fitting: float = 0.0  # the part from a line "Training ..." to a line "Finished ..."
    megabytes: float = 0.0  # the peak resident size
    output: str = ""


class Runner:
    """A command that runs only during its turns, and is timed only then."""

    def __init__(self, command: Command, code: int) -> None:
        self.command, self.code, self.result = [str(word) for word in command], code, Timed()
        self.output = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            self.command, stdout=self.output, stderr=self.output, process_group=0
        )
        os.killpg(self.process.pid, signal.SIGSTOP)

    def take_turn(self) -> None:
        result, pid = self.result, self.process.pid
        began = last = time.perf_counter()
        os.killpg(pid, signal.SIGCONT)
        while last - began < TURN:
            time.sleep(0.01)
            ended, status, usage = os.wait4(pid, os.WNOHANG)
            now = time.perf_counter()
            result.seconds += now - last
            if "Training " in result.output and "Finished " not in result.output:
                result.fitting += now - last
            last = now
            result.output += self._new_output()
            if ended:
                self.process.returncode = os.waitstatus_to_exitcode(status)
                result.megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
                if self.process.returncode != self.code:
                    sys.exit(f"{shlex.join(self.command)} failed:\n{result.output[-2000:]}")
                return
        os.killpg(pid, signal.SIGSTOP)

    def _new_output(self) -> str:
        # One character a byte, so that the text's length is the offset in the file.
        return os.pread(self.output.fileno(), 2**24, len(self.result.output)).decode("latin-1")


def in_turns(commands: Sequence[Command], codes: Sequence[int], align: bool = False) -> list[Timed]:
    """A shared machine's speed drifts within seconds. Short turns give every command the same.

    With `align`, a command that has begun to train waits for the others to get there.
    """
    runners = [Runner(command, code) for command, code in zip(commands, codes, strict=True)]
    try:
        while waiting := [runner for runner in runners if runner.process.returncode is None]:
            behind = [runner for runner in waiting if align and not runner.result.fitting]
            for runner in behind or waiting:
                runner.take_turn()
    finally:
        for runner in runners:
            if runner.process.returncode is None:
                os.killpg(runner.process.pid, signal.SIGKILL)
    return [runner.result for runner in runners]


def timed(*command: object) -> Timed:
    return in_turns([command], [0])[0]


def race(title: str, repeats: int, clock: str = "seconds", **commands: Command) -> None:
    """Print each command's time over the first's. One named `refused` must exit with 2."""
    codes = [2 * (name == "refused") for name in commands]
    rounds = [in_turns(list(commands.values()), codes, clock == "fitting") for _ in range(repeats)]
    show(title, list(commands), [[getattr(result, clock) for result in row] for row in rounds])


def show(title: str, names: list[str], rounds: list[list[float]]) -> None:
    for i, name in enumerate(names):
        ratios = [times[i] / times[0] for times in rounds]
        ratio = f"{median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})" if i else ""
        seconds = median(times[i] for times in rounds)
        print(f"{title * (not i):24}{name:16}{seconds:7.2f} s  {ratio}", flush=True)
