"""Feed mutated files to every reader, with memory and time limits. Requires Linux.

    python -m tests.fuzzing.run --cases 1000 [--seed N] [--keep DIRECTORY] [READER…]

A case passes if the file is read or rejected with a TsaError, and is left unchanged. Cases run in a
forked child process, which is restarted when a case kills it.
"""

import json
import os
import pickle
import re
import resource
import shutil
import signal
import sys
import traceback
import warnings
from argparse import ArgumentParser
from collections import Counter
from itertools import groupby
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from tests.fuzzing import mutations, samples
from tests.fuzzing.readers import FUZZ_TARGETS, FuzzCase
from tsa_desktop import Project, TsaError

# CPU time does not depend on system load. The wall-clock limit ends a case that is blocked.
MAX_CPU_SECONDS, MAX_WALL_SECONDS = 10, 300
MAX_MEMORY_BYTES = 2**30
_BOMB_INTERVAL = 100
_ACCIDENTAL_MUTATIONS = [mutations.truncate_bytes, *[mutations.flip_bits] * 5]
_MUTATIONS_BY_PATTERN = {
    r"\.(json|jsonl|js)$": [
        mutations.mutate_bytes,
        mutations.mutate_json,
        mutations.mutate_json,
    ],
    r"\.(zip|xlsx|ods)$": [*_ACCIDENTAL_MUTATIONS, *[mutations.mutate_zip_member] * 12],
    r"\.gz$": [mutations.mutate_bytes, mutations.mutate_gzip_content],
    r"\.tsamodel$": [*_ACCIDENTAL_MUTATIONS, *[mutations.mutate_safetensors] * 24],
    r"\.(tsa|tsapack)$": [*_ACCIDENTAL_MUTATIONS, *[mutations.mutate_database_row] * 6],
    "": [mutations.mutate_bytes],
}


