"""Fits a line with Lightning, on as many ranks as it is started with."""
import os

import lightning
import torch


class Line(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.layer = torch.nn.Linear(1, 1)

    def training_step(self, x: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.mse_loss(self.layer(x), 2 * x)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), lr=0.1)


def main() -> None:
    devices = int(os.environ["LOCAL_WORLD_SIZE"])
    nodes = int(os.environ["WORLD_SIZE"]) // devices
    trainer = lightning.Trainer(devices=devices, num_nodes=nodes, strategy="ddp", max_epochs=2, barebones=True)
    trainer.fit(Line(), torch.utils.data.DataLoader(torch.rand(64, 1), batch_size=8))
    print(f"rank {trainer.global_rank} of {trainer.world_size}")


if __name__ == "__main__":
    main()
