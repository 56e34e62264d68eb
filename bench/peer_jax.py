"""JAX as a peer: a jitted function with one einsum for each factor."""
# mypy: disable-error-code="import-not-found"

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from math import prod

import jax
import jax.numpy as jnp
import torch

from case_lists import Problem
from peer_trial import DTYPES, Call, Operands

# XLA times dozens of kernels for each product unless these tell it to leave the choice to cuBLAS.
NO_AUTOTUNING = {"xla_gpu_autotune_level": 0, "xla_gpu_enable_triton_gemm": False}

Layout = Callable[[Problem, jax.Array, list[jax.Array]], jax.Array]

einsum = partial(jnp.einsum, precision="highest")


def in_position(problem: Problem, data: jax.Array, factors: list[jax.Array]) -> jax.Array:
    sizes = [*problem.ins, problem.vectors if problem.vectors_are_inner else 1]
    for i in problem.cheapest_order():
        data = einsum("apb,pq->aqb", data.reshape(-1, sizes[i], prod(sizes[i + 1 :])), factors[i])
        sizes[i] = problem.outs[i]
    return data


def rotating_all(problem: Problem, data: jax.Array, factors: list[jax.Array]) -> jax.Array:
    """Each product is a plain GEMM that moves an index to the other end, so only the result needs transposing."""
    if problem.vectors_are_inner:
        for factor in factors:
            data = einsum("pr,pq->rq", data.reshape(len(factor), -1), factor)
        return data.reshape(problem.vectors, -1).T
    for factor in reversed(factors):
        data = einsum("pq,rp->qr", factor, data.reshape(-1, len(factor)))
    return data.reshape(-1, problem.vectors).T


LAYOUTS: dict[str, Layout] = {"in position": in_position, "rotating all": rotating_all}


def compile_program(problem: Problem, layout: Layout, autotunes: bool) -> Callable[..., jax.Array]:
    def program(x: jax.Array, old_y: jax.Array | None, *factors: jax.Array) -> jax.Array:
        y = layout(problem, x, list(factors)).ravel()
        return y if old_y is None else y + problem.beta * old_y

    def array(*shape: int) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct(shape, getattr(jnp, DTYPES[problem.element]))

    old_y = array(problem.y_elements) if problem.beta else None
    lowered = jax.jit(program).lower(array(problem.x_elements), old_y, *map(array, problem.ins, problem.outs))
    compiled: Callable[..., jax.Array] = lowered.compile(None if autotunes else NO_AUTOTUNING)
    return compiled


class Jax:
    name = "JAX"

    def __init__(self, problems: list[Problem], device: str, autotunes: bool) -> None:
        """Compiles every program, so that the compiler is idle while they are timed."""
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        jax.config.update("jax_platforms", device)
        jax.config.update("jax_enable_x64", True)
        jax.devices()  # Fails here, and not in every thread, if JAX cannot use the device.
        self.version = f"{jax.__version__}{'' if autotunes else ' without autotuning'}"
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            self.programs = {
                (problem, name): pool.submit(compile_program, problem, layout, autotunes)
                for problem in problems
                for name, layout in LAYOUTS.items()
            }

    def arrangements(self, operands: Operands) -> dict[str, Call]:
        share = jax.dlpack.from_dlpack
        old_y = share(operands.old_y) if operands.problem.beta else None
        arguments = [share(operands.x), old_y, *map(share, operands.factors)]
        return {name: partial(self.programs[operands.problem, name].result(), *arguments) for name in LAYOUTS}

    def wait(self, y: jax.Array) -> None:
        y.block_until_ready()

    def fresh_result(self, call: Call, operands: Operands) -> torch.Tensor:
        return torch.from_dlpack(call().block_until_ready())
