"""The method as plainly as torch can say it, and simulated gaze to try it on."""

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from oculo.options.network import NetworkOptions
from oculo_analysis.models.srn import Network, PatchSequence, Trained


def autograd(network, dtype=torch.float64):
    """What `train` should give. Shares only the starting weights and the order of trials with Oculo."""
    options = network.options
    weights = [torch.tensor(w, dtype=dtype, requires_grad=True) for w in network.starting_weights()]
    from_input, from_context, to_output, output_bias = weights
    optimizer = torch.optim.SGD(weights)
    errors = np.full((options.epochs, len(network.trials)), np.nan)
    predictions = np.empty((0, network.pixels))
    last_errors = [np.full(len(trial.patches), np.nan) for trial in network.trials]
    for epoch, order in enumerate(network.trial_orders()):
        for trial in order:
            patches, positions = (torch.tensor(array, dtype=dtype) for array in network.trials[trial])
            if len(patches) < 2:
                continue
            optimizer.param_groups[0]["lr"] = options.learning_rate / len(patches)
            context = torch.full((options.hidden,), 0.5, dtype=dtype)
            rmse, outputs = [], []
            for patch, position, target in zip(patches, positions[1:], patches[1:], strict=False):
                drive = from_input @ torch.cat([patch, position, torch.ones(1, dtype=dtype)])
                hidden = torch.sigmoid(drive + from_context @ context if options.recurrent else drive)
                logits = to_output @ hidden + output_bias
                squares = (torch.sigmoid(logits) - target) ** 2
                rmse.append(squares.mean().sqrt().item())
                outputs.append(torch.sigmoid(logits.detach()))
                if options.delta_rule == "cross-entropy":
                    loss = binary_cross_entropy_with_logits(logits, target, reduction="sum")
                else:
                    loss = squares.sum() / 2
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                context = hidden.detach()
            errors[epoch, trial], last_errors[trial][1:] = np.mean(rmse), rmse
            if trial == network.show_trial:
                predictions = torch.stack(outputs).numpy()
    return Trained(errors, predictions, np.concatenate(last_errors))


def simulated(lengths, side=41, seed=0, run=0, show_trial=None, **options):
    """A network whose trials have these numbers of fixations, each near a thin bright rod on black."""
    random = np.random.default_rng(seed)
    y, x = np.mgrid[:side, :side].reshape(2, -1) / side - 0.5
    trials = []
    for length in lengths:
        offset, angle = random.uniform(-0.5, 0.5, (2, length, 1))
        across = x * np.cos(angle) + y * np.sin(angle) - offset
        patches = np.round(180 * np.exp(-((across / 0.08) ** 2))) / 255
        trials.append(PatchSequence(patches.astype(np.float32), random.random((length, 2), np.float32)))
    return Network(trials, NetworkOptions(**options), seed, run, show_trial)
