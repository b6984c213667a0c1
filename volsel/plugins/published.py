"""The figures of "Learning to Abstain From Uninformative Data": means over seeds, with risks in percent."""

from collections.abc import Mapping

from volsel.benchmarks import Mixture, Published

_METHODS = ("confidence", "selectivenet", "deep-gambler", "soft-abstain")

Row = tuple[tuple[float | None, float | None, float], ...]
"""For each of those methods, or for the last alone: its selective risk, precision and recall."""

Tables = Mapping[int, Mapping[tuple[int, int], Row]]
"""By a table's number, and then by the uninformative and the informative rows."""

_SHARE_KNOWN = (6, 7, 9, 13)
_NOTES = {
    12: "The paper's Table 12 estimates the share later in training than Table 4. Its Algorithm 1 needs no "
    "estimate, yet is stronger there, with the very figures of Table 7.",
    13: "The paper's Table 13 has η = 0.",
    14: "The paper gives no sizes for Table 14. Its noise always changes a label, where ours may draw the "
    "true one, which lowers our risk by up to .02.",
}

MNIST: Tables = {
    1: {
        (60000, 15000): ((59.32, 0.46, 0.94), (45.44, 0.61, 1), (45.37, 0.61, 1), (10.35, 1, 0.85)),
        (60000, 30000): ((39.23, 0.68, 0.98), (28.15, 0.80, 1), (27.78, 0.80, 1), (12.03, 1, 0.92)),
        (60000, 45000): ((28.92, 0.79, 0.99), (20.22, 0.88, 1), (19.09, 0.89, 1), (12.58, 1, 0.97)),
        (60000, 60000): ((21.88, 0.86, 1), (15.38, 0.92, 1), (14.20, 0.94, 1), (11.61, 1, 0.97)),
    },
    4: {
        (15000, 3750): ((79.87, 0.22, 0.85), (74.03, 0.29, 1), (73.22, 0.30, 1), (20.24, 1, 0.88)),
        (15000, 7500): ((65.83, 0.38, 0.92), (57.76, 0.48, 1), (58.13, 0.48, 1), (13.71, 1, 0.83)),
        (15000, 11250): ((55.99, 0.49, 0.94), (47.39, 0.60, 1), (46.96, 0.60, 1), (13.06, 0.99, 0.84)),
        (15000, 15000): ((48.51, 0.57, 0.95), (39.23, 0.68, 1), (39.85, 0.68, 1), (19.10, 0.99, 0.91)),
    },
    6: {
        (60000, 15000): ((10.00, 0.99, 0.99), (10.11, 1, 1), (9.77, 1, 1), (9.18, 1, 1)),
        (60000, 30000): ((9.41, 0.99, 0.99), (9.91, 1, 1), (9.39, 1, 1), (9.03, 1, 1)),
        (60000, 45000): ((8.63, 1, 0.99), (9.39, 1, 1), (9.13, 1, 1), (8.58, 1, 1)),
        (60000, 60000): ((8.11, 1, 0.99), (8.21, 1, 1), (8.16, 1, 1), (8.04, 1, 1)),
    },
    7: {
        (15000, 3750): ((16.71, 0.94, 0.90), (13.50, 1, 1), (14.11, 1, 1), (11.38, 1, 1)),
        (15000, 7500): ((13.93, 0.96, 0.95), (13.34, 0.99, 0.93), (11.20, 1, 1), (11.29, 1, 1)),
        (15000, 11250): ((12.29, 0.97, 0.95), (11.45, 1, 1), (10.61, 1, 1), (10.42, 0.99, 1)),
        (15000, 15000): ((11.76, 0.97, 0.95), (11.24, 1, 1), (10.12, 1, 1), (9.97, 0.99, 1)),
    },
    12: {
        (15000, 3750): ((72.06, 0.29, 0.70), (78, 0.24, 1), (78, 0.24, 1), (11.38, 1, 1)),
        (15000, 7500): ((54.60, 0.49, 0.80), (65, 0.40, 1), (64, 0.41, 1), (11.29, 1, 1)),
        (15000, 11250): ((44.17, 0.60, 0.85), (55, 0.50, 1), (54, 0.52, 1), (10.42, 0.99, 1)),
        (15000, 15000): ((37.08, 0.68, 0.87), (48, 0.58, 1), (46, 0.61, 1), (9.97, 0.99, 1)),
    },
    13: {
        (60000, 15000): ((10, 1, 1),),
        (60000, 30000): ((10, 1, 1),),
        (60000, 45000): ((9, 1, 1),),
        (60000, 60000): ((9, 0.99, 0.99),),
        (15000, 3750): ((12, 1, 1),),
        (15000, 7500): ((12, 1, 1),),
        (15000, 11250): ((11, 1, 1),),
        (15000, 15000): ((11, 1, 1),),
    },
}

