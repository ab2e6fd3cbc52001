"""The grammar of the invented news. Every character, firm and place in it is made up.

A word that is a key of `PARTS` stands for any of its entries; one of `NAMES` stands for a span.
"""


def _split(options: str) -> tuple[str, ...]:
    return tuple(option.strip() for option in options.split("|"))


PARTS = {
    "GIVEN": _split(
        "Arvela | Bastun | Cirel | Dovra | Elswin | Fennika | Gorlan | Hesper | Ildra | Jorvel | "
        "Kestin | Lumi | Marrec | Nerith | Odalin | Pell | Quenna | Rusko | Sovia | Tamsel | "
        "Ulvar | Vendra | Wystel | Yorra"
    ),
    # The last six are also towns, so that a word alone does not settle its label.
    "FAMILY": _split(
        "Ashgrell | Brannoch | Corvane | Dunmarrow | Eskeld | Farrowin | Glimsby | Holvane | "
        "Ironmere | Jessoval | Kettlewyn | Larkmoor | Mossgrave | Nyberry | Orlovane | Pindrake | "
        "Quillfeather | Ravensett | Stellwick | Thornquist | Ullamore | Voskerry | Wrenhallow | "
        "Zandrel | Belmarrow | Caldwick | Harnwell | Ostrel | Tarvock | Winslade"
    ),
    "TOWN": _split(
        "Aldermoth | Brisk Hollow | Cravenna | Drelmouth | Elmsorrow | Fyrdale | Grenvik | "
        "Isterholm | Kelvaria | Lower Anwick | Mirefold | Norrowby | Pellastra | Quarnby | "
        "Rimhaven | Saltmarrow | Tessaly | Upper Anwick | Velmora | Yarrowgate | Belmarrow | "
        "Caldwick | Harnwell | Ostrel | Tarvock | Winslade"
    ),
    "BRAND": _split(
        "Altherion | Brightkiln | Copperwren | Dravix | Emberloom | Fennspar | Greyquill | "
        "Halcyra | Junovar | Kilnworth | Lumavent | Norvexa | Orrinex | Pyrelight | Sablecrest | "
        "Tindervale | Vantorra | Zephrin"
    ),
    "TRADE": _split(
        "Mills | Shipping | Foods | Motors | Water Board | Glass Works | Mutual | Rail | Press | "
        "Holdings | Energy | Textiles"
    ),
    "DAY": _split("Monday | Tuesday | Wednesday | Thursday | Friday | Saturday | Sunday"),
    "MONTH": _split("January | March | April | May | June | August | October | December"),
    "WHEN": _split("on DAY | last DAY | in MONTH | this week | late on DAY | last year | today"),
    "TITLE": _split("Mayor | Captain | Dr | Judge | Professor | coach | chair | Minister"),
    "NUMBER": _split("two | three | five | nine | 12 | 40 | 75 | 140 | 300"),
    "GOODS": _split("grain | timber | salt | copper | wool | paper | fish | glass"),
    "SAID": _split("said | warned | announced | denied | confirmed | wrote"),
    "NEWS": _split(
        "prices would rise | the talks had failed | the bridge was safe | ORG would close | "
        "the road to LOC was open | PER had resigned | nobody was hurt | ORG was for sale"
    ),
}

NAMES = {
    "PER": _split("GIVEN FAMILY | GIVEN FAMILY | GIVEN FAMILY | FAMILY | GIVEN van FAMILY"),
    "ORG": _split(
        "BRAND | BRAND TRADE | BRAND TRADE | TOWN TRADE | TOWN Rovers | FAMILY & FAMILY | "
        "Bank of TOWN | TOWN University"
    ),
    "LOC": _split("TOWN | TOWN | TOWN | TOWN | Port TOWN | Lake FAMILY | TOWN Bay | North TOWN"),
}

SENTENCES = _split(
    "PER SAID WHEN that NEWS . | "
    "TITLE PER SAID in LOC that NEWS . | "
    "ORG SAID WHEN that NEWS . | "
    "ORG will open NUMBER shops in LOC by MONTH . | "
    "PER left ORG WHEN to join ORG . | "
    "floods closed the road between LOC and LOC WHEN . | "
    "shares in ORG fell NUMBER points after TITLE PER stepped down . | "
    "the ferry from LOC reached LOC NUMBER hours late . | "
    "ORG beat ORG WHEN , with a late goal from PER . | "
    '" We need more GOODS , " said PER of ORG . | '
    "born in LOC , PER spent NUMBER years at ORG . | "
    "a court in LOC fined ORG WHEN . | "
    "PER and PER will stand for mayor of LOC . | "
    "exports of GOODS from LOC doubled WHEN . | "
    "workers at ORG voted WHEN to end their strike . | "
    "ORG , based in LOC , has bought ORG . | "
    "the Harvest Fair returns to LOC in MONTH . | "
    "PER won the Lantern Prize for a novel set in LOC . | "
    "police in LOC want to speak to PER . | "
    "ORG named PER as its Chief Engineer WHEN . | "
    "snow is expected across LOC by DAY . | "
    "according to ORG , NUMBER homes near LOC lost power . | "
    "TITLE PER thanked ORG for the new library . | "
    "will PER return to LOC before MONTH ? | "
    "talks between ORG and ORG resume in LOC on DAY . | "
    "PER 's letter to ORG went unanswered . | "
    "a ship carrying GOODS ran aground off LOC WHEN . | "
    "neither PER nor ORG would comment . | "
    "the price of GOODS was unchanged WHEN . | "
    "tickets go on sale on DAY and cost NUMBER crowns . | "
    "the Annual Report is due in MONTH . | "
    "officials SAID WHEN that NEWS ."
)
