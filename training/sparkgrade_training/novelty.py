"""Two measures of how unlike its best grade a frame is."""

import torch
from torch import Tensor, nn

from sparkgrade_training.features import Whitening

# A foreign line counts from this many noise widths up, and no pixel for more than the second
# figure, so that one bad pixel cannot pass for an element.
_FOREIGN_FROM, _FOREIGN_TO = 3.0, 8.0


class GradeDistance(nn.Module):
    """Works in the space that the grades' means and the main variations within a grade span.

    `distance` is a Mahalanobis distance from the best grade, under that grade's own covariance,
    along the directions in which grades differ. One covariance for all would not do: the spread
    of molybdenum in a 3 % steel would hide 0.2 % of it in a steel that should have none.

    `foreign` measures the lines outside that space, from elements that no taught grade has.
    """

    basis: Tensor
    centres: Tensor
    metrics: Tensor
    per_noise: Tensor

    def __init__(self, whitening: Whitening, centred: Tensor, grade: Tensor) -> None:
        super().__init__()
        nuisances, means = whitening.directions, whitening.grade_means
        unexplained = means - means @ nuisances @ nuisances.T
        between = torch.linalg.svd(unexplained, full_matrices=False).Vh[: len(means) - 1]
        basis = torch.cat([nuisances, between.T], dim=1)
        coordinates, centres = centred @ basis, means @ basis
        within = (coordinates - centres[grade]).double()
        pooled = within.T @ within / len(within) + 1e-6 * torch.eye(basis.shape[1])
        rest = (centred - coordinates @ basis.T).square_()
        metrics, variances = [], []
        for number, centre in enumerate(centres):
            own = within[grade == number]
            metrics.append(_metric(own, pooled, (centres - centre).double()))
            trust = len(own) / (len(own) + 20)
            variances.append(trust * rest[grade == number].mean(0) + (1 - trust) * rest.mean(0))
        self.register_buffer("basis", basis.contiguous())
        self.register_buffer("centres", centres)
        self.register_buffer("metrics", torch.stack(metrics).float())
        self.register_buffer("per_noise", (torch.stack(variances) + 1e-6).rsqrt())

    def forward(self, centred: Tensor, coordinates: Tensor, best: Tensor) -> Tensor:
        """(frames, 2), from (frames, pixels), `centred @ basis` and each frame's best grade."""
        offset = (coordinates - self.centres[best]).unsqueeze(1)
        squared = (offset @ self.metrics[best]).square().sum((1, 2))
        rest = torch.addmm(centred, coordinates, self.basis.T, alpha=-1)
        # A noisy frame lies farther from every grade, and is let off in part. Letting it off in
        # full would let noise hide a wrong steel.
        distance = (squared / (rest.square().mean(1) + 1e-6).sqrt()).sqrt()
        scaled = rest * self.per_noise[best]
        noise = (1.25 * scaled.abs().mean(1, keepdim=True)).clamp(min=1)
        excess = (scaled / noise).clamp(_FOREIGN_FROM, _FOREIGN_TO) - _FOREIGN_FROM
        return torch.stack([distance, excess.sum(1)], dim=1)


def _metric(own: Tensor, pooled: Tensor, to_others: Tensor) -> Tensor:
    """(dimensions, grades - 1): whitens for one grade, and keeps the ways to the other grades."""
    frames, dimensions = own.shape
    # The fewer frames a grade has, the more of its covariance is borrowed from the others.
    borrowed = dimensions / (dimensions + frames) * (0.4 if frames > 2 * dimensions else 1)
    covariance = (1 - borrowed) * own.T @ own / frames + borrowed * pooled
    whiten = torch.linalg.inv(torch.linalg.cholesky(covariance)).T
    ways = torch.linalg.svd(to_others @ whiten, full_matrices=False).Vh[: len(to_others) - 1]
    metric: Tensor = whiten @ ways.T
    return metric