def _limit_memory():
    """Limit the data segment to its current size plus MAX_MEMORY_BYTES."""
    used_bytes = int(re.search(r"VmData:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024
    resource.setrlimit(
        resource.RLIMIT_DATA, (used_bytes + MAX_MEMORY_BYTES, resource.RLIM_INFINITY)
    )
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _is_out_of_memory(error):
    return isinstance(error, MemoryError) or bool(error and _is_out_of_memory(error.__cause__))


def _run_case(target, case):
    original = case.path.read_bytes()
    signal.setitimer(signal.ITIMER_PROF, MAX_CPU_SECONDS)
    signal.alarm(MAX_WALL_SECONDS)
    try:
        target.read(case)
        outcome = "read"
    except TsaError as error:
        outcome = "rejected for lack of memory" if _is_out_of_memory(error) else "rejected"
    except BaseException as error:
        product_frames = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if "tsa_desktop" in frame.filename
        ]
        location = (
            f"{Path(product_frames[-1].filename).name}:{product_frames[-1].lineno}"
            if product_frames
            else "the test"
        )
        outcome = f"{type(error).__name__} in {location}: {error!s:.120}"
    signal.setitimer(signal.ITIMER_PROF, 0)
    return outcome if case.path.read_bytes() == original else "the file changed"


def _prepare_samples(target, work_directory):
    """Build the samples of `target`, and check that each is readable before it is mutated."""
    (work_directory / "build").mkdir(parents=True)
    valid_samples = samples.build_sample_bytes(target.build_samples, work_directory / "build")
    Project.create(work_directory / "blank.tsa").close()
    if (work_directory / "build" / "study.tsa").exists():
        shutil.copy(work_directory / "build" / "study.tsa", work_directory)
    (work_directory / "valid").mkdir()
    for name, data in valid_samples.items():
        (work_directory / "valid" / name).write_bytes(data)
        if not target.is_premutated:
            target.read(
                FuzzCase(work_directory / "valid" / name, work_directory, is_accidental=True)
            )
    (work_directory / "samples").write_bytes(pickle.dumps(sorted(valid_samples.items())))


def _fuzz_target(name, first_index, work_directory, args, log):
    target = FUZZ_TARGETS[name]
    if not first_index:
        _prepare_samples(target, work_directory)
    valid_samples = pickle.loads((work_directory / "samples").read_bytes())
    case_count = (
        len(valid_samples) if target.is_premutated else args.cases or target.default_case_count
    )
    for case_index in range(first_index, case_count):
        rng = Random(f"{args.seed} {name} {case_index}")
        file_name, data = valid_samples[case_index % len(valid_samples)]
        candidates = next(
            functions
            for pattern, functions in _MUTATIONS_BY_PATTERN.items()
            if re.search(pattern, file_name)
        )
        mutate = (
            mutations.add_compression_bomb
            if (case_index + 1) % _BOMB_INTERVAL == 0
            else rng.choice(candidates)
        )
        shutil.rmtree(work_directory / "case", ignore_errors=True)
        path = work_directory / "case" / "outer" / "inner" / file_name
        path.parent.mkdir(parents=True)
        path.write_bytes(data if target.is_premutated else mutate(data, rng))
        if case_index == first_index:
            _limit_memory()
        print(json.dumps([name, case_index, str(path)]), file=log, flush=True)
        outcome = _run_case(target, FuzzCase(path, work_directory, mutate in _ACCIDENTAL_MUTATIONS))
        outer_entries = [*path.parents[2].iterdir(), *path.parents[1].iterdir()]
        if outer_entries != [path.parents[1], path.parent]:
            outcome = "a file was written outside the case's directory"
        print(json.dumps(outcome), file=log, flush=True)
        _save_failing_file(args, outcome, name, case_index, path)


def _save_failing_file(args, outcome, name, case_index, path):
    if args.keep and outcome not in ("read", "rejected"):
        shutil.copy(path, args.keep / f"{name}-{case_index}-{Path(path).name}")


def _run_child(names, first_index, directory, args, pipe):
    try:
        with os.fdopen(pipe, "w") as log:
            for name in names:
                resource.setrlimit(resource.RLIMIT_DATA, (resource.RLIM_INFINITY,) * 2)
                _fuzz_target(name, first_index, directory / name, args, log)
                first_index = 0
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def iter_outcomes(names, directory, args):
    """Yield (target name, case index, outcome) for each case of the targets `names`."""
    first_index = 0
    while names:
        read_fd, write_fd = os.pipe()
        if not (child_pid := os.fork()):
            _run_child(names, first_index, directory, args, write_fd)
        os.close(write_fd)
        current_case = None
        with os.fdopen(read_fd) as log:
            for record in map(json.loads, log):
                if current_case:
                    yield *current_case[:2], record
                current_case = None if current_case else record
        exit_code = os.waitstatus_to_exitcode(os.waitpid(child_pid, 0)[1])
        if not exit_code:
            return
        if not current_case:
            raise SystemExit(f"The fuzzer itself failed, with status {exit_code}.")
        name, case_index, path = current_case
        outcome = f"terminated by {signal.Signals(-exit_code).name if exit_code < 0 else exit_code}"
        _save_failing_file(args, outcome, name, case_index, path)
        yield name, case_index, outcome
        names, first_index = names[names.index(name) :], case_index + 1


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("readers", nargs="*", choices=list(FUZZ_TARGETS))
    parser.add_argument(
        "--cases", type=int, help="the number of cases per reader (default: a short run)"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="the directory to copy failing files to")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    names = [
        name
        for name in args.readers or FUZZ_TARGETS
        if args.cases or FUZZ_TARGETS[name].default_case_count
    ]
    failure_count = 0
    with TemporaryDirectory() as directory:
        os.environ["TSA_HOME"] = str(Path(directory, "home"))
        for name, cases in groupby(
            iter_outcomes(names, Path(directory), args), lambda record: record[0]
        ):
            counts = Counter()
            for _, case_index, outcome in cases:
                if outcome not in ("read", "rejected"):
                    print(f"{name} {case_index}: {outcome}", flush=True)
                    outcome, failure_count = "failed", failure_count + 1
                counts[outcome] += 1
            summaries = (
                f"{counts[category]} {category}" for category in ("read", "rejected", "failed")
            )
            print(f"{name}: {', '.join(summaries)}", flush=True)
    sys.exit(failure_count > 0)


if __name__ == "__main__":
    main()
