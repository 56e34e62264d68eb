"""Times PyTorch and JAX on cases of kron_matmul. Each new row replaces the old one of its peer and case."""
# mypy: disable-error-code="import-not-found"

import argparse
import re
from pathlib import Path
from time import perf_counter

import torch

from case_lists import Problem, parse_problem, read_cases
from peer_torch import PyTorch
from peer_trial import FLAGS, Peer, best_arrangement, random_operands
from results import Key, PeerResult, read_rows, write_rows

BENCH = Path(__file__).resolve().parent
SUITE = "kron_matmul"
FILTER = "/(large|drawn|medium|big|solvers)/"
PEERS = ("PyTorch", "JAX")


def choose_problems(path: Path, pattern: str) -> dict[Key, Problem]:
    keys = [(SUITE, group, case) for group, case in read_cases(path)]
    problems = {key: parse_problem(SUITE, key[2]) for key in keys if re.search(pattern, "/".join(key))}
    if not problems:
        raise SystemExit(f"No case of {path} matches {pattern}")
    if unknown := {flag for problem in problems.values() for flag in problem.flags} - FLAGS:
        raise SystemExit(f"The peers do not run cases with the flags {', '.join(sorted(unknown))}")
    return problems


def start_peer(name: str, problems: list[Problem], device: str, autotunes: bool) -> Peer:
    if name == PyTorch.name:
        return PyTorch()
    from peer_jax import Jax  # Late, so that PyTorch's rows do not depend on it.

    return Jax(problems, device, autotunes)


def time_peer(peer: Peer, problems: dict[Key, Problem], device: str, output: Path) -> int:
    """Writes the file after each case, so that an interrupted run keeps its rows. Returns how many cases failed."""
    gpu = torch.cuda.get_device_name() if device == "cuda" else "CPU"
    rows = {(row.peer, row.key): row for row in read_rows(PeerResult, output)} if output.exists() else {}
    failures = 0
    for key, problem in problems.items():
        try:
            ms, arrangement = best_arrangement(peer, random_operands(problem, device))
            rows[peer.name, key] = PeerResult(*key, ms, peer.name, peer.version, arrangement, gpu)
            print(f"{ms:9.4f} ms  {peer.name}  {'/'.join(key)}  ({arrangement})", flush=True)
        except Exception as error:  # The peers report a lack of memory in several types.
            rows.pop((peer.name, key), None)
            failures += 1
            print(f"FAILED {peer.name} {'/'.join(key)}: {type(error).__name__}: {error!s:.300}", flush=True)
        write_rows(PeerResult, rows.values(), output)
    return failures


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/peers.py", description=__doc__)
    parser.add_argument(
        "filter", nargs="?", default=FILTER, help=f'a regular expression on "<suite>/<group>/<case>" ({FILTER})'
    )
    parser.add_argument("--cases", type=Path, default=BENCH / f"cases/{SUITE}.txt", help="another list of cases")
    parser.add_argument("--output", type=Path, default=BENCH / "peers.csv", help="default: bench/peers.csv")
    parser.add_argument("--peer", choices=PEERS, help="time only this one")
    parser.add_argument("--autotune", action="store_true", help="let XLA tune each product, which compiles far slower")
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda", help="cpu is for trying this program")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    problems = choose_problems(arguments.cases, arguments.filter)
    if arguments.device == "cuda" and not torch.cuda.is_available():
        raise SystemExit("PyTorch finds no GPU.")
    arguments.output.parent.mkdir(parents=True, exist_ok=True)
    failures = 0
    for name in [arguments.peer] if arguments.peer else PEERS:
        start = perf_counter()
        peer = start_peer(name, list(problems.values()), arguments.device, arguments.autotune)
        print(f"{name} {peer.version} was ready in {perf_counter() - start:.0f} s", flush=True)
        failures += time_peer(peer, problems, arguments.device, arguments.output)
        print(f"{name} took {perf_counter() - start:.0f} s in all", flush=True)
        torch.cuda.empty_cache()
    if failures:
        raise SystemExit(f"{failures} cases failed, and have no row in {arguments.output}")


if __name__ == "__main__":
    main()
