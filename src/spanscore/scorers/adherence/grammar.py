"""The parts of an English directive: quotes, conditions, negations and clauses."""

from __future__ import annotations

import re
from collections.abc import Iterator

QUOTED = re.compile(
    r"""["“”„]([^"“”„\n]{1,600})["“”]|(?<![\w'’])['‘]((?:[^'’\n]|['’](?=\w)){1,300})['’](?!\w)"""
    r"""|`([^`\n]{1,300})`|[«「]([^»」\n]{1,300})[»」]"""
)
_BOLD = re.compile(r"""("[^"\n]*")|(?<!\*)\*\*(?!\*)""")
LABEL = re.compile(r"[^:：.!?\n]{1,60}?(?::\**(?= )|\*\*(?= [-–—] )|：)(?=.*\w)")
ANSWER = r"(?:responses?|answers?|repl(?:y|ies)|outputs?|messages?)"
ANSWERING = r"(?:answer|respond|repl(?:y|i)|writ|giv|present|format|speak|talk)\w*"
# "When answering," and "before you reply" name every reply, and so are no conditions.
_EVERY_REPLY = (
    rf"(?:you )?(?:{ANSWERING})\b(?: to)?(?: (?:the user|users|your {ANSWER}|any \w+|questions))?(?=\W*$|,)"
)
CONDITION = re.compile(
    r"\b(?<!even )(?:if|unless|in case|in the (?:event|case)|otherwise|depending|except|as (?:soon|long) as"
    r"|as (?:needed|necessary|required|appropriate)|provided that|assuming|by default|on request"
    rf"|(?:when|whenever|(?:every|each|any) ?time)(?! {_EVERY_REPLY})"
    r"|(?:where|wherever|as) (?:possible|appropriate|relevant|applicable|available|needed|necessary|helpful)"
    r"|optional\w*|ideally|preferably|prefer|usually|typically|generally|normally|try to|aim (?:for|to)"
    r"|feel free"
    r"|you (?:can|may|might|could)(?! not| only|['’]t)|^\W*should (?:the|a|they|you)"
    r"|(?:for|on|to) (?!(?:each|every|all|any|the|example|instance)\b)(?:[\w-]+ ){1,3}"
    r"(?:questions|requests|queries|inquiries|issues)"
    r"|(?:questions?|requests?|quer(?:y|ies)|inquiries|anything) (?:about|on|regarding|related|involving)"
    r"|^\W*(?:\w+ )?(?:customers|users|people|anyone|guests|those|someone) who|(?:for|to) (?:customers"
    r"|users|guests) who"
    r"|wenn|falls|sofern|si|cuando|lorsque|quand)\b|場合|とき|なら|如果|若|当"
)
_FRONTED = re.compile(
    r"\W*(?:(?:and|but|also|however|then|only|importantly),? )*"
    r"(?:(?:\w+(?<!p)(?<!\bre)ly|later|right|just) )?(?:for|on|upon|in|at|to|with|once|after|before"
    r"|until|while|during|given|under|within|where|per"
    r"|(?!using|including|nothing|everything|bring)\w{3,}ing)\b(?P<phrase>[^,:]{0,200})[,:]"
)
# A fronted phrase that names the whole answer, or every turn, limits nothing.
_LIMITS_NOTHING = re.compile(
    rf"(?: (?:the|very|end|start|beginning|of|in|your|all|every|each|any|entire|whole|final|this|user|user's"
    rf"|{ANSWER}|{ANSWERING}|you|to|questions?|requests?|quer(?:y|ies)|turns?|times|cases|addition|general"
    r"|no|circumstances|particular|short|other|words|anything|else|doing|begin|with))+\W*$"
)
EVERY_TIME = re.compile(
    rf"\b(?:always|never|at all times|(?:all|every|each|entire|whole)(?: of)?(?: your)? (?:{ANSWER}"
    r"|turns?))\b"
)
NEGATION = re.compile(
    r"\b(?:never|not|no|nor|none|\w+n['’]t|cannot|avoid\w*|without|refrain|steer clear|exclude|omit"
    r"|forbidden|prohibited|banned|disallowed|instead of|rather than)\b"
    r"(?! (?:forget|fail|(?:more|less|fewer|longer) than|matter|only)\b)"
)
VERB = (
    r"(?:act|add|analy[sz]e|answer|ask|avoid|refrain|highlight|be|begin|book|call|check|choose|cite|classify|collect|compose|confirm"
    r"|create|delegate|describe|draft|end|ensure|execute|explain|extract|find|finish|focus|follow|format"
    r"|generate|get|give|greet|help|identify|include|inform|invoke|keep|limit|list|look|make|mention|offer"
    r"|output|pass|present|produce|provide|put|read|recommend|refuse|rely|reply|report|respond|return|review"
    r"|rewrite|route|run|say|search|send|set|show|speak|start|state|stay|stop|suggest|summari[sz]e|tell"
    r"|transfer|translate|use|verify|wait|wrap|write)\b"
)
_INSISTS = re.compile(
    r"\b(?:must|should|shall|always|never|do not|don['’]t|only|need to|have to|required?|make sure|cannot"
    r"|has to|requires|off limits|steer clear|maximum|minimum|at (?:most|least)|forbidden|prohibited"
    rf"|not allowed|avoid|please|your (?:task|job|goal|{ANSWER}))\b"
)
_IMPERATIVE = re.compile(rf"(?:^\W*|[,:] |then ){VERB}")
_OWN_FORCE = r"(?:always|never|do not|don['’]t|just|simply|please|you (?:must|should|will|need)|make sure)\b"
_CLAUSE_BREAK = re.compile(
    rf"(?P<firm>; *| *(?:—|–(?= )|(?<= )--?) *(?=(?:instead |only )?(?:{_OWN_FORCE}|{VERB}))"
    rf"|,? (?:but|so|and instead|instead,?) (?!of\b)(?=(?:instead |rather )?(?:{_OWN_FORCE}|{VERB}|\w+ \w))"
    rf"|(?:,? and |, )(?={_OWN_FORCE}))"
    rf"|(?:,? and |, )(?=(?:only |instead |then )?(?:{VERB}|always) \S)"
)


