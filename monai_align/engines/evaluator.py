"""The engine that makes predictions: in validation, evaluation and inference."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from monai.engines import SupervisedEvaluator
from monai.inferers import Inferer
from torch.utils.data import DataLoader

from monai_align import distributed
from monai_align.pipeline import choose_device, predict


class ReportEvaluator(SupervisedEvaluator):
    """Its output for a batch is a list of predictions. With several processes, each sees those of all, in order.

    Args:
        device: where the network runs.
        val_data_loader: from `evaluation_loader`.
        network: an `AlignTransformer`.
        inferer: a `ReportInferer`, or a `TagInferer`.
        postprocessing: turns one study's output into its prediction.
        amp: mixed precision, on a GPU only.
        kwargs: further arguments of MONAI's `SupervisedEvaluator`.
    """

    def __init__(
        self,
        device: torch.device | str,
        val_data_loader: DataLoader,
        network: torch.nn.Module,
        inferer: Inferer,
        postprocessing: Callable,
        amp: bool = False,
        **kwargs: Any,
    ) -> None:
        device = choose_device(device)
        super().__init__(
            device,
            val_data_loader,
            network,
            inferer=inferer,
            amp=amp and device.type == "cuda",
            decollate=False,
            **kwargs,
        )
        self.finish = postprocessing

    def _iteration(self, engine: SupervisedEvaluator, batchdata: dict[str, Any]) -> Any:
        with self.mode(self.network), torch.autocast(self.state.device.type, enabled=self.amp):
            predictions = predict(batchdata, self.network, self.inferer, self.finish, self.state.device)
        return [prediction for share in distributed.gather(predictions) for prediction in share]

    def run(self, global_epoch: int = 1) -> None:  # type: ignore[override]
        self.network.to(self.state.device)
        self.state.epoch_length = len(self.data_loader)  # type: ignore[arg-type]
        if self.state.epoch_length:
            super().run(global_epoch)
