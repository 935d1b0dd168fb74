"""Remake the word ranks that groundedness ships: python benchmarks/make_vocabulary.py VOCAB_TXT

VOCAB_TXT is `vocab.txt` of google-bert/bert-base-cased, which lists its words by frequency.
"""

import re
import sys
from pathlib import Path

TARGET = Path(__file__).parents[1] / "src/spanscore/scorers/groundedness/vocabulary.txt"
CREDIT = "# Version 1. The whole words of Google's bert-base-cased (Apache-2.0), the commonest first."

if __name__ == "__main__":
    tokens = Path(sys.argv[1]).read_text(encoding="utf-8").split("\n")
    found = [token for token in tokens if re.fullmatch("[A-Za-z]{2,}", token)]
    TARGET.write_text(f"{CREDIT}\n{' '.join(found)}\n", encoding="utf-8")
    print(f"Wrote {len(found)} words.")
