"""The linear SVM on tall data, by Mehrotra's interior-point method. A step costs rows x features^2, whatever C is."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from structsparse.estimators.unpenalised import Floats

_MAX_STEPS = 100
_SHORT_OF_THE_EDGE = 0.99


def iterates(A: Floats, signs: Floats, margins: Floats, costs: Floats) -> Iterator[tuple[Floats, Floats]]:
    """Ever better (w and then b, dual) for |w|^2 / 2 + sum cost max(0, margin - sign (x.w + b)).

    A is X and then a column of ones. ``signs`` and ``margins`` are hinges x rows. Every dual is feasible: it sums to 0,
    and is the signed sum of each hinge's multiplier, which lies between 0 and the row's cost.
    """
    costs = np.broadcast_to(costs, signs.shape)
    sides = np.where(signs > 0, costs[signs > 0].sum(), costs[signs < 0].sum())
    multipliers = costs * sides.min() / (2 * sides)
    # Each multiplier's distances from 0 and from its cost. Each has a price, and at the optimum their product is 0.
    room = np.array([multipliers, costs - multipliers])
    price = np.ones_like(room)
    ridge, model = np.append(np.ones(A.shape[1] - 1), 0), np.zeros(A.shape[1])
    for _ in range(_MAX_STEPS):
        yield model, (signs * room[0]).sum(axis=0)
        try:
            newton = _Newton(A, signs, margins, ridge, model, room, price)
        except LinAlgError:  # rounding allows no more
            return
        _, d_room, d_price, length = newton.step(np.zeros_like(room))
        mean, hoped = np.mean(room * price), np.mean((room + length * d_room) * (price + length * d_price))
        d_model, d_room, d_price, length = newton.step(mean * (hoped / mean) ** 3 - d_room * d_price)
        length *= _SHORT_OF_THE_EDGE
        model, room, price = model + length * d_model, room + length * d_room, price + length * d_price


class _Newton:
    """The optimality conditions, linearised and reduced to a system in the weights and the intercept."""

    def __init__(
        self, A: Floats, signs: Floats, margins: Floats, ridge: Floats, model: Floats, room: Floats, price: Floats
    ) -> None:
        self.A, self.signs, self.room, self.price = A, signs, room, price
        self.shortfall, self.shrinkage = margins - signs * (A @ model), ridge * model
        self.give = 1 / (price / room).sum(axis=0)
        scaled = A * np.sqrt(self.give.sum(axis=0))[:, None]
        self.factor = cho_factor(scaled.T @ scaled + np.diag(ridge), overwrite_a=True, check_finite=False)

    def step(self, products: Floats) -> tuple[Floats, Floats, Floats, float]:
        """The changes that aim at room * price = products, and the share of them that keeps both positive."""
        A, signs, room, price = self.A, self.signs, self.room, self.price
        wanted = products / room
        push = self.give * (self.shortfall + wanted[0] - wanted[1])
        pull = (signs * (room[0] + push)).sum(axis=0) @ A
        d_model = cho_solve(self.factor, pull - self.shrinkage, check_finite=False)
        change = push - self.give * signs * (A @ d_model)
        d_room = np.array([change, -change])
        d_price = wanted - price - price / room * d_room
        return d_model, d_room, d_price, 1 / max(1, -(d_room / room).min(), -(d_price / price).min())
