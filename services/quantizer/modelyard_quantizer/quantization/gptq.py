"""GPTQ: round a column at a time, and let the columns not yet rounded make up for the error."""

from dataclasses import dataclass

import torch

from modelyard._runtime.matmul import linear
from modelyard_quantizer.quantization.grid import Grid, Rounded, exact_scales, peaks, reciprocal

# A few thousand tokens give a noisy Hessian. It is pulled toward its own diagonal, and toward the identity.
_SHRINKAGE = 0.1
_DAMPING = 0.1
# Where on the 4-bit grid a group's peak may be put. Beyond its end the peak is clipped, and the rest are finer.
_PEAK_PLACES = torch.linspace(-6.8, -9.6, 15)


@dataclass(frozen=True)
class Curvature:
    """How the columns of a layer's input move together."""

    # The most active columns go first, while many others can still make up for them. Groups stay whole.
    order: torch.Tensor
    # The upper Cholesky factor of the inverse Hessian, in that order.
    factor: torch.Tensor

    @classmethod
    def of(cls, hessian: torch.Tensor, group_size: int) -> "Curvature":
        energy = hessian.diagonal().clone()
        hessian.diagonal().add_(_SHRINKAGE * energy + _DAMPING * energy.mean() + torch.finfo(energy.dtype).eps)
        columns = torch.arange(len(energy), device=energy.device).view(-1, group_size)
        columns = columns.gather(1, energy[columns].argsort(dim=1, descending=True, stable=True))
        order = columns[energy[columns[:, 0]].argsort(descending=True, stable=True)].flatten()
        # Factoring in reverse and inverting the triangle gives the factor without forming the inverse.
        backwards = order.flip(0)
        hessian = torch.linalg.cholesky(hessian[backwards[:, None], backwards])
        identity = torch.eye(len(energy), device=energy.device)
        return cls(order, torch.linalg.solve_triangular(hessian, identity, upper=False).flip(0, 1).contiguous())

    def solve(self, rows: torch.Tensor) -> torch.Tensor:
        """`rows` times the inverse Hessian."""
        return linear(linear(rows[:, self.order], self.factor), self.factor.T)[:, self.order.argsort()]


def round_with_feedback(weight: torch.Tensor, curvature: Curvature, grid: Grid) -> Rounded:
    columns, pivots, size = weight.T[curvature.order].contiguous(), curvature.factor.diagonal(), grid.group_size
    integers, scales = torch.empty_like(columns), []
    for start in range(0, len(columns), size):
        here = slice(start, start + size)
        feedback = curvature.factor[here, start:] / pivots[here, None]
        scale = _best_scales(columns[here], pivots[here] ** -2, grid)
        inverse = reciprocal(scale)
        for index, (column, rounded) in enumerate(zip(columns[here], integers[here], strict=True), 1):
            torch.mul(column, inverse, out=rounded).round_().clamp_(grid.lowest, grid.highest)
            column.addcmul_(rounded, scale, value=-1)  # From here on the column holds its error.
            columns[start + index : here.stop].addr_(feedback[index - 1, index:size], column, alpha=-1)
        columns[here.stop :].addmm_(feedback[:, size:].T, columns[here], alpha=-1)
        scales.append(scale)
    places = curvature.order.argsort()
    return Rounded(
        grid, integers[places].to(torch.int8).T.contiguous(), torch.stack(scales, 1)[:, places[::size] // size]
    )


def _best_scales(group: torch.Tensor, importance: torch.Tensor, grid: Grid) -> torch.Tensor:
    candidates = exact_scales(peaks(group.T) / _PEAK_PLACES.to(group.device)[:, None, None])
    nearest = (group * reciprocal(candidates)).round_().clamp_(grid.lowest, grid.highest).mul_(candidates)
    costs = importance @ nearest.sub_(group).square_()
    return candidates[:, 0].gather(0, costs.argmin(0, keepdim=True))[0]
