"""Fitted bridges and courses."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _native
from ._lineage import Lineage
from ._model import Origin
from ._options import (
    Device,
    FitOptions,
    Interpolation,
    Seed,
    Tau,
    Times,
    as_seed,
    as_texts,
    check_keys,
    settings,
)
from ._paths import Moving
from ._plan import Coupled

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Bridge(Moving, Coupled):
    """A Schrödinger bridge, from `fit` or `load`. It holds the fitted points, and pickles."""

    def plot(
        self,
        time: Times = None,
        *,
        columns: tuple[int | str, int | str] | None = None,
        labels: Any = None,
        interpolation: Interpolation = None,
        smooth: bool = False,
        seed: Seed = 0,
    ) -> str:
        """A picture as SVG text, on the leading components, or two columns by name or from 0.

        Points have the colours of the fit's labels, or of `labels`, which has one for each cell.
        """
        known = dict(enumerate(self.columns))
        names = [name if isinstance(name, str) else known.get(name, "") for name in columns or ()]
        shown, paths = (names, self._labels(labels)), (interpolation, smooth)
        return self._run(self._model.plot, as_texts(time), shown, paths, as_seed(seed))

    def __reduce__(self) -> tuple[Any, ...]:
        data = self._run(self._model.to_bytes)
        return _from_bytes, (data, self._device, self._threads, *self._origin)

    def __repr__(self) -> str:
        fit = json.loads(self._model.outline())
        return (
            f"Bridge({fit['source_points']} to {fit['target_points']} points, "
            f"dimension={fit['dimension']}, potential={fit['potential']!r}, "
            f"epsilon={fit['epsilon']:.4g}, {_worth([fit])})"
        )


class Course(Bridge, Lineage):
    """A chain of bridges through several snapshots, from `fit_course` or `load`."""

    @classmethod
    def from_bridges(
        cls, bridges: Iterable[Bridge], times: Iterable[float] | None = None
    ) -> Course:
        """The course of bridges, or courses, of which each starts where the one before ends.

        The snapshots take the `times`, or else follow each other by the bridges' horizons. Results
        for every cell list one snapshot after the other, so match them by their index.
        """
        parts = list(bridges)
        if not all(isinstance(part, Bridge) for part in parts):
            raise ValueError("bridges: needs what hb.fit returns, one for each interval")
        given = None if times is None else [float(time) for time in times]
        model = _native.Model.joined([part._model for part in parts], given)
        sides = [part._origin.side_indices for part in parts]
        indices = [sides[0][0], *(side[1] for side in sides)]
        # With IDs, the model itself matches the rows.
        has_index = model.row_order()[0] and all(index is not None for index in indices)
        index = indices[0].append(indices[1:]) if has_index else None
        origin = Origin(index, all(part._origin.is_single for part in parts))
        return cls(model, parts[0]._device, parts[0]._threads, origin)

    def validate(
        self,
        *,
        epsilon: float | Sequence[float] | None = None,
        sigma: float | Sequence[float] | None = None,
        unbalanced: float | Sequence[Tau] | None = None,
        interpolation: Interpolation = None,
        smooth: bool = False,
        max_points: int = 5000,
        repeats: int = 1,
        progress: bool | None = None,
        **options: Unpack[FitOptions],
    ) -> list[dict[str, Any]]:
        """Leave each inner time out, and score its prediction beside baselines.

        The scores are the energy distance, W2 and W1. Sequences of ε and τ are compared. By default
        they are those of this course; whatever its fit chose, learned or tuned is found anew
        without each time.
        """
        check_keys(options, FitOptions)
        chosen = settings(epsilon, sigma, unbalanced, options)
        scoring = (interpolation, smooth), max_points, repeats
        text = self._run(self._model.validate, chosen, scoring, progress=progress)
        scores: list[dict[str, Any]] = json.loads(text)
        return scores

    def __repr__(self) -> str:
        fits = json.loads(self._model.outline())["intervals"]
        return f"Course(times={self.times}, dimension={fits[0]['dimension']}, {_worth(fits)})"


def _worth(fits: list[dict[str, Any]]) -> str:
    if "held_out" in fits[0]:
        return f"components={max(fit['held_out']['components'] for fit in fits)}"
    return f"marginal_error={max(fit['marginal_error'] for fit in fits):.2g}"


def _from_bytes(data: bytes, device: Device, threads: int | None, *origin: Any) -> Bridge:
    model = _native.Model.from_bytes(data, device)
    kind = Course if "intervals" in json.loads(model.outline()) else Bridge
    return kind(model, device, threads, Origin(*origin))


def load(
    path: str | PathLike[str], *, device: Device = "auto", threads: int | None = None
) -> Bridge:
    """Read a model that `save` or `hbridge fit` wrote. That of a time course is a `Course`."""
    return _from_bytes(Path(path).read_bytes(), device, threads)
