"""The programs of the field study, and their recorded dumps.

A dump says little without the packages that it came from. So a recording also holds every answer
that their files gave, and a report can be made again from it on any machine.
"""

import json
import re
from pathlib import Path

from crashscope.dump.reader import read_dump
from crashscope.pipeline import Pipeline
from crashscope.symbols.model import ModuleFiles, SourceFrame
from crashscope.symbols.symbolizer import Symbolizer

PROGRAMS = sorted(Path(__file__).with_name("programs").glob("*.py"))
RECORDINGS = Path(__file__).with_name("recorded")


def headers(program):
    """The lines such as `# python: 3.11` that README.md describes."""
    return dict(re.findall(r"^# (\w+): (.*)$", program.read_text(), re.M))


def conclusion(report):
    diagnosis, blamed = report.diagnosis, report.blame and report.blame.frame.function
    lines = [diagnosis.summary, f"in {blamed}", *diagnosis.evidence, *diagnosis.advice]
    return "\n".join(lines)


def shortfalls(program, report):
    wanted, text = headers(program), conclusion(report)
    missing = [each for each in wanted["says"].split(" & ") if not re.search(each, text)]
    wrong = re.findall(wanted["never"], text) if "never" in wanted else []
    return [f"lacks {each!r}" for each in missing] + [f"says {each!r}" for each in wrong]


def _key(module, *question):
    return " ".join(map(str, [Path(module.path).name, *question]))


class Recorder(Symbolizer):
    def __init__(self):
        super().__init__(())
        self.answers = {}

    def resolve(self, module, addresses):
        found = super().resolve(module, addresses)
        self.answers |= {_key(module, address): found[address] for address in addresses}
        return found

    def cached(self, module, kind, key, compute):
        answer = self.answers[_key(module, kind, key)] = super().cached(module, kind, key, compute)
        return answer


class Player:
    def __init__(self, answers):
        self._answers = answers

    def resolve(self, module, addresses):
        frames = {address: self._answers.get(_key(module, address), ()) for address in addresses}
        return {address: [SourceFrame(*each) for each in frames[address]] for address in frames}

    def cached(self, module, kind, key, compute):
        return self._answers.get(_key(module, kind, key), ())

    def files(self, module):
        return ModuleFiles()

    def notes(self, module):
        return ()


def _report(dump, symbolizer):
    pipeline = Pipeline()
    pipeline._symbolizer = symbolizer
    return pipeline.report(read_dump(dump))


def record(program, dump, folders):
    """`folders` maps this machine's paths to those that the recording gives instead."""
    recorder = Recorder()
    _report(dump, recorder)
    lines = (f"{json.dumps(key)}:{json.dumps(value)}" for key, value in recorder.answers.items())
    texts = {".txt": dump.read_text(), ".json": "{\n" + ",\n".join(sorted(lines)) + "\n}\n"}
    RECORDINGS.mkdir(exist_ok=True)
    for suffix, text in texts.items():
        for local, neutral in folders.items():
            text = text.replace(str(local), neutral)
        text = re.sub(r"/tmp/python-build[.\d]*", "/usr/src", text)  # where pyenv compiles
        (RECORDINGS / program.stem).with_suffix(suffix).write_text(text)


def replay(program):
    dump = RECORDINGS / f"{program.stem}.txt"
    return _report(dump, Player(json.loads(dump.with_suffix(".json").read_text())))
