"""Generates text with the keys and values offloaded to the host."""

import torch
from transformers import LlamaConfig, LlamaForCausalLM

config = LlamaConfig(
    vocab_size=500,
    hidden_size=128,
    intermediate_size=256,
    num_hidden_layers=4,
    num_attention_heads=4,
)
model = LlamaForCausalLM(config).cuda().eval()
out = model.generate(
    torch.arange(9, device="cuda")[None],
    min_new_tokens=8,
    max_new_tokens=8,
    cache_implementation="offloaded",
)
print("finished", out.shape[1])
