"""Trains many networks in lockstep through torch, for a GPU. Every tensor's first axis is the network."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from oculo_analysis.models.srn.network import FIRST_CONTEXT, Floats, Network, Outline, Patterns, Trained

BLOCK = 32
BATCH_BYTES = 2 << 30


def batches(outlines: Mapping[int, Outline]) -> list[list[int]]:
    """Groups the indices of networks, given longest first, that can be trained together.

    A batch's networks have the same options and patch size, fit `BATCH_BYTES`, and are at least half as long
    as its first, for which they wait in each epoch.
    """
    groups: list[list[int]] = []
    for index, (options, pixels, updates) in outlines.items():
        for group in groups:
            first = outlines[group[0]]
            floats = options.hidden * (2 * pixels + options.hidden) + pixels * first.updates // options.epochs
            fits = 4 * floats * (len(group) + 1) <= BATCH_BYTES
            if fits and (options, pixels) == (first.options, first.pixels) and 2 * updates >= first.updates:
                group.append(index)
                break
        else:
            groups.append([index])
    return groups


class _Layer:
    """Weights [networks, units, inputs] whose updates are held aside, and corrected for, until `settle`.

    That spares reading and writing every weight for each update. Vectors are [networks, 1, size].
    """

    def __init__(self, weights: Tensor) -> None:
        self.weights = weights
        networks, units, inputs = weights.shape
        self._steps = weights.new_zeros(networks, BLOCK, units)
        self._inputs = weights.new_zeros(networks, BLOCK, inputs)
        self._held = 0

    def forward(self, inputs: Tensor, stale: Tensor | None = None) -> Tensor:
        """`stale` is `inputs @ weights.mT`, where the caller has it already."""
        stale = inputs @ self.weights.mT if stale is None else stale
        return stale.baddbmm(inputs @ self._inputs.mT, self._steps, alpha=-1)

    def backward(self, steps: Tensor) -> Tensor:
        return (steps @ self.weights).baddbmm_(steps @ self._steps.mT, self._inputs, alpha=-1)

    def update(self, steps: Tensor, inputs: Tensor) -> None:
        self._steps[:, self._held], self._inputs[:, self._held] = steps[:, 0], inputs[:, 0]
        self._held += 1

    def settle(self) -> None:
        self.weights.baddbmm_(self._steps.mT, self._inputs, alpha=-1)
        self._steps.zero_()
        self._held = 0


class _Nets:
    """A batch of networks in training."""

    def __init__(self, networks: Sequence[Network], device: str) -> None:
        self.options = networks[0].options
        starting = zip(*(network.starting_weights() for network in networks), strict=True)
        *matrices, bias = (torch.from_numpy(np.stack(weights)).to(device) for weights in starting)
        self.input, self.context, self.output = map(_Layer, matrices)
        self.bias = bias[:, None]
        self.hidden = bias.new_zeros(len(networks), 1, self.options.hidden)

    def learn(self, inputs: Tensor, targets: Tensor, rates: Tensor, starts_trial: Tensor) -> Tensor:
        """Learns from up to `BLOCK` patterns each, along the second axis, and returns the predictions."""
        drives = inputs @ self.input.weights.mT
        outputs = []
        patterns = (torch.split(part, 1, dim=1) for part in (inputs, drives, targets, rates, starts_trial))
        for pattern, stale, target, rate, first in zip(*patterns, strict=True):
            drive = self.input.forward(pattern, stale)
            context = self.hidden.masked_fill(first, FIRST_CONTEXT)
            if self.options.recurrent:
                drive += self.context.forward(context)
            self.hidden = hidden = drive.sigmoid_()
            output = self.output.forward(hidden).add_(self.bias).sigmoid_()
            outputs.append(output)

            steps = (output - target) * rate
            if self.options.delta_rule == "squared-error":
                steps *= output * (1 - output)
            hidden_steps = self.output.backward(steps) * hidden * (1 - hidden)
            self.bias -= steps
            self.output.update(steps, hidden)
            self.context.update(hidden_steps, context)
            self.input.update(hidden_steps, pattern)
        for layer in (self.input, self.context, self.output):
            layer.settle()
        return torch.cat(outputs, dim=1)


def train_together(networks: Sequence[Network], advance: Callable[[int], None], device: str) -> list[Trained]:
    """Trains one of `batches`, calling `advance(updates)` after each block of patterns."""
    nets, tables, pixels = _Nets(networks, device), [Patterns(n) for n in networks], networks[0].pixels

    def side_by_side(arrays: Sequence[np.ndarray], padding: int = 0) -> Tensor:
        return pad_sequence([torch.from_numpy(a) for a in arrays], True, padding).to(device)

    inputs = side_by_side([table.inputs for table in tables])
    rates = side_by_side([table.rates[:, None] for table in tables])
    starts_trial = side_by_side([table.starts_trial[:, None] for table in tables])
    each = torch.arange(len(networks), device=device)[:, None]
    curves: list[list[np.ndarray]] = [[] for _ in networks]
    predictions: list[list[Floats]] = [[np.empty((0, pixels), np.float32)] for _ in networks]

    for epoch, orders in enumerate(zip(*(table.epochs() for table in tables), strict=True), start=1):
        # A network whose epoch is over idles on row -1, at a rate of 0.
        schedule = side_by_side(orders, padding=-1)
        errors = rates.new_zeros(schedule.shape)
        for start in range(0, schedule.shape[1], BLOCK):
            rows = schedule[:, start : start + BLOCK]
            targets = inputs[each, rows + 1, :pixels]
            live_rates = rates[each, rows] * (rows >= 0)[..., None]
            outputs = nets.learn(inputs[each, rows], targets, live_rates, starts_trial[each, rows])
            errors[:, start : start + BLOCK] = (outputs - targets).square_().mean(dim=2).sqrt_()
            blocks = [order[start : start + BLOCK] for order in orders]
            if epoch == nets.options.epochs:
                for kept, table, block, output in zip(
                    predictions, tables, blocks, outputs.cpu(), strict=True
                ):
                    kept.append(output.numpy()[: len(block)][table.shown(block)])
            advance(sum(map(len, blocks)))
        last = list(zip(tables, orders, errors.cpu().numpy(), strict=True))
        for curve, (table, order, own) in zip(curves, last, strict=True):
            curve.append(table.by_trial(order, own[: len(order)]))
    return [
        Trained(np.array(curve), np.concatenate(shown), table.by_fixation(order, own[: len(order)]))
        for curve, shown, (table, order, own) in zip(curves, predictions, last, strict=True)
    ]
