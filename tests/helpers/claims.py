"""Model-written claims, fact checks and non-claim tweets for the veracity tests."""

from itertools import product

from tests.helpers.projects import add_tweets, write_csv

GARLIC_CLAIM = "Eating garlic cures the coronavirus"
NETWORK_CLAIM = "5G mobile networks spread the coronavirus"
HANDWASHING_CLAIM = "Washing hands with soap lowers the risk of coronavirus infection"
FACT_CHECKS = [
    (GARLIC_CLAIM, "Pants on Fire!", "https://checks.example/garlic"),
    (NETWORK_CLAIM, "False", "checks.example/5g"),
    (HANDWASHING_CLAIM, "True", "https://checks.example/soap"),
]
NON_CLAIM_TEXTS = [
    "I love my morning coffee",
    "@airline my flight is delayed again and I am so tired lol",
    "Third week of online classes and I have finally stopped talking while muted",
    "Happy birthday to the best sister ever",
    "ugh I lost my keys again",
]
OUT_OF_DOMAIN_CLAIMS = [
    "The moon landing was filmed in a studio in Nevada.",
    "The election was stolen by rigged voting machines.",
    "Water boils at 100 degrees at sea level.",
    "Unemployment fell to 4 percent last year.",
]
_CURES = ("garlic", "bleach", "lemon juice", "hot tea", "vodka", "ginger", "vinegar", "salt water")
_STATES = ("Ohio", "Texas", "Utah", "Maine", "Iowa", "Idaho", "Oregon", "Nevada")
LABELLED_CLAIMS = [
    *(
        (f"Drinking {cure} {verb} the coronavirus", "false")
        for cure, verb in product(_CURES, ("cures", "kills", "stops"))
    ),
    *(
        (f"{state} reported {count} new coronavirus cases today", "true")
        for state, count in product(_STATES, (12, 340, 905))
    ),
]


def import_fact_checks(project):
    """Import `FACT_CHECKS` into `project`."""
    path = project.path.with_name("checks.csv")
    return project.import_claims(write_csv(path, ["claim", "verdict", "url"], FACT_CHECKS))


def add_claim_tweets(project):
    """Add tweets that repeat or deny the fact-checked claims, followed by non-claims.

    Ids 1-4 repeat `GARLIC_CLAIM`, 5-6 repeat `NETWORK_CLAIM`, and 7 denies `GARLIC_CLAIM`.
    """
    claim_texts = [
        *(GARLIC_CLAIM, f"RT @a: {GARLIC_CLAIM}", f"{GARLIC_CLAIM} https://t.co/1"),
        "Eating garlic is a cure for the coronavirus",
        *(NETWORK_CLAIM, "Coronavirus is spread by 5G mobile networks"),
        "Eating garlic does not cure the coronavirus",
    ]
    add_tweets(project, [*claim_texts, HANDWASHING_CLAIM, *NON_CLAIM_TEXTS])
