"""Words that are often capitalised without naming anything."""

from functools import lru_cache

from spanscore.scorers.evidence.dates import MONTHS, WEEKDAYS
from spanscore.scorers.evidence.numbers import NUMBER_WORDS, UNITS
from spanscore.scorers.language import FUNCTION_WORDS, SCRIPT_OF
from spanscore.scorers.text import stems, wordset

# Words that carry no fact, and that open sentences.
STOP_WORDS = frozenset().union(*FUNCTION_WORDS.values()) | wordset(
    """about above according after again against all almost along already also although always am among
    another any anything around based because before being below besides between both but despite did do does
    doing done down due during each either else even every everything few finally first further furthermore
    given got having here him how however if including instead into just last later let like ll many may me
    meanwhile might more moreover most much must my neither never next no none nor note nothing now off often
    ok okay once one only other others otherwise out over overall own per perhaps please quite rather re s
    same second several shall should since so some something sorry still such sure t than thank thanks them
    then there therefore third though through thus together too under unfortunately unless unlike until up
    upon us ve very via well what whatever when where whereas whether which while who whom whose why within
    without yes yet d m happy hello hi hey dear great good perfect alright certainly absolutely excellent
    understood leider gerne hier danke hallo bitte alle diese dieser dieses mein meine unser unsere dein
    deine"""
)

# Verbs that open an order or a suggestion: "Try Green Lotus".
OPENING_VERBS = wordset(
    """add ask book call cancel change check choose click confirm consider contact enjoy exchange find get go
    keep make meet modify open order pay pick provide replace reserve return see select send start switch
    take tap try turn update upgrade use visit welcome"""
)

# What kind of thing a name belongs to. "Restaurant Kopps" and "Kopps" are the same name.
CATEGORY_WORDS = wordset(
    """restaurant restaurante ristorante hotel cafe bar airport international city county state street st
    avenue ave road rd station company inc ltd llc gmbh corp co mr mrs ms miss dr prof professor president sir
    herr frau monsieur madame senor senora flight order room gate model team fc"""
)

_GENERIC = stems(
    wordset(
        """account action activity addition additional address adjustment advantage agent airline allowance
        alternative amount analysis answer app application approach area arrival article assistant attention
        author availability available average background bag baggage balance basic benefit best bill billing
        birth body booking brand breakdown budget business cabin calculation calendar cancellation capacity
        card carrier category cause certificate charge cheap class code color colour comment comparison
        compensation complete conclusion condition confirmation connect connection cons content context cost
        count country coverage credit cuisine currency current customer daily data date day deadline debit
        default delivery department departure deposit description destination detail difference direct
        direction discount distance document due duration economy eligibility email end error estimate event
        example expected explanation extra fare feature fee feedback file final finding follow forecast format
        free full general gift goal grand guest help high highlight history home hour human id image impact
        important inbound include info information ingredient input instruction insurance internet
        introduction invoice issue item key language layover leg length level limit line link list location
        log long low main manager material maximum meeting member membership menu message method minimum
        mobile mode month morning afternoon evening name need net network new night nonstop notice number
        offer old one online option order origin original outbound outcome outgoing output overview page paid
        paragraph part party passage passenger password path payment pending period person personal phone
        place plan point policy preference premium previous price priority problem process product profile
        progress pros purchase purpose quantity query question range rate rating reason receipt recommendation
        record reference refund region regular remaining reminder report representative request requirement
        reservation resolution response restriction result return review risk round route rule sale saving
        schedule score search seat section segment selection service setting shipping situation size solution
        source special specification speed standard start status step stop storage style subject subtotal
        success suggestion summary support system table task tax technical temperature term test text ticket
        time tip title today tomorrow tool top topic total tracking transaction transfer travel trip type unit
        update usage user value variant version view warning way weather website week weight year yesterday
        zip zone"""
    )
)
_ABBREVIATIONS = wordset(
    """ai am pm api apn asap ceo cet cest cst csv cdt dob edt est eta eu faq gmt gps html http https id ids
    json led lte mms n pdf pdt pin ps pst qr ram sim sms sql ssd tbd tv ui uk url us usa usb utc vat vip vpn
    wi fi wifi hz khz mhz ghz mah mp cpu gpu xml ii iii iv"""
)
_NEVER_NAMES = _ABBREVIATIONS.union(
    STOP_WORDS, MONTHS, WEEKDAYS, NUMBER_WORDS, UNITS, SCRIPT_OF, wordset("mon tue wed thu fri sat sun")
)
_GENERIC_STEMS = frozenset(_GENERIC + stems(OPENING_VERBS | CATEGORY_WORDS))


@lru_cache(maxsize=4096)
def is_generic(word: str) -> bool:
    return word in _NEVER_NAMES or (len(word) == 1 and word.isascii()) or stems([word])[0] in _GENERIC_STEMS
