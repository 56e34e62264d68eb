"""What the pages call groups and cases."""

from itertools import groupby

from case_lists import SUITES
from results import Result

# The groups of kron_matmul with which the README leads.
HEADLINE_GROUPS = ("drawn", "medium", "big", "solvers", "large")

# In the order of the pages. A group without results is left out, and one without a title comes last.
TITLES = {
    ("kron_matmul", "drawn"): "Random shapes, 100 to 600 MB",
    ("kron_matmul", "medium"): "Random shapes, 0.2 to 20 MB",
    ("kron_matmul", "big"): "Random pairs with a factor past 160",
    ("kron_matmul", "solvers"): "Solvers: few vectors, or long sums",
    ("kron_matmul", "large"): "FastKron's benchmark shapes",
    ("kron_matmul", "forms"): "Left side, beta or padding",
    ("kron_matmul", "odd"): "Odd and rectangular factors",
    ("kron_matmul", "types"): "Complex and 16-bit",
    ("kron_matmul", "gemm"): "Two big factors",
    ("kron_matmul", "small"): "Single small calls",
    ("kron_matmul", "half"): "Random shapes in 16 bits",
    ("kron_matmul", "activations"): "16-bit activations of a model",
    ("kron_matmul", "rotations"): "16-bit rotations and Hadamard sizes",
    ("kron_matmul", "ffma"): "Floats without FP64 tensor cores",
    ("kron_matmul", "bf16x6"): "Floats in the mode bf16x6",
    ("kron_matmul", "bf16x3"): "Floats in the mode bf16x3",
    ("kron_matmul", "cublas"): "With a lent cuBLAS handle",
    ("operators", "gates"): "One-qubit gates",
    ("operators", "mixed"): "Sums, batches and grids",
    ("operators", "more"): "More sums, batches and grids",
    ("kron", "large"): "kron and khatri_rao",
    ("multiply", "large"): "multiply",
    ("diag_embed", "large"): "diag_embed",
    ("chain_reduce", "headline"): "chain_reduce, 6 x 6 doubles",
    ("chain_reduce", "large"): "chain_reduce",
    ("chain_reduce", "extras"): "chain_reduce, more forms",
    ("chain_scan", "large"): "chain_prefix",
    ("block_chain", "block"): "block_chain",
}


def title(suite: str, group: str) -> str:
    return TITLES.get((suite, group), f"{suite}, {group}")


def label(result: Result) -> str:
    """The case as Markdown, with a run of equal factors written as a power."""
    shortened = []
    for word, run in groupby(result.case.split()):
        count = len(list(run))
        is_factor = "x" in word and result.suite in SUITES
        shortened += [f"({word})^{count}"] if is_factor and count > 1 else [word] * count
    return f"`{' '.join(shortened)}`"
