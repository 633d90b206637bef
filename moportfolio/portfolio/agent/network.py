"""The policy's forward pass, written once for NumPy (solving) and torch (training).

In each round, hidden states are exchanged between variables, constraints and linked variables.
They set a correction to each variable's value and a step size for each constraint. A few
primal-dual steps follow: variables send selection probabilities, and constraints send multipliers.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

import numpy as np

from moportfolio.core.kernels import compile_kernel
from moportfolio.formats.policy_file import Shapes, create_initial_parameters
from moportfolio.portfolio.agent.decoder import LINK_GAIN_FEATURE, STATE_FEATURE_COUNT
from moportfolio.portfolio.agent.design import BipartiteDesign
from moportfolio.portfolio.agent.graph import (
    CONSTRAINT_FEATURE_COUNT,
    TEMPERATURE_FEATURE_COUNT,
    VARIABLE_FEATURE_COUNT,
    Edges,
    Graph,
    Tensor,
)

Parameters = Mapping[str, Tensor]

_MESSAGE_WIDTH = 3  # hidden channels that travel along edges
_ROUND_FEATURE_COUNT = 6
_CONSTRAINT_WIDTH = 12
_STEP_SIZE = 0.9
_MOMENTUM, _CURVATURE_PERIOD = 0.9, 4  # of the extra dual steps
# Scales the probability that a dependent is selected. At 1, a shared prerequisite would look free
# to all its dependents, and the mean-field steps would lock in.
_MAX_PRESENCE = 0.8
_MIN_EXPONENT = -30  # avoids denormal numbers, which are slow
_OUTPUT_SCALE = 0.2  # keeps an optimiser step on an output layer small


class Backend(NamedTuple):
    """The operations that NumPy and torch spell differently."""

    exp: Callable[[Tensor], Tensor]
    log: Callable[[Tensor], Tensor]
    tanh: Callable[[Tensor], Tensor]
    relu: Callable[[Tensor], Tensor]
    concatenate: Callable[[Sequence[Tensor]], Tensor]
    gather: Callable[[Tensor, Tensor], Tensor]  # (nodes with one channel, node indices)
    # (edges, nodes, target_count, is_maximum): the sum over each target's edges of coefficient x
    # source, or the maximum of these products and 0.
    propagate: Callable[[Edges, Tensor, int, bool], Tensor]
    disable_gradients: Callable[[], AbstractContextManager[object]]


class Output(NamedTuple):
    """What the decoder reads. Shapes are (channels, nodes, weight vectors)."""

    logits: Tensor
    state_weights: Tensor  # the change in a logit for each of the decoder's state features
    probabilities: Tensor  # the softmax of `logits` in each choice group, with 0 for "none"
    multipliers: Tensor
    embeddings: Tensor
    uncorrected_logits: Tensor  # from the reduced costs alone


def get_parameter_shapes(design: BipartiteDesign) -> Shapes:
    """Return the shape of each parameter. Matrices are (inputs, outputs)."""
    width, rounds = design.hidden, design.rounds
    constraint_inputs = CONSTRAINT_FEATURE_COUNT + 4 + _MESSAGE_WIDTH + _CONSTRAINT_WIDTH
    return {
        "variable.input": (VARIABLE_FEATURE_COUNT, width),
        "variable.update": (width + _ROUND_FEATURE_COUNT + 2 * _MESSAGE_WIDTH, width),
        "variable.bias": (rounds + 1, width),
        "variable.output": (width, rounds),
        "constraint.input": (CONSTRAINT_FEATURE_COUNT, _CONSTRAINT_WIDTH),
        "constraint.update": (constraint_inputs, _CONSTRAINT_WIDTH),
        "constraint.bias": (rounds, _CONSTRAINT_WIDTH),
        "constraint.output": (_CONSTRAINT_WIDTH, 1),
        "temperature.output": (TEMPERATURE_FEATURE_COUNT, rounds + 1),
        "state.output": (width, STATE_FEATURE_COUNT),
        "state.bias": (STATE_FEATURE_COUNT,),
    }


def create_parameters(design: BipartiteDesign, seed: int) -> dict[str, np.ndarray]:
    """Return untrained parameters, with which the network is plain annealed dual ascent."""
    parameters = create_initial_parameters(get_parameter_shapes(design), seed)
    for name, array in parameters.items():
        if name.endswith((".output", ".bias")):
            array[:] = 0
    # Logarithms of the inverse temperature. It starts higher when the LP gives the multipliers.
    constant, lp_term, group_count_term, _, size_term = parameters["temperature.output"]
    constant[:] = np.linspace(0.7, 2.5, design.rounds + 1)
    lp_term[:] = np.linspace(1.3, 0.1, design.rounds + 1)
    group_count_term[:] = np.linspace(0, 0.6, design.rounds + 1)
    size_term[:] = -0.3
    parameters["state.bias"][LINK_GAIN_FEATURE] = 1
    return parameters


class _ForwardPass:
    """The node states of one evaluation. Shapes are (channels, nodes, weight vectors)."""

    def __init__(self, parameters: Parameters, graph: Graph, backend: Backend) -> None:
        self._parameters, self._graph, self._backend = parameters, graph, backend
        self._variable_count = graph.values.shape[1]
        self._constraint_count = graph.multipliers.shape[1]
        rows, columns, coefficients = graph.matrix
        self._transposed = Edges(columns, rows, coefficients)
        self._inverse_temperatures = backend.exp(
            self._apply_layer("temperature.output", graph.temperature_features).clip(max=8)
        )
        self._encoded = self._apply_layer("variable.input", graph.variable_features)
        self._hidden = backend.relu(self._encoded + parameters["variable.bias"][0, :, None, None])
        self._constraint_hidden = backend.relu(
            self._apply_layer("constraint.input", graph.constraint_features)
        )
        self._multipliers = graph.multipliers
        self._constraint_costs = self._send_to_variables(self._transposed, graph.multipliers)
        self._link_gains = graph.prior_link_gains
        self._scores = graph.values + graph.forced_scores
        self._inverse_temperature = self._inverse_temperatures[:1]
        self._prerequisite_gains = 0 * graph.values
        # The probability that no dependent requires the variable.
        self._unrequired = 1 + self._prerequisite_gains
        self._update_probabilities()

    def _apply_layer(self, name: str, nodes: Tensor, output_index: int | None = None) -> Tensor:
        matrix = self._parameters[name].T
        if output_index is not None:
            matrix = matrix[output_index, None]
        return (matrix @ nodes.reshape(len(nodes), -1)).reshape(len(matrix), *nodes.shape[1:])

    def _send_to_variables(self, edges: Edges, nodes: Tensor) -> Tensor:
        return self._backend.propagate(edges, nodes, self._variable_count, False)

    def _send_to_constraints(self, edges: Edges, nodes: Tensor) -> Tensor:
        return self._backend.propagate(edges, nodes, self._constraint_count, False)

    def _update_probabilities(self) -> None:
        """Apply the softmax in each choice group, in which choosing nothing has logit 0."""
        graph, backend = self._graph, self._backend
        self._logits = self._inverse_temperature * (
            self._scores + self._link_gains + self._prerequisite_gains - self._constraint_costs
        )
        if graph.group_count == self._variable_count:
            self._probabilities = 0.5 + 0.5 * backend.tanh(0.5 * self._logits)
            return
        groups = graph.groups.targets
        maxima = backend.propagate(graph.groups, self._logits, graph.group_count, True)
        shifted = self._logits - backend.gather(maxima, groups)
        exponentials = backend.exp(shifted.clip(min=_MIN_EXPONENT))
        totals = backend.propagate(graph.groups, exponentials, graph.group_count, False)
        totals = totals + backend.exp((-maxima).clip(min=_MIN_EXPONENT))
        self._probabilities = exponentials / backend.gather(totals, groups)

    def _compute_curvature(self) -> Tensor:
        """Return 1 + an estimate of the derivative of each slack by its multiplier."""
        slopes = self._probabilities * (1 - self._probabilities) * self._inverse_temperature
        return 1 + self._send_to_constraints(self._graph.curvature_matrix, slopes)

    def update_constraints(self, round_index: int) -> Tensor:
        """Update the constraints' hidden states, and return their step sizes."""
        graph, backend = self._graph, self._backend
        sent = backend.concatenate([self._probabilities, self._hidden[:_MESSAGE_WIDTH]])
        received = self._send_to_constraints(graph.matrix, sent)
        excess = received[:1] - graph.right_hand_sides
        curvature = self._compute_curvature()
        unbounded = [excess, 10 * excess / curvature, self._multipliers, 4 / curvature]
        inputs = [
            graph.constraint_features,
            backend.tanh(backend.concatenate(unbounded) / 2),
            received[1:] / graph.constraint_norms,
            self._constraint_hidden,
        ]
        self._constraint_hidden = backend.relu(
            self._apply_layer("constraint.update", backend.concatenate(inputs))
            + self._parameters["constraint.bias"][round_index, :, None, None]
        )
        gates = _OUTPUT_SCALE * self._apply_layer("constraint.output", self._constraint_hidden)
        return _STEP_SIZE * backend.exp(2 * backend.tanh(gates))

    def receive_messages(self) -> list[Tensor]:
        """Return what each variable receives from its group, its constraints and its links."""
        graph, backend = self._graph, self._backend
        group_probabilities = self._probabilities
        if graph.group_count < self._variable_count:
            sums = backend.propagate(graph.groups, group_probabilities, graph.group_count, False)
            group_probabilities = backend.gather(sums, graph.groups.targets)
        sent = self._constraint_hidden[:_MESSAGE_WIDTH]
        return [
            group_probabilities,
            self._send_to_variables(self._transposed, sent) / graph.variable_norms,
            self._send_to_variables(graph.links, self._hidden[:_MESSAGE_WIDTH]) / graph.link_norms,
        ]

    def update_variables(self, round_index: int, messages: list[Tensor] | None) -> None:
        """Update the variables' hidden states, and the corrections to their values."""
        graph, backend = self._graph, self._backend
        reduced_costs = (
            graph.values + self._link_gains + self._prerequisite_gains - self._constraint_costs
        )
        unbounded = [
            reduced_costs,
            3 * reduced_costs / graph.sizes,
            self._constraint_costs,
            self._link_gains,
        ]
        inputs = [
            self._hidden,
            backend.tanh(backend.concatenate(unbounded) / 2),
            self._probabilities,
            *(messages or [0 * self._hidden[: 1 + 2 * _MESSAGE_WIDTH]]),
        ]
        hidden = self._apply_layer("variable.update", backend.concatenate(inputs))
        hidden += self._encoded
        hidden += self._parameters["variable.bias"][round_index + 1, :, None, None]
        self._hidden = backend.relu(hidden)
        corrections = self._apply_layer("variable.output", self._hidden, round_index) * graph.sizes
        self._scores = graph.values + graph.forced_scores + _OUTPUT_SCALE * corrections
        self._inverse_temperature = self._inverse_temperatures[round_index + 1, None]
        self._update_probabilities()

    def converge_multipliers(self, step_sizes: Tensor, step_count: int) -> None:
        """Take dual steps with momentum, which many overlapping limits need.

        A gradient through so many steps would be mostly noise, so they have none.
        """
        previous = self._multipliers
        with self._backend.disable_gradients():
            for step_index in range(step_count):
                if step_index % _CURVATURE_PERIOD == 0:
                    curvature = self._compute_curvature()
                momentum, previous = _MOMENTUM * (self._multipliers - previous), self._multipliers
                self.update_multipliers(step_sizes, curvature, momentum)

    def update_multipliers(
        self, step_sizes: Tensor, curvature: Tensor = None, momentum: Tensor = None
    ) -> None:
        """Take a diagonal Newton step on the smoothed dual, and a mean-field step on the links."""
        graph, backend = self._graph, self._backend
        probabilities = self._probabilities
        if len(graph.requirements.targets):
            self._update_prerequisites()
            probabilities = probabilities + self._prerequisite_probabilities
        usage = self._send_to_constraints(graph.matrix, probabilities)
        curvature = self._compute_curvature() if curvature is None else curvature
        steps = step_sizes * backend.tanh((usage - graph.right_hand_sides) / curvature)
        steps = steps if momentum is None else steps + momentum
        self._multipliers = backend.relu(self._multipliers + steps)
        self._constraint_costs = self._send_to_variables(self._transposed, self._multipliers)
        if len(graph.links.targets):
            self._link_gains = self._send_to_variables(graph.links, self._probabilities)
        if len(graph.requirements.targets):
            self._update_prerequisite_gains()
        self._update_probabilities()

    def _update_prerequisites(self) -> None:
        """Update the probability that a variable is selected only because a dependent is."""
        prerequisites, dependents = (
            self._graph.requirements.sources,
            self._graph.requirements.targets,
        )
        edges = Edges(prerequisites, dependents, self._graph.requirements.coefficients)
        self._absence = 1 - _MAX_PRESENCE * (1 - (1 - self._probabilities) * self._unrequired)
        log_absence = self._send_to_variables(edges, self._backend.log(self._absence))
        self._unrequired = self._backend.exp(log_absence.clip(min=_MIN_EXPONENT))
        self._prerequisite_probabilities = (1 - self._probabilities) * (1 - self._unrequired)

    def _update_prerequisite_gains(self) -> None:
        """Charge each dependent the losses of the prerequisites that it alone requires."""
        graph = self._graph
        losses = self._backend.relu(
            self._constraint_costs - graph.values - self._link_gains - self._prerequisite_gains
        )
        charges = self._send_to_variables(graph.requirements, losses * self._unrequired)
        self._prerequisite_gains = -charges / self._absence

    def get_output(self) -> Output:
        """Return the decoder's inputs for the current states."""
        state_weights = self._inverse_temperature * (
            _OUTPUT_SCALE * self._apply_layer("state.output", self._hidden)
            + self._parameters["state.bias"][:, None, None]
        )
        graph = self._graph
        reduced_costs = (
            graph.values
            + graph.forced_scores
            + self._link_gains
            + self._prerequisite_gains
            - self._constraint_costs
        )
        return Output(
            self._logits,
            state_weights,
            self._probabilities,
            self._multipliers,
            self._hidden,
            self._inverse_temperature * reduced_costs,
        )