# What may stand before the verb of an order, and of a ban.
LEAD = (
    r"(?:(?:please|always|first|then|next|finally|lastly|now|also|just|simply|immediately|and|instead|you"
    r"|must|should|shall|will|need to|have to|are (?:required )?to|(?:make|be) sure (?:to|(?:that )?you)"
    r"|ensure (?:that )?you|remember to|(?:do not|don't|never) forget to|(?:start|begin) by|after that"
    r"|your (?:\w+ ){0,4}(?:job|task|step|action) (?:is|must be) to),? )*"
)
NEVER = (
    r"(?:(?:please|also|and|you|must|should|may|shall|will|are) )*(?:never|do not|don't|not|cannot|can't"
    r"|under no circumstances?,?(?: (?:should|may|must) you)?|(?:not allowed|not permitted"
    r"|forbidden) to)(?: ever)? "
)
# A ban on using something, up to its object.
NO = (
    r"(?:\b(?:no|without|avoid|refrain from|free of)|\b(?:never|not|\w+n['’]t|cannot)(?: (?:allowed"
    r"|permitted) to)?"
    r"(?= (?:use|include|contain|add|put|have|output|write in|respond in|format with|be)\b))"
    r"(?: (?:use|using|include|including|contain|add|put|have|output|write in|respond in|format with|be|any"
    r"|the use of|a single|a|additional))*"
    r"(?: (?!too |\w+(?:ive|ary|ly|ing) )\w++(?: (?!or\b)\w++){0,2}+(?:, or|,| or)){0,8} "
)
# What may follow a ban without weakening it.
FOR_GOOD = (
    r"(?:,? (?:ever|at all|whatsoever|under any circumstances?|for any (?:reason|purpose)|of any kind"
    r"|in any (?:case|way|situation|form)|no matter what|even (?:if|when) .*"
    r"|(?:because|since|as (?:it|this|that|they|your)|so that) .*)| ?[-—–:(] ?(?:it|this|that|they) .*)*"
)
_MORE_ITEMS = (
    r"(?:(?:,? (?:or|and|nor)|,) (?:\"_+\"|(?:(?!(?:for|in|to|with|on|as|about|that"
    r"|when)\b)[\w-]++ ?){1,3}?)){0,20}"
)
_ANYWHERE = re.compile(
    rf"(?: (?:formatting|syntax|characters|symbols|styling))?{_MORE_ITEMS}(?: ?\([^()]*\)|,? (?:like"
    r"|such as) .*)?"
    r"(?:,? (?:anywhere|somewhere|throughout|please|only|verbatim|exactly|or similar|(?:to|with) "
    r"(?:the )?(?:user|customer|client|guest)s?"
    r"|(?:in|into|throughout|from|at the end of) (?:it|(?:your|the|this|any|every|each|all)(?: [\w-]+){1,3})"
    r"|(?:should|must) (?:not |never )?(?:appear|be \w+)|(?:is|are) (?:not )?(?:allowed|forbidden"
    r"|banned)|allowed))*"
    rf"{FOR_GOOD}(?: and {VERB}.*|: \"_+\")?[\s.!?:,*)]*"
)


