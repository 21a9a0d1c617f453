"""A tagger whose training loop belongs to a framework."""

import sys
import tempfile

import torch
from torch import nn
from transformers import Trainer, TrainingArguments


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(50, 8)
        self.out = nn.Linear(8, 3)

    def forward(self, ids, labels):
        hidden = self.words(ids)
        return {
            "loss": nn.functional.cross_entropy(self.out(hidden).flatten(0, 1), labels.flatten())
        }


rows = [{"ids": torch.arange(6) + i, "labels": torch.zeros(6).long()} for i in range(16)]
if sys.argv[1] != "fixed":
    rows[11]["labels"][2] = 3
with tempfile.TemporaryDirectory() as folder:
    settings = TrainingArguments(folder, num_train_epochs=1, report_to=[], save_strategy="no")
    Trainer(Tagger(), settings, train_dataset=rows).train()
