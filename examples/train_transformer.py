"""Train a Hugging Face token classifier on the soft labels of a consensus.

    seqcrowd aggregate votes.jsonl -o train.parquet
    python examples/train_transformer.py train.parquet distilbert/distilbert-base-uncased model

Each word's target is its distribution over tags, so a word that the crowd disputed teaches
less than one that it agreed on. The result loads with ``transformers.pipeline``.
"""

import argparse
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import datasets
import torch
from torch.utils.data import DataLoader
from transformers import AutoModelForTokenClassification, AutoTokenizer, set_seed


def load(path: Path) -> datasets.Dataset:
    """Open either kind of output: a saved folder or a Parquet file."""
    if path.is_dir():
        return datasets.load_from_disk(path)
    return datasets.Dataset.from_parquet(str(path), keep_in_memory=True)


def encode(
    rows: Sequence[dict[str, Any]], tokenizer: Any, n_tags: int, max_length: int
) -> tuple[Any, torch.Tensor]:
    """Split words into pieces, and long documents into windows.

    A word's distribution goes to its first piece. Every other piece has zeros, and so no loss.
    """
    inputs = tokenizer(
        [row["tokens"] for row in rows],
        is_split_into_words=True,
        truncation=True,
        max_length=max_length,
        return_overflowing_tokens=True,
        padding=True,
        return_tensors="pt",
    )
    targets = torch.zeros(*inputs["input_ids"].shape, n_tags)
    seen = set()
    for window, row in enumerate(inputs.pop("overflow_to_sample_mapping").tolist()):
        for piece, word in enumerate(inputs.word_ids(window)):
            if word is not None and (row, word) not in seen:
                seen.add((row, word))
                targets[window, piece] = torch.tensor(rows[row]["probabilities"][word])
    return inputs, targets


def train(model: Any, batches: DataLoader, epochs: int, learning_rate: float) -> None:
    """Minimise the cross entropy between the consensus and the model."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model.to(device).train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=learning_rate)
    for epoch in range(1, epochs + 1):
        total = 0.0
        for inputs, targets in batches:
            log_probabilities = model(**inputs.to(device)).logits.log_softmax(-1)
            loss = -(targets.to(device) * log_probabilities).sum() / targets.sum().clamp(min=1)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item()
        print(f"epoch {epoch}: loss {total / len(batches):.4f}")


def main(arguments: Sequence[str] | None = None) -> None:
    """Fine-tune an encoder, and save it with its tokenizer."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("dataset", type=Path, help="what seqcrowd aggregate wrote")
    parser.add_argument("encoder", help="a name on the Hugging Face hub, or a folder")
    parser.add_argument("output", type=Path, help="the folder for the trained model")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--batch-size", type=int, default=16)
    parser.add_argument("--learning-rate", type=float, default=5e-5)
    parser.add_argument("--max-length", type=int, default=256, help="pieces in a window")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args(arguments)

    set_seed(args.seed)
    dataset = load(args.dataset)
    if "probabilities" not in dataset.features:
        parser.error("this dataset has no soft labels; write it with seqcrowd aggregate")
    tags = dataset.features["ner_tags"].feature.names
    tokenizer = AutoTokenizer.from_pretrained(args.encoder, add_prefix_space=True)
    model = AutoModelForTokenClassification.from_pretrained(
        args.encoder, id2label=dict(enumerate(tags)), label2id={t: i for i, t in enumerate(tags)}
    )
    batches = DataLoader(
        dataset.select_columns(["tokens", "probabilities"]),
        batch_size=args.batch_size,
        shuffle=True,
        collate_fn=partial(
            encode, tokenizer=tokenizer, n_tags=len(tags), max_length=args.max_length
        ),
    )
    train(model, batches, args.epochs, args.learning_rate)
    model.save_pretrained(args.output)
    tokenizer.save_pretrained(args.output)


if __name__ == "__main__":
    main()
