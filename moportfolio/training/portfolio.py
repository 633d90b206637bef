"""Trains or fine-tunes a portfolio policy."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import cache, partial
from hashlib import sha256

import numpy as np

from moportfolio.core.errors import InputError
from moportfolio.formats.policy_file import Policy
from moportfolio.portfolio.agent import network
from moportfolio.portfolio.agent.construct import KIND, get_parameter_shapes, load_policy
from moportfolio.portfolio.agent.design import PRESETS, BipartiteDesign, parse_design
from moportfolio.portfolio.agent.graph import ProblemEncoder
from moportfolio.portfolio.formulation.builder import build_problem
from moportfolio.portfolio.model.instance import Instance
from moportfolio.training import bipartite, ppo, published
from moportfolio.training.curriculum import sample_long_horizon_instance, sample_training_instance
from moportfolio.training.run import Run, run_training

SETTINGS = bipartite.Settings(steps=8_000_000)
LONG_HORIZON_SETTINGS = bipartite.Settings(
    steps=2_100_000, batch=3000, weight_count=1, sample_count=32, best_of=8, rate=3e-3
)
FINE_TUNING_SETTINGS = bipartite.Settings(steps=2_000_000, rate=1.5e-3)
_STEPS_PER_INSTANCE = 5000  # About 8 visits: generating an instance costs more than one visit.
_STEPS_PER_LONG_HORIZON_INSTANCE = 30_000
_LP_DROPOUT_PERIOD = 8  # every 8th instance has no LP inputs, like those too large for the LP


def train_policy(
    run: Run,
    preset: str = "default",
    instances: Sequence[Instance] = (),
    initial_policy: Policy | None = None,
) -> None:
    """Train a policy and write it to `run.out`.

    Args:
        run: The output file, step count, seed and device.
        preset: A key of PRESETS.
        instances: The training instances. By default, the generated mixture.
        initial_policy: The policy to fine-tune. Its design replaces that of `preset`.
    """
    if preset not in PRESETS:
        raise InputError(f'The preset "{preset}" is unknown. Use one of: {", ".join(PRESETS)}.')
    design = parse_design(initial_policy.settings) if initial_policy else PRESETS[preset]
    record = asdict(design)
    shapes = get_parameter_shapes(record)
    if not isinstance(design, BipartiteDesign):
        if instances or initial_policy:
            raise InputError(
                "A published preset, or a policy of version 0.1, cannot be fine-tuned or trained "
                "on --instances. Use --init shipped."
            )
        ppo_settings = run.create_settings(published.SETTINGS)
        sample_episodes = partial(published.sample_episodes, design, run.device)
        optimise = partial(ppo.optimise_policy, new_episodes=sample_episodes, settings=ppo_settings)
        run_training(run, KIND, shapes, optimise, ppo.Update, ppo_settings, record)
        return

    defaults = FINE_TUNING_SETTINGS if initial_policy else SETTINGS
    sample_instance, steps_per_instance = sample_training_instance, _STEPS_PER_INSTANCE
    if preset == "long-horizon":
        defaults, initial_policy = LONG_HORIZON_SETTINGS, load_policy(None)
        sample_instance = sample_long_horizon_instance
        steps_per_instance = _STEPS_PER_LONG_HORIZON_INSTANCE
    settings = run.create_settings(defaults)
    problems = [build_problem(instance) for instance in instances]
    # Digests let --resume reject a checkpoint of other instances or another initial policy.
    if problems:
        record["instances"] = _compute_digest([problem.coefficients for problem in problems])
    if initial_policy:
        parameters = {name: initial_policy.parameters[name] for name in shapes}
        record["init"] = _compute_digest(list(parameters.values()))
    else:
        parameters = network.create_parameters(design, settings.seed)

    @cache
    def get_encoder(index: int) -> ProblemEncoder:
        if problems:
            return ProblemEncoder(problems[index], design.lp_inputs)
        instance = sample_instance(np.random.default_rng([settings.seed, index, 1]))
        use_lp = design.lp_inputs and index % _LP_DROPOUT_PERIOD > 0
        return ProblemEncoder(build_problem(instance), use_lp)

    pool_size = len(problems) or 1 + settings.steps // steps_per_instance
    optimise = partial(
        bipartite.optimise_policy,
        design=design,
        sample_encoder=lambda rng: get_encoder(int(rng.integers(pool_size))),
        settings=settings,
    )
    run_training(run, KIND, shapes, optimise, ppo.Update, settings, record, parameters)


def _compute_digest(arrays: list[np.ndarray]) -> str:
    return sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:16]