def evaluate_network(
    parameters: Parameters, design: BipartiteDesign, graph: Graph, backend: Backend
) -> Output:
    """Run `design.rounds` rounds on `graph`, whose arrays belong to `backend`."""
    forward_pass = _ForwardPass(parameters, graph, backend)
    for round_index in range(design.rounds):
        if not design.message_passing:
            forward_pass.update_variables(round_index, None)
            continue
        step_sizes = forward_pass.update_constraints(round_index)
        forward_pass.update_variables(round_index, forward_pass.receive_messages())
        forward_pass.converge_multipliers(step_sizes, graph.extra_step_count)
        for _ in range(design.dual_steps):
            forward_pass.update_multipliers(step_sizes)
    return forward_pass.get_output()


@compile_kernel
def _accumulate_messages(
    targets: np.ndarray,
    sources: np.ndarray,
    coefficients: np.ndarray,
    nodes: np.ndarray,
    is_maximum: bool,
    result: np.ndarray,
) -> None:
    """Reduce `nodes` (channels, sources, weights) into `result` (channels, targets, weights)."""
    for channel in range(len(nodes)):
        if nodes.shape[2] == 1 and not is_maximum:  # the inner loops would dominate
            for edge in range(len(targets)):
                message = coefficients[edge, 0] * nodes[channel, np.uint64(sources[edge]), 0]
                result[channel, np.uint64(targets[edge]), 0] += message
            continue
        for edge in range(len(targets)):
            source, target = nodes[channel, sources[edge]], result[channel, targets[edge]]
            coefficient = coefficients[edge, 0]
            if is_maximum:
                for index in range(len(target)):
                    target[index] = max(target[index], coefficient * source[index])
            elif coefficients.shape[1] == 1:
                for index in range(len(target)):
                    target[index] += coefficient * source[index]
            else:
                for index in range(len(target)):
                    target[index] += coefficients[edge, index] * source[index]


def _aggregate_messages(
    edges: Edges, nodes: np.ndarray, target_count: int, is_maximum: bool
) -> np.ndarray:
    result = np.zeros((len(nodes), target_count, nodes.shape[2]), np.float32)
    # Numba dispatches on plain arrays several times faster than on a named tuple.
    _accumulate_messages(*edges, nodes, is_maximum, result)
    return result


NUMPY_BACKEND = Backend(
    np.exp,
    np.log,
    np.tanh,
    lambda nodes: np.maximum(nodes, 0),
    np.concatenate,
    lambda nodes, indices: nodes.take(indices, axis=1),
    _aggregate_messages,
    nullcontext,
)
