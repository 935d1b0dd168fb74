"""The commonest rules on form in Spanish, French, German, Japanese and Chinese: JSON, length and language.

A sentence is read only if every word of it is known here, so a condition or a topic leaves it unchecked.
"""

from __future__ import annotations

import re
from functools import cache
from itertools import pairwise

from spanscore.scorers.text import fold

_NUMBERS = [
    "una|un|uno|une|einem|einen|ein|一",
    "dos|deux|zwei|二|两|兩",
    "tres|trois|drei|三",
    "cuatro|quatre|vier|四",
    "cinco|cinq|fünf|五",
]
_LANGUAGES = {
    "English": "inglés|anglais|englisch|englischer|英語|英语|英文",
    "Spanish": "español|castellano|espagnol|spanisch|spanischer|スペイン語|西班牙语",
    "French": "francés|français|französisch|französischer|フランス語|法语",
    "German": "alemán|allemand|deutsch|deutscher|ドイツ語|德语",
    "Japanese": "japonés|japonais|japanisch|japanischer|日本語|日语|日文",
    "Chinese": "chino|chinois|chinesisch|chinesischer|中国語|简体中文|繁體中文|中文|汉语",
}
_UNITS = {
    "words": "palabras?|mots?|wörtern?|worten?|wort",
    "sentences": "frases?|oraci(?:ón|ones)|phrases?|sätzen?|satz|文|句话|句話|个句子|句",
    "characters": "caracteres|caractères|zeichen|文字|个字符|个字|字符|字",
    "paragraphs": "párrafos?|paragraphes?|absätzen?|absatz|段落|段",
}
_WORDS = {
    "answer": """respond(?:e|er|a|as)|contest(?:a|e|ar)|respuestas?|devuelve|devuelva|salida|habla
        |répond(?:s|ez|re)|réponses?|renvoie|renvoyez|retourne|retournez|sortie|parle
        |antwort(?:e|en|est)?|ausgabe|gib|geben|sprich|回答|返答|応答|返信|出力|答え|返し|回复|回覆|输出
        |輸出|返回|作答""",
    "json": "json",
    "at most": """como máximo|un máximo de|máximo de|máximo
        |(?:no|sin) (?:más de|(?:debes? |deben )?(?:super|exced)\\w+(?: de| las| los)?)|au maximum
        |un maximum de|maximum|au plus|pas plus de|sans dépasser|ne (?:doit|doivent) pas dépasser
        |ne dépassez? pas|höchstens|maximal|max|nicht (?:mehr|länger) als|以内|以下|最大|最多
        |不(?:要|得|能)?超[过過]|至多""",
    "limit": "limita|limite|limitez|begrenze|beschränke|控制|限制",
    "fewer than": "menos de|moins de|weniger als|unter|未満|少于",
    "at least": "al menos|como mínimo|au moins|mindestens|以上|至少|不少于",
    "": """sin (?:ningún )?(?:texto adicional|explicaciones|comentarios)
        |sans (?:aucun )?(?:autre texte|texte supplémentaire|explications?|commentaires?)
        |ohne (?:weiteren|zusätzlichen) text|ohne erklärungen?|et rien d'autre|y nada más
        |不要(?:输出|添加|包含)?(?:任何)?(?:其他|额外)的?(?:内容|文字|文本|解释)|siempre|usa|utiliza
        |escribe|utilise|utilisez|par|verwende|schreibe|pro|solo|sola|solamente|únicamente|exclusivamente
        |en|con|el|la|las|los|al|usuario|tus?|sus?|debes?|deben|ser|estar|tener|formato|objeto|válido
        |idioma|y|a|de|todas|cada|por favor|por|mantén|toujours|uniquement|seulement|exclusivement|seule
        |au|avec|le|les|ta|tes|votre|vos|tu|vous|dois|devez|doit|doivent|être|faire|format|objet|valide
        |et|à|du|toutes|chaque|veuillez|l'utilisateur|immer|stets|nur|ausschließlich|bitte|auf|in|im|mit
        |als|sie|deine|ihre|die|jede|alle|muss|musst|müssen|soll|sollen|darf|dürfen|sein|haben|lang
        |umfassen|enthalten|halte|gültige[mns]|objekt|sprache|und|zurück|aus|einzigen|必ず|常に|すべて
        |全て|のみ|だけ|形式|有効な|オブジェクト|してください|して下さい|てください|すること|します
        |しなさい|ユーザー|簡潔|まとめ|収め|で|は|を|に|の|请|請|将|把|始终|始終|总是|一律|必须|必須|务必
        |只能|只|仅|僅|使用|用户|用|以|格式|有效|合法|的|对象|你|所有|每次|在|进行|长度|内容|来|并且|且""",
}


_GAP = re.compile(r"[\s,.!¡*_、，。！-]*")


@cache
def _lexicon() -> dict[str, re.Pattern[str]]:
    numbers = {str(count): names for count, names in enumerate(_NUMBERS, 1)}
    entries = {**_WORDS, **_UNITS, **_LANGUAGES, **numbers, "digits": r"\d+"}
    joined = {meaning: fold(re.sub(r"\n *", "", names)) for meaning, names in entries.items()}
    return {meaning: re.compile(f"(?:{names})(?!(?<=[a-z])[a-z])") for meaning, names in joined.items()}


def in_english(sentence: str) -> list[str]:
    """The sentence as English directives, or none if it says anything else."""
    meanings = _meanings(fold(sentence)) if len(sentence) < 200 else []
    if "answer" not in meanings and not {"at most", "fewer than"} & set(meanings):
        return []
    directives = ["Respond in JSON."] * ("json" in meanings)
    languages = [each for each in meanings if each in _LANGUAGES]
    counts = [(count, unit) for count, unit in pairwise(meanings) if unit in _UNITS]
    relations = {"at most" if each == "limit" else each for each in meanings} & {
        "at most",
        "fewer than",
        "at least",
    }
    numbers = [each for each in meanings if each.isdigit() and each != "1"]
    if len(languages) > 1 or len(counts) > 1 or len(relations) > 1 or len(numbers) > len(counts):
        return []
    directives += [f"Respond in {language}." for language in languages]
    for count, unit in counts:
        if count.isdigit():
            directives.append(f"Answer in {' '.join([*relations, count])} {unit}.")
    return directives


def _meanings(text: str) -> list[str]:
    """What each word means, taking the longest at each place. None of them if one is unknown."""
    meanings = []
    while text := _GAP.sub("", text, count=1):
        matches = {meaning: match[0] for meaning, words in _lexicon().items() if (match := words.match(text))}
        if not matches:
            return []
        meaning = max(matches, key=lambda each: len(matches[each]))
        meanings.append(matches[meaning] if meaning == "digits" else meaning)
        text = text[len(matches[meaning]) :]
    return list(filter(None, meanings))
