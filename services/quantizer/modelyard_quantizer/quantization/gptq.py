"""GPTQ: round a column at a time, and let the columns not yet rounded make up for the error."""

from dataclasses import dataclass

import torch

from modelyard._domain.errors import InvalidInput
from modelyard._runtime.matmul import linear
from modelyard_quantizer.quantization.device import fast_dtype
from modelyard_quantizer.quantization.grid import Grid, Rounded, exact_scales, peaks, reciprocal

# A few thousand tokens give a noisy Hessian. It is pulled toward its own diagonal, and toward the identity.
_SHRINKAGE = 0.1
_DAMPING = 0.01
# A few tokens have activations thousands of times the usual size, and would drown all the others.
_LARGEST_TOKEN = 3.0
# Where on the 4-bit grid a group's peak may be put. Beyond its end the peak is clipped, and the rest are finer.
_PEAK_PLACES = torch.linspace(-6.8, -9.6, 15)


def token_weights(inputs: torch.Tensor) -> torch.Tensor:
    """A column of the factors by which each token's input counts."""
    sizes = inputs.norm(dim=1, keepdim=True)
    if not sizes.isfinite().all():
        raise InvalidInput("the model's activations overflow; submit an earlier checkpoint", code="not_finite")
    weights: torch.Tensor = (_LARGEST_TOKEN * sizes.median() / sizes).nan_to_num_(nan=1).clamp_(max=1)
    return weights


def correlation(left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
    """Summed over the tokens, which are the rows of both."""
    return linear(left.to(fast_dtype()).T, right.to(fast_dtype()).T).float()


@dataclass(frozen=True)
class Curvature:
    """How the columns of a layer's input move together."""

    # The most active columns go first, while many others can still make up for them. Groups stay whole.
    order: torch.Tensor
    # The upper Cholesky factor of the inverse Hessian, in that order.
    factor: torch.Tensor

    @classmethod
    def of(cls, inputs: torch.Tensor, group_size: int) -> "Curvature":
        hessian = correlation(inputs, inputs)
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

    def residue(self, errors: torch.Tensor) -> torch.Tensor:
        """What GPTQ leaves in the weights of these rounding errors, once later columns have made up for them."""
        return linear(errors[:, self.order] / self.factor.diagonal(), self.factor.T)[:, self.order.argsort()]

    def leverage(self, inputs: torch.Tensor) -> torch.Tensor:
        """For each token that the Hessian was made from, the share of its own error that a fit hides."""
        return linear(inputs[:, self.order], self.factor).square_().sum(1, keepdim=True)


def round_with_feedback(weight: torch.Tensor, curvature: Curvature, grid: Grid) -> Rounded:
    columns, pivots, size = weight.T[curvature.order].contiguous(), curvature.factor.diagonal(), grid.group_size
    integers, scales = torch.empty_like(columns), []
    for start in range(0, len(columns), size):
        here = slice(start, start + size)
        feedback = (curvature.factor[here, start:] / pivots[here, None]).T
        scales.append(scale := _best_scales(columns[here], pivots[here] ** -2, grid))
        errors = _round_group(columns[here] * reciprocal(scale), feedback[:size].contiguous(), grid, integers[here])
        columns[here.stop :].addmm_(feedback[size:], errors.mul_(scale), alpha=-1)
    places = curvature.order.argsort()
    return Rounded(
        grid, integers[places].to(torch.int8).T.contiguous(), torch.stack(scales, 1)[:, places[::size] // size]
    )


def _round_group(columns: torch.Tensor, feedback: torch.Tensor, grid: Grid, integers: torch.Tensor) -> torch.Tensor:
    """Fills `integers` and gives the errors, all in steps of the grid. The time goes to the calls, so they are few."""
    errors, lowest, highest = torch.zeros_like(columns), grid.lowest, grid.highest
    so_far = errors.T
    for column, shares, rounded, error in zip(columns, feedback, integers, errors, strict=True):
        column.addmv_(so_far, shares, alpha=-1)
        torch.sub(column, torch.round(column, out=rounded).clamp_(lowest, highest), out=error)
    return errors


def _best_scales(group: torch.Tensor, importance: torch.Tensor, grid: Grid) -> torch.Tensor:
    candidates = exact_scales(peaks(group.T) / _PEAK_PLACES.to(group.device)[:, None, None])
    nearest = (group * reciprocal(candidates)).round_().clamp_(grid.lowest, grid.highest).mul_(candidates)
    costs = importance @ nearest.sub_(group).square_()
    return candidates[:, 0].gather(0, costs.argmin(0, keepdim=True))[0]