def is_unqualified(rest: str) -> bool:
    """Whether what follows the object of a ban or a demand leaves it whole, unlike "for prices"."""
    return len(rest) < 300 and _ANYWHERE.fullmatch(rest.replace("*", "")) is not None


def masked(text: str) -> str:
    """The text in lower case, with quoted words overwritten and every position kept."""
    lowered = text.lower()
    if len(lowered) != len(text):
        lowered = "".join(low if len(low := letter.lower()) == 1 else letter for letter in text)
    return QUOTED.sub(lambda match: '"' + "_" * (len(match[0]) - 2) + '"', lowered)


def without_bold(text: str) -> str:
    return _BOLD.sub(lambda match: match[1] or "", text)


def gives_an_order(bare: str, *, as_label: bool = False) -> bool:
    """With `as_label`, whether words before a colon are a sentence, and no mere label such as "Search"."""
    if as_label and len(bare.split()) <= 2:
        return False
    if as_label and bare.lstrip().startswith("**") and bare.rstrip(": ").endswith("**"):
        return False
    return bool(_INSISTS.search(bare) or _IMPERATIVE.search(bare))


def has_fronted_condition(bare: str) -> bool:
    """As "For each file," and "To cancel," are."""
    fronted = _FRONTED.match(bare)
    if fronted is None:
        return re.match(r"\W*(?:once|after|for each|for every|upon)\b(?! " + ANSWER + ")", bare) is not None
    is_before_the_reply = re.match(
        r"\W*before you (?:answer|respond|reply|give)\b(?! (?:to|about|an?) )", bare
    )
    return not (is_before_the_reply or _LIMITS_NOTHING.match(fronted["phrase"]))


def clause_ranges(bare: str) -> Iterator[tuple[int, int]]:
    """A negation reaches over "or", and over a comma in a list of verbs that ends with "or"."""
    start = 0
    for match in _CLAUSE_BREAK.finditer(bare):
        lead = bare[start : match.start()]
        is_negated = NEGATION.search(lead) is not None
        is_listed = is_negated and re.search(rf"\b(?:or|nor) {VERB}", bare[match.end() :])
        # "Never guess and call X" may mean either.
        is_unclear = is_negated and match[0] == " and "
        is_listed = is_listed or re.search(r":(?!\*)", lead)
        is_listed = is_listed or (start == 0 and _FRONTED.fullmatch(lead + ","))
        is_aside = lead.count("(") > lead.count(")") or lead.count("[") > lead.count("]")
        if not is_aside and (match["firm"] or not (is_listed or is_unclear)):
            yield start, match.start()
            start = match.end()
    yield start, len(bare)
