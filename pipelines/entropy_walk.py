"""From codes to entropy to a decision tree, on four animals, a coin and 17 watermelons.

Run it with `python -m pipelines.entropy_walk [OUTPUT_FOLDER]`.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import polars as pl

import plentropy as pe
from plentropy.show.terminal import print_frame

WATERMELON = Path(__file__).parents[1] / "data" / "watermelon.csv"
MESSAGE = "狗狗狗狗猫猫鱼鸟"


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)

    words = pl.DataFrame({"word": list(MESSAGE)})
    fixed, best = pe.fixed_code(words, "word"), pe.huffman(words, "word")
    plain, short = fixed.encode(MESSAGE), best.encode(MESSAGE)
    print(f"1. At two bits a word, {MESSAGE} is {plain}: {len(plain)} bits.\n")
    print("2. Huffman's code gives common words short codewords.")
    print_frame(best.table)
    print(f"The message is now {short}: {1 - len(short) / len(plain):.1%} saved.")
    print(f"That is {best.mean_length} bits a word. No code beats the entropy, {best.entropy}.\n")

    print("3. A coin's entropy is greatest when it is fair.")
    coins = pl.DataFrame({"heads": [0.0, 0.1, 0.25, 0.5, 0.75, 0.9, 1.0]})
    sides = coins.with_columns(p=pl.concat_list("heads", 1 - pl.col("heads"))).explode("p")
    print_frame(sides.group_by("heads").agg(bits=pe.entropy_of_counts("p")).sort("heads"))
    pe.plot_coin().save(folder / "coin.html")

    melons = pl.read_csv(WATERMELON)
    bits = melons.select(pe.entropy("好瓜")).item()
    print(f"\n4. Whether a melon is ripe (好瓜) is nearly a fair coin: {bits:.6f} bits.")
    gains = pe.rank_features(melons, "好瓜").sort("gain", descending=True).collect()
    for feature, gain in gains.select("feature", "gain").iter_rows():
        print(f"Knowing {feature} saves {gain:.6f} bits.")

    print("\n5. Asking the best question at every step grows a tree.")
    tree = pe.fit(melons, "好瓜", algorithm="id3")
    print(tree)
    tree.save(folder / "watermelon_tree.parquet")
    print(f"\nThe coin's curve and the tree are in {folder}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("out"))
    main(parser.parse_args().folder)