# Table 14, by λ. Where it marks a risk of 0 as degenerate, for nothing was selected, there is none here.
MNIST_BY_NOISE_GAP: Mapping[float, Row] = {
    0.3: ((None, 0.67, 0), (38.57, 0.96, 0.08), (66.67, 0.67, 0), (28.27, 0.78, 0.28)),
    0.35: ((None, 1, 0), (44.11, 0.60, 0.11), (None, 1, 0), (27.92, 0.92, 0.51)),
    0.4: ((33.33, 1, 0), (27.59, 1, 0.33), (33.33, 1, 0), (23.46, 0.99, 0.55)),
}

# Tables 1 and 8 have 33,800 uninformative rows, more than the training file holds of the digits 5 to 9.
SVHN: Tables = {
    5: {
        (9200, 2285): ((74.47, 0.41, 0.94), (64.68, 0.37, 0.85), (34.48, 0.68, 0.83), (14.36, 0.87, 0.80)),
        (9200, 4600): ((61.44, 0.57, 0.95), (48.42, 0.58, 0.97), (26.42, 0.77, 0.96), (7.46, 0.94, 0.85)),
        (9200, 6900): ((52.41, 0.65, 0.96), (25.64, 0.76, 0.96), (20.83, 0.82, 0.97), (7.25, 0.94, 0.87)),
        (9200, 9200): ((49.45, 0.67, 0.96), (24.69, 0.77, 0.98), (18.81, 0.83, 0.98), (7.22, 0.94, 0.88)),
    },
    9: {
        (9200, 2285): ((30.13, 0.70, 0.67), (55.91, 0.19, 0.16), (7.65, 0.93, 0.78), (11.74, 0.90, 0.80)),
        (9200, 4600): ((10.41, 0.91, 0.87), (36.46, 0.68, 0.69), (9.70, 0.90, 0.79), (8.12, 0.93, 0.78)),
        (9200, 6900): ((8.51, 0.92, 0.91), (34.97, 0.73, 0.74), (7.49, 0.94, 0.83), (7.67, 0.92, 0.86)),
        (9200, 9200): ((9.06, 0.91, 0.94), (13.66, 0.88, 0.92), (7.88, 0.93, 0.88), (7.57, 0.92, 0.91)),
    },
}

_BUSI_RISKS = ((0.04, 0.04, 0.04, 0.04), (0.014, 0.014, 0.014, 0.063), (0, 0, 0, 0.073), (0, 0, 0.042, 0.083))
BUSI = [
    Published(2, method, False, dict(zip(("risk@2%", "risk@5%", "risk@10%", "risk@20%"), risks, strict=True)))
    for method, risks in zip(_METHODS, _BUSI_RISKS, strict=True)
] + [Published(3, "confidence", False, {"risk@100%": 0.152})]


def of_sizes(tables: Tables, mixture: Mixture) -> list[Published]:
    """These tables have true labels on every informative row, and random ones on all the others."""
    if mixture.noise_gap != 0.5 or mixture.faithful(False):
        return []
    sizes = mixture.uninformative, mixture.informative
    return [one for table, rows in tables.items() if sizes in rows for one in of_row(table, rows[sizes])]


def of_row(table: int, row: Row) -> list[Published]:
    found = []
    for method, (risk, precision, recall) in zip(_METHODS[-len(row) :], row, strict=True):
        figures = {"risk": risk and round(risk / 100, 4), "precision": precision, "recall": recall}
        found.append(Published(table, method, table in _SHARE_KNOWN, figures, _NOTES.get(table, "")))
    return found
