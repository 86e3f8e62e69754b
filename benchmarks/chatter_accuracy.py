"""How good are the best weights and the approximate power? Run `python -m benchmarks.chatter_accuracy`.

The rival weights come from a search on the very draws that judge them, so their lead is overstated.
"""

import numpy as np
from scipy.optimize import minimize

import graphpert as gp
from graphpert.chatter.design import fused_counts
from graphpert.chatter.power import PowerEstimator
from graphpert.chatter.simulate import simulate_counts

REPLICATES = 20_000
MODELS = [
    gp.ChatterModel(100, (60, 20, 20), (40, 20, 40), 10),
    gp.ChatterModel(20, (6, 1, 3), (3, 4, 3), 3),
    gp.ChatterModel(100, (6, 2), (3, 3), 10),
    gp.ChatterModel(50, (60, 20, 20), (0.6, 0.2, 0.2), 5),
    gp.ChatterModel(100, (3, 0.2, 0.1), (1, 0.2, 1), 3),
    gp.ChatterModel(100, (90, 5, 5), (60, 10, 30), 5),
    gp.ChatterModel(60, (6, 2, 2), (60, 10, 30), 30),
    gp.ChatterModel(60, (30, 5, 5, 5, 2), (20, 5, 5, 5, 12), 6),
    gp.ChatterModel(100, (0.1, 0.3), (0.25, 0.4), 9, "fixed"),
    gp.ChatterModel(100, (0.02, 0.002), (0.02, 0.15), 12, "kidney-egg"),
    gp.ChatterModel(200, (0.01, 0.01), (0.3, 0.1), 8, "kidney-egg"),
    gp.ChatterModel(60, (0.1, 0.001), (0.15, 0.1), 10, "kidney-egg"),
]


def missed(weights, null, chatter):
    estimator = PowerEstimator(0.05)
    estimator.add(null @ weights, chatter @ weights)
    return 1 - estimator.estimate(np.array([0.05]))[0][0]


def main():
    for statistic in ("size", "triangles", "joint"):
        shortfalls, errors = [], []
        for model in MODELS:
            counts = fused_counts(statistic, model.n_colors)
            draws = tuple(
                np.hstack(simulate_counts(each, key, 0, REPLICATES)[:2], dtype=float)[:, counts]
                for key, each in enumerate((model.without_chatter(), model))
            )
            best = gp.best_weights(model, statistic=statistic)
            simplex = np.vstack([best, best + 0.2 * np.eye(len(best))])
            options = {"maxfev": 200, "initial_simplex": simplex}
            searched = minimize(missed, best, draws, "Nelder-Mead", options=options)
            shortfalls.append(missed(best, *draws) - searched.fun)
            errors.append(abs(gp.approximate_power(model, statistic=statistic) - 1 + missed(best, *draws)))
        print(
            f"{statistic}: the search gains {np.median(shortfalls):.3f} (at most {max(shortfalls):.3f}); "
            f"the approximation is off by {np.median(errors):.3f} (at most {max(errors):.3f})"
        )


if __name__ == "__main__":
    main()
