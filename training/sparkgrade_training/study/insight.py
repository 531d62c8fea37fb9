"""Looking inside a recurrent network: attribution, hidden states and the last hidden layer."""

import numpy as np
import torch
from sklearn.manifold import TSNE
from torch import Tensor, nn

from sparkgrade.arrays import Floats, Indices
from sparkgrade.evaluation.figures import Insight
from sparkgrade.evaluation.quality import curve
from sparkgrade.spectra.statistics import NAMES
from sparkgrade_training.frames import Tensors
from sparkgrade_training.paper.fitting import frames_at_once


def look_inside(
    model: nn.Module, inputs: Tensors, grade: Indices, grades: list[str], stitched_nm: Floats
) -> Insight:
    """`inputs` are a spectrum and the statistics of some frames, in that order.

    Gradient times input is taken for the best grade's logit less the mean logit, with the input
    counted from the mean spectrum. It is averaged with its sign, so that noise cancels.
    """
    spectra, statistics = inputs.values()
    last = [layer for layer in model.modules() if isinstance(layer, nn.Linear)][-1]
    (encoder,) = (layer for layer in model.modules() if isinstance(layer, nn.RNNBase))
    probe = {name: values[:2].clone().requires_grad_() for name, values in inputs.items()}
    at_once = min(frames_at_once(model, probe, most_bytes=2**29), 256)
    hidden: list[Tensor] = []
    norms: list[Tensor] = []
    with (
        last.register_forward_pre_hook(lambda _, given: hidden.append(given[0].detach())),
        encoder.register_forward_hook(lambda _, __, out: norms.append(out[0].detach().norm(dim=2))),
    ):
        parts = zip(torch.split(spectra, at_once), torch.split(statistics, at_once), strict=True)
        gradients = [_gradients(model, *part) for part in parts]
    by_pixel, by_statistic = map(torch.cat, zip(*gradients, strict=True))
    weight = (by_pixel * (spectra - spectra.mean(0))).mean(0).abs().numpy()
    sensitivity = (by_statistic.abs().mean(0) * statistics.std(0)).numpy()
    norm = torch.cat(norms, dim=1).mean(1).numpy()
    step_px = -(-len(stitched_nm) // len(norm))
    middles = np.minimum(np.arange(len(norm)) * step_px + step_px // 2, len(stitched_nm) - 1)
    points = _embed(torch.cat(hidden).numpy())
    return Insight(
        attribution=curve(stitched_nm, weight / max(weight.max(), 1e-30)),
        state_norm=curve(stitched_nm[np.r_[0, middles, -1]], np.pad(norm, 1, "edge")),
        statistic_shares=dict(
            zip(NAMES, (sensitivity / max(sensitivity.sum(), 1e-30)).tolist(), strict=True)
        ),
        embedding={grades[n]: curve(*points[grade == n].T) for n in np.unique(grade)},
    )


def _gradients(model: nn.Module, *inputs: Tensor) -> tuple[Tensor, ...]:
    leaves = [values.clone().requires_grad_() for values in inputs]
    answer = model(*leaves)
    logits = answer[0] if isinstance(answer, tuple) else answer
    return torch.autograd.grad((logits.amax(1) - logits.mean(1)).sum(), leaves)


def _embed(hidden: Floats) -> Floats:
    # A network that has learned nothing can give every frame the same point, which t-SNE refuses.
    spread = hidden + 1e-6 * np.random.default_rng(0).standard_normal(hidden.shape)
    points: Floats = TSNE(perplexity=min(30, len(hidden) / 4), random_state=0).fit_transform(spread)
    return points
