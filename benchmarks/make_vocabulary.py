"""Remake the vocabulary that groundedness ships: python benchmarks/make_vocabulary.py VOCAB_TXT WORDNET_DIR

VOCAB_TXT is `vocab.txt` of google-bert/bert-base-cased, which lists its words by frequency.
WORDNET_DIR holds WordNet 3.0's `index.noun`, `data.noun` and the like, as Debian's `wordnet-base` has them.
"""

import json
import re
import sys
from pathlib import Path

TARGET = Path(__file__).parents[1] / "src/spanscore/scorers/groundedness/vocabulary.json"
CREDIT = (
    "`ranked` has the whole words of Google's bert-base-cased (Apache-2.0), the commonest first. "
    "The other lists are drawn from WordNet 3.0, under `wordnet_licence`."
)
# WordNet's lexicographer files.
# Things: animal, artifact, body, food, location, object, person, plant, substance.
THINGS = {5, 6, 8, 13, 15, 17, 18, 20, 27}
# Named ones: act, artifact, cognition, communication, event, group, location, object, person, time.
NAMED = {4, 6, 9, 10, 11, 14, 15, 17, 18, 28}


def rows(folder, name):
    return [line.split() for line in Path(folder, name).read_text().splitlines() if line[0] != " "]


def word_classes(folder, ranked):
    """Each fairly common word under the class of its commonest use."""
    file_of = {row[0]: int(row[1]) for row in rows(folder, "data.noun")}
    written = {word for row in rows(folder, "data.noun") for word in row[4 : 4 + 2 * int(row[3], 16) : 2]}
    best = {}
    for part in ("noun", "adj", "verb", "adv"):
        for word, _, senses, *rest in rows(folder, f"index.{part}"):
            tagged, first = int(rest[-int(senses) - 1]), rest[-int(senses)]
            is_common = tagged or int(senses) > 1 or word in ranked
            if is_common and re.fullmatch("[a-z]{3,}", word) and (part != "noun" or word in written):
                kind = {"noun": "things" if file_of.get(first) in THINGS else "notions", "verb": "verbs"}
                if tagged > best.get(word, (-1,))[0]:
                    best[word] = tagged, kind.get(part, "qualities")
    kinds = ("things", "notions", "verbs", "qualities")
    return {kind: [word for word, (_, own) in sorted(best.items()) if own == kind] for kind in kinds}


def famous(folder):
    return sorted(
        {
            word.lower()
            for row in rows(folder, "data.noun")
            for word in row[4 : 4 + 2 * int(row[3], 16) : 2]
            if int(row[1]) in NAMED
            and re.fullmatch(r"[A-Z][a-z]+(?:_(?:of_|and_|the_)*[A-Z][a-z]+){0,3}", word)
            and (int(row[1]) != 18 or word.count("_") == 1)
        }
    )


if __name__ == "__main__":
    tokens, wordnet = Path(sys.argv[1]).read_text(encoding="utf-8").split("\n"), sys.argv[2]
    ranked = [token for token in tokens if re.fullmatch("[A-Za-z]{2,}", token)]
    lists = {"ranked": ranked, **word_classes(wordnet, set(ranked)), "famous": famous(wordnet)}
    notice = (line for line in Path(wordnet, "data.noun").read_text().splitlines() if line[0] == " ")
    licence = " ".join(word for line in notice for word in line.split()[1:])
    head = {"version": 1, "credit": CREDIT, "wordnet_licence": licence}
    document = head | {name: " ".join(own) for name, own in lists.items()}
    TARGET.write_text(json.dumps(document, indent=0) + "\n", encoding="utf-8")
    print({name: len(own) for name, own in lists.items()})
